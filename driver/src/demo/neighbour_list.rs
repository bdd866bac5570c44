//! Verlet neighbour lists in a rectangular cell.

use std::array;

use kohort_core::point::dot;
use kohort_model::frame::InputCell;

/// Neighbours are listed in groups of this size, which the compiler turns into vectors.
pub const LANE_COUNT: usize = 8;

/// A rectangular cell in single precision.
#[derive(Clone, Copy)]
pub struct RectangularCell {
    origin: [f32; 3],
    lengths: [f32; 3],
    /// The length of each periodic axis, and zero for the others.
    periods: [f32; 3],
}

impl RectangularCell {
    pub fn from_input_cell(cell: &InputCell) -> Self {
        let lengths: [f32; 3] = array::from_fn(|axis| cell.edges[axis][axis] as f32);
        Self {
            origin: cell.origin.unwrap_or_default().map(|value| value as f32),
            lengths,
            periods: array::from_fn(|axis| {
                if cell.periodic[axis] {
                    lengths[axis]
                } else {
                    0.0
                }
            }),
        }
    }

    /// Wraps a position that is at most one period outside the cell.
    #[inline]
    pub fn wrap_position(&self, position: [f32; 3]) -> [f32; 3] {
        array::from_fn(|axis| {
            let offset = position[axis] - self.origin[axis];
            if offset < 0.0 {
                position[axis] + self.periods[axis]
            } else if offset >= self.periods[axis] {
                position[axis] - self.periods[axis]
            } else {
                position[axis]
            }
        })
    }

    /// Returns `position` minus the nearest image of `other`, without branches.
    #[inline(always)]
    pub fn compute_separation(&self, position: [f32; 3], other: [f32; 3]) -> [f32; 3] {
        [0, 1, 2].map(|axis| {
            let period = self.periods[axis];
            let difference = position[axis] - other[axis];
            let excess = if difference > 0.5 * period {
                period
            } else {
                0.0
            };
            let deficit = if difference < -0.5 * period {
                period
            } else {
                0.0
            };
            difference - excess + deficit
        })
    }
}

#[derive(Clone, Copy)]
struct BinnedAtom {
    index: u32,
    position: [f32; 3],
}

/// Atoms sorted into bins that are at least `radius` wide. Atoms outside the cell are wrapped into
/// it on all axes, which only adds candidate pairs.
pub struct BinGrid {
    cell: RectangularCell,
    radius: f32,
    lengths: [f32; 3],
    bin_counts: [i32; 3],
    /// The offsets from a bin to itself and to each distinct adjacent bin.
    stencil: Vec<[i32; 3]>,
    bins: Vec<Vec<BinnedAtom>>,
}

impl BinGrid {
    pub fn new(positions: &[[f32; 3]], cell: RectangularCell, radius: f32) -> Self {
        let lengths = cell.lengths.map(|length| length.max(radius));
        let bin_counts = lengths.map(|length| (length / radius) as i32);
        let mut grid = Self {
            cell,
            radius,
            lengths,
            bin_counts,
            stencil: create_stencil(bin_counts),
            bins: vec![Vec::new(); bin_counts.iter().product::<i32>() as usize],
        };
        for (index, &position) in (0..).zip(positions) {
            let bin_index = grid.get_bin_index(grid.get_bin_coordinates(position));
            grid.bins[bin_index].push(BinnedAtom { index, position });
        }
        grid
    }

    fn get_bin_coordinates(&self, position: [f32; 3]) -> [i32; 3] {
        array::from_fn(|axis| {
            let fraction = (position[axis] - self.cell.origin[axis]) / self.lengths[axis];
            (fraction * self.bin_counts[axis] as f32).floor() as i32
        })
    }

    fn get_bin_index(&self, coordinates: [i32; 3]) -> usize {
        let mut index = 0;
        for (coordinate, bin_count) in coordinates.into_iter().zip(self.bin_counts) {
            index = index * bin_count + coordinate.rem_euclid(bin_count);
        }
        index as usize
    }

    /// Appends the indices of the other atoms within `radius` of `atom`.
    fn append_neighbours(&self, atom: BinnedAtom, neighbours: &mut Vec<u32>) {
        let cell = self.cell;
        let squared_radius = self.radius * self.radius;
        let [x, y, z] = self.get_bin_coordinates(atom.position);
        for [dx, dy, dz] in &self.stencil {
            let candidates = &self.bins[self.get_bin_index([x + dx, y + dy, z + dz])];
            // Each candidate is written and then kept or overwritten, which needs no branch.
            let mut neighbour_count = neighbours.len();
            neighbours.resize(neighbour_count + candidates.len(), 0);
            for candidate in candidates {
                let separation = cell.compute_separation(atom.position, candidate.position);
                let is_near = dot(separation, separation) < squared_radius;
                neighbours[neighbour_count] = candidate.index;
                neighbour_count += usize::from(is_near && candidate.index != atom.index);
            }
            neighbours.truncate(neighbour_count);
        }
    }
}

fn create_stencil(bin_counts: [i32; 3]) -> Vec<[i32; 3]> {
    // With fewer than three bins on an axis, the bins on both sides are the same.
    let [x_offsets, y_offsets, z_offsets] = bin_counts.map(|count| -1..count.min(3) - 1);
    let mut stencil = Vec::new();
    for dx in x_offsets {
        for dy in y_offsets.clone() {
            stencil.extend(z_offsets.clone().map(|dz| [dx, dy, dz]));
        }
    }
    stencil
}

/// The neighbours of consecutive atoms.
#[derive(Clone, Default)]
pub struct NeighbourList {
    /// For each atom, the end of its range of `neighbours`.
    end_offsets: Vec<u32>,
    neighbours: Vec<u32>,
}

impl NeighbourList {
    /// Lists the neighbours of the atoms at `positions`, whose indices start at `first_index`.
    pub fn rebuild(&mut self, grid: &BinGrid, first_index: u32, positions: &[[f32; 3]]) {
        self.end_offsets.clear();
        self.neighbours.clear();
        for (index, &position) in (first_index..).zip(positions) {
            grid.append_neighbours(BinnedAtom { index, position }, &mut self.neighbours);
            // An atom exerts no force on itself, so it serves as padding.
            let padded_length = self.neighbours.len().next_multiple_of(LANE_COUNT);
            self.neighbours.resize(padded_length, index);
            self.end_offsets.push(padded_length as u32);
        }
    }

    /// Iterates over each atom's groups of neighbours.
    pub fn iter(&self) -> impl Iterator<Item = &[[u32; LANE_COUNT]]> {
        let start_offsets = std::iter::once(&0).chain(&self.end_offsets);
        start_offsets
            .zip(&self.end_offsets)
            .map(|(&start, &end)| self.neighbours[start as usize..end as usize].as_chunks().0)
    }
}
