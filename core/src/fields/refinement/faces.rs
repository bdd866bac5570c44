//! The faces that a neuron's atoms share with those of its neighbours.

use core::array::from_fn;

use crate::fields::matrix::{Matrix, WideVector};
use crate::fields::polytope::{Polytope, PolytopeFace};
use crate::fields::summary::MatterShape;
use crate::fields::volume::{NEIGHBOUR_RADIUS_SPREADS, create_bounds};
use crate::fields::voronoi::SiteIndex;
use crate::vector::dot;

/// The number of faces that a cell keeps, the largest first. A typical one has 14.
pub(super) const MAX_FACE_COUNT: usize = 16;
const FACE_LEN: usize = 14;
/// A cell is cut off at this number of standard deviations from its centroid, so that little of a
/// face lies in vacuum.
const EXTENT_DEVIATIONS: f64 = 3.0;
/// The cell of planar matter gets at least this half-width, relative to its spread.
const MIN_HALF_WIDTH_SPREADS: f64 = 0.1;

/// The faces of one cell, as the numbers that processes exchange. Unused faces are zero.
pub(super) type PackedFaces = [[f32; FACE_LEN]; MAX_FACE_COUNT];

/// A face of a cell. Vectors are relative to the cell's site.
#[derive(Clone, Copy)]
pub(super) struct Face {
    pub neighbour: usize,
    /// The offset of the neighbour's site, or of its periodic image.
    pub site_offset: WideVector,
    /// The length of `site_offset`.
    pub site_distance: f64,
    /// The area over the cell's volume.
    pub relative_area: f64,
    pub centroid: WideVector,
    /// The covariance of the face's points.
    pub covariance: Matrix,
}

impl Face {
    fn pack(face: &PolytopeFace, volume: f64) -> [f32; FACE_LEN] {
        let [rx, ry, rz] = face.half_space.normal;
        let [cx, cy, cz] = face.centroid;
        let [xx, yy, zz, xy, xz, yz] = face.covariance.to_symmetric();
        // An `f32` holds every neuron index exactly.
        let neighbour = face.half_space.label.into();
        let area = face.area / volume;
        [
            area, neighbour, rx, ry, rz, cx, cy, cz, xx, yy, zz, xy, xz, yz,
        ]
        .map(|value| value as f32)
    }

    #[inline]
    fn unpack(values: &[f32; FACE_LEN]) -> Self {
        let get_value = |index: usize| f64::from(values[index]);
        let site_offset = from_fn(|axis| get_value(2 + axis));
        Self {
            relative_area: get_value(0),
            neighbour: values[1] as usize,
            site_offset,
            site_distance: libm::sqrt(dot(site_offset, site_offset)),
            centroid: from_fn(|axis| get_value(5 + axis)),
            covariance: Matrix::from_symmetric(from_fn(|component| get_value(8 + component))),
        }
    }
}

/// Iterates over the faces in `packed`.
#[inline]
pub(super) fn iter_faces(packed: &PackedFaces) -> impl Iterator<Item = Face> {
    packed
        .iter()
        .take_while(|values| values[0] > 0.0)
        .map(Face::unpack)
}

/// Computes the faces of `neuron` as far as its `matter` extends.
pub(super) fn compute_faces(
    index: &SiteIndex,
    neuron: usize,
    matter: &MatterShape,
    dimension: usize,
    polytope: &mut Polytope,
) -> PackedFaces {
    let mut faces = PackedFaces::default();
    let spread = libm::sqrt(matter.covariance.compute_trace());
    if spread == 0.0 {
        return faces;
    }
    let bounds = create_bounds(
        matter,
        EXTENT_DEVIATIONS,
        MIN_HALF_WIDTH_SPREADS * spread,
        dimension,
    );
    let radius = NEIGHBOUR_RADIUS_SPREADS * spread;
    if index
        .compute_cell(neuron, &bounds, radius, polytope)
        .is_err()
    {
        return faces;
    }
    let volume = polytope.compute_volume();
    if volume <= 0.0 {
        return faces;
    }
    polytope.for_each_face(|face| {
        let face = Face::pack(&face, volume);
        if let Some(rank) = faces.iter().position(|other| other[0] < face[0]) {
            faces.copy_within(rank..MAX_FACE_COUNT - 1, rank + 1);
            faces[rank] = face;
        }
    });
    faces
}
