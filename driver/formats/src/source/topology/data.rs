//! The atom properties that a topology file provides.

use kohort_model::frame::{AtomKind, HELD_DOF};
use kohort_model::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The maximum magnitude of a frozen velocity component. That is not always zero, since GROMACS
/// gives constrained frozen atoms a mass of 10³⁰ Da.
const MAX_FROZEN_SPEED: f32 = 1e-20;

/// The degrees of freedom of the atoms of one kind.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct KindDof {
    /// The bits of the `f32` value without freezing, since JSON has no NaN.
    pub dof_bits: u32,
    pub in_freeze_group: bool,
}

impl KindDof {
    /// Returns the degrees of freedom of one atom. Its velocity shows which axes its freeze group
    /// holds.
    pub fn resolve(self, velocity: Option<&[f32; 3]>) -> f32 {
        let dof = f32::from_bits(self.dof_bits);
        let velocity = match velocity {
            Some(velocity) if self.in_freeze_group => velocity,
            _ => return dof,
        };
        let frozen_axes = velocity
            .iter()
            .filter(|component| component.abs() < MAX_FROZEN_SPEED);
        match frozen_axes.count() {
            0 => dof,
            3 => HELD_DOF,
            frozen_axis_count => (dof - frozen_axis_count as f32).max(0.0),
        }
    }
}

/// The contents of a topology file. Its atoms are in the order of their ids.
#[derive(Default)]
pub(super) struct Topology {
    pub kinds: Vec<AtomKind>,
    /// The mass of each kind; empty unless the file has them.
    pub kind_masses: Vec<f32>,
    /// The degrees of freedom of each kind; empty unless the file states all constraints.
    pub kind_dof: Vec<KindDof>,
    /// The index in `kinds` of each atom.
    pub atom_kinds: Vec<u32>,
    /// The mass of each atom; empty if that follows from its kind.
    pub atom_masses: Vec<f32>,
    /// The id of each atom; empty if the ids are consecutive from 1.
    pub atom_ids: Vec<u64>,
}

/// Fails unless `mass` is finite and not negative.
pub(super) fn check_mass(mass: f32) -> Result<()> {
    ensure!(mass.is_finite() && mass >= 0.0, "{mass} is not a mass");
    Ok(())
}
