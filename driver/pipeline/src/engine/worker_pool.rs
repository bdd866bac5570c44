//! Mapping one rank's atoms on its threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use kohort_core::fields::{LineSums, PassMaxima, TermAccumulator, TermLayout};
use kohort_core::mapping::{MappingAccumulator, MappingParameters, SiteMoments};
use kohort_core::property::PropertyAccumulator;
use kohort_core::search::CellTableView;
use kohort_model::execution::MIN_NEURONS_PER_TASK;
use kohort_model::{Heap, Result};
use rayon::prelude::*;

use super::pass_io::{PassInput, PassOutput, PropertyReduction};

/// Small enough for all workers to finish at about the same time.
const ATOMS_PER_TASK: usize = 4096;

/// One thread's sums. Each has cache lines of its own, since it is written for every batch.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    moments: MappingAccumulator<f32, Heap>,
    terms: TermAccumulator<Heap>,
    /// For each property, as in [`PropertyReduction::accumulators`].
    accumulators: Vec<Vec<PropertyAccumulator<f32>>>,
}

/// A worker for each thread.
pub struct WorkerPool(Vec<Worker>);

impl Default for WorkerPool {
    fn default() -> Self {
        Self(
            (0..rayon::current_num_threads())
                .map(|_| Worker::default())
                .collect(),
        )
    }
}

impl WorkerPool {
    /// Sets `output` to the sums over the atoms of `input`, whose sites are in `table`.
    pub fn map_atoms(
        &mut self,
        input: PassInput,
        table: &CellTableView<f32>,
        output: &mut PassOutput,
    ) -> Result<PassMaxima> {
        let parameters = input.parameters;
        let atom_count = input.atoms.atoms.len();
        // Each active worker's sums must be cleared and merged, so it needs enough atoms.
        let active_count = self
            .0
            .len()
            .min(1 + atom_count / (ATOMS_PER_TASK + 2 * parameters.sites.len()));
        let workers = &mut self.0[..active_count];
        let next = AtomicUsize::new(0);
        let reductions = &*output.reductions;
        workers
            .par_iter_mut()
            .with_max_len(1)
            .try_for_each(|worker| {
                let starts =
                    std::iter::repeat_with(|| next.fetch_add(ATOMS_PER_TASK, Ordering::Relaxed));
                let starts = starts.take_while(|&start| start < atom_count);
                worker.map_chunks(input, table, reductions, starts)
            })?;

        merge_moments(workers, parameters, output.moments);
        merge_reductions(workers, parameters.neuron_count(), output.reductions);
        let mut maxima = PassMaxima::default();
        for worker in workers.iter() {
            let squared_distance = worker.moments.max_squared_distance();
            maxima.squared_distance = maxima.squared_distance.max(squared_distance);
        }
        if let Some(layout) = input.layout {
            merge_lines(workers, parameters, layout, output.lines);
            let energies = workers
                .iter()
                .map(|worker| worker.terms.compute_max_energy());
            maxima.energy = energies.fold(0.0, f64::max);
        }
        Ok(maxima)
    }
}

fn merge_moments(
    workers: &[Worker],
    parameters: &MappingParameters<f32>,
    moments: &mut [SiteMoments<f32>],
) {
    moments
        .par_chunks_mut(MIN_NEURONS_PER_TASK)
        .enumerate()
        .for_each(|(task, totals)| {
            totals.fill(SiteMoments::default());
            let first_index = task * MIN_NEURONS_PER_TASK;
            for worker in workers {
                worker.moments.merge_into(parameters, first_index, totals);
            }
        });
}

fn merge_lines(
    workers: &[Worker],
    parameters: &MappingParameters<f32>,
    layout: &TermLayout,
    lines: &mut [LineSums],
) {
    let lines_per_site = lines.len() / parameters.sites.len();
    lines
        .par_chunks_mut(MIN_NEURONS_PER_TASK * lines_per_site)
        .enumerate()
        .for_each(|(task, totals)| {
            totals.fill(LineSums::default());
            let first_site = task * MIN_NEURONS_PER_TASK;
            for worker in workers {
                worker
                    .terms
                    .merge_into(parameters, layout, first_site, totals);
            }
        });
}

fn merge_reductions(workers: &[Worker], neuron_count: usize, reductions: &mut [PropertyReduction]) {
    for (index, reduction) in reductions.iter_mut().enumerate() {
        reduction.accumulators = reduction.create_accumulators(neuron_count);
        reduction
            .accumulators
            .par_iter_mut()
            .with_min_len(MIN_NEURONS_PER_TASK)
            .enumerate()
            .for_each(|(entry, accumulator)| {
                for worker in workers {
                    *accumulator += worker.accumulators[index][entry];
                }
            });
    }
}

impl Worker {
    /// Maps a chunk of atoms from each of the `starts`.
    fn map_chunks(
        &mut self,
        input: PassInput,
        table: &CellTableView<f32>,
        reductions: &[PropertyReduction],
        starts: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let parameters = input.parameters;
        let Self {
            moments,
            terms,
            accumulators,
        } = self;
        *accumulators = reductions
            .iter()
            .map(|reduction| reduction.create_accumulators(parameters.neuron_count()))
            .collect();
        moments.begin(parameters)?;
        if let Some(layout) = input.layout {
            terms.begin(parameters, layout)?;
        }
        for start in starts {
            let end = input.atoms.atoms.len().min(start + ATOMS_PER_TASK);
            let chunk = input.atoms.slice(start..end);
            let mut first_atom = start;
            let mut add_properties = |winners: &[u32]| {
                for (reduction, accumulators) in reductions.iter().zip(accumulators.iter_mut()) {
                    reduction.add_values(parameters, first_atom, winners, accumulators);
                }
                first_atom += winners.len();
            };
            match input.layout {
                Some(layout) => {
                    terms.add_atoms(
                        moments,
                        parameters,
                        layout,
                        table,
                        chunk,
                        &mut add_properties,
                    )?;
                }
                None => moments.add_atoms(parameters, table, chunk.atoms, &mut add_properties)?,
            }
        }
        Ok(())
    }
}
