//! Molecular dynamics with the Lennard-Jones potential, in reduced units.
//!
//! Each atom sums its own forces in a fixed order, so the trajectory is the same on any number of
//! threads.

use kohort_core::point::{add, dot, scale};
use kohort_model::frame::InputCell;
use rayon::prelude::*;

use super::dynamics::{AtomSnapshot, Dynamics, TIME_STEP};
use super::neighbour_list::{BinGrid, LANE_COUNT, NeighbourList, RectangularCell};

const CUTOFF_DISTANCE: f32 = 2.0;
/// Neighbours are listed this far beyond the cutoff, so that a list is valid for several steps.
const SKIN_DISTANCE: f32 = 0.5;
/// The assumed closing speed of two atoms over the maximum speed. It is below the bound of 2, since
/// two atoms at maximum speed rarely approach head-on.
const APPROACH_SPEED_FACTOR: f32 = 1.2;
/// The atoms that share a neighbour list, and whose forces one task computes.
const ATOMS_PER_BLOCK: usize = 512;
/// Updating a position costs far less than a force, so its tasks are larger.
const MIN_POSITIONS_PER_TASK: usize = 8 * ATOMS_PER_BLOCK;

/// Atoms of mass 1 in a rectangular cell, which they may leave along axes that are not periodic.
pub struct LennardJonesSystem {
    positions: Vec<[f32; 3]>,
    velocities: Vec<[f32; 3]>,
    /// Empty until the first step.
    forces: Vec<[f32; 3]>,
    cell: InputCell,
    /// One for each block of atoms.
    neighbour_lists: Vec<NeighbourList>,
    /// The estimated maximum decrease of a pair's distance since the lists were built.
    approach_distance: f32,
}

impl LennardJonesSystem {
    pub fn new(positions: Vec<[f32; 3]>, velocities: Vec<[f32; 3]>, cell: InputCell) -> Self {
        let block_count = positions.len().div_ceil(ATOMS_PER_BLOCK);
        Self {
            positions,
            velocities,
            forces: Vec::new(),
            cell,
            neighbour_lists: vec![NeighbourList::default(); block_count],
            approach_distance: f32::INFINITY,
        }
    }

    /// Applies the forces for half a step.
    fn update_velocities(&mut self) {
        let components = self.velocities.as_flattened_mut();
        for (velocity, force) in components.iter_mut().zip(self.forces.as_flattened()) {
            *velocity += 0.5 * TIME_STEP * force;
        }
    }

    /// Moves the atoms by one step.
    fn update_positions(&mut self) {
        let cell = RectangularCell::from_input_cell(&self.cell);
        let max_squared_speed_bits = self
            .positions
            .par_iter_mut()
            .zip(&self.velocities)
            .with_min_len(MIN_POSITIONS_PER_TASK)
            .map(|(position, &velocity)| {
                *position = cell.wrap_position(add(*position, scale(velocity, TIME_STEP)));
                // Non-negative floats have the order of their bits.
                dot(velocity, velocity).to_bits()
            })
            .max();
        let max_speed = f32::from_bits(max_squared_speed_bits.unwrap_or_default()).sqrt();
        self.approach_distance += APPROACH_SPEED_FACTOR * max_speed * TIME_STEP;
    }

    fn update_forces(&mut self) {
        let cell = RectangularCell::from_input_cell(&self.cell);
        if self.approach_distance > SKIN_DISTANCE {
            self.rebuild_neighbour_lists(cell);
        }
        let positions = &self.positions;
        self.forces.resize(positions.len(), [0.0; 3]);
        self.forces
            .par_chunks_mut(ATOMS_PER_BLOCK)
            .zip(positions.par_chunks(ATOMS_PER_BLOCK))
            .zip(&self.neighbour_lists)
            .for_each(|((forces, block_positions), list)| {
                let atoms = forces.iter_mut().zip(block_positions);
                for ((force, &position), neighbours) in atoms.zip(list.iter()) {
                    *force = compute_force(position, neighbours, positions, cell);
                }
            });
    }

    fn rebuild_neighbour_lists(&mut self, cell: RectangularCell) {
        let grid = BinGrid::new(&self.positions, cell, CUTOFF_DISTANCE + SKIN_DISTANCE);
        self.neighbour_lists
            .par_iter_mut()
            .zip(self.positions.par_chunks(ATOMS_PER_BLOCK))
            .enumerate()
            .for_each(|(block_index, (list, positions))| {
                list.rebuild(&grid, (block_index * ATOMS_PER_BLOCK) as u32, positions);
            });
        self.approach_distance = 0.0;
    }
}

impl Dynamics for LennardJonesSystem {
    /// Integrates with velocity Verlet.
    fn advance_steps(&mut self, step_count: u32) {
        if self.forces.is_empty() {
            self.update_forces();
        }
        for _ in 0..step_count {
            self.update_velocities();
            self.update_positions();
            self.update_forces();
            self.update_velocities();
        }
    }

    fn snapshot(&self) -> AtomSnapshot<'_> {
        AtomSnapshot {
            positions: &self.positions,
            velocities: &self.velocities,
            cell: self.cell,
        }
    }
}

/// Sums the forces of `neighbours` on the atom at `position`, in independent lanes.
fn compute_force(
    position: [f32; 3],
    neighbours: &[[u32; LANE_COUNT]],
    positions: &[[f32; 3]],
    cell: RectangularCell,
) -> [f32; 3] {
    let mut sums = [[0.0; LANE_COUNT]; 3];
    for group in neighbours {
        // Transposed, so that the second loop is vectorized.
        let mut coordinates = [[0.0; LANE_COUNT]; 3];
        for (lane, &neighbour) in group.iter().enumerate() {
            for axis in 0..3 {
                coordinates[axis][lane] = positions[neighbour as usize][axis];
            }
        }
        for lane in 0..LANE_COUNT {
            let neighbour_position = [0, 1, 2].map(|axis| coordinates[axis][lane]);
            let separation = cell.compute_separation(position, neighbour_position);
            let factor = compute_force_factor(dot(separation, separation));
            for axis in 0..3 {
                sums[axis][lane] += factor * separation[axis];
            }
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}

/// Returns the force over the distance; zero beyond the cutoff, and for an atom with itself.
#[inline(always)]
fn compute_force_factor(squared_distance: f32) -> f32 {
    let is_in_range =
        squared_distance > 0.0 && squared_distance < CUTOFF_DISTANCE * CUTOFF_DISTANCE;
    let inverse_square = if is_in_range {
        1.0 / squared_distance
    } else {
        0.0
    };
    let inverse_sixth = inverse_square * inverse_square * inverse_square;
    inverse_square * inverse_sixth * (48.0 * inverse_sixth - 24.0)
}
