//! The configuration, and its tables other than `[input]`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::input::InputConfig;
use super::wall_time::WallTime;

/// The configuration of a run. Every key is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The input, and the facts about it that its files lack.
    pub input: InputConfig,
    /// The lattice.
    pub map: MapConfig,
    /// The training on the first frame.
    pub train: TrainConfig,
    /// The tracking of later frames.
    pub track: TrackConfig,
    /// Additional per-neuron fields.
    pub property: Vec<PropertyConfig>,
    /// The result.
    pub output: OutputConfig,
    /// Execution settings, which affect no result.
    pub run: RunConfig,
}

/// The `[map]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MapConfig {
    /// Neurons along each axis; axes that are left out have one.
    pub grid: Option<Vec<u32>>,
    /// A number of neurons, shaped to the data.
    pub neurons: Option<u32>,
    /// The seed of every random draw.
    pub seed: Option<u64>,
}

/// The `[train]` table; [`kohort_core::Schedule`] has the meanings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are those of `Schedule`")]
pub struct TrainConfig {
    pub init: Option<TrainingStart>,
    pub iterations: Option<u64>,
    pub alpha: Option<f64>,
    pub phi: Option<f64>,
    pub alpha_interval: Option<u64>,
    pub radius: Option<u32>,
    pub radius_interval: Option<u64>,
}

/// The initial positions of the neurons.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrainingStart {
    /// A lattice fitted to the atoms.
    Fitted,
    /// Uniform in the atoms' bounding box.
    Random,
}

/// The `[track]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrackConfig {
    /// Speed-weighted draws in each later frame.
    pub samples: Option<u32>,
    /// The learning rate of those draws.
    pub alpha: Option<f64>,
    /// Whether neurons move to their centroids.
    pub settle: Option<bool>,
    /// Whether lost neurons are relocated.
    pub revive: Option<bool>,
    /// Whether neurons gather where the fields vary.
    pub refine: Option<bool>,
}

/// A `[[property]]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PropertyConfig {
    /// Its name in the result; by default its source's.
    pub name: Option<String>,
    /// A column, `speed`, `kinetic_energy` or `type=N`; by default its name.
    pub source: Option<String>,
    /// How the atoms' values become the neuron's.
    pub reduce: PropertyReducer,
    /// The inclusive lower bound of the values that are counted.
    pub above: Option<f64>,
    /// The inclusive upper bound of the values that are counted.
    pub below: Option<f64>,
    /// Whether neurons also gather where it varies.
    pub refine: bool,
    /// The number of atoms with its largest values that are stored as outliers.
    pub keep: u32,
}

impl PropertyConfig {
    /// Its name in the result.
    pub fn name(&self) -> &str {
        self.name
            .as_deref()
            .or(self.source.as_deref())
            .unwrap_or_default()
    }

    /// The column or built-in quantity that supplies its values.
    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(self.name())
    }
}

/// The reduction of a neuron's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are standard statistics")]
pub enum PropertyReducer {
    #[default]
    Mean,
    Sum,
    Min,
    Max,
    Std,
}

/// The `[output]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputConfig {
    /// The result.
    pub path: Option<PathBuf>,
    /// The maximum number of energetic outliers that are stored for a frame.
    pub outliers: Option<u32>,
}

/// The `[run]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    /// The threads on each rank.
    pub threads: Option<std::num::NonZero<u16>>,
    /// The duration after which the run stops at the next frame, with a complete result.
    pub wall_time: Option<WallTime>,
}
