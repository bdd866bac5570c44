//! The rules that give each kind of atom its mass and degrees of freedom, which are never guessed.

use std::collections::BTreeMap;

use kohort_model::config::{DegreesOfFreedom, InputConfig};
use kohort_model::frame::{AtomKind, HELD_DOF};
use kohort_model::units::{UnitStyle, Units};
use kohort_model::{MassResolution, Result, elements, usage};

use super::kinds::{KindSummary, format_list, is_light_mass};

/// Only hydrogen has a lower standard atomic mass.
const HYDROGEN_ELEMENT_LIMIT_DALTONS: f64 = 3.0;

/// The configured masses and degrees of freedom, and the defaults for the other kinds.
pub(super) struct MassRules {
    configured_masses: BTreeMap<String, f64>,
    configured_dof: Option<DegreesOfFreedom>,
    pub units: Units,
}

impl MassRules {
    pub fn new(input: &InputConfig, units: &Units) -> Self {
        Self {
            configured_masses: input.masses.clone().unwrap_or_default(),
            configured_dof: input.dof_per_atom.clone(),
            units: units.clone(),
        }
    }

    /// Whether each atom of the kind takes its mass from the input.
    pub fn uses_input_masses(&self, summary: &KindSummary) -> bool {
        summary.has_input_masses && summary.kind.find_entry(&self.configured_masses).is_none()
    }

    /// Returns the mass of all atoms of the kind: the configured one, else the element's unless the
    /// input has masses.
    pub fn find_kind_mass(&self, summary: &KindSummary) -> Option<f64> {
        if self.uses_input_masses(summary) {
            return None;
        }
        if let Some(mass) = summary.kind.find_entry(&self.configured_masses) {
            return Some(mass);
        }
        Some(find_element_mass(&summary.kind)? * self.units.dalton()?)
    }

    /// Returns the kind's entry in `input.dof_per_atom`.
    pub fn find_configured_dof(&self, summary: &KindSummary) -> Option<f64> {
        match self.configured_dof.as_ref()? {
            DegreesOfFreedom::All(dof) => Some(*dof),
            DegreesOfFreedom::ByKind(table) => summary.kind.find_entry(table),
        }
    }

    /// [`Self::find_configured_dof`], with 0 meaning [`HELD_DOF`] unless a bond explains it, as in
    /// `{ O = 6, H = 0 }`.
    pub fn find_configured_dof_or_held(&self, summary: &KindSummary) -> Option<f64> {
        let dof = self.find_configured_dof(summary)?;
        if dof == 0.0 && !self.is_typically_constrained(summary) {
            return Some(HELD_DOF.into());
        }
        Some(dof)
    }

    /// Whether the atoms are hydrogen or massless, whose bonds are typically constrained.
    pub fn is_typically_constrained(&self, summary: &KindSummary) -> bool {
        let dalton = self.units.dalton();
        let element_mass = find_element_mass(&summary.kind);
        if dalton.is_some()
            && element_mass.is_some_and(|mass| mass < HYDROGEN_ELEMENT_LIMIT_DALTONS)
        {
            return true;
        }
        match self.find_kind_mass(summary) {
            Some(mass) => is_light_mass(mass, dalton),
            None => summary.has_light_atom(),
        }
    }

    /// Rejects a table with no label that an atom of this input could have, given the kinds in its
    /// first frame.
    pub fn check_labels(&self, summaries: &[KindSummary]) -> Result<()> {
        let is_number = |label: &str| label.parse::<i64>().is_ok();
        let labels = || summaries.iter().flat_map(|summary| summary.kind.labels());
        // Types may arrive later, but an input that numbers its types does not start to name them.
        let can_apply =
            |key: &String| key == "all" || labels().any(|label| is_number(label) == is_number(key));
        let dof_table = match &self.configured_dof {
            Some(DegreesOfFreedom::ByKind(table)) => table,
            _ => &BTreeMap::new(),
        };
        let tables = [
            ("input.masses", &self.configured_masses),
            ("input.dof_per_atom", dof_table),
        ];
        for (key, table) in tables {
            if !table.is_empty() && !table.keys().any(can_apply) {
                let configured = format_list(table.keys().cloned());
                let actual = format_list(summaries.iter().map(|summary| summary.kind.to_string()));
                return Err(usage!(
                    "`{key}` has entries for {configured}, but the input's atoms go by: {actual}"
                ));
            }
        }
        Ok(())
    }

    /// Decides, from the kinds in the first frame, whether the run has masses and a temperature.
    pub fn resolve(&self, summaries: &[KindSummary], dimension: u8) -> MassResolution {
        let mut resolution = MassResolution {
            uses_constraints: true,
            ..MassResolution::default()
        };
        if self.units.temperature_factor().is_none() {
            let styles = UnitStyle::describe_velocity_units();
            resolution.missing_settings.push(format!(
                "the units are unknown: set `input.units` by the unit of the velocities: {styles}"
            ));
        }
        self.resolve_masses(summaries, &mut resolution);
        self.resolve_dof(summaries, dimension, &mut resolution);
        resolution
    }

    fn resolve_masses(&self, summaries: &[KindSummary], resolution: &mut MassResolution) {
        let unknown_kinds: Vec<_> = summaries
            .iter()
            .filter(|summary| !summary.has_input_masses && self.find_kind_mass(summary).is_none())
            .map(|summary| &summary.kind)
            .collect();
        let is_single_kind = summaries
            .iter()
            .all(|summary| summary.kind == summaries[0].kind);
        if unknown_kinds.is_empty() {
            resolution.has_masses = true;
            resolution.mass_summary = self.describe_masses(summaries);
        } else if is_single_kind && self.units.is_reduced() && self.configured_masses.is_empty() {
            resolution.unit_mass_kind = Some(unknown_kinds[0].clone());
            resolution.has_masses = true;
            resolution.mass_summary = "1, as a lone atom type in lj units has".into();
        } else {
            resolution.mass_summary = "unknown".into();
            resolution
                .missing_settings
                .push(describe_missing_masses(&unknown_kinds));
        }
    }

    fn describe_masses(&self, summaries: &[KindSummary]) -> String {
        let describe_kind = |summary: &KindSummary| match self.find_kind_mass(summary) {
            Some(mass) => format!("{} = {}", summary.kind, mass as f32),
            None => "from the input".into(),
        };
        format_list(summaries.iter().map(describe_kind))
    }

    fn resolve_dof(
        &self,
        summaries: &[KindSummary],
        dimension: u8,
        resolution: &mut MassResolution,
    ) {
        let needs_default = |summary: &KindSummary| {
            summary.has_unstated_dof() && self.find_configured_dof(summary).is_none()
        };
        let may_be_constrained = |summary: &KindSummary| {
            summary.has_unstated_dof() && self.is_typically_constrained(summary)
        };
        if summaries.iter().any(needs_default) && summaries.iter().any(may_be_constrained) {
            resolution.dof_summary = "unknown".into();
            resolution.missing_settings.push(format!(
                "there is hydrogen or a massless site, whose bonds are usually constrained: name a \
                 TPR file in `input.topology`, or set `input.dof_per_atom = 2` for rigid \
                 three-site water, {dimension} without constraints, or a table that covers every \
                 type"
            ));
        } else {
            resolution.dof_summary = self.describe_dof(summaries, dimension);
        }
    }

    fn describe_dof(&self, summaries: &[KindSummary], dimension: u8) -> String {
        let uses_input_constraints = |summary: &KindSummary| {
            summary.has_constrained_atom() && self.find_configured_dof(summary).is_none()
        };
        if summaries.iter().any(uses_input_constraints) {
            return "from the input's constraints and held atoms".into();
        }
        let get_dof = |summary: &KindSummary| {
            self.find_configured_dof(summary)
                .unwrap_or(dimension.into())
        };
        let first_dof = get_dof(&summaries[0]);
        if summaries
            .iter()
            .all(|summary| get_dof(summary) == first_dof)
        {
            return format!("{first_dof} per atom");
        }
        let describe_kind =
            |summary: &KindSummary| format!("{} = {}", summary.kind, get_dof(summary));
        format_list(summaries.iter().map(describe_kind))
    }
}

/// Returns the mass of the kind's element in daltons.
fn find_element_mass(kind: &AtomKind) -> Option<f64> {
    elements::find_mass(kind.element.as_deref()?)
}

/// Names the setting that would give masses to `unknown_kinds`.
fn describe_missing_masses(unknown_kinds: &[&AtomKind]) -> String {
    if *unknown_kinds[0] == AtomKind::default() {
        return "the input has no masses or types: set `input.topology`, or \
                `input.masses = { all = … }`"
            .into();
    }
    let entries = format_list(unknown_kinds.iter().map(|kind| format!("{kind} = …")));
    format!("masses are unknown: set `input.masses = {{ {entries} }}`")
}

#[cfg(test)]
mod tests {
    use kohort_model::frame::{Particles, PositionBuffer};

    use super::*;
    use crate::preprocess::kinds::summarize_kinds;

    /// Resolves a frame with one atom of each of `type_count` types.
    fn resolve_frame(style: &str, type_count: u32, masses: &[f32]) -> MassResolution {
        let style = UnitStyle::try_from(style.to_owned()).unwrap();
        let units = Units::default().resolve(Some(style)).unwrap();
        let particles = Particles {
            positions: PositionBuffer::Single(vec![[0.0; 3]; type_count as usize]),
            kinds: (0..type_count).collect(),
            kind_table: (1..=type_count).map(AtomKind::from_type).collect(),
            masses: masses.into(),
            ..Particles::default()
        };
        let summaries = summarize_kinds(&particles, &[], units.dalton(), 3);
        let summaries: Vec<_> = summaries.into_iter().flatten().collect();
        MassRules::new(&InputConfig::default(), &units).resolve(&summaries, 3)
    }

    #[test]
    fn masses_and_constraints_are_never_guessed() {
        for (style, type_count, masses, expected_has_masses, expected_setting) in [
            ("lj", 1, &[][..], true, None),
            ("lj", 2, &[], false, Some("input.masses")),
            ("metal", 1, &[], false, Some("input.masses")),
            ("metal", 2, &[63.5, 4.003], true, None),
            ("real", 2, &[16.0, 1.008], true, Some("input.dof_per_atom")),
        ] {
            let resolution = resolve_frame(style, type_count, masses);
            assert_eq!(resolution.has_masses, expected_has_masses, "{resolution:?}");
            let missing = resolution.missing_settings.join("\n");
            match expected_setting {
                Some(setting) => assert!(missing.contains(setting), "{missing}"),
                None => assert_eq!(missing, ""),
            }
        }
    }
}
