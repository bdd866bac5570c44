//! The interface between a scene and the source that runs it.

use kohort_core::point::Bounds;
use kohort_core::sampler::KeyedRng;
use kohort_model::frame::InputCell;

/// The duration of a step in every scene, in reduced units.
pub const TIME_STEP: f32 = 0.004;

/// The current state of a scene's atoms, which all have mass 1.
pub struct AtomSnapshot<'a> {
    pub positions: &'a [[f32; 3]],
    pub velocities: &'a [[f32; 3]],
    pub cell: InputCell,
}

/// A system of atoms with its equations of motion.
pub trait Dynamics {
    /// Advances the atoms by `step_count` steps.
    fn advance_steps(&mut self, step_count: u32);

    /// The current state of the atoms.
    fn snapshot(&self) -> AtomSnapshot<'_>;
}

/// A scene before its first frame.
pub struct SceneSetup {
    pub dynamics: Box<dyn Dynamics>,
    pub steps_per_frame: u32,
    pub default_frame_count: u32,
}

/// Returns the time at `step`. Dividing by an integer keeps the rounding error of [`TIME_STEP`] out
/// of it.
pub fn convert_step_to_time(step: i64) -> f64 {
    step as f64 / f64::from(1.0 / TIME_STEP).round()
}

/// Draws a vector whose components are uniform within ±`max_component`.
pub fn draw_uniform_vector(rng: &mut KeyedRng, max_component: f32) -> [f32; 3] {
    rng.next_point(&Bounds {
        low: [-max_component; 3],
        high: [max_component; 3],
    })
}
