//! Selecting atoms by `input.types` and `input.region`.

use kohort_core::Cell;
use kohort_core::point::sub;
use kohort_model::config::InputConfig;
use kohort_model::execution::{ExecutionContext, MIN_ATOMS_PER_TASK};
use kohort_model::frame::Particles;
use kohort_model::{Result, ensure};
use rayon::prelude::*;

use super::kinds::has_kinds;

/// Whether `input` can exclude atoms.
pub(super) fn has_selection(input: &InputConfig) -> bool {
    input.types.is_some() || input.region.is_some()
}

/// Removes the atoms that `input.types` or `input.region` exclude. `cell` is in shifted
/// coordinates, and `particles` is not yet shifted. Returns whether each atom is selected.
/// Collective.
pub(super) fn select_atoms(
    context: &ExecutionContext,
    input: &InputConfig,
    cell: &Cell<f32>,
    shift: [f64; 3],
    particles: &mut Particles,
) -> Result<Vec<bool>> {
    let selected_kinds = find_selected_kinds(context, input, particles)?;
    let has_selected_kind = |atom: usize| match &selected_kinds {
        Some(is_selected) => is_selected[particles.kind_index(atom)],
        None => true,
    };
    // No region excludes an atom at NaN, so that atom is reported later.
    let is_outside_region = |atom: usize| match &input.region {
        Some(region) => {
            region.excludes(cell.wrap(sub(particles.positions.get(atom), shift)), shift)
        }
        None => false,
    };
    let is_selected: Vec<_> = (0..particles.len())
        .into_par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .map(|atom| !is_outside_region(atom) && has_selected_kind(atom))
        .collect();
    particles.retain(&is_selected);
    Ok(is_selected)
}

/// Converts `indices` among the atoms that `mask` selects to their indices before the selection.
pub(super) fn find_unselected_indices(mask: &[bool], indices: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..indices.len()).collect();
    order.sort_unstable_by_key(|&entry| indices[entry]);
    let mut selected_atoms = (0..mask.len()).filter(|&atom| mask[atom]).enumerate();
    let mut unselected_indices = vec![0; indices.len()];
    for entry in order {
        let atom = selected_atoms.find(|&(index, _)| index == indices[entry]);
        (_, unselected_indices[entry]) = atom.expect("the indices are distinct and selected");
    }
    unselected_indices
}

/// Returns whether `input.types` selects each entry of `particles.kind_table`, or `None` if it is
/// not set. Collective.
fn find_selected_kinds(
    context: &ExecutionContext,
    input: &InputConfig,
    particles: &Particles,
) -> Result<Option<Vec<bool>>> {
    let Some(types) = &input.types else {
        return Ok(None);
    };
    ensure!(
        has_kinds(context, particles),
        "`input.types` is set, but the input has no types; name a file that has them in \
         `input.topology`"
    );
    let labels: Vec<_> = types.as_slice().iter().map(ToString::to_string).collect();
    let is_selected = particles
        .kind_table
        .iter()
        .map(|kind| labels.iter().any(|label| kind.has_label(label)))
        .collect();
    Ok(Some(is_selected))
}
