//! What a resumed run knows of each stored frame, and whether a frame of its input can be from the
//! same simulation.

use kohort_core::point::dot;
use kohort_model::record::FrameMetadata;
use kohort_model::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The relative change that `f32` velocities or a text file's digits can make.
const ROUNDING_TOLERANCE: f64 = 1e-5;
/// Two samples of N atoms differ by about 1/√N. This many times that is beyond chance.
const NOISE_FACTOR: f64 = 6.0;
/// The least relative difference that is allowed between two samples, however many atoms they have.
const MIN_SAMPLE_TOLERANCE: f64 = 1e-3;
/// The relative change allowed between trajectories that have diverged, in a quantity that
/// fluctuates.
const FLUCTUATING_DRIFT_TOLERANCE: f64 = 0.05;
/// The limit for a quantity that has been constant, such as the atom count until an atom is lost.
const CONSTANT_DRIFT_TOLERANCE: f64 = 0.01;
/// A quantity may also change by this many times its change between the neighbouring stored frames.
const TREND_FACTOR: f64 = 2.0;
/// With one stored frame there is no trend, and a lattice gives half of its initial temperature to
/// potential energy.
const MAX_INITIAL_TEMPERATURE_RATIO: f64 = 3.0;

/// The properties of a frame that do not depend on the neurons or on the order of the atoms.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FrameInvariants {
    pub step: i64,
    pub atom_count: u64,
    pub temperature: Option<f64>,
    /// The length of each periodic edge; 0 for one that is not periodic.
    pub periods: [f64; 3],
}

impl From<&FrameMetadata> for FrameInvariants {
    fn from(moment: &FrameMetadata) -> Self {
        let geometry = &moment.geometry;
        let get_period = |axis: usize| {
            let edge = geometry.edges[axis];
            if geometry.periodic[axis] {
                dot(edge, edge).sqrt()
            } else {
                0.0
            }
        };
        Self {
            step: moment.step,
            atom_count: moment.atom_count,
            temperature: moment
                .any_temperature()
                .filter(|temperature| temperature.is_finite()),
            periods: std::array::from_fn(get_period),
        }
    }
}

/// How closely a frame must agree with a stored one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tolerance {
    /// The same state.
    Rounding,
    /// Another sample of the same ensemble, as shortly after a checkpoint.
    Sample,
    /// A state that the simulation could have reached from there, or on a diverged trajectory.
    Drift,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ComparedQuantity {
    AtomCount,
    Temperature,
    Period { axis: usize },
}

impl ComparedQuantity {
    fn get_value(self, frame: &FrameInvariants) -> Option<f64> {
        match self {
            Self::AtomCount => Some(frame.atom_count as f64),
            Self::Temperature => frame.temperature,
            Self::Period { axis } => Some(frame.periods[axis]),
        }
    }

    fn describe_difference(self, actual: f64, stored: f64) -> String {
        match self {
            Self::AtomCount => format!("it has {actual} atoms, but the result has {stored}"),
            Self::Temperature => {
                format!("its temperature is {actual:.6}, but the result has {stored:.6}")
            }
            Self::Period { axis } => {
                format!(
                    "its period along cell edge {} is {actual:.6}, but the result has {stored:.6}",
                    axis + 1
                )
            }
        }
    }
}

const QUANTITIES: [ComparedQuantity; 5] = [
    ComparedQuantity::AtomCount,
    ComparedQuantity::Temperature,
    ComparedQuantity::Period { axis: 0 },
    ComparedQuantity::Period { axis: 1 },
    ComparedQuantity::Period { axis: 2 },
];

/// The stored frames; at least one. A *stage* is a maximal sequence of them in which the step
/// rises.
pub struct StoredFrames {
    frames: Vec<FrameInvariants>,
    /// For each of the [`QUANTITIES`], whether it is not known to be constant.
    fluctuates: [bool; QUANTITIES.len()],
}

impl StoredFrames {
    pub fn new(frames: Vec<FrameInvariants>) -> Self {
        let fluctuates = QUANTITIES.map(|quantity| {
            let has_varied = frames
                .iter()
                .any(|frame| quantity.get_value(frame) != quantity.get_value(&frames[0]));
            has_varied || quantity == ComparedQuantity::Temperature
        });
        Self { frames, fluctuates }
    }

    pub fn frames(&self) -> &[FrameInvariants] {
        &self.frames
    }

    pub fn last_index(&self) -> usize {
        self.frames.len() - 1
    }

    /// Whether the frame `index` is the first of its stage.
    pub fn starts_stage(&self, index: usize) -> bool {
        index == 0 || self.frames[index].step <= self.frames[index - 1].step
    }

    /// Returns the last frame of the stage that has the frame `index`.
    pub fn find_stage_end(&self, index: usize) -> usize {
        (index..self.last_index())
            .find(|&index| self.starts_stage(index + 1))
            .unwrap_or(self.last_index())
    }

    /// Returns the largest number of steps from one frame to the next.
    pub fn find_max_stride(&self) -> i64 {
        self.frames
            .windows(2)
            .map(|pair| pair[1].step.saturating_sub(pair[0].step))
            .max()
            .unwrap_or_default()
    }

    /// Returns the difference in temperature if `frame` has the atoms and, to rounding, the
    /// temperature of `index`.
    pub fn match_temperature(&self, index: usize, frame: &FrameInvariants) -> Option<f64> {
        let stored = &self.frames[index];
        let difference = (frame.temperature? - stored.temperature?).abs();
        let is_equal = frame.atom_count == stored.atom_count
            && difference <= ROUNDING_TOLERANCE * stored.temperature?;
        is_equal.then_some(difference)
    }

    /// Checks that `frame` agrees with the stored frame `index`.
    pub fn compare(
        &self,
        index: usize,
        frame: &FrameInvariants,
        tolerance: Tolerance,
    ) -> Result<()> {
        let stored_frame = &self.frames[index];
        let noise = NOISE_FACTOR / (stored_frame.atom_count.max(1) as f64).sqrt();
        for (quantity, fluctuates) in QUANTITIES.into_iter().zip(self.fluctuates) {
            let (Some(actual), Some(stored)) =
                (quantity.get_value(frame), quantity.get_value(stored_frame))
            else {
                continue;
            };
            let trend = TREND_FACTOR * self.find_local_change(index, quantity);
            let is_temperature = quantity == ComparedQuantity::Temperature;
            let limit = match tolerance {
                Tolerance::Sample if fluctuates => (MIN_SAMPLE_TOLERANCE + noise) * stored,
                Tolerance::Rounding | Tolerance::Sample
                    if quantity == ComparedQuantity::AtomCount =>
                {
                    0.0
                }
                Tolerance::Rounding | Tolerance::Sample => ROUNDING_TOLERANCE * stored,
                // Atoms at rest do not indicate the temperature that they will have.
                Tolerance::Drift if is_temperature && stored == 0.0 => f64::INFINITY,
                Tolerance::Drift if is_temperature && self.frames.len() == 1 => {
                    (MAX_INITIAL_TEMPERATURE_RATIO - 1.0 + noise) * stored.min(actual)
                }
                Tolerance::Drift if fluctuates || self.frames.len() == 1 => {
                    (FLUCTUATING_DRIFT_TOLERANCE + noise) * stored + trend
                }
                Tolerance::Drift => CONSTANT_DRIFT_TOLERANCE * stored,
            };
            let other_step = (stored_frame.step != frame.step)
                .then(|| format!(" at step {}", stored_frame.step));
            ensure!(
                (actual - stored).abs() <= limit,
                "the input differs at step {}: {}{}",
                frame.step,
                quantity.describe_difference(actual, stored),
                other_step.unwrap_or_default()
            );
        }
        Ok(())
    }

    /// Returns the largest change of `quantity` from the frame `index` to one of its neighbours.
    fn find_local_change(&self, index: usize, quantity: ComparedQuantity) -> f64 {
        let neighbours = &self.frames[index.saturating_sub(1)..self.frames.len().min(index + 2)];
        let get_change = |frame| {
            Some((quantity.get_value(frame)? - quantity.get_value(&self.frames[index])?).abs())
        };
        neighbours.iter().filter_map(get_change).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tolerance_accepts_only_its_differences() {
        let stored = FrameInvariants {
            step: 0,
            atom_count: 1_000_000,
            temperature: Some(1.0),
            periods: [10.0; 3],
        };
        let history = StoredFrames::new(vec![stored, FrameInvariants { step: 10, ..stored }]);
        let tolerances = [Tolerance::Rounding, Tolerance::Sample, Tolerance::Drift];
        for (atom_count, temperature, period, expected) in [
            (1_000_000, 1.000_001, 10.0, [true, true, true]),
            (1_000_000, 1.005, 10.0, [false, true, true]),
            (1_000_000, 1.04, 10.0, [false, false, true]),
            (1_000_000, 1.2, 10.0, [false, false, false]),
            (999_999, 1.0, 10.0, [false, false, true]),
            (1_000_000, 1.0, 10.2, [false, false, false]),
        ] {
            let frame = FrameInvariants {
                step: 0,
                atom_count,
                temperature: Some(temperature),
                periods: [period; 3],
            };
            let actual = tolerances.map(|tolerance| history.compare(0, &frame, tolerance).is_ok());
            assert_eq!(actual, expected, "{frame:?}");
        }
    }
}
