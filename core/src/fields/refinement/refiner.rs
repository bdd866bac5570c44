//! The iterations of refinement in one frame.

use super::iteration::{IterationBuffers, RelocationLimits};
use crate::fields::atoms::BlockSample;
use crate::fields::measurement::Measurement;
use crate::fields::passes::FieldPasses;
use crate::memory::{List, Memory};
use crate::tracker::{RngStream, Tracker};

/// With fewer atoms for each neuron, a map has none to spare.
const MIN_ATOMS_PER_NEURON: u64 = 12;
/// A sample has at least this number of atoms for each neuron, since refined cells have a small
/// fraction of the mean.
const SAMPLE_ATOMS_PER_NEURON: u64 = 1024;
/// It also has at least one of this number of atoms, which costs little beside the frame's own pass
/// and lets a larger system resolve a smaller feature.
const MAX_BLOCK_LEN: u64 = 32;
/// A cell should keep this number of the sample's atoms, or [`MIN_COUNT_FRACTION`] of the mean if
/// that is less.
const MIN_CELL_ATOM_COUNT: f64 = 12.0;
const MIN_COUNT_FRACTION: f64 = 1.0 / 3.0;
/// The iterations go on while the mean squared error in position changes by over this fraction.
const MAX_ERROR_CHANGE: f64 = 0.06;
/// They also go on while over this fraction of the neurons is lost.
const MAX_LOST_FRACTION: f64 = 0.005;
const MAX_ITERATION_COUNT: usize = 16;

/// The state of the map when a frame's refinement starts.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::fields) enum RefinementStart {
    /// It is settled on this frame's positions alone.
    SettledMap,
    /// It is refined for the previous frame.
    RefinedMap,
}

/// When to relocate neurons, and when to stop.
struct IterationThresholds {
    /// As in [`RelocationLimits`].
    min_gain_ratio: f64,
    /// An iteration is the last if its relocations gain less than this.
    min_gain: f64,
    /// The maximum number of iterations for the sake of such gains.
    max_iteration_count: usize,
}

impl RefinementStart {
    fn get_thresholds(self) -> IterationThresholds {
        match self {
            Self::SettledMap => IterationThresholds {
                min_gain_ratio: 4.0,
                min_gain: 0.02,
                max_iteration_count: MAX_ITERATION_COUNT,
            },
            // A stricter ratio keeps noise from moving neurons back and forth.
            Self::RefinedMap => IterationThresholds {
                min_gain_ratio: 8.0,
                min_gain: 0.25,
                max_iteration_count: 4,
            },
        }
    }
}

/// Returns whether the current frame of `tracker` has enough atoms to refine its map.
pub(in crate::fields) fn can_refine<M: Memory>(tracker: &Tracker<f32, M>) -> bool {
    tracker.statistics().atom_count() >= MIN_ATOMS_PER_NEURON * tracker.neurons.len() as u64
}

/// Runs the iterations of refinement, and keeps their scratch space.
pub(in crate::fields) struct Refiner<M: Memory> {
    buffers: IterationBuffers<M>,
}

impl<M: Memory> Default for Refiner<M> {
    fn default() -> Self {
        Self {
            buffers: IterationBuffers::default(),
        }
    }
}

impl<M: Memory> Refiner<M> {
    /// Moves the neurons of `tracker` to the sites at which to map its current frame.
    pub fn refine_map<P: FieldPasses>(
        &mut self,
        tracker: &mut Tracker<f32, M>,
        measurement: &mut Measurement<M>,
        passes: &mut P,
        start: RefinementStart,
    ) -> Result<(), P::Error> {
        let sample = create_sample(tracker);
        let atom_count = sample.map_or(tracker.statistics().atom_count(), |sample| {
            sample.block_count
        });
        passes.select_atoms(sample.as_ref())?;
        measurement.request.needs_temperature_gradient = true;

        let neuron_count = tracker.neurons.len() as f64;
        let mean_count = atom_count as f64 / neuron_count;
        let thresholds = start.get_thresholds();
        let limits = RelocationLimits {
            min_gain_ratio: thresholds.min_gain_ratio,
            min_atom_count: MIN_CELL_ATOM_COUNT.min(MIN_COUNT_FRACTION * mean_count),
        };
        let mut previous_error = tracker.rms_error() * tracker.rms_error();
        for iteration in 1..=MAX_ITERATION_COUNT {
            let mut measuring_passes = measurement.wrap_passes(passes);
            let mut quality = tracker.map_selected_atoms(&mut measuring_passes, atom_count)?;
            let may_have_left = iteration == 1 && start == RefinementStart::RefinedMap;
            if may_have_left && tracker.realign(&mut measuring_passes, quality)? {
                quality = tracker.map_selected_atoms(&mut measuring_passes, atom_count)?;
            }
            measurement.complete(tracker, passes)?;
            let gain = self
                .buffers
                .improve_sites(tracker, measurement, passes, limits)?;

            let error = quality.mean_squared_error;
            let lost_fraction = 1.0 - quality.active_neuron_count as f64 / neuron_count;
            let follows_matter = (error - previous_error).abs() > MAX_ERROR_CHANGE * error
                || (lost_fraction > MAX_LOST_FRACTION && gain > 0.0);
            let follows_fields =
                gain > thresholds.min_gain && iteration < thresholds.max_iteration_count;
            if !follows_matter && !follows_fields {
                break;
            }
            previous_error = error;
        }
        measurement.request.needs_temperature_gradient = false;
        passes.select_atoms(None)
    }
}

/// Creates the sample of the current frame of `tracker`, or returns `None` to use all its atoms.
fn create_sample<M: Memory>(tracker: &Tracker<f32, M>) -> Option<BlockSample> {
    let atom_count = tracker.statistics().atom_count();
    let min_sample_len = SAMPLE_ATOMS_PER_NEURON * tracker.neurons.len() as u64;
    let block_len = (atom_count / min_sample_len).min(MAX_BLOCK_LEN);
    if block_len < 2 || atom_count / block_len > M::Sample::<u32>::CAPACITY as u64 {
        return None;
    }
    Some(BlockSample {
        block_len,
        block_count: atom_count / block_len,
        seed: tracker
            .create_rng(RngStream::Refine)
            .next_index(u32::MAX as usize) as u64,
    })
}
