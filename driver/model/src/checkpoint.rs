//! The state from which a run continues.

use kohort_core::NeuronState;
use kohort_core::fields::NeuronHistory;
use kohort_core::point::{narrow, sub};
use serde::{Deserialize, Serialize};

use crate::field_schema::FieldId;
use crate::record::{FrameMetadata, InputState, Record, RunMetadata};

/// All that the mapping carries from one frame to the next. The arrays have one entry per neuron.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The number of frames mapped so far.
    pub frame_count: u64,
    /// The metadata of the last of those frames.
    pub last_frame: FrameMetadata,
    /// The input state after that frame.
    pub input_state: InputState,
    /// The neurons' positions, in the input's coordinates.
    pub positions: Vec<[f64; 3]>,
    /// The positions at which the atoms were mapped, in the input's coordinates.
    pub sites: Vec<[f64; 3]>,
    /// The number of atoms that each neuron won.
    pub counts: Vec<u64>,
    /// The neurons' spreads.
    pub spreads: Vec<f32>,
    /// The neurons' generations; 0 if the run does not store them.
    pub generations: Vec<u32>,
}

impl Checkpoint {
    /// Extracts the state after `record`, the last of `frame_count` frames of a run.
    pub fn from_record(run_metadata: &RunMetadata, record: &Record, frame_count: u64) -> Self {
        let find_builtin =
            |id: FieldId| record.field(run_metadata.find_descriptor(id.name())?.name);
        let generations = match find_builtin(FieldId::Generation) {
            Some(values) => values.iter().map(|&value| value as u32).collect(),
            None => vec![0; record.count.len()],
        };
        Self {
            frame_count,
            last_frame: record.metadata.clone(),
            input_state: record.input_state.clone(),
            positions: record.position.clone(),
            sites: record.site.clone(),
            counts: record.count.clone(),
            spreads: find_builtin(FieldId::Spread).unwrap_or_default().to_vec(),
            generations,
        }
    }

    /// Returns the core's neuron states, with `shift` subtracted from the positions.
    pub fn to_neuron_states(&self, shift: [f64; 3]) -> Vec<NeuronState<f32>> {
        let create_state = |((&position, &count), &spread)| NeuronState {
            position: narrow(sub(position, shift)),
            spread,
            count,
        };
        let neurons = self.positions.iter().zip(&self.counts).zip(&self.spreads);
        neurons.map(create_state).collect()
    }

    /// Returns the core's neuron histories, with `shift` subtracted from the sites.
    pub fn to_neuron_histories(&self, shift: [f64; 3]) -> Vec<NeuronHistory> {
        let create_history = |(&site, &generation)| NeuronHistory {
            site: narrow(sub(site, shift)),
            generation,
        };
        let neurons = self.sites.iter().zip(&self.generations);
        neurons.map(create_history).collect()
    }
}
