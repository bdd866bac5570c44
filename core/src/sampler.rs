//! Drawing atoms uniformly, or in proportion to their speed by inverting the cumulative weight.

use fearless_simd::{Level, dispatch};
use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use crate::bounds::Bounds;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::number::Number;
use crate::scalar::Scalar;
use crate::vector::Point;

/// The number of random bits in a coordinate, which is as many as an `f32` holds.
const COORDINATE_BITS: u32 = 24;

/// A random number generator that is keyed by seed, frame and stream, so that no state passes from
/// one frame to the next.
#[derive(Clone, Debug)]
pub struct KeyedRng(Pcg32);

impl KeyedRng {
    /// Creates the generator for one `stream` of one frame.
    pub fn new(seed: u64, frame_index: u64, stream: u64) -> Self {
        let mix_key = |key: u64, value: u64| Pcg32::seed_from_u64(key).next_u64() ^ value;
        Self(Pcg32::seed_from_u64(mix_key(
            mix_key(seed, frame_index),
            stream,
        )))
    }

    /// Returns a uniform random index in `0..len`.
    pub fn next_index(&mut self, len: usize) -> usize {
        ((u64::from(self.0.next_u32()) * len as u64) >> 32) as usize
    }

    /// Returns a uniform random point in `bounds`.
    pub fn next_point<S: Scalar>(&mut self, bounds: &Bounds<S>) -> Point<S> {
        core::array::from_fn(|axis| {
            let bits = self.0.next_u32() >> (u32::BITS - COORDINATE_BITS);
            let fraction = S::Wide::from_ratio(bits.into(), 1 << COORDINATE_BITS);
            bounds.low[axis] + S::narrow(bounds.extent()[axis].widen() * fraction)
        })
    }
}

/// A stratified sample of the atoms of one frame.
///
/// The range of the cumulative weight is divided into one equal stratum for each draw. A draw is a
/// random *target* in its stratum, and selects the atom whose weight contains it. Targets are thus
/// ascending, and as many uniform draws as there are atoms select each atom once.
#[derive(Clone, Debug)]
pub struct StratifiedSample {
    draw_count: usize,
    total_weight: u64,
    speed_unit: Option<SpeedUnit>,
    rng: KeyedRng,
}

impl StratifiedSample {
    /// Creates a sample in which each of `atom_count` atoms has weight 1.
    pub fn uniform(draw_count: usize, atom_count: u64, rng: KeyedRng) -> Self {
        Self {
            draw_count,
            total_weight: atom_count,
            speed_unit: None,
            rng,
        }
    }

    /// Creates a sample that is weighted by speed, or a uniform one if no atom moves.
    pub fn by_speed<S: Scalar>(
        draw_count: usize,
        statistics: &FrameStatistics,
        rng: KeyedRng,
    ) -> Self {
        let speed_unit = statistics.speed_unit::<S>();
        let total_weight = statistics.total_weight();
        if speed_unit.is_some() && total_weight > 0 {
            Self {
                draw_count,
                total_weight,
                speed_unit,
                rng,
            }
        } else {
            Self::uniform(draw_count, statistics.atom_count(), rng)
        }
    }

    /// Returns the number of draws.
    pub fn draw_count(&self) -> usize {
        self.draw_count
    }

    /// Returns the unit of the weights, or `None` if each target is the index of an atom.
    pub fn speed_unit(&self) -> Option<SpeedUnit> {
        self.speed_unit
    }

    /// Iterates over the targets of the draws from the index `first_draw` on.
    pub fn targets(&self, first_draw: usize) -> impl Iterator<Item = u64> + use<> {
        let Self {
            draw_count,
            total_weight,
            rng: KeyedRng(mut rng),
            ..
        } = self.clone();
        rng.advance(first_draw as u64);
        (first_draw..draw_count)
            .map(move |draw| generate_target(draw, draw_count, total_weight, &mut rng))
    }
}

/// Returns a random target in the stratum with the index `draw`.
#[inline(never)]
fn generate_target(draw: usize, draw_count: usize, total_weight: u64, rng: &mut Pcg32) -> u64 {
    // The position among the strata, with 32 fractional bits.
    let position = (draw as u64) << 32 | u64::from(rng.next_u32());
    let product = u128::from(position) * u128::from(total_weight);
    // Dividing in two steps avoids linking the 128-bit division on a board.
    let high = (product >> 64) as u64;
    let middle = product as u64 >> 32;
    let divisor = draw_count as u64;
    ((high / divisor) << 32) + ((high % divisor) << 32 | middle) / divisor
}

/// Advances through the speeds of one batch, and finds the atoms that ascending offsets select.
pub(crate) struct WeightCursor<I> {
    speeds: I,
    unit: SpeedUnit,
    consumed_count: usize,
    consumed_weight: u32,
}

impl<S: Scalar, I: Iterator<Item = S>> WeightCursor<I> {
    #[inline(always)]
    pub fn new(speeds: I, unit: SpeedUnit) -> Self {
        Self {
            speeds,
            unit,
            consumed_count: 0,
            consumed_weight: 0,
        }
    }

    /// Returns the index of the atom whose range of cumulative weight contains `offset`, or `None`
    /// if the batch ends before that. `offset` must not decrease from one call to the next.
    #[inline(always)]
    pub fn advance_to(&mut self, offset: u64) -> Option<usize> {
        let offset = u32::try_from(offset).unwrap_or(u32::MAX);
        while self.consumed_weight <= offset {
            self.consumed_weight += self.unit.to_weight(self.speeds.next()?);
            self.consumed_count += 1;
        }
        Some(self.consumed_count - 1)
    }

    /// Returns the total weight of the atoms that the cursor has consumed.
    pub fn consumed_weight(&self) -> u32 {
        self.consumed_weight
    }
}

/// Returns the index of the atom at the cumulative weight `offset` in the first batch of
/// `velocities`, or `None` if `offset` is not under the weight of that batch.
pub fn find_atom_at<S: Scalar>(
    level: Level,
    velocities: &[Point<S>],
    unit: SpeedUnit,
    offset: u64,
) -> Option<usize> {
    dispatch!(level, simd => {
        WeightCursor::new(S::compute_speeds(simd, velocities), unit).advance_to(offset)
    })
}
