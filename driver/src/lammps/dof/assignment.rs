//! Combining the fixes' effects into each atom's degrees of freedom.

use kohort_model::execution::{ExecutionContext, MIN_ATOMS_PER_TASK};
use kohort_model::frame::HELD_DOF;
use rayon::prelude::*;

use super::deck_state::DeckState;
use super::mobility::{Mobility, Rules};
use super::{rigid, shake};
use crate::lammps::atoms::AtomArrays;
use crate::lammps::simulation::Simulation;

/// Marks an atom that no fix moves, whose stored velocity is therefore stale.
pub const STATIONARY_DOF: f32 = HELD_DOF - 1.0;

/// Fills `dof` for the local atoms, as [`kohort_model::frame::Particles::dof`] defines it or with
/// [`STATIONARY_DOF`]. Collective.
pub fn compute_dof(
    simulation: &Simulation,
    atoms: &AtomArrays,
    deck: &DeckState,
    context: &ExecutionContext,
    dof: &mut [f32],
) {
    let dimension = simulation.get_dimension();
    let fixes = simulation.list_fixes();
    let mut rules = Rules::new(&fixes, deck, dimension);
    rules.check_partial_holds(atoms, context);
    dof.par_iter_mut()
        .enumerate()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .for_each(|(atom, dof)| {
            *dof = match rules.get_mobility(atoms, atom) {
                Mobility::Stationary => STATIONARY_DOF,
                Mobility::Driven => HELD_DOF,
                Mobility::Mobile { free_axes } => free_axes.count_ones() as f32,
                Mobility::Unknown => f32::NAN,
            };
        });

    for fix in fixes.iter().filter(|fix| fix.is_rigid()) {
        rigid::assign_body_dof(
            fix,
            deck.get_arguments(&fix.id),
            atoms,
            &rules,
            context,
            dof,
        );
    }
    for fix in fixes.iter().filter(|fix| fix.is_shake()) {
        shake::assign_cluster_dof(fix, atoms, &rules, dof);
    }
}
