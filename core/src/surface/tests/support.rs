//! Test meshes, strategies, and the check of the mesh invariants.

extern crate std;

use core::f32::consts::TAU;
use std::collections::BTreeSet;
use std::vec::Vec;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::surface::geometry::Vector;
use crate::surface::ids::Id;
use crate::surface::mesh::{Mesh, VertexKind};

pub(super) type TestMemory = crate::Inline<256, 2048>;

/// Returns a configuration that runs `case_count` cases from a fixed seed.
pub(super) fn create_seeded_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub(super) fn any_point() -> impl Strategy<Value = Vector> {
    [-4.0..4_f32, -4.0..4_f32, -4.0..4_f32]
}

pub(super) fn any_grid_shape() -> impl Strategy<Value = GridShape> {
    prop::sample::select(&[GridShape::Torus, GridShape::Tube, GridShape::Sheet])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MeshTopology {
    euler_characteristic: isize,
    boundary_loop_count: usize,
}

/// The directions in which a grid wraps around: both, one or neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GridShape {
    Torus,
    Tube,
    Sheet,
}

impl GridShape {
    pub(super) fn topology(self) -> MeshTopology {
        match self {
            Self::Torus => MeshTopology {
                euler_characteristic: 0,
                boundary_loop_count: 0,
            },
            Self::Tube => MeshTopology {
                euler_characteristic: 0,
                boundary_loop_count: 2,
            },
            Self::Sheet => MeshTopology {
                euler_characteristic: 1,
                boundary_loop_count: 1,
            },
        }
    }
}

/// Creates a grid of vertices on a torus with radii 2 and 1. A tube omits the last row of faces,
/// and a sheet also the last column.
pub(super) fn create_grid(row_count: u32, column_count: u32, shape: GridShape) -> Mesh<TestMemory> {
    let positions = (0..row_count * column_count).map(|index| {
        let major_angle = TAU * (index / column_count) as f32 / row_count as f32;
        let minor_angle = TAU * (index % column_count) as f32 / column_count as f32;
        let radius = 2.0 + minor_angle.cos();
        [
            radius * major_angle.cos(),
            radius * major_angle.sin(),
            minor_angle.sin(),
        ]
    });
    let index_of = |row: u32, column: u32| row % row_count * column_count + column % column_count;
    let mut triangles = Vec::new();
    for row in 0..row_count - u32::from(shape != GridShape::Torus) {
        for column in 0..column_count - u32::from(shape == GridShape::Sheet) {
            let first = index_of(row, column);
            let opposite = index_of(row + 1, column + 1);
            triangles.push([first, index_of(row + 1, column), opposite]);
            triangles.push([first, opposite, index_of(row, column + 1)]);
        }
    }
    Mesh::from_triangles(positions, &triangles).unwrap()
}

/// Asserts every invariant of `mesh`, and returns its topology.
pub(super) fn validate_mesh(mesh: &Mesh<TestMemory>) -> MeshTopology {
    let mut outgoing_counts = std::vec![0; mesh.vertices.len()];
    let mut directed_edges = BTreeSet::new();
    for half_edge in mesh
        .half_edge_ids()
        .filter(|&half_edge| !mesh.is_removed(half_edge))
    {
        let origin = mesh.origin(half_edge);
        let target = mesh.target(half_edge);
        let twin = mesh.twin(half_edge);
        assert_eq!(mesh.twin(twin), half_edge);
        assert_eq!([mesh.origin(twin), mesh.target(twin)], [target, origin]);
        assert_ne!(origin, target, "an edge is a self-loop");
        let is_unique = directed_edges.insert([origin, target]);
        assert!(
            is_unique,
            "two half-edges run from {origin:?} to {target:?}"
        );
        assert!(
            !(mesh.is_ghost(origin) && mesh.is_ghost(target)),
            "two ghosts are adjacent"
        );
        outgoing_counts[origin.index()] += 1;
    }
    for id in mesh.vertex_ids() {
        let vertex = &mesh.vertices[id];
        if vertex.kind == VertexKind::Unused {
            assert_eq!(
                outgoing_counts[id.index()],
                0,
                "the unused {id:?} has edges"
            );
            continue;
        }
        assert!(mesh.fan(id).all(|half_edge| mesh.origin(half_edge) == id));
        assert_eq!(mesh.fan(id).count() as u32, vertex.valence);
        assert_eq!(
            outgoing_counts[id.index()],
            vertex.valence,
            "{id:?} has several fans"
        );
        assert!(vertex.valence >= 3, "{vertex:?}");
        assert!(
            vertex
                .position
                .iter()
                .all(|coordinate| coordinate.is_finite()),
            "{vertex:?}"
        );
        let ghost_count = mesh
            .one_ring(id)
            .filter(|&neighbour| mesh.is_ghost(neighbour))
            .count();
        assert_eq!(
            ghost_count,
            usize::from(mesh.is_boundary(id)),
            "ghosts adjacent to {id:?}"
        );
    }
    let vertex_and_face_count = mesh.positions().count() + mesh.triangles().count();
    MeshTopology {
        euler_characteristic: vertex_and_face_count as isize - mesh.real_edges().count() as isize,
        boundary_loop_count: mesh.ghost_vertices().count(),
    }
}
