//! Finding again which neuron won each atom of a frame.

use kohort_core::point::{narrow, sub};
use kohort_core::{Cell, Level, NeuronState, Point, Sites};
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::record::Record;
use kohort_model::{Heap, Result};
use rayon::prelude::*;

use super::cell_table_builder::CellTableBuilder;

/// Returns the neuron that won each of `atoms` in `record`. `shift` has been subtracted from `cell`
/// and `atoms`.
pub fn find_recorded_winners(
    level: Level,
    cell: &Cell<f32>,
    record: &Record,
    shift: [f64; 3],
    atoms: &[Point<f32>],
) -> Result<Vec<u32>> {
    let create_state = |&site| NeuronState {
        position: narrow(sub(site, shift)),
        ..NeuronState::default()
    };
    let states: Vec<_> = record.site.iter().map(create_state).collect();
    let atoms: Vec<_> = atoms
        .par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .map(|&atom| cell.wrap_narrow(atom))
        .collect();
    let mut sites = Sites::<f32, Heap>::new();
    let mut index = CellTableBuilder::default();
    let mut winners = vec![0; atoms.len()];
    let mut search_radius = 0.0;
    sites.search_with_images(&states, cell, &mut search_radius, |sites| {
        let table = index.build(level, sites.positions(), &Cell::open(), &atoms)?;
        let tasks = atoms
            .par_chunks(MIN_ATOMS_PER_TASK)
            .zip(winners.par_chunks_mut(MIN_ATOMS_PER_TASK));
        Ok::<_, kohort_model::Error>(
            tasks
                .map(|(atoms, winners)| table.find_winners(atoms, winners))
                .max()
                .unwrap_or_default(),
        )
    })?;
    Ok(winners
        .into_iter()
        .map(|site| sites.neuron_index(site))
        .collect())
}
