//! A spherical crystal that hits a crystal slab, slightly off the vertical.

use std::f32::consts::PI;

use kohort_core::point::{add, dot, scale, sub};
use kohort_core::sampler::KeyedRng;
use kohort_model::frame::{InputCell, create_rectangular_edges};

use super::dynamics::{SceneSetup, draw_uniform_vector};
use super::lennard_jones::LennardJonesSystem;

const FRAME_COUNT: u32 = 60;
/// The steps per frame for each unit cell of the slab's side, since a larger system is slower.
const STEPS_PER_SIDE_CELL: f32 = 0.9;

/// The side of the face-centred cubic unit cell that is at equilibrium under this potential.
const LATTICE_CONSTANT: f32 = 1.56;
const FCC_BASIS: [[f32; 3]; 4] = [
    [0.25, 0.25, 0.25],
    [0.75, 0.75, 0.25],
    [0.75, 0.25, 0.75],
    [0.25, 0.75, 0.75],
];
/// The slab's side over its depth.
const SLAB_ASPECT_RATIO: f32 = 2.5;
const PROJECTILE_ATOM_FRACTION: f32 = 0.025;
/// The initial distance from the projectile to the slab, in unit cells.
const PROJECTILE_GAP: f32 = 2.0;
const PROJECTILE_VELOCITY: [f32; 3] = [3.0, 0.0, -12.0];
/// The limit of a thermal velocity component, which gives a temperature of about 0.1 at
/// equilibrium.
const MAX_THERMAL_COMPONENT: f32 = 0.77;

/// The slab and the projectile, in unit cells.
struct ImpactGeometry {
    slab_side: f32,
    slab_depth: f32,
    projectile_centre: [f32; 3],
    projectile_radius: f32,
}

impl ImpactGeometry {
    fn from_atom_count(atom_count: u32) -> Self {
        let cell_count = atom_count as f32 / FCC_BASIS.len() as f32;
        let slab_volume = cell_count * (1.0 - PROJECTILE_ATOM_FRACTION);
        let slab_side = libm::cbrtf(slab_volume * SLAB_ASPECT_RATIO).round();
        let slab_depth = (slab_volume / (slab_side * slab_side)).round().max(1.0);
        let projectile_volume = cell_count * PROJECTILE_ATOM_FRACTION;
        let projectile_radius = libm::cbrtf(projectile_volume * 0.75 / PI).max(0.5);
        // It moves along +x, and so starts before the slab's centre.
        let projectile_centre = [
            0.4 * slab_side,
            0.5 * slab_side,
            slab_depth + projectile_radius + PROJECTILE_GAP,
        ];
        Self {
            slab_side,
            slab_depth,
            projectile_centre: projectile_centre.map(f32::round),
            projectile_radius,
        }
    }

    /// Iterates over the lattice points up to the top of the projectile.
    fn lattice_points(&self) -> impl Iterator<Item = [f32; 3]> {
        let cells_per_side = self.slab_side as u32;
        let layer_count = (self.projectile_centre[2] + self.projectile_radius) as u32 + 1;
        (0..cells_per_side * cells_per_side * layer_count).flat_map(move |cell_index| {
            let corner = [
                cell_index / layer_count / cells_per_side,
                cell_index / layer_count % cells_per_side,
                cell_index % layer_count,
            ];
            FCC_BASIS.map(|offset| add(corner.map(|coordinate| coordinate as f32), offset))
        })
    }

    fn is_in_projectile(&self, point: [f32; 3]) -> bool {
        let offset = sub(point, self.projectile_centre);
        dot(offset, offset) < self.projectile_radius * self.projectile_radius
    }

    fn to_cell(&self) -> InputCell {
        let length = f64::from(self.slab_side * LATTICE_CONSTANT);
        let thickness = f64::from(self.slab_depth * LATTICE_CONSTANT);
        InputCell {
            edges: create_rectangular_edges([length, length, 3.0 * thickness]),
            origin: Some([0.0, 0.0, -0.5 * thickness]),
            periodic: [true, true, false],
        }
    }
}

/// Creates the scene with about `atom_count` atoms.
pub fn create_impact(atom_count: u32) -> SceneSetup {
    let geometry = ImpactGeometry::from_atom_count(atom_count);
    let mut rng = KeyedRng::new(0, 0, 0);
    let mut positions = Vec::new();
    let mut velocities = Vec::new();
    for point in geometry.lattice_points() {
        let is_in_projectile = geometry.is_in_projectile(point);
        if !is_in_projectile && point[2] >= geometry.slab_depth {
            continue;
        }
        let mut velocity = draw_uniform_vector(&mut rng, MAX_THERMAL_COMPONENT);
        if is_in_projectile {
            velocity = add(velocity, PROJECTILE_VELOCITY);
        }
        positions.push(scale(point, LATTICE_CONSTANT));
        velocities.push(velocity);
    }
    let system = LennardJonesSystem::new(positions, velocities, geometry.to_cell());
    SceneSetup {
        dynamics: Box::new(system),
        steps_per_frame: (STEPS_PER_SIDE_CELL * geometry.slab_side).round() as u32,
        default_frame_count: FRAME_COUNT,
    }
}
