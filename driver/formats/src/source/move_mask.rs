//! The mask with which ASE marks fixed atoms: one logical value for each atom, or one for each of
//! its axes.

use kohort_model::frame::{HELD_DOF, UNSTATED_DOF};

/// ASE's name for the mask, and pymatgen's.
pub const NAMES: [&str; 2] = ["move_mask", "selective_dynamics"];

/// Sets `dof` from the `components` of a mask, in which 0 means fixed. Without components it
/// becomes empty.
pub fn fill_dof(components: &[Vec<f32>], dof: &mut Vec<f32>) {
    let get_dof = |atom: usize| {
        let free_axes = components.iter().filter(|component| component[atom] != 0.0);
        match free_axes.count() {
            0 => HELD_DOF,
            // The mask does not state bond constraints.
            free_count if free_count == components.len() => UNSTATED_DOF,
            free_count => free_count as f32,
        }
    };
    let atom_count = components.first().map_or(0, Vec::len);
    dof.clear();
    dof.extend((0..atom_count).map(get_dof));
}
