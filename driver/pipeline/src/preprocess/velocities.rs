//! Converting a source's velocities or momenta to velocities in the units of the run.

use kohort_core::PerAtom;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use rayon::prelude::*;

/// What happens to the z component of each velocity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ZVelocity {
    Keep,
    /// `input.dimension` is 2 for a source that does not state that.
    Zero,
}

/// The conversion `velocity = value * factor / divisor`.
pub(super) struct VelocityConversion<'a> {
    pub factor: f64,
    /// The masses if the source has momenta, else 1. An atom with zero mass is at rest.
    pub divisors: PerAtom<'a, f32>,
    pub z_velocity: ZVelocity,
}

impl VelocityConversion<'_> {
    /// Converts `velocities` in place.
    pub fn apply(self, velocities: &mut [[f32; 3]]) {
        velocities
            .par_iter_mut()
            .with_min_len(MIN_ATOMS_PER_TASK)
            .enumerate()
            .for_each(|(atom, velocity)| *velocity = self.convert_vector(atom, *velocity));
    }

    #[inline]
    fn convert_vector(&self, atom: usize, vector: [f32; 3]) -> [f32; 3] {
        let divisor = f64::from(self.divisors.get(atom));
        if divisor == 0.0 {
            return [0.0; 3];
        }
        let mut velocity = vector.map(|value| (f64::from(value) * self.factor / divisor) as f32);
        if self.z_velocity == ZVelocity::Zero {
            velocity[2] = 0.0;
        }
        velocity
    }
}
