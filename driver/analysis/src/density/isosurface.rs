//! Extraction of the zero level of a scalar volume, by Gibson's surface nets.

use std::array::from_fn;

use kohort_core::point::{add, scale};

/// A value at each point of a grid, positive inside the surface. Values on the boundary of the grid
/// must not be positive.
pub(super) struct ScalarVolume {
    pub shape: [usize; 3],
    pub values: Vec<f32>,
}

/// The zero level of a [`ScalarVolume`].
#[derive(Default)]
pub(super) struct Isosurface {
    /// The vertices, in grid coordinates.
    pub vertices: Vec<[f64; 3]>,
    /// The triangles, anticlockwise as seen from outside.
    pub triangles: Vec<[u32; 3]>,
}

impl ScalarVolume {
    pub fn linear_index(&self, [i, j, k]: [usize; 3]) -> usize {
        (i * self.shape[1] + j) * self.shape[2] + k
    }

    pub fn extract_isosurface(&self) -> Isosurface {
        let mut surface = Isosurface::default();
        let mut vertex_indices = vec![0; self.values.len()];
        let strides = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|offset| self.linear_index(offset));
        for cube in self.find_crossed_cubes() {
            let index = self.linear_index(cube);
            vertex_indices[index] = surface.vertices.len() as u32;
            surface.vertices.push(self.compute_vertex(cube));
            let is_inside = self.values[index] > 0.0;
            for axis in 0..3 {
                if is_inside == (self.values[index + strides[axis]] > 0.0) {
                    continue;
                }
                // The other three cubes around an edge from the lowest corner have their vertices.
                let u = strides[(axis + 1) % 3];
                let v = strides[(axis + 2) % 3];
                let [a, b, c, d] =
                    [index, index - u, index - u - v, index - v].map(|cube| vertex_indices[cube]);
                surface.triangles.extend(if is_inside {
                    [[a, b, c], [a, c, d]]
                } else {
                    [[a, c, b], [a, d, c]]
                });
            }
        }
        surface
    }

    /// Returns the lowest corner of each cube that has corners on both sides of the level, in the
    /// order of their linear indices.
    fn find_crossed_cubes(&self) -> impl Iterator<Item = [usize; 3]> {
        let [nx, ny, nz] = self.shape;
        iterate_grid_points([nx - 1, ny - 1, 1]).flat_map(move |[i, j, _]| {
            let [a, b, c, d] = [[i, j], [i, j + 1], [i + 1, j], [i + 1, j + 1]]
                .map(|[i, j]| &self.values[self.linear_index([i, j, 0])..][..nz]);
            let count_inside_corners = |k: usize| {
                [a[k], b[k], c[k], d[k]]
                    .into_iter()
                    .map(|value| u8::from(value > 0.0))
                    .sum()
            };
            let inside_counts: Vec<u8> = (0..nz).map(count_inside_corners).collect();
            (0..nz - 1)
                .filter(move |&k| matches!(inside_counts[k] + inside_counts[k + 1], 1..8))
                .map(move |k| [i, j, k])
        })
    }

    /// Computes the mean of the points at which the level crosses the edges of `cube`.
    fn compute_vertex(&self, cube: [usize; 3]) -> [f64; 3] {
        let get_corner = |bits: usize| from_fn(|axis| cube[axis] + (bits >> axis & 1));
        let values: [f32; 8] = from_fn(|bits| self.values[self.linear_index(get_corner(bits))]);
        let mut sum = [0.0; 3];
        let mut crossing_count = 0.0;
        for bits in 0..8 {
            for axis in 0..3 {
                let start = values[bits];
                let end = values[bits | 1 << axis];
                if (start > 0.0) != (end > 0.0) {
                    let mut crossing = get_corner(bits).map(|x| x as f64);
                    crossing[axis] += f64::from(start / (start - end));
                    sum = add(sum, crossing);
                    crossing_count += 1.0;
                }
            }
        }
        scale(sum, 1.0 / crossing_count)
    }
}

/// Returns the points of a grid with `shape`, in row-major order.
pub(super) fn iterate_grid_points(shape: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let rows = (0..shape[0]).flat_map(move |i| (0..shape[1]).map(move |j| (i, j)));
    rows.flat_map(move |(i, j)| (0..shape[2]).map(move |k| [i, j, k]))
}
