//! One iteration of refinement: from a measurement to new sites.

use super::cell_model::{CellMeans, DenoisedCells, FieldModel, PerChannel, Tessellation};
use super::channels::Channel;
use super::faces::{PackedFaces, compute_faces};
use super::objective::Objective;
use super::relaxation::{SiteEquation, solve_steps};
use super::relocation::{CellAppraisal, select_relocations};
use super::variation::find_varying_quantities;
use crate::error::Error;
use crate::executor::Executor;
use crate::fields::matrix::{Matrix, WideVector};
use crate::fields::measurement::Measurement;
use crate::fields::passes::FieldPasses;
use crate::fields::polytope::Polytope;
use crate::fields::summary::NeuronSummary;
use crate::memory::{List, Memory};
use crate::scalar::narrow;
use crate::tracker::Tracker;
use crate::vector::add;

/// The limits on the relocations of an iteration.
#[derive(Clone, Copy)]
pub(super) struct RelocationLimits {
    /// A split must gain this multiple of the cost of its removal.
    pub min_gain_ratio: f64,
    /// The number of atoms that a cell should have at least.
    pub min_atom_count: f64,
}

/// The lists that an iteration fills, each with one item for each neuron.
pub(super) struct IterationBuffers<M: Memory> {
    faces: M::PerNeuron<PackedFaces>,
    cells: M::PerNeuron<CellMeans>,
    signal_fractions: M::PerNeuron<f64>,
    raw_gradients: M::PerNeuron<PerChannel<WideVector>>,
    gradients: M::PerNeuron<PerChannel<WideVector>>,
    roughnesses: M::PerNeuron<PerChannel<f64>>,
    errors: M::PerNeuron<PerChannel<f64>>,
    equations: M::PerNeuron<SiteEquation>,
    steps: M::PerNeuron<WideVector>,
    appraisals: M::PerNeuron<CellAppraisal>,
}

impl<M: Memory> Default for IterationBuffers<M> {
    fn default() -> Self {
        Self {
            faces: Default::default(),
            cells: Default::default(),
            signal_fractions: Default::default(),
            raw_gradients: Default::default(),
            gradients: Default::default(),
            roughnesses: Default::default(),
            errors: Default::default(),
            equations: Default::default(),
            steps: Default::default(),
            appraisals: Default::default(),
        }
    }
}

impl<M: Memory> IterationBuffers<M> {
    /// Moves the neurons of `tracker` to better sites than those of `measurement`. Returns the gain
    /// in the objective that its relocations should bring.
    pub fn improve_sites<P: FieldPasses>(
        &mut self,
        tracker: &mut Tracker<f32, M>,
        measurement: &mut Measurement<M>,
        passes: &mut P,
        limits: RelocationLimits,
    ) -> Result<f64, Error> {
        self.compute_all_faces(tracker, measurement, passes)?;
        let dimension = tracker.settings().dimension.into();
        let channels = find_varying_quantities(measurement, dimension).0;
        let summaries = &measurement.summaries[..];
        let background = estimate_background_flow::<M>(summaries, &channels)?;
        let mapper = NeuronMapper {
            executor: passes.executor(),
            neuron_count: summaries.len(),
        };

        let create_means = |neuron: usize| create_means(&summaries[neuron], &channels, &background);
        let tessellation = Tessellation {
            channels: &channels,
            background,
            dimension,
            cells: mapper.fill(&mut self.cells, create_means)?,
            faces: &self.faces,
        };
        let estimate_fraction = |neuron| tessellation.estimate_signal_fraction(neuron);
        let cells = DenoisedCells {
            tessellation,
            signal_fractions: mapper.fill(&mut self.signal_fractions, estimate_fraction)?,
        };
        let raw_gradients = mapper.fill(&mut self.raw_gradients, |neuron| {
            cells.estimate_gradients(neuron, &summaries[neuron])
        })?;
        let smooth_gradients = |neuron| cells.smooth_gradients(neuron, raw_gradients);
        let gradients = mapper.fill(&mut self.gradients, smooth_gradients)?;
        let compute_roughness = |neuron| cells.compute_roughness(neuron, gradients);
        let model = FieldModel {
            cells,
            gradients,
            roughnesses: mapper.fill(&mut self.roughnesses, compute_roughness)?,
        };
        let errors = mapper.fill(&mut self.errors, |neuron| model.estimate_errors(neuron))?;
        let objective = Objective::new(&tessellation, errors);

        let create_equation = |neuron| SiteEquation::new(&model, &objective, neuron);
        self.steps.refill(summaries.len(), [0.0; 3])?;
        solve_steps(
            mapper.fill(&mut self.equations, create_equation)?,
            &mut self.steps,
        );
        let get_new_site = |neuron: usize| add(summaries[neuron].site, self.steps[neuron]);
        for (neuron, state) in tracker.neurons.iter_mut().enumerate() {
            state.position = narrow(get_new_site(neuron));
        }
        if !tracker.settings().revive {
            return Ok(0.0);
        }

        let appraisals = mapper.fill(&mut self.appraisals, |neuron| {
            CellAppraisal::new(
                &model,
                &objective,
                neuron,
                &errors[neuron],
                limits.min_atom_count,
            )
        })?;
        select_relocations::<M>(
            &tessellation,
            appraisals,
            limits.min_gain_ratio,
            |split, removed| {
                let [near, far] = appraisals[split]
                    .halves
                    .map(|half| add(get_new_site(split), half));
                tracker.neurons[split].position = narrow(near);
                tracker.neurons[removed].position = narrow(far);
                if let Some(is_relocated) = measurement.is_relocated.get_mut(removed) {
                    *is_relocated = true;
                }
            },
        )
    }

    /// Computes this process's share of the faces, and receives the rest.
    fn compute_all_faces<P: FieldPasses>(
        &mut self,
        tracker: &Tracker<f32, M>,
        measurement: &Measurement<M>,
        passes: &mut P,
    ) -> Result<(), Error> {
        let dimension = tracker.settings().dimension.into();
        let summaries = &measurement.summaries[..];
        let site_index = measurement.get_site_index(tracker.cell());
        let local_neurons = passes.get_local_neurons(summaries.len());
        self.faces.refill(summaries.len(), PackedFaces::default())?;
        let local_faces = &mut self.faces[local_neurons.clone()];
        passes
            .executor()
            .for_each_chunk(local_faces, |start, chunk| {
                let mut polytope = Polytope::default();
                for (neuron, faces) in (local_neurons.start + start..).zip(chunk) {
                    let matter = &summaries[neuron].matter;
                    *faces = compute_faces(&site_index, neuron, matter, dimension, &mut polytope);
                }
            });
        passes.merge_shares(self.faces.as_flattened_mut().as_flattened_mut());
        Ok(())
    }
}

/// Computes a value for each neuron, on the threads of an executor.
struct NeuronMapper<E> {
    executor: E,
    neuron_count: usize,
}

impl<E: Executor> NeuronMapper<E> {
    /// Sets `list` to the result of `compute` for the index of each neuron, and returns it.
    fn fill<'a, T: Copy + Default + Send>(
        &self,
        list: &'a mut impl List<T>,
        compute: impl Fn(usize) -> T + Sync,
    ) -> Result<&'a [T], Error> {
        list.resize(self.neuron_count, T::default())?;
        self.executor
            .for_each(list, |neuron, item| *item = compute(neuron));
        Ok(list)
    }
}

fn create_means(summary: &NeuronSummary, channels: &[Channel], background: &Matrix) -> CellMeans {
    let mut estimates = PerChannel::default();
    for (estimate, channel) in estimates.iter_mut().zip(channels) {
        *estimate = channel.estimate_mean(summary, background);
    }
    CellMeans {
        matter: summary.matter,
        estimates,
    }
}

/// Estimates the velocity gradient that most of the matter shares, as the median of each component.
///
/// Subtracting it removes a uniform shear, and with it the jump at the face of a sheared cell.
fn estimate_background_flow<M: Memory>(
    summaries: &[NeuronSummary],
    channels: &[Channel],
) -> Result<Matrix, Error> {
    let mut background = Matrix::default();
    let mut values = M::PerNeuron::default();
    for channel in channels {
        let &Channel::Flow(row) = channel else {
            continue;
        };
        for column in 0..3 {
            values.clear();
            for summary in summaries {
                if let Some(gradient) = summary.velocity_gradient {
                    values.append(&[(gradient.0[row][column], summary.flow_fit.atom_count)])?;
                }
            }
            background.0[row][column] = find_weighted_median(&mut values);
        }
    }
    Ok(background)
}

/// Finds the median of `entries`, each a value and its weight, or returns 0 for none.
fn find_weighted_median(entries: &mut [(f64, f64)]) -> f64 {
    entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut remaining_weight = 0.5 * entries.iter().map(|(_, weight)| weight).sum::<f64>();
    for &(value, weight) in entries.iter() {
        remaining_weight -= weight;
        if remaining_weight <= 0.0 {
            return value;
        }
    }
    0.0
}
