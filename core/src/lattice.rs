//! The fixed neighbourhood of a Kohonen network.

use core::ops::Range;

use crate::error::Error;
use crate::number::{Number, Wide};
use crate::vector::{Point, magnitude};

/// The cost of a lattice rises by this times the fraction of requested neurons that it lacks. That
/// is far more than their effect on the error, so that most counts are met exactly.
const COUNT_PENALTY_PERCENT: i32 = 800;
/// This cancels most of the effect of missing neurons on the error, so that the shape decides.
const PROPORTIONAL_PENALTY_PERCENT: i32 = -50;

/// The requested shape of a lattice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The number of neurons along each axis.
    Grid([u32; 3]),
    /// The maximum number of neurons. The lattice takes the proportions of the first frame, and may
    /// have slightly fewer.
    Count(u32),
    /// Like [`Self::Count`], but the proportions matter more than the count: 11 neurons on a cube
    /// give 2×2×2, not 1×1×11.
    Proportional(u32),
}

impl Shape {
    /// Converts the shape to a lattice. A count gives a one-dimensional chain.
    pub fn to_lattice(&self) -> Result<Lattice, Error> {
        Lattice::new(match *self {
            Self::Grid(grid) => grid,
            Self::Count(count) | Self::Proportional(count) => [count, 1, 1],
        })
    }

    /// Returns the penalty for missing neurons that [`Lattice::from_extent`] takes.
    pub(crate) fn penalty_percent(&self) -> i32 {
        match self {
            Self::Proportional(_) => PROPORTIONAL_PENALTY_PERCENT,
            _ => COUNT_PENALTY_PERCENT,
        }
    }
}

/// A lattice of neurons in one to three dimensions.
///
/// Neuron `(i, j, k)` has the index `(i·ny + j)·nz + k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lattice {
    grid: [u32; 3],
}

impl Lattice {
    /// The maximum number of neurons in a lattice.
    pub const MAX_NEURON_COUNT: u32 = 1 << 22;

    /// Creates a lattice with `grid[axis]` neurons along each axis.
    pub fn new(grid: [u32; 3]) -> Result<Self, Error> {
        match grid.into_iter().try_fold(1, u32::checked_mul) {
            Some(1..=Self::MAX_NEURON_COUNT) => Ok(Self { grid }),
            _ => Err(Error::Setting(
                "a map must have from 1 to 4,194,304 neurons",
            )),
        }
    }

    /// Finds the lattice of at most `max_neuron_count` neurons that divides a box of `extent` into
    /// the most nearly cubic cells.
    pub(crate) fn from_extent<T: Wide>(
        max_neuron_count: u32,
        penalty_percent: i32,
        extent: Point<T>,
    ) -> Result<Self, Error> {
        let max_side = magnitude(extent);
        let sides = extent.map(|side| {
            if max_side > T::ZERO {
                side / max_side
            } else {
                T::ONE
            }
        });
        let penalty_factor = T::from_percent(penalty_percent.into());
        let mut min_cost = None;
        let mut best_grid = [max_neuron_count, 1, 1];
        for nx in 1..=max_neuron_count {
            for ny in 1..=max_neuron_count / nx {
                let nz = max_neuron_count / nx / ny;
                let grid = [nx, ny, nz];
                let missing_count = max_neuron_count - nx * ny * nz;
                let missing_fraction = T::from_ratio(missing_count.into(), max_neuron_count.into());
                let penalty = T::ONE + missing_fraction * penalty_factor;
                let cost = Self { grid }.compute_squared_cell_diagonal(sides) * penalty;
                if min_cost.is_none_or(|min_cost| cost < min_cost) {
                    min_cost = Some(cost);
                    best_grid = grid;
                }
            }
        }
        Self::new(best_grid)
    }

    /// Returns the number of neurons along each axis.
    pub fn grid(&self) -> [u32; 3] {
        self.grid
    }

    /// Returns the total number of neurons.
    pub fn neuron_count(&self) -> usize {
        self.grid.iter().product::<u32>() as usize
    }

    /// Iterates over each pair of adjacent neurons once.
    pub fn links(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let lattice = *self;
        let grid = self.grid.map(|size| size as usize);
        let strides = [grid[1] * grid[2], grid[2], 1];
        (0..self.neuron_count()).flat_map(move |neuron| {
            let coordinates = lattice.grid_coordinates(neuron);
            let linked_axes = (0..3).filter(move |&axis| coordinates[axis] + 1 < grid[axis]);
            linked_axes.map(move |axis| [neuron, neuron + strides[axis]])
        })
    }

    /// Computes the squared diagonal of the cells that the lattice divides a box with `sides` into.
    pub(crate) fn compute_squared_cell_diagonal<T: Number>(&self, sides: Point<T>) -> T {
        let cell_sides = (0..3).map(|axis| sides[axis] / T::from_integer(self.grid[axis].into()));
        cell_sides.fold(T::ZERO, |sum, side| sum + side * side)
    }

    /// Calls `visit` with each index range of the neurons within Manhattan distance `radius` of
    /// `neuron`.
    #[inline]
    pub(crate) fn for_each_neighbour_range(
        &self,
        neuron: usize,
        radius: usize,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let centre = self.grid_coordinates(neuron);
        let grid = self.grid.map(|size| size as usize);
        let get_range = |axis: usize, radius| {
            centre[axis].saturating_sub(radius)..grid[axis].min(centre[axis] + radius + 1)
        };
        for i in get_range(0, radius) {
            let plane_radius = radius - i.abs_diff(centre[0]);
            for j in get_range(1, plane_radius) {
                let row_start = (i * grid[1] + j) * grid[2];
                let columns = get_range(2, plane_radius - j.abs_diff(centre[1]));
                visit(row_start + columns.start..row_start + columns.end);
            }
        }
    }

    fn grid_coordinates(&self, neuron: usize) -> [usize; 3] {
        let [_, ny, nz] = self.grid.map(|size| size as usize);
        [neuron / nz / ny, neuron / nz % ny, neuron % nz]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proportional_shape_follows_the_extent() {
        let near_cube = [0.99, 1.01, 1.0];
        let cases = [
            (Shape::Count(11), near_cube, [1, 11, 1]),
            (Shape::Proportional(11), near_cube, [2, 2, 2]),
            (Shape::Proportional(17), near_cube, [2, 3, 2]),
            (Shape::Proportional(35), near_cube, [3, 3, 3]),
            (Shape::Proportional(1000), near_cube, [10, 10, 10]),
            (Shape::Proportional(37), [1.0, 1.0, 0.0], [6, 6, 1]),
            (Shape::Proportional(11), [11.0, 1.0, 1.0], [11, 1, 1]),
        ];
        for (shape, extent, expected) in cases {
            let count = shape.to_lattice().unwrap().neuron_count() as u32;
            let lattice = Lattice::from_extent::<f64>(count, shape.penalty_percent(), extent);
            assert_eq!(lattice.unwrap().grid(), expected, "{shape:?} on {extent:?}");
        }
    }
}
