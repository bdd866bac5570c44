//! A convex polytope that planes can be cut off.
//!
//! Every vertex has exactly three edges. Where more planes meet in a point, it is several vertices
//! with edges of no length.

use core::array::from_fn;

use super::matrix::{Matrix, WideVector};
use crate::bounds::Bounds;
use crate::error::Error;
use crate::vector::{add, create_unit_vector, cross, dot, scale, sub};

/// The maximum number of vertices and of planes. A typical Voronoi cell has 27 vertices.
const CAPACITY: usize = 256;
/// The number of planes of the initial box, which come first.
const BOX_PLANE_COUNT: usize = 6;
/// A vertex is cut off if it lies beyond a plane by this fraction of the polytope's radius. Planes
/// that meet exactly in a vertex, as in a cubic lattice, then all keep it.
const CUT_TOLERANCE: f64 = 1e-11;
/// The distances of this number of vertices are computed together, in vector registers.
const GROUP_LEN: usize = 8;

/// The half-space `normal · x ≤ limit`.
#[derive(Clone, Copy, Default)]
pub(super) struct HalfSpace {
    pub normal: WideVector,
    pub limit: f64,
    /// Identifies the plane to the caller.
    pub label: u32,
}

/// The edges at a vertex, counter-clockwise as seen from outside.
#[derive(Clone, Copy, Default)]
struct Edges {
    targets: [u8; 3],
    /// The plane on the left of each edge. That of the previous edge is on its right.
    planes: [u8; 3],
}

/// A face that a half-space has cut.
pub(super) struct PolytopeFace {
    pub half_space: HalfSpace,
    pub area: f64,
    pub centroid: WideVector,
    /// The covariance of the face's points.
    pub covariance: Matrix,
}

/// A convex polytope with a fixed capacity. No half-space may exclude the origin.
pub(super) struct Polytope {
    /// One array for each axis. An unused vertex lies at the origin, so no plane cuts it off.
    coordinates: [[f64; CAPACITY]; 3],
    edges: [Edges; CAPACITY],
    is_used: [bool; CAPACITY],
    /// All used vertices have a lower index.
    vertex_end: usize,
    unused_vertices: heapless::Vec<u8, CAPACITY>,
    half_spaces: heapless::Vec<HalfSpace, CAPACITY>,
    squared_radius: f64,
    /// Scratch space: how far each vertex lies beyond the cutting plane.
    distances: [f64; CAPACITY],
    /// Scratch space: for each plane, the new vertex whose first edge has it on the left.
    new_vertices_by_plane: [u8; CAPACITY],
}

impl Default for Polytope {
    fn default() -> Self {
        Self {
            coordinates: [[0.0; CAPACITY]; 3],
            edges: [Edges::default(); CAPACITY],
            is_used: [false; CAPACITY],
            vertex_end: 0,
            unused_vertices: heapless::Vec::new(),
            half_spaces: heapless::Vec::new(),
            squared_radius: 0.0,
            distances: [0.0; CAPACITY],
            new_vertices_by_plane: [0; CAPACITY],
        }
    }
}

impl Polytope {
    /// Replaces the polytope by the box `bounds`.
    pub fn reset(&mut self, bounds: &Bounds<f64>) {
        for vertex in 0..self.vertex_end {
            self.set_position(vertex, [0.0; 3]);
            self.is_used[vertex] = false;
        }
        self.unused_vertices.clear();
        self.half_spaces.clear();
        self.half_spaces.extend((0..BOX_PLANE_COUNT).map(|plane| {
            let axis = plane / 2;
            let (sign, limit) = match plane % 2 {
                0 => (-1.0, -bounds.low[axis]),
                _ => (1.0, bounds.high[axis]),
            };
            HalfSpace {
                normal: scale(create_unit_vector(axis), sign),
                limit,
                label: 0,
            }
        }));
        self.vertex_end = 8;
        for corner in 0..self.vertex_end {
            // Each reflection of a corner reverses the order of its edges.
            let axes = match corner.count_ones() % 2 {
                0 => [0, 2, 1],
                _ => [0, 1, 2],
            };
            let get_plane = |axis: usize| (2 * axis + (corner >> axis & 1)) as u8;
            self.edges[corner] = Edges {
                targets: axes.map(|axis| (corner ^ 1 << axis) as u8),
                planes: from_fn(|edge| get_plane(axes[(edge + 2) % 3])),
            };
            self.set_position(corner, bounds.corner(corner));
            self.is_used[corner] = true;
        }
        self.update_radius();
    }

    /// Returns the maximum squared distance of a vertex from the origin.
    pub fn squared_radius(&self) -> f64 {
        self.squared_radius
    }

    /// Intersects the polytope with `half_space`. After [`Error::Full`], it must be reset.
    pub fn clip(&mut self, half_space: HalfSpace) -> Result<(), Error> {
        let mut removed_vertices = heapless::Vec::<u8, CAPACITY>::new();
        let tolerance = self.find_removed_vertices(&half_space, &mut removed_vertices);
        if removed_vertices.is_empty() {
            return Ok(());
        }
        let new_plane = self.half_spaces.len() as u8;
        self.half_spaces.push(half_space).or(Err(Error::Full))?;

        let mut new_vertices = heapless::Vec::<u8, CAPACITY>::new();
        for &removed in &removed_vertices {
            let Edges { targets, planes } = self.edges[usize::from(removed)];
            for (edge, kept) in targets.into_iter().enumerate() {
                if self.distances[usize::from(kept)] > tolerance {
                    continue;
                }
                let vertex = self.split_edge(removed, kept)?;
                self.edges[usize::from(vertex)] = Edges {
                    targets: [kept; 3],
                    planes: [planes[edge], new_plane, planes[(edge + 2) % 3]],
                };
                self.new_vertices_by_plane[usize::from(planes[edge])] = vertex;
                new_vertices.push(vertex).or(Err(Error::Full))?;
            }
        }
        for &vertex in &new_vertices {
            let right_plane = self.edges[usize::from(vertex)].planes[2];
            let next = self.new_vertices_by_plane[usize::from(right_plane)];
            self.edges[usize::from(vertex)].targets[2] = next;
            self.edges[usize::from(next)].targets[1] = vertex;
        }
        for &removed in &removed_vertices {
            self.set_position(removed.into(), [0.0; 3]);
            self.is_used[usize::from(removed)] = false;
            self.unused_vertices.push(removed).or(Err(Error::Full))?;
        }
        self.update_radius();
        Ok(())
    }

    /// Returns whether a face of the initial box remains on one of the first `axis_count` axes.
    pub fn touches_box(&self, axis_count: usize) -> bool {
        self.iter_vertices().any(|vertex| {
            let planes = self.edges[vertex].planes;
            planes
                .iter()
                .any(|&plane| usize::from(plane) < 2 * axis_count)
        })
    }

    pub fn compute_volume(&self) -> f64 {
        let mut apexes = [None; CAPACITY];
        let mut total = 0.0;
        self.for_each_triangle(&mut apexes, |_, [a, b, c]| total += dot(a, cross(b, c)));
        total / 6.0
    }

    /// Calls `visit` with each face that has an area and is not one of the initial box.
    pub fn for_each_face(&self, mut visit: impl FnMut(PolytopeFace)) {
        #[derive(Clone, Copy, Default)]
        struct FaceSums {
            area: f64,
            first_moment: WideVector,
            second_moment: Matrix,
        }

        let mut all_sums = heapless::Vec::<FaceSums, CAPACITY>::new();
        all_sums.extend(self.half_spaces.iter().map(|_| FaceSums::default()));
        let mut apexes = [None; CAPACITY];
        self.for_each_triangle(&mut apexes, |plane, [apex, b, c]| {
            if plane < BOX_PLANE_COUNT {
                return;
            }
            let b = sub(b, apex);
            let c = sub(c, apex);
            let corner_sum = add(b, c);
            // The factor of twice the normal's length is removed below.
            let area = dot(cross(b, c), self.half_spaces[plane].normal);
            let products = Matrix::from_outer_product(b, b)
                + Matrix::from_outer_product(c, c)
                + Matrix::from_outer_product(corner_sum, corner_sum);
            let sums = &mut all_sums[plane];
            sums.area += area;
            sums.first_moment = add(sums.first_moment, scale(corner_sum, area));
            sums.second_moment += products * area;
        });
        for ((sums, &half_space), apex) in all_sums.iter().zip(&self.half_spaces).zip(apexes) {
            let Some(apex) = apex else { continue };
            if sums.area <= 0.0 {
                continue;
            }
            let offset = scale(sums.first_moment, 1.0 / (3.0 * sums.area));
            let normal_length = libm::sqrt(dot(half_space.normal, half_space.normal));
            visit(PolytopeFace {
                half_space,
                area: sums.area / (2.0 * normal_length),
                centroid: add(self.get_position(apex.into()), offset),
                covariance: sums.second_moment * (1.0 / (12.0 * sums.area))
                    - Matrix::from_outer_product(offset, offset),
            });
        }
    }

    /// Divides each face into a fan of triangles, and calls `visit` with the plane and the corners
    /// of each. Stores the common vertex of each plane's fan in `apexes`.
    #[inline]
    fn for_each_triangle(
        &self,
        apexes: &mut [Option<u8>; CAPACITY],
        mut visit: impl FnMut(usize, [WideVector; 3]),
    ) {
        for vertex in self.iter_vertices() {
            let Edges { targets, planes } = self.edges[vertex];
            for (target, plane) in targets.into_iter().zip(planes) {
                let apex = *apexes[usize::from(plane)].get_or_insert(vertex as u8);
                if usize::from(apex) != vertex && apex != target {
                    let corners = [apex.into(), vertex, target.into()];
                    visit(
                        plane.into(),
                        corners.map(|corner| self.get_position(corner)),
                    );
                }
            }
        }
    }

    /// Computes `self.distances`, lists the vertices beyond `half_space`, and returns the distance
    /// that they exceed.
    #[inline]
    fn find_removed_vertices(
        &mut self,
        half_space: &HalfSpace,
        removed_vertices: &mut heapless::Vec<u8, CAPACITY>,
    ) -> f64 {
        let HalfSpace { normal, limit, .. } = *half_space;
        let tolerance = CUT_TOLERANCE * libm::sqrt(dot(normal, normal) * self.squared_radius);
        for start in (0..self.vertex_end.min(CAPACITY)).step_by(GROUP_LEN) {
            let mut mask = 0_u32;
            for lane in 0..GROUP_LEN {
                let vertex = (start & !(GROUP_LEN - 1)) % CAPACITY + lane;
                let distance = dot(normal, self.get_position(vertex)) - limit;
                self.distances[vertex] = distance;
                mask |= u32::from(distance > tolerance) << lane;
            }
            while mask != 0 {
                let _ = removed_vertices.push((start as u32 + mask.trailing_zeros()) as u8);
                mask &= mask - 1;
            }
        }
        tolerance
    }

    /// Creates the vertex where the cutting plane meets the edge from `removed` to `kept`, and
    /// links `kept` to it.
    #[inline]
    fn split_edge(&mut self, removed: u8, kept: u8) -> Result<u8, Error> {
        let vertex = match self.unused_vertices.pop() {
            Some(vertex) => vertex,
            None => {
                let vertex = u8::try_from(self.vertex_end).or(Err(Error::Full))?;
                self.vertex_end += 1;
                vertex
            }
        };
        let depth = (-self.distances[usize::from(kept)]).max(0.0);
        let fraction = depth / (depth + self.distances[usize::from(removed)]);
        let start = self.get_position(kept.into());
        let step = sub(self.get_position(removed.into()), start);
        self.set_position(vertex.into(), add(start, scale(step, fraction)));
        self.is_used[usize::from(vertex)] = true;
        for target in &mut self.edges[usize::from(kept)].targets {
            *target = if *target == removed { vertex } else { *target };
        }
        Ok(vertex)
    }

    #[inline]
    fn update_radius(&mut self) {
        let mut maxima = [0.0; GROUP_LEN];
        for start in (0..self.vertex_end).step_by(GROUP_LEN) {
            for (lane, maximum) in maxima.iter_mut().enumerate() {
                let position = self.get_position((start & !(GROUP_LEN - 1)) % CAPACITY + lane);
                *maximum = crate::Number::max(*maximum, dot(position, position));
            }
        }
        self.squared_radius = maxima.into_iter().fold(0.0, crate::Number::max);
    }

    fn iter_vertices(&self) -> impl Iterator<Item = usize> {
        (0..self.vertex_end).filter(|&vertex| self.is_used[vertex])
    }

    #[inline(always)]
    fn get_position(&self, vertex: usize) -> WideVector {
        let [x, y, z] = &self.coordinates;
        [x[vertex], y[vertex], z[vertex]]
    }

    #[inline(always)]
    fn set_position(&mut self, vertex: usize, position: WideVector) {
        for (coordinates, coordinate) in self.coordinates.iter_mut().zip(position) {
            coordinates[vertex] = coordinate;
        }
    }
}
