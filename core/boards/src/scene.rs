//! Two ideal gases in a box: a light, hot one and a heavy, cold one, which flow into each other.
//!
//! Each atom's position follows from its index and that of the frame, so no frame is ever held in
//! memory. The scene is computed in integers of under 24 bits, which both `f32` and fixed point
//! represent exactly.

use kohort_core::{Atoms, Blocks, Error, Number, PerAtom, Point};

use crate::config::Real;
use crate::profiler::run_unmeasured;

/// The number of atoms in a frame.
pub const ATOM_COUNT: usize = 2000;
/// The number of atoms in memory at once. The large map leaves RAM for fewer.
const BLOCK_SIZE: usize = if cfg!(feature = "large") { 16 } else { 128 };
const RNG_SEED: u32 = 0x2545_f491;

/// Lengths are integers in steps of 2⁻¹⁶ units, and velocities in such steps per frame.
const STEPS_PER_UNIT: i32 = 1 << 16;
const BOX_SIDE: i32 = 64 * STEPS_PER_UNIT;

struct Gas {
    atom_count: usize,
    mass: i64,
    /// The gas starts in the half of the box that begins at this x.
    start_x: i32,
    flow_velocity_x: i32,
    /// The maximum thermal velocity along an axis, in 256ths of a unit per frame.
    max_thermal_velocity: i32,
}

const GASES: [Gas; 2] = [
    Gas {
        atom_count: ATOM_COUNT * 2 / 5,
        mass: 1,
        start_x: 0,
        flow_velocity_x: STEPS_PER_UNIT / 4,
        max_thermal_velocity: 128,
    },
    Gas {
        atom_count: ATOM_COUNT * 3 / 5,
        mass: 4,
        start_x: BOX_SIDE / 2,
        flow_velocity_x: -STEPS_PER_UNIT / 8,
        max_thermal_velocity: 24,
    },
];

/// One frame of the scene.
pub struct GasFrame {
    pub index: u32,
}

impl Blocks<Real> for GasFrame {
    fn visit(
        &mut self,
        visit: &mut dyn FnMut(Atoms<Real>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut positions = [[Real::ZERO; 3]; BLOCK_SIZE];
        let mut velocities = [[Real::ZERO; 3]; BLOCK_SIZE];
        let mut rng_state = RNG_SEED;
        for gas in &GASES {
            let masses = PerAtom::Same(Real::from_integer(gas.mass));
            for start in (0..gas.atom_count).step_by(BLOCK_SIZE) {
                let len = BLOCK_SIZE.min(gas.atom_count - start);
                let positions = &mut positions[..len];
                let velocities = &mut velocities[..len];
                run_unmeasured(|| {
                    gas.generate_block(self.index as i32, &mut rng_state, positions, velocities)
                });
                visit(Atoms {
                    masses,
                    ..Atoms::new(positions).with_velocities(velocities)
                })?;
            }
        }
        Ok(())
    }
}

impl Gas {
    /// Generates the next atoms, after `frame_index` frames of free flight between reflecting
    /// walls.
    #[inline(never)]
    fn generate_block(
        &self,
        frame_index: i32,
        rng_state: &mut u32,
        positions: &mut [Point<Real>],
        velocities: &mut [Point<Real>],
    ) {
        for (position, velocity) in positions.iter_mut().zip(velocities) {
            for axis in 0..3 {
                let bits = next_xorshift(rng_state);
                let mut start = (bits >> 16) as i32 * (BOX_SIDE >> 16);
                let mut steps_per_frame = (i32::from(bits as i16) * self.max_thermal_velocity) >> 7;
                if axis == 0 {
                    start = self.start_x + start / 2;
                    steps_per_frame += self.flow_velocity_x;
                }
                // Reflection is periodic over twice the side, and mirrored in the second half.
                let mut coordinate = (start + steps_per_frame * frame_index) & (2 * BOX_SIDE - 1);
                if coordinate >= BOX_SIDE {
                    coordinate = 2 * BOX_SIDE - coordinate;
                    steps_per_frame = -steps_per_frame;
                }
                position[axis] = to_real(coordinate);
                velocity[axis] = to_real(steps_per_frame);
            }
        }
    }
}

/// Advances Marsaglia's 32-bit xorshift generator, and returns its new state.
fn next_xorshift(state: &mut u32) -> u32 {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    *state
}

#[cfg(feature = "float")]
fn to_real(steps: i32) -> Real {
    steps as f32 / STEPS_PER_UNIT as f32
}

#[cfg(not(feature = "float"))]
fn to_real(steps: i32) -> Real {
    Real::from_bits(steps)
}
