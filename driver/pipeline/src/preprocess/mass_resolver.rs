//! Assigning a mass and degrees of freedom to each atom of a frame.

use std::collections::BTreeSet;

use kohort_core::PerAtom;
use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::Particles;
use kohort_model::units::Units;
use kohort_model::{MassResolution, Result};

use super::atom_values::AtomValues;
use super::grains::{MIN_GRAIN_DALTONS, compute_mean_mobile_mass};
use super::kind_values::{KindValues, ResolvedKinds};
use super::kinds::{KindSummary, format_list, has_several_kinds, summarize_kinds};
use super::mass_rules::MassRules;

/// The masses and degrees of freedom of the latest frame's atoms.
pub struct MassResolver {
    rules: MassRules,
    /// Set by the first frame with atoms.
    pub resolution: Option<MassResolution>,
    masses: AtomValues,
    dof: AtomValues,
    /// `None` unless some rank has an atom whose mass or degrees of freedom are unknown.
    unknown_marks: Option<Vec<f32>>,
    has_mass_ratios: bool,
    has_warned: bool,
    /// The stamp of the particles that these values are for, and their dimension.
    cache_key: Option<(u64, u8)>,
}

impl MassResolver {
    /// Creates a resolver for input in `units`.
    pub fn new(input: &InputConfig, units: &Units) -> Self {
        Self {
            rules: MassRules::new(input, units),
            resolution: None,
            masses: AtomValues::default(),
            dof: AtomValues::default(),
            unknown_marks: None,
            has_mass_ratios: true,
            has_warned: false,
            cache_key: None,
        }
    }

    /// The masses of the latest atoms; 1 where they are unknown.
    pub fn masses(&self) -> PerAtom<'_, f32> {
        self.masses.as_per_atom()
    }

    /// The degrees of freedom of the latest atoms; the dimension where they are unknown.
    pub fn dof(&self) -> PerAtom<'_, f32> {
        self.dof.as_per_atom()
    }

    /// 0, `UNKNOWN_DOF_MARK` or `UNKNOWN_MASS_MARK` for each local atom, if any rank has one
    /// that is not 0.
    pub fn unknown_marks(&self) -> Option<&[f32]> {
        self.unknown_marks.as_deref()
    }

    /// Whether masses are known.
    pub fn has_masses(&self) -> bool {
        self.resolution
            .as_ref()
            .is_some_and(|resolution| resolution.has_masses)
    }

    /// Whether the ratios of [`Self::masses`] are right, as they are for a single kind.
    pub(crate) fn has_mass_ratios(&self) -> bool {
        self.has_mass_ratios
    }

    /// See [`MassResolution::is_granular`].
    pub(crate) fn is_granular(&self) -> bool {
        self.resolution
            .as_ref()
            .is_some_and(|resolution| resolution.is_granular)
    }

    /// Computes the mean mass of the latest atoms that are not held, of which this rank has
    /// `atom_count`. Collective.
    pub(crate) fn compute_mean_mass(
        &self,
        context: &ExecutionContext,
        atom_count: usize,
    ) -> Option<f64> {
        compute_mean_mobile_mass(&context.communicator, self.masses(), self.dof(), atom_count)
    }

    /// See [`MassResolution::uses_constraints`].
    pub fn uses_constraints(&self) -> bool {
        self.resolution
            .as_ref()
            .is_none_or(|resolution| resolution.uses_constraints)
    }

    /// The factor from m·v² to a temperature, if no setting that it needs is missing.
    pub fn temperature_factor(&self) -> Option<f64> {
        if self.resolution.as_ref()?.missing_settings.is_empty() {
            self.rules.units.temperature_factor()
        } else {
            None
        }
    }

    /// Assigns masses and degrees of freedom to this rank's atoms of a frame. Collective.
    pub(super) fn assign_masses(
        &mut self,
        context: &ExecutionContext,
        particles: &Particles,
        dimension: u8,
    ) -> Result<()> {
        let cache_key = particles.stamp.map(|stamp| (stamp, dimension));
        let is_stale = cache_key.is_none() || cache_key != self.cache_key;
        if self.resolution.is_some() && !context.communicator.any(is_stale) {
            return Ok(());
        }
        self.cache_key = cache_key;

        let was_resolved = self.resolution.is_some();
        let kinds = self.resolve_kinds(context, particles, dimension)?;
        kinds.expand_masses(&mut self.masses);
        kinds.expand_dof(&mut self.dof);
        if !was_resolved {
            self.detect_grains(context, particles.len());
        }
        self.update_unknown_marks(context, &kinds)?;
        self.has_mass_ratios = self.check_mass_ratios(context, &kinds)?;
        Ok(())
    }

    /// Sets [`MassResolution::is_granular`] from the latest atoms, of which this rank has
    /// `atom_count`. Collective.
    fn detect_grains(&mut self, context: &ExecutionContext, atom_count: usize) {
        let Some(dalton) = self.rules.units.dalton() else {
            return;
        };
        if !self.has_masses() {
            return;
        }
        let mean_mass = self
            .compute_mean_mass(context, atom_count)
            .unwrap_or_default();
        if let Some(resolution) = &mut self.resolution {
            resolution.is_granular = mean_mass >= MIN_GRAIN_DALTONS * dalton;
        }
    }

    /// Returns whether the frame has only known masses, or only one kind. Collective.
    fn check_mass_ratios(&self, context: &ExecutionContext, kinds: &ResolvedKinds) -> Result<bool> {
        if self.has_masses() {
            let is_mass_unknown = kinds
                .present_kinds()
                .any(|(_, values)| values.is_mass_unknown);
            if self.unknown_marks.is_none() || !context.communicator.any(is_mass_unknown) {
                return Ok(true);
            }
        }
        let local_kinds = kinds.present_kinds().map(|(summary, _)| &summary.kind);
        Ok(!has_several_kinds(context, local_kinds)?)
    }

    /// Applies the rules to each kind of `particles`. Collective.
    fn resolve_kinds<'a>(
        &mut self,
        context: &ExecutionContext,
        particles: &'a Particles,
        dimension: u8,
    ) -> Result<ResolvedKinds<'a>> {
        let stated_dof: &[f32] = if self.uses_constraints() {
            &particles.dof
        } else {
            &[]
        };
        let dalton = self.rules.units.dalton();
        let summaries = summarize_kinds(particles, stated_dof, dalton, dimension);
        if self.resolution.is_none() {
            self.resolution = self.resolve_run(context, &summaries, dimension)?;
        }
        let kind_values = summaries
            .iter()
            .map(|summary| match summary {
                Some(summary) => self.resolve_kind(summary, dimension),
                None => KindValues::default(),
            })
            .collect();
        Ok(ResolvedKinds {
            particles,
            stated_dof,
            dimension,
            summaries,
            kind_values,
        })
    }

    /// Computes the run's resolution from the kinds on all ranks; `None` if the frame has no atoms.
    /// Collective.
    fn resolve_run(
        &self,
        context: &ExecutionContext,
        local_summaries: &[Option<KindSummary>],
        dimension: u8,
    ) -> Result<Option<MassResolution>> {
        let present_summaries = local_summaries.iter().flatten().cloned();
        let mut summaries = context.communicator.all_gather(present_summaries)?;
        if summaries.is_empty() {
            return Ok(None);
        }
        summaries.sort();
        summaries.dedup();
        self.rules.check_labels(&summaries)?;
        Ok(Some(self.rules.resolve(&summaries, dimension)))
    }

    fn resolve_kind(&self, summary: &KindSummary, dimension: u8) -> KindValues {
        let configured_dof = if self.uses_constraints() {
            self.rules.find_configured_dof_or_held(summary)
        } else {
            self.rules.find_configured_dof(summary)
        };
        let default_dof = if self.rules.is_typically_constrained(summary) {
            f32::NAN
        } else {
            dimension.into()
        };
        let mut values = KindValues {
            mass: Some(1.0),
            is_mass_unknown: false,
            configured_dof: configured_dof.map(|dof| dof as f32),
            default_dof,
        };
        if let Some(resolution) = &self.resolution
            && resolution.has_masses
        {
            if self.rules.uses_input_masses(summary) {
                values.mass = None;
            } else if let Some(mass) = self.rules.find_kind_mass(summary) {
                values.mass = Some(mass as f32);
            } else {
                values.is_mass_unknown = resolution.unit_mass_kind.as_ref() != Some(&summary.kind);
            }
        }
        values
    }

    /// Marks the atoms whose mass or degrees of freedom are unknown, and warns the first time that
    /// there are any. Collective.
    fn update_unknown_marks(
        &mut self,
        context: &ExecutionContext,
        kinds: &ResolvedKinds,
    ) -> Result<()> {
        let has_temperature = self.temperature_factor().is_some();
        let mut unknown_kinds = Vec::new();
        for (summary, values) in kinds.present_kinds() {
            if values.is_mass_unknown || has_temperature && values.has_unknown_dof(summary) {
                unknown_kinds.push(summary.clone());
            }
        }
        self.unknown_marks = None;
        if context.communicator.any(!unknown_kinds.is_empty()) {
            self.unknown_marks = Some(kinds.mark_unknown_atoms());
            if !self.has_warned {
                self.has_warned = true;
                warn_unknown_kinds(context, unknown_kinds)?;
            }
        }
        Ok(())
    }
}

/// Logs the kinds whose neurons have no temperature. Collective.
fn warn_unknown_kinds(context: &ExecutionContext, local_kinds: Vec<KindSummary>) -> Result<()> {
    let kinds = BTreeSet::from_iter(context.communicator.all_gather(local_kinds)?);
    let names = format_list(kinds.iter().map(|summary| format!("type {}", summary.kind)));
    context.warn(format!(
        "atoms of {names} have an unknown mass or unknown degrees of freedom, so their neurons' \
         temperature is NaN; set `input.masses` or `input.dof_per_atom`"
    ));
    Ok(())
}
