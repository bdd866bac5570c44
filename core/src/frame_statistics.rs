//! The first pass over a frame: validate every value, find their ranges, and sum the speed weights.

use core::array::from_fn;

use fearless_simd::{Level, Simd, dispatch};

use crate::atoms::Atoms;
use crate::batch::{BATCH_SIZE, prefetch_batch};
use crate::bounds::Bounds;
use crate::error::{Error, Quantity};
use crate::scalar::{Scalar, SortKeyRange};

/// The maximum number of degrees of freedom of an atom.
pub const MAX_DOF: i64 = 63;

/// The squares of `f32` speeds under 2⁻⁶⁰ underflow.
const MIN_SPEED_EXPONENT: i32 = -60;
/// A weight is under 2²³, so that an `f32` rounds it exactly and a batch's total fits a `u32`.
const WEIGHT_BITS: i32 = 23;
/// The exponent of the speed unit changes in steps of 4, so that it seldom changes between frames.
const SPEED_UNIT_STEP_BITS: i32 = 4;

// The indices into `FrameStatistics::totals`.
const ATOM_COUNT: usize = 0;
const TOTAL_WEIGHT: usize = 1;
const MOVING_ATOM_COUNT: usize = 2;
const SPEED_EXPONENT_SUM: usize = 3;
const MASSIVE_ATOM_COUNT: usize = 4;
const MASS_EXPONENT_SUM: usize = 5;

// The indices into `FrameStatistics::maxima`. The first two have one entry for each axis.
const MAX_POSITION_KEYS: usize = 0;
const NEGATED_MIN_POSITION_KEYS: usize = 3;
const MAX_SPEED_KEY: usize = 6;
const MAX_MASS_KEY: usize = 7;
const HAS_HELD_ATOMS: usize = 8;
const NEGATED_MIN_MASS_KEY: usize = 9;

/// The power of two that converts speeds to integer weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpeedUnit {
    exponent: i32,
}

impl SpeedUnit {
    #[inline(always)]
    pub(crate) fn to_weight<S: Scalar>(self, speed: S) -> u32 {
        speed.to_weight(self.exponent)
    }
}

/// The counts and ranges of a frame's values.
///
/// The statistics of the parts of a frame merge to the same result in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameStatistics {
    /// The entries that merge by addition.
    pub totals: [i64; 6],
    /// The entries that merge by maximum.
    pub maxima: [i64; 10],
}

impl Default for FrameStatistics {
    fn default() -> Self {
        Self {
            totals: [0; 6],
            maxima: [-i64::from(i32::MAX); 10],
        }
    }
}

impl FrameStatistics {
    /// Validates a block of `atoms` and computes its statistics, with weights in `unit`.
    ///
    /// `first_index` is the index of the block's first atom in the frame. `on_batch_weight` is
    /// called with the total weight of each batch.
    pub fn from_atoms<S: Scalar>(
        level: Level,
        atoms: Atoms<S>,
        first_index: u64,
        unit: SpeedUnit,
        on_batch_weight: impl FnMut(u32),
    ) -> Result<Self, Error> {
        atoms.check_lengths()?;
        let mut statistics = Self::default();
        if atoms.is_empty() {
            return Ok(statistics);
        }
        statistics.totals[ATOM_COUNT] = atoms.len() as i64;
        let is_in_range = dispatch!(level, simd => {
            let speeds_in_range = statistics.record_speeds(simd, &atoms, unit, on_batch_weight);
            let positions_in_range = statistics.record_positions(&atoms);
            let masses_in_range = statistics.record_masses(&atoms);
            speeds_in_range && positions_in_range && masses_in_range
        });
        if !is_in_range {
            find_invalid_value(level, atoms, first_index)?;
        }
        Ok(statistics)
    }

    /// Updates the statistics of `atoms` with their masses and degrees of freedom. Returns `None`
    /// if one of those may be out of range.
    pub fn with_masses<S: Scalar>(mut self, level: Level, atoms: &Atoms<S>) -> Option<Self> {
        let is_in_range = dispatch!(level, _simd => self.record_masses(atoms));
        is_in_range.then_some(self)
    }

    /// Returns the statistics of the atoms of both `self` and `other`.
    pub fn merge(mut self, other: Self) -> Self {
        for (total, addend) in self.totals.iter_mut().zip(&other.totals) {
            *total = total.wrapping_add(*addend);
        }
        for (maximum, candidate) in self.maxima.iter_mut().zip(&other.maxima) {
            *maximum = Ord::max(*maximum, *candidate);
        }
        self
    }

    /// Returns the number of atoms.
    pub fn atom_count(&self) -> u64 {
        self.totals[ATOM_COUNT] as u64
    }

    /// Returns the sum of the atoms' weights. It is valid if they are in [`Self::speed_unit`].
    pub fn total_weight(&self) -> u64 {
        self.totals[TOTAL_WEIGHT] as u64
    }

    /// Returns the bounding box of the atoms, before any wrapping.
    pub fn bounds<S: Scalar>(&self) -> Bounds<S> {
        if self.atom_count() == 0 {
            return Bounds::default();
        }
        Bounds {
            low: from_fn(|axis| {
                S::from_sort_key(-self.maxima[NEGATED_MIN_POSITION_KEYS + axis] as i32)
            }),
            high: from_fn(|axis| S::from_sort_key(self.maxima[MAX_POSITION_KEYS + axis] as i32)),
        }
    }

    /// Returns the unit that the weights of these atoms must be in, or `None` if no atom moves.
    ///
    /// It seldom changes, so the unit of the previous frame is a good estimate.
    pub fn speed_unit<S: Scalar>(&self) -> Option<SpeedUnit> {
        if !self.has_moving_atoms() {
            return None;
        }
        let rounded_exponent =
            (self.max_speed_exponent::<S>() + SPEED_UNIT_STEP_BITS - 1) & -SPEED_UNIT_STEP_BITS;
        Some(SpeedUnit {
            exponent: WEIGHT_BITS - rounded_exponent,
        })
    }

    pub(crate) fn max_speed_exponent<S: Scalar>(&self) -> i32 {
        self.max_speed::<S>().exponent().max(MIN_SPEED_EXPONENT)
    }

    pub(crate) fn max_speed<S: Scalar>(&self) -> S {
        self.get_maximum(MAX_SPEED_KEY)
    }

    pub(crate) fn max_mass_exponent<S: Scalar>(&self) -> i32 {
        self.max_mass::<S>().exponent()
    }

    pub(crate) fn max_mass<S: Scalar>(&self) -> S {
        self.get_maximum(MAX_MASS_KEY)
    }

    /// Returns whether all atoms have the same mass. Only a scalar with classes records that.
    pub(crate) fn has_uniform_mass(&self) -> bool {
        self.maxima[MAX_MASS_KEY] == -self.maxima[NEGATED_MIN_MASS_KEY]
    }

    pub(crate) fn has_moving_atoms(&self) -> bool {
        self.maxima[MAX_SPEED_KEY] > 0
    }

    /// Returns the exponent of the geometric mean of the non-zero speeds, which is robust against
    /// outliers.
    pub(crate) fn mean_speed_exponent(&self) -> i32 {
        (self.totals[SPEED_EXPONENT_SUM] / self.totals[MOVING_ATOM_COUNT].max(1)) as i32
    }

    /// Returns the exponent of the geometric mean of the non-zero masses.
    pub(crate) fn mean_mass_exponent(&self) -> i32 {
        (self.totals[MASS_EXPONENT_SUM] / self.totals[MASSIVE_ATOM_COUNT].max(1)) as i32
    }

    /// Returns whether the speed of some atom is zero, or too small to square.
    pub(crate) fn has_resting_atoms(&self) -> bool {
        self.totals[MOVING_ATOM_COUNT] < self.totals[ATOM_COUNT]
    }

    pub(crate) fn has_held_atoms(&self) -> bool {
        self.maxima[HAS_HELD_ATOMS] == 1
    }

    /// Returns the non-negative value whose sort key is at `index` of the maxima.
    fn get_maximum<S: Scalar>(&self, index: usize) -> S {
        S::from_sort_key(self.maxima[index].max(0) as i32)
    }

    /// Records the statistics of the speeds, and returns whether all are certainly in range.
    #[inline(always)]
    fn record_speeds<S: Scalar, V: Simd>(
        &mut self,
        simd: V,
        atoms: &Atoms<S>,
        unit: SpeedUnit,
        mut on_batch_weight: impl FnMut(u32),
    ) -> bool {
        let velocities = atoms.velocities.unwrap_or_default();
        let mut max_key = 0;
        for (start, batch) in (0..).step_by(BATCH_SIZE).zip(velocities.chunks(BATCH_SIZE)) {
            prefetch_batch(simd, velocities, start + 4 * BATCH_SIZE);
            // The positions are loaded into the cache meanwhile, for `record_positions`.
            prefetch_batch(simd, atoms.positions, start);
            let mut weight = 0_u32;
            let mut moving_count = 0;
            let mut exponent_sum = 0;
            for speed in S::compute_speeds(simd, batch) {
                max_key = max_key.max(speed.to_sort_key());
                weight = weight.wrapping_add(unit.to_weight(speed));
                if S::SUPPORTS_CLASSES_AND_TIERS {
                    let is_moving = speed.to_sort_key() != 0;
                    moving_count += i32::from(is_moving);
                    exponent_sum += if is_moving { speed.exponent() } else { 0 };
                }
            }
            on_batch_weight(weight);
            self.totals[TOTAL_WEIGHT] += i64::from(weight);
            self.totals[MOVING_ATOM_COUNT] += i64::from(moving_count);
            self.totals[SPEED_EXPONENT_SUM] += i64::from(exponent_sum);
        }
        self.maxima[MAX_SPEED_KEY] = max_key.into();
        max_key <= S::MAX_MAGNITUDE.to_sort_key()
    }

    /// Records the bounding box, and returns whether all positions are certainly in range.
    #[inline(always)]
    fn record_positions<S: Scalar>(&mut self, atoms: &Atoms<S>) -> bool {
        let Bounds { low, high } = S::compute_sort_key_bounds(atoms.positions);
        let mut is_in_range = true;
        for axis in 0..3 {
            self.maxima[MAX_POSITION_KEYS + axis] = high[axis].into();
            self.maxima[NEGATED_MIN_POSITION_KEYS + axis] = -i64::from(low[axis]);
            let keys = SortKeyRange {
                min: low[axis],
                max: high[axis],
            };
            is_in_range &= keys.is_within(-S::MAX_MAGNITUDE, S::MAX_MAGNITUDE);
        }
        is_in_range
    }

    /// Records the statistics of the masses and the degrees of freedom, and returns whether all are
    /// certainly in range.
    #[inline(always)]
    fn record_masses<S: Scalar>(&mut self, atoms: &Atoms<S>) -> bool {
        let masses = atoms.masses.as_slice();
        let mass_keys = SortKeyRange::from_values(masses);
        let dof_keys = SortKeyRange::from_values(atoms.freedoms.as_slice());
        self.maxima[MAX_MASS_KEY] = mass_keys.max.into();
        if S::SUPPORTS_CLASSES_AND_TIERS {
            let mut massive_count = 0;
            let mut exponent_sum = 0;
            for mass in masses {
                let is_massive = mass.to_sort_key() > 0;
                massive_count += i64::from(is_massive);
                exponent_sum += i64::from(if is_massive { mass.exponent() } else { 0 });
            }
            let atoms_per_value = (atoms.len() / masses.len().max(1)) as i64;
            self.totals[MASSIVE_ATOM_COUNT] = massive_count * atoms_per_value;
            self.totals[MASS_EXPONENT_SUM] = exponent_sum * atoms_per_value;
            self.maxima[NEGATED_MIN_MASS_KEY] = -i64::from(mass_keys.min);
            self.maxima[HAS_HELD_ATOMS] = (dof_keys.min < 0).into();
        }
        mass_keys.is_within(S::ZERO, S::MAX_MASS)
            && dof_keys.is_within(get_min_dof::<S>(), S::from_integer(MAX_DOF))
    }
}

/// Returns the marker of a held atom, or 0 for a scalar that does not support held atoms.
#[inline(always)]
fn get_min_dof<S: Scalar>() -> S {
    if S::SUPPORTS_CLASSES_AND_TIERS {
        -S::ONE
    } else {
        S::ZERO
    }
}

/// Returns [`Error::OutOfRange`] for the first invalid value of `atoms`, if there is one.
#[cold]
fn find_invalid_value<S: Scalar>(
    level: Level,
    atoms: Atoms<S>,
    first_index: u64,
) -> Result<(), Error> {
    let is_within = |value: S, min: S, max: S| min <= value && value <= max;
    for index in 0..atoms.len() {
        let atom = atoms.get(index);
        let speed = dispatch!(level, simd => S::compute_speeds(simd, &[atom.velocity]).next())
            .unwrap_or_default();
        let quantity = if !atom
            .position
            .iter()
            .all(|&x| is_within(x, -S::MAX_MAGNITUDE, S::MAX_MAGNITUDE))
        {
            Quantity::Position
        } else if !is_within(speed, S::ZERO, S::MAX_MAGNITUDE) {
            Quantity::Velocity
        } else if !is_within(atom.mass, S::ZERO, S::MAX_MASS) {
            Quantity::Mass
        } else if !is_within(atom.dof, get_min_dof(), S::from_integer(MAX_DOF)) {
            Quantity::DegreesOfFreedom
        } else {
            continue;
        };
        return Err(Error::OutOfRange {
            atom: first_index + index as u64,
            quantity,
        });
    }
    Ok(())
}
