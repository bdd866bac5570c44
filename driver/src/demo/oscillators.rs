//! An Einstein solid: each atom oscillates about its equilibrium position.
//!
//! Atoms may also be launched upward, to fall back and bounce. The motion has a closed form, so a
//! frame costs one pass.

use kohort_core::point::{add, scale};
use kohort_core::sampler::KeyedRng;
use kohort_model::frame::InputCell;

use super::dynamics::{AtomSnapshot, Dynamics, convert_step_to_time, draw_uniform_vector};

const ANGULAR_FREQUENCY: f32 = 10.0;
/// The acceleration of launched atoms, along −z.
pub const GRAVITY: f32 = 36.0;

/// The parameters of one atom.
pub struct OscillatorInit {
    pub equilibrium: [f32; 3],
    pub temperature: f32,
    /// The initial upward speed; 0 for an atom that is not launched.
    pub launch_speed: f32,
}

struct Oscillator {
    equilibrium: [f32; 3],
    launch_speed: f32,
    initial_velocity: [f32; 3],
    /// The velocity a quarter of a period after the start.
    quadrature_velocity: [f32; 3],
}

pub struct EinsteinSolid {
    oscillators: Vec<Oscillator>,
    positions: Vec<[f32; 3]>,
    velocities: Vec<[f32; 3]>,
    cell: InputCell,
    step: i64,
}

impl EinsteinSolid {
    pub fn new(atoms: impl IntoIterator<Item = OscillatorInit>, cell: InputCell) -> Self {
        // The scenes draw their positions from stream 0.
        let mut rng = KeyedRng::new(0, 0, 1);
        let mut oscillators = Vec::new();
        for atom in atoms {
            oscillators.push(Oscillator {
                equilibrium: atom.equilibrium,
                launch_speed: atom.launch_speed,
                initial_velocity: draw_thermal_velocity(&mut rng, atom.temperature),
                quadrature_velocity: draw_thermal_velocity(&mut rng, atom.temperature),
            });
        }
        let mut solid = Self {
            positions: vec![[0.0; 3]; oscillators.len()],
            velocities: vec![[0.0; 3]; oscillators.len()],
            oscillators,
            cell,
            step: 0,
        };
        solid.update_atoms();
        solid
    }

    /// Computes the positions and the velocities at the current step.
    fn update_atoms(&mut self) {
        let time = convert_step_to_time(self.step) as f32;
        let (sin, cos) = libm::sincosf(ANGULAR_FREQUENCY * time);
        for (index, oscillator) in self.oscillators.iter().enumerate() {
            let initial = oscillator.initial_velocity;
            let quadrature = oscillator.quadrature_velocity;
            let displacement = scale(
                add(scale(initial, sin), scale(quadrature, -cos)),
                1.0 / ANGULAR_FREQUENCY,
            );
            let mut position = add(oscillator.equilibrium, displacement);
            let mut velocity = add(scale(initial, cos), scale(quadrature, sin));
            let launch_speed = oscillator.launch_speed;
            if launch_speed > 0.0 {
                let flight_time = time % (2.0 * launch_speed / GRAVITY);
                position[2] += flight_time * (launch_speed - 0.5 * GRAVITY * flight_time);
                velocity[2] += launch_speed - GRAVITY * flight_time;
            }
            self.positions[index] = position;
            self.velocities[index] = velocity;
        }
    }
}

impl Dynamics for EinsteinSolid {
    fn advance_steps(&mut self, step_count: u32) {
        self.step += i64::from(step_count);
        self.update_atoms();
    }

    fn snapshot(&self) -> AtomSnapshot<'_> {
        AtomSnapshot {
            positions: &self.positions,
            velocities: &self.velocities,
            cell: self.cell,
        }
    }
}

/// Draws the velocity of an atom of mass 1 at `temperature`, with uniform components.
pub fn draw_thermal_velocity(rng: &mut KeyedRng, temperature: f32) -> [f32; 3] {
    scale(draw_uniform_vector(rng, 1.0), (3.0 * temperature).sqrt())
}
