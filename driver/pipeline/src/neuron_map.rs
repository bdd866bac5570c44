//! The core's tracker for each format version.

use kohort_core::fields::{FieldSettings, FieldTracker, NeuronFields, Outlier, SampleBuffer};
use kohort_core::{Cell, Neuron, RestingAtoms, Settings, Tracker};
use kohort_model::execution::MIN_NEURONS_PER_TASK;
use kohort_model::record::RunMetadata;
use kohort_model::{Checkpoint, FormatVersion, Heap, Result};
use rayon::prelude::*;

use crate::engine::{CpuBackend, FrameFieldPasses, FramePasses, PropertyControls};

/// What a tracker must know about a frame beyond its atoms.
pub(crate) struct FrameConditions<'a> {
    pub cell: &'a Cell<f32>,
    pub dimension: u8,
    pub resting_atoms: RestingAtoms,
    /// Whether the ratios of the atoms' masses are right.
    pub has_mass_ratios: bool,
}

/// The neurons of a run.
pub(crate) enum NeuronMap {
    /// Format version 1.
    Plain(Box<Tracker<f32, Heap>>),
    /// Later versions, with the scratch space for the samples of refinement.
    WithFields(Box<FieldTracker<Heap>>, Box<SampleBuffer<Heap>>),
}

impl NeuronMap {
    /// Creates a map that has seen no frame.
    pub fn new(
        version: FormatVersion,
        settings: Settings<f32>,
        field_settings: FieldSettings,
    ) -> Result<Self> {
        Ok(match version {
            FormatVersion::V1 => Self::Plain(Box::new(Tracker::new(settings)?)),
            FormatVersion::V2 => {
                let tracker = FieldTracker::new(settings, field_settings)?;
                Self::WithFields(Box::new(tracker), Box::default())
            }
        })
    }

    /// Restores the state of the run with `run_metadata` from `checkpoint`.
    pub fn restore(&mut self, run_metadata: &RunMetadata, checkpoint: &Checkpoint) -> Result<()> {
        let shift = run_metadata.shift;
        let lattice = run_metadata.lattice()?;
        let states = checkpoint.to_neuron_states(shift);
        let cell = checkpoint.last_frame.geometry.to_cell(shift)?;
        match self {
            Self::Plain(tracker) => {
                tracker.restore(lattice, &states, &cell, checkpoint.frame_count)?;
            }
            Self::WithFields(tracker, _) => {
                tracker.restore(lattice, &states, &cell, checkpoint.frame_count)?;
                let histories = checkpoint.to_neuron_histories(shift);
                tracker.restore_histories(&histories, checkpoint.input_state.is_refined)?;
            }
        }
        Ok(())
    }

    /// Updates the map for the frame of `passes`, and returns this rank's outliers. Collective.
    pub fn track_frame<'frame>(
        &mut self,
        conditions: &FrameConditions,
        passes: &mut FramePasses<'frame, '_, CpuBackend>,
        controls: &PropertyControls<'frame>,
    ) -> Result<Vec<Outlier>> {
        match self {
            Self::Plain(tracker) => {
                tracker.set_dimension(conditions.dimension);
                tracker.set_resting_atoms(conditions.resting_atoms);
                tracker.track(conditions.cell, passes)?;
                Ok(Vec::new())
            }
            Self::WithFields(tracker, sample) => {
                tracker.set_dimension(conditions.dimension);
                tracker.set_resting_atoms(conditions.resting_atoms);
                tracker.set_masses_known(conditions.has_mass_ratios);
                let mut field_passes = FrameFieldPasses::new(passes, controls, sample);
                tracker.track(conditions.cell, &mut field_passes)?;
                Ok(field_passes.into_outliers())
            }
        }
    }

    /// The tracker, with the results that all versions have.
    pub fn tracker(&self) -> &Tracker<f32, Heap> {
        match self {
            Self::Plain(tracker) => tracker,
            Self::WithFields(tracker, _) => tracker.map(),
        }
    }

    /// The tracker of the fields, unless the version is 1.
    pub fn field_tracker(&self) -> Option<&FieldTracker<Heap>> {
        match self {
            Self::Plain(_) => None,
            Self::WithFields(tracker, _) => Some(tracker),
        }
    }

    /// Computes the neurons of the latest frame on all threads.
    pub fn collect_neurons(&self) -> Vec<Neuron<f32>> {
        let tracker = self.tracker();
        let mut neurons = vec![Neuron::default(); tracker.neuron_states().len()];
        neurons
            .par_chunks_mut(MIN_NEURONS_PER_TASK)
            .enumerate()
            .for_each(|(task, neurons)| {
                let results = tracker.neurons_from(task * MIN_NEURONS_PER_TASK);
                for (slot, neuron) in neurons.iter_mut().zip(results) {
                    *slot = neuron;
                }
            });
        neurons
    }

    /// Computes the fields of each neuron in the latest frame; none in version 1.
    pub fn collect_fields(&self) -> Vec<NeuronFields> {
        let Some(tracker) = self.field_tracker() else {
            return Vec::new();
        };
        (0..tracker.histories().len())
            .into_par_iter()
            .with_min_len(MIN_NEURONS_PER_TASK)
            .map(|index| tracker.get_fields(index))
            .collect()
    }
}
