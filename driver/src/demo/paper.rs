//! The systems of Balmelli's paper. It gives their sizes and shapes but no coordinates, so those
//! are chosen here.

use kohort_core::point::{Bounds, dot, scale, sub, widen};
use kohort_core::sampler::KeyedRng;
use kohort_model::frame::{InputCell, create_rectangular_edges};

use super::dynamics::{SceneSetup, convert_step_to_time};
use super::lennard_jones::LennardJonesSystem;
use super::oscillators::{EinsteinSolid, GRAVITY, OscillatorInit, draw_thermal_velocity};

const STATIC_FRAME_COUNT: u32 = 10;
const STATIC_STEPS_PER_FRAME: u32 = 25;
const BASE_TEMPERATURE: f32 = 1.0;
/// The temperature of the upper of two boxes or sheets, which tells them apart in a picture.
const UPPER_TEMPERATURE: f32 = 1.5;

/// A box with atoms at uniformly random positions.
struct FilledBox {
    atom_count: u32,
    bounds: Bounds<f32>,
}

impl FilledBox {
    /// Creates a cube with a density of 1.
    fn new_cube(atom_count: u32) -> Self {
        let side = compute_cube_side(atom_count);
        Self::new_slab(atom_count, side, 0.0, side)
    }

    /// Creates a box with a square base at the origin.
    fn new_slab(atom_count: u32, side: f32, min_z: f32, max_z: f32) -> Self {
        let bounds = Bounds {
            low: [0.0, 0.0, min_z],
            high: [side, side, max_z],
        };
        Self { atom_count, bounds }
    }
}

/// Creates a cube of uniform density and temperature.
pub fn create_uniform(atom_count: u32) -> SceneSetup {
    create_static_scene(&[FilledBox::new_cube(atom_count)], |_| BASE_TEMPERATURE)
}

/// Creates that cube with a warmer rod along x, which does not reach the surface.
pub fn create_warm_line(atom_count: u32) -> SceneSetup {
    // The lengths are fractions of the cube's side.
    const ROD_CENTRE: [f32; 3] = [0.5, 0.42, 0.58];
    const ROD_HALF_LENGTH: f32 = 0.42;
    const ROD_RADIUS: f32 = 0.07;
    const ROD_TEMPERATURE: f32 = 3.0;

    let side = compute_cube_side(atom_count);
    create_static_scene(&[FilledBox::new_cube(atom_count)], |position| {
        let [x, y, z] = sub(scale(position, 1.0 / side), ROD_CENTRE);
        if x.abs() < ROD_HALF_LENGTH && y * y + z * z < ROD_RADIUS * ROD_RADIUS {
            ROD_TEMPERATURE
        } else {
            BASE_TEMPERATURE
        }
    })
}

/// Creates two equal boxes with a gap between them, the upper at half the density.
pub fn create_two_boxes(atom_count: u32) -> SceneSetup {
    let upper_count = atom_count / 3;
    let lower_count = atom_count - upper_count;
    let side = compute_cube_side(2 * lower_count);
    let boxes = [
        FilledBox::new_slab(lower_count, side, 0.0, 0.5 * side),
        FilledBox::new_slab(upper_count, side, side, 1.5 * side),
    ];
    create_static_scene(&boxes, |[_, _, z]| {
        if z < 0.75 * side {
            BASE_TEMPERATURE
        } else {
            UPPER_TEMPERATURE
        }
    })
}

/// Creates two parallel sheets of equal density.
pub fn create_two_squares(atom_count: u32) -> SceneSetup {
    const THICKNESS: f32 = 1.0;

    let lower_count = atom_count / 2;
    let side = (atom_count as f32 / 2.0).sqrt();
    let upper_z = 0.5 * side;
    let sheets = [
        FilledBox::new_slab(lower_count, side, 0.0, THICKNESS),
        FilledBox::new_slab(atom_count - lower_count, side, upper_z, upper_z + THICKNESS),
    ];
    create_static_scene(&sheets, |[_, _, z]| {
        if z <= THICKNESS {
            BASE_TEMPERATURE
        } else {
            UPPER_TEMPERATURE
        }
    })
}

/// Creates a hot, compressed block of Lennard-Jones atoms without walls, with a frame at each of
/// 100 steps.
pub fn create_burst(atom_count: u32) -> SceneSetup {
    const SPACING: f32 = 0.8;
    const TEMPERATURE: f32 = 4.0;
    const CELL_MARGIN: f32 = 4.0;

    let points_per_side = compute_cube_side(atom_count).ceil() as u32;
    let positions = generate_cubic_lattice(atom_count, points_per_side, SPACING).collect();
    let mut rng = KeyedRng::new(0, 0, 0);
    let velocities = (0..atom_count)
        .map(|_| draw_thermal_velocity(&mut rng, TEMPERATURE))
        .collect();
    let side = points_per_side as f32 * SPACING;
    let cell = create_open_cell([-CELL_MARGIN; 3], [side + CELL_MARGIN; 3]);
    SceneSetup {
        dynamics: Box::new(LennardJonesSystem::new(positions, velocities, cell)),
        steps_per_frame: 1,
        default_frame_count: 101,
    }
}

/// Creates two cold layers, in which the atoms of three discs are launched upward. The fastest land
/// in the last frame.
pub fn create_bounce(atom_count: u32) -> SceneSetup {
    const STEPS_PER_FRAME: u32 = 10;
    const FRAME_COUNT: u32 = 41;
    const LAYER_COUNT: f32 = 2.0;
    const TEMPERATURE: f32 = 0.05;

    let points_per_side = (atom_count as f32 / LAYER_COUNT).sqrt().ceil() as u32;
    let side = points_per_side as f32;
    let duration = convert_step_to_time(i64::from(STEPS_PER_FRAME * (FRAME_COUNT - 1))) as f32;
    let max_speed = 0.5 * GRAVITY * duration;
    let max_height = max_speed * max_speed / (2.0 * GRAVITY);
    let equilibria = generate_cubic_lattice(atom_count, points_per_side, 1.0);
    let atoms = equilibria.map(|[x, y, z]| OscillatorInit {
        equilibrium: [x, y, z],
        temperature: TEMPERATURE,
        launch_speed: compute_launch_speed([x / side, y / side, 0.0], max_speed),
    });
    let cell = create_open_cell([0.0; 3], [side, side, LAYER_COUNT + max_height]);
    SceneSetup {
        dynamics: Box::new(EinsteinSolid::new(atoms, cell)),
        steps_per_frame: STEPS_PER_FRAME,
        default_frame_count: FRAME_COUNT,
    }
}

/// Returns the launch speed at `position`, which is in fractions of the side.
fn compute_launch_speed(position: [f32; 3], max_speed: f32) -> f32 {
    /// Each disc's centre, and its fraction of `max_speed`.
    const DISCS: [([f32; 3], f32); 3] = [
        ([0.3, 0.35, 0.0], 1.0),
        ([0.72, 0.68, 0.0], 0.85),
        ([0.74, 0.2, 0.0], 0.7),
    ];
    const DISC_RADIUS: f32 = 0.13;

    let speeds = DISCS.map(|(centre, speed_fraction)| {
        let offset = sub(position, centre);
        let squared_ratio = dot(offset, offset) / (DISC_RADIUS * DISC_RADIUS);
        max_speed * speed_fraction * (1.0 - squared_ratio * squared_ratio * squared_ratio)
    });
    speeds.into_iter().fold(0.0, f32::max)
}

/// Creates a solid that fills `boxes`, with the temperature as a function of the position.
fn create_static_scene(
    boxes: &[FilledBox],
    get_temperature: impl Fn([f32; 3]) -> f32,
) -> SceneSetup {
    let mut rng = KeyedRng::new(0, 0, 0);
    let atoms = boxes
        .iter()
        .flat_map(|filled| std::iter::repeat_n(&filled.bounds, filled.atom_count as usize))
        .map(|bounds| rng.next_point(bounds))
        .map(|equilibrium| OscillatorInit {
            equilibrium,
            temperature: get_temperature(equilibrium),
            launch_speed: 0.0,
        });
    let corners = boxes
        .iter()
        .flat_map(|filled| [filled.bounds.low, filled.bounds.high]);
    let bounds = Bounds::from_points(corners);
    let cell = create_open_cell(bounds.low, bounds.high);
    SceneSetup {
        dynamics: Box::new(EinsteinSolid::new(atoms, cell)),
        steps_per_frame: STATIC_STEPS_PER_FRAME,
        default_frame_count: STATIC_FRAME_COUNT,
    }
}

/// Returns the side of a cube that holds `atom_count` atoms at a density of 1.
fn compute_cube_side(atom_count: u32) -> f32 {
    libm::cbrtf(atom_count as f32)
}

/// Creates a rectangular cell that is not periodic.
fn create_open_cell(low: [f32; 3], high: [f32; 3]) -> InputCell {
    InputCell {
        edges: create_rectangular_edges(widen(sub(high, low))),
        origin: Some(widen(low)),
        periodic: [false; 3],
    }
}

/// Yields `atom_count` lattice points, layer by layer, with `points_per_side` along x and y.
fn generate_cubic_lattice(
    atom_count: u32,
    points_per_side: u32,
    spacing: f32,
) -> impl Iterator<Item = [f32; 3]> {
    (0..atom_count).map(move |atom| {
        let coordinates = [
            atom % points_per_side,
            atom / points_per_side % points_per_side,
            atom / points_per_side / points_per_side,
        ];
        coordinates.map(|coordinate| (coordinate as f32 + 0.5) * spacing)
    })
}
