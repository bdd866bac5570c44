//! From the configuration to the core's settings, and back with the defaults written out.

use kohort_core::{Initialization, Lattice, Settings, Shape, Training};

use super::tables::{
    Config, MapConfig, OutputConfig, RunConfig, TrackConfig, TrainConfig, TrainingStart,
};
use crate::format_version::FormatVersion;

/// By default a neuron has this many atoms, which measure its temperature to 8%.
const DEFAULT_ATOMS_PER_NEURON: u64 = 100;
const MIN_DEFAULT_NEURON_COUNT: u64 = 8;
const MAX_DEFAULT_NEURON_COUNT: u64 = 1000;
const DEFAULT_STORED_OUTLIER_COUNT: u32 = 256;

impl Config {
    /// Returns the map's settings for a system of about `atom_count` atoms.
    pub fn to_settings(&self, atom_count: u64) -> Settings<f32> {
        let shape = match (&self.map.grid, self.map.neurons) {
            (Some(grid), _) => Shape::Grid(std::array::from_fn(|axis| {
                grid.get(axis).copied().unwrap_or(1)
            })),
            (None, Some(count)) => Shape::Count(count),
            (None, None) => {
                let count = atom_count / DEFAULT_ATOMS_PER_NEURON;
                let count = count.clamp(MIN_DEFAULT_NEURON_COUNT, MAX_DEFAULT_NEURON_COUNT);
                Shape::Proportional(count as u32)
            }
        };
        let default = Settings::new(shape);
        let TrainConfig {
            iterations,
            alpha_interval,
            radius,
            radius_interval,
            ..
        } = self.train;
        Settings {
            seed: self.map.seed.unwrap_or(default.seed),
            training: Training {
                init: if self.train.init == Some(TrainingStart::Random) {
                    Initialization::Random
                } else {
                    Initialization::Fitted
                },
                iterations,
                alpha: self.train.alpha.map(|alpha| alpha as f32),
                phi: self.train.phi.map(|phi| phi as f32),
                alpha_interval,
                radius,
                radius_interval,
            },
            samples: self.track.samples,
            alpha: self.track.alpha.map_or(default.alpha, |alpha| alpha as f32),
            settle: self.track.settle.unwrap_or(default.settle),
            revive: self.track.revive.unwrap_or(default.revive),
            ..default
        }
    }

    /// Returns `track.refine` or its default. Without settling, the method is the published one.
    pub fn is_refining(&self) -> bool {
        self.track
            .refine
            .unwrap_or(self.track.settle != Some(false))
    }

    /// Returns `output.outliers` or its default.
    pub fn max_outlier_count(&self) -> u32 {
        self.output.outliers.unwrap_or(DEFAULT_STORED_OUTLIER_COUNT)
    }

    /// Returns this configuration with its defaults resolved for `lattice` and `version`.
    pub fn with_resolved_defaults(&self, lattice: &Lattice, version: FormatVersion) -> Self {
        let mut config = self.with_settings(&self.to_settings(0), lattice);
        if version == FormatVersion::V1 {
            // A value that turns the feature off is what this version does without the key.
            config.track.refine = self.track.refine.filter(|&refine| refine);
            config.output.outliers = self.output.outliers.filter(|&count| count > 0);
        } else {
            config.track.refine = Some(self.is_refining());
            config.output.outliers = Some(self.max_outlier_count());
        }
        config
    }

    /// Returns this configuration with the map's keys from `settings`, resolved for `lattice`.
    pub fn with_settings(&self, settings: &Settings<f32>, lattice: &Lattice) -> Self {
        let schedule = kohort_core::Schedule::new(&settings.training, lattice);
        // Going through the shortest digits keeps 0.01 from becoming 0.009999999776482582.
        let to_decimal = |value: f32| value.to_string().parse().ok();
        Self {
            map: MapConfig {
                grid: Some(lattice.grid().into()),
                neurons: None,
                seed: Some(settings.seed),
            },
            train: TrainConfig {
                init: Some(if settings.training.init == Initialization::Random {
                    TrainingStart::Random
                } else {
                    TrainingStart::Fitted
                }),
                iterations: Some(schedule.iterations),
                alpha: to_decimal(schedule.alpha),
                phi: to_decimal(schedule.phi),
                alpha_interval: Some(schedule.alpha_interval),
                radius: Some(schedule.radius),
                radius_interval: Some(schedule.radius_interval),
            },
            track: TrackConfig {
                samples: Some(settings.draw_count(lattice) as u32),
                alpha: to_decimal(settings.alpha),
                settle: Some(settings.settle),
                revive: Some(settings.revive),
                refine: None,
            },
            output: OutputConfig::default(),
            run: RunConfig::default(),
            ..self.clone()
        }
    }
}
