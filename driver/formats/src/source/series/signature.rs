//! Comparing two frames through sums that depend on neither the order of their atoms nor
//! their periodic images.

use kohort_core::Cell;
use kohort_core::point::{add, dot, scale, sub, widen};
use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, MotionData, Particles};

/// The directions of the waves on which atoms are projected, in units of the reciprocal cell.
const WAVE_DIRECTIONS: [[f64; 3]; 6] = [
    [1.0, 0.0, 0.0],
    [0.0, 1.0, 0.0],
    [0.0, 0.0, 1.0],
    [1.0, -1.0, 0.0],
    [0.0, 1.0, -1.0],
    [1.0, 1.0, 1.0],
];
/// The RMS displacement, in wavelengths, up to which positions are equal. A wavelength is about one
/// atomic spacing, so this allows for rounding in text, and is far below the thermal motion in a
/// solid.
const POSITION_TOLERANCE: f64 = 1e-3;
/// The tolerance for velocities, relative to their RMS value.
const VELOCITY_TOLERANCE: f64 = 1e-3;
/// Mean squared speeds are distinct if they differ by this many standard errors, and by
/// [`MIN_SPEED_CONTRAST`].
const MIN_STANDARD_ERROR_COUNT: f64 = 6.0;
/// A relative difference below this can be drift within one simulation.
const MIN_SPEED_CONTRAST: f64 = 0.1;
/// Frames whose sizes differ by more than this factor hold different quantities, such as positions
/// and velocities.
const MAX_SIZE_RATIO: f64 = 20.0;

/// How two frames compare.
#[derive(Clone, Copy, PartialEq)]
pub enum Similarity {
    Identical,
    /// Only their velocities differ, and not in the mean.
    SamePositions,
    /// Their positions differ, but they could be two samples of one ensemble.
    Compatible,
    /// Their mean squared speeds differ beyond any fluctuation.
    Distinct,
    /// Their sizes differ by over `MAX_SIZE_RATIO`.
    Incommensurate,
}

/// Plane waves that are periodic in a frame's cell.
pub struct WaveBasis {
    cell: Cell<f32>,
    /// The cycles along each edge of the cell; per unit of length on an open axis.
    frequencies: [f64; 3],
}

impl WaveBasis {
    /// Creates waves whose length is about the atomic spacing of a frame. Collective.
    pub fn new(
        header: &FrameHeader,
        particles: &Particles,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let FrameSize { atom_count, radius } = measure_frame_size(particles, context)?;
        let input_cell = header.cell.unwrap_or_default();
        let edges = std::array::from_fn(|axis| {
            if input_cell.periodic[axis] {
                input_cell.edges[axis]
            } else {
                [0.0; 3]
            }
        });
        let cycle_count = atom_count.cbrt().ceil();
        let open_frequency = if radius > 0.0 {
            cycle_count / (2.0 * radius)
        } else {
            1.0
        };
        let frequencies = input_cell.periodic.map(|is_periodic| {
            if is_periodic {
                cycle_count
            } else {
                open_frequency
            }
        });
        Ok(Self {
            cell: Cell::new([0.0; 3], edges, input_cell.periodic)?,
            frequencies,
        })
    }

    /// Computes the value of each triangle wave at `position`, from −¼ to ¼.
    fn evaluate(&self, position: [f64; 3]) -> [f64; WAVE_DIRECTIONS.len()] {
        let fractions = self.cell.to_fractional(position);
        let phases = [0, 1, 2].map(|axis| fractions[axis] * self.frequencies[axis]);
        WAVE_DIRECTIONS.map(|direction| {
            let phase = dot(direction, phases);
            (phase - phase.floor() - 0.5).abs() - 0.25
        })
    }
}

/// The sums that represent a frame.
pub struct FrameSignature {
    atom_count: f64,
    /// The RMS distance of the atoms from their centroid.
    radius: f64,
    motion: MotionData,
    /// For each wave, its sum over the atoms.
    positions: [f64; WAVE_DIRECTIONS.len()],
    /// For each wave, that sum weighted by a component of the velocity.
    velocities: [f64; WAVE_DIRECTIONS.len()],
    /// The sums of |v|² and of |v|⁴.
    speed_moments: [f64; 2],
}

impl FrameSignature {
    /// Projects the atoms of a frame on `waves`. Collective.
    pub fn new(
        waves: &WaveBasis,
        header: &FrameHeader,
        particles: &Particles,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let mut positions = [0.0; WAVE_DIRECTIONS.len()];
        let mut velocities = positions;
        let mut speed_moments = [0.0; 2];
        for atom in 0..particles.len() {
            let velocity = widen(particles.velocities.get(atom).copied().unwrap_or_default());
            let values = waves.evaluate(particles.positions.get(atom));
            for (wave, value) in values.into_iter().enumerate() {
                positions[wave] += value;
                velocities[wave] += value * velocity[wave % 3];
            }
            let squared_speed = dot(velocity, velocity);
            speed_moments[0] += squared_speed;
            speed_moments[1] += squared_speed * squared_speed;
        }
        let FrameSize { atom_count, radius } = measure_frame_size(particles, context)?;
        Ok(Self {
            atom_count,
            radius,
            motion: header.motion,
            positions: sum_over_ranks(positions, context)?,
            velocities: sum_over_ranks(velocities, context)?,
            speed_moments: sum_over_ranks(speed_moments, context)?,
        })
    }

    /// Compares with a signature from the same waves.
    pub fn compare(&self, other: &Self) -> Similarity {
        let has_velocities = self.motion != MotionData::Unknown && self.motion == other.motion;
        let has_same_positions = self.atom_count == other.atom_count
            && compute_rms_difference(&self.positions, &other.positions)
                <= POSITION_TOLERANCE * self.atom_count.sqrt();
        let has_same_velocities = compute_rms_difference(&self.velocities, &other.velocities)
            <= VELOCITY_TOLERANCE * self.speed_moments[0].sqrt();
        let min_radius = self.radius.min(other.radius);
        if has_same_positions && (has_same_velocities || !has_velocities) {
            Similarity::Identical
        } else if min_radius > 0.0 && self.radius.max(other.radius) > MAX_SIZE_RATIO * min_radius {
            Similarity::Incommensurate
        } else if has_velocities && self.has_distinct_speeds(other) {
            Similarity::Distinct
        } else if has_same_positions {
            Similarity::SamePositions
        } else {
            Similarity::Compatible
        }
    }

    fn has_distinct_speeds(&self, other: &Self) -> bool {
        let mean = self.mean_squared_speed();
        let other_mean = other.mean_squared_speed();
        let standard_error = (self.variance_of_mean() + other.variance_of_mean()).sqrt();
        let statistical_threshold = MIN_STANDARD_ERROR_COUNT * standard_error;
        let drift_threshold = MIN_SPEED_CONTRAST * mean.max(other_mean);
        (mean - other_mean).abs() > statistical_threshold.max(drift_threshold)
    }

    fn mean_squared_speed(&self) -> f64 {
        self.speed_moments[0] / self.atom_count
    }

    /// The variance of [`Self::mean_squared_speed`] between samples of one ensemble.
    fn variance_of_mean(&self) -> f64 {
        let mean = self.mean_squared_speed();
        let variance = self.speed_moments[1] / self.atom_count - mean * mean;
        variance.max(0.0) / self.atom_count
    }
}

struct FrameSize {
    atom_count: f64,
    /// The RMS distance of the atoms from their centroid.
    radius: f64,
}

/// Measures the frame of which this rank holds `particles`. Collective.
fn measure_frame_size(particles: &Particles, context: &ExecutionContext) -> Result<FrameSize> {
    let positions = || (0..particles.len()).map(|atom| particles.positions.get(atom));
    let [atom_count] = sum_over_ranks([particles.len() as f64], context)?;
    let weight = atom_count.max(1.0).recip();
    let position_sum = sum_over_ranks(positions().fold([0.0; 3], add), context)?;
    let centroid = scale(position_sum, weight);
    let squared_distances = positions()
        .map(|position| sub(position, centroid))
        .map(|offset| dot(offset, offset));
    let [square_sum] = sum_over_ranks([squared_distances.sum()], context)?;
    Ok(FrameSize {
        atom_count,
        radius: (square_sum * weight).sqrt(),
    })
}

/// Adds `values` over the ranks, with the same result on each. Collective.
fn sum_over_ranks<const N: usize>(
    values: [f64; N],
    context: &ExecutionContext,
) -> Result<[f64; N]> {
    // As bits, since JSON has no NaN.
    let all_bits = context.communicator.all_gather(values.map(f64::to_bits))?;
    let (rank_values, _) = all_bits.as_chunks::<N>();
    Ok(std::array::from_fn(|index| {
        rank_values
            .iter()
            .map(|bits| f64::from_bits(bits[index]))
            .sum()
    }))
}

fn compute_rms_difference(first: &[f64], second: &[f64]) -> f64 {
    let squares = first.iter().zip(second).map(|(a, b)| (a - b) * (a - b));
    (squares.sum::<f64>() / first.len() as f64).sqrt()
}
