//! Expanding the mass and the degrees of freedom of each kind to its atoms.

use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{BODY_PART_DOF, HELD_DOF, Particles, UNSTATED_DOF};
use rayon::prelude::*;

use super::atom_values::AtomValues;
use super::kinds::KindSummary;

/// The mark of an atom whose degrees of freedom are unknown.
pub(crate) const UNKNOWN_DOF_MARK: f32 = 1.0;
/// The mark of an atom whose mass is unknown.
pub(crate) const UNKNOWN_MASS_MARK: f32 = 2.0;

/// The values that the rules give to the atoms of one kind.
#[derive(Clone, Copy, Default)]
pub(super) struct KindValues {
    /// `None` if each atom has its mass in the input.
    pub mass: Option<f32>,
    pub is_mass_unknown: bool,
    pub configured_dof: Option<f32>,
    /// For atoms whose constraints the input does not state; NaN if they probably have some.
    pub default_dof: f32,
}

impl KindValues {
    /// Whether an atom of the kind with `summary` has unknown degrees of freedom.
    pub fn has_unknown_dof(&self, summary: &KindSummary) -> bool {
        let lacks_default = summary.has_unstated_dof() && self.default_dof.is_nan();
        self.configured_dof.is_none() && (summary.has_unknown_dof() || lacks_default)
    }
}

/// This rank's atoms of a frame, with the values of their kinds.
pub(super) struct ResolvedKinds<'a> {
    pub particles: &'a Particles,
    /// `particles.dof`, or empty if the run ignores that.
    pub stated_dof: &'a [f32],
    pub dimension: u8,
    /// For each entry of `particles.kind_table`; `None` if no atom has that kind.
    pub summaries: Vec<Option<KindSummary>>,
    /// For each entry of `summaries`.
    pub kind_values: Vec<KindValues>,
}

impl ResolvedKinds<'_> {
    /// Iterates over the kinds that have atoms.
    pub fn present_kinds(&self) -> impl Iterator<Item = (&KindSummary, &KindValues)> {
        self.summaries
            .iter()
            .zip(&self.kind_values)
            .filter_map(|(summary, values)| Some((summary.as_ref()?, values)))
    }

    /// Sets the mass of each atom; 1 where it is unknown.
    pub fn expand_masses(&self, masses: &mut AtomValues) {
        let kind_masses = self.present_kinds().map(|(_, values)| values.mass);
        masses.fill(kind_masses, self.particles.len(), |atom| {
            self.get_mass(atom)
        });
    }

    /// Sets the degrees of freedom of each atom; the dimension where they are unknown.
    pub fn expand_dof(&self, dof: &mut AtomValues) {
        let unconstrained_dof = f32::from(self.dimension);
        let kind_dof = self.present_kinds().map(|(summary, values)| {
            if summary.has_constrained_atom() {
                None
            } else {
                Some(values.configured_dof.unwrap_or(unconstrained_dof))
            }
        });
        dof.fill(kind_dof, self.particles.len(), |atom| {
            let atom_dof = self.get_dof(atom);
            if atom_dof.is_nan() {
                unconstrained_dof
            } else {
                atom_dof
            }
        });
    }

    /// Returns 0, [`UNKNOWN_DOF_MARK`] or [`UNKNOWN_MASS_MARK`] for each atom.
    pub fn mark_unknown_atoms(&self) -> Vec<f32> {
        let get_mark = |atom: usize| {
            if self.get_kind_values(atom).is_mass_unknown {
                UNKNOWN_MASS_MARK
            } else if self.get_dof(atom).is_nan() {
                UNKNOWN_DOF_MARK
            } else {
                0.0
            }
        };
        (0..self.particles.len())
            .into_par_iter()
            .with_min_len(MIN_ATOMS_PER_TASK)
            .map(get_mark)
            .collect()
    }

    #[inline]
    fn get_kind_values(&self, atom: usize) -> &KindValues {
        &self.kind_values[self.particles.kind_index(atom)]
    }

    #[inline]
    fn get_mass(&self, atom: usize) -> f32 {
        match self.get_kind_values(atom).mass {
            Some(mass) => mass,
            None if self.stated_dof.get(atom) == Some(&BODY_PART_DOF) => 0.0,
            None => self.particles.masses[atom],
        }
    }

    /// Returns the atom's degrees of freedom; NaN if they are unknown.
    #[inline]
    fn get_dof(&self, atom: usize) -> f32 {
        let values = self.get_kind_values(atom);
        let stated_dof = self.stated_dof.get(atom).copied().unwrap_or(UNSTATED_DOF);
        match values.configured_dof {
            _ if stated_dof == HELD_DOF || stated_dof == BODY_PART_DOF => HELD_DOF,
            Some(dof) => dof,
            None if stated_dof == UNSTATED_DOF => values.default_dof,
            None => stated_dof,
        }
    }
}
