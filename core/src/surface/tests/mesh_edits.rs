use proptest::prelude::*;

use super::support::{
    GridShape, TestMemory, any_grid_shape, create_grid, create_seeded_config, validate_mesh,
};
use crate::surface::handles::cut_small_handles;
use crate::surface::ids::{HalfEdgeId, Id};
use crate::surface::mesh::Mesh;

#[derive(Clone, Copy, Debug)]
enum MeshEdit {
    FlipEdge,
    CollapseEdge,
    SplitEdge,
    /// The new vertex takes `face_count` faces, modulo the number that are available.
    SplitVertex {
        face_count: u32,
    },
    Compact,
    OrientOutwards,
}

fn any_edit() -> impl Strategy<Value = MeshEdit> {
    // Collapses outnumber splits, so that meshes shrink to the minimal ones.
    prop_oneof![
        2 => Just(MeshEdit::FlipEdge),
        3 => Just(MeshEdit::CollapseEdge),
        1 => Just(MeshEdit::SplitEdge),
        1 => (0..20_u32).prop_map(|face_count| MeshEdit::SplitVertex { face_count }),
        1 => Just(MeshEdit::Compact),
        1 => Just(MeshEdit::OrientOutwards),
    ]
}

/// Applies `edit` at `half_edge` if its precondition holds.
fn apply_edit(mesh: &mut Mesh<TestMemory>, edit: MeshEdit, half_edge: HalfEdgeId) {
    let is_real = mesh.represents_real_edge(half_edge.min(mesh.twin(half_edge)));
    let origin = mesh.vertices[mesh.origin(half_edge)];
    match edit {
        MeshEdit::FlipEdge if mesh.can_flip_edge(half_edge) => mesh.flip_edge(half_edge),
        MeshEdit::CollapseEdge if is_real && mesh.can_collapse_edge(half_edge) => {
            mesh.collapse_edge(half_edge)
        }
        MeshEdit::SplitEdge if is_real => {
            mesh.split_edge(half_edge, origin.position).unwrap();
        }
        MeshEdit::SplitVertex { face_count } if is_real => {
            let mut last = half_edge;
            for _ in 0..=face_count % (origin.valence - 1) {
                last = mesh.next_outgoing(last);
            }
            mesh.split_vertex(half_edge, last, origin.position).unwrap();
        }
        MeshEdit::Compact => mesh.compact().unwrap(),
        MeshEdit::OrientOutwards => mesh.orient_outwards().unwrap(),
        _ => {}
    }
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn edits_preserve_manifold_and_topology(
        row_count in 3..7_u32,
        column_count in 3..7_u32,
        shape in any_grid_shape(),
        edits in prop::collection::vec((any_edit(), any::<usize>()), 0..300),
    ) {
        let mut mesh = create_grid(row_count, column_count, shape);
        prop_assert_eq!(validate_mesh(&mesh), shape.topology());
        for (edit, index) in edits {
            let half_edge = HalfEdgeId::from_index(index % mesh.half_edges.len());
            if !mesh.is_removed(half_edge) {
                apply_edit(&mut mesh, edit, half_edge);
                prop_assert_eq!(validate_mesh(&mesh), shape.topology());
            }
        }
    }

    #[test]
    fn from_triangles_returns_manifold_or_error(
        triangles in prop::collection::vec([0..7_u32, 0..7, 0..8], 0..6),
    ) {
        if let Ok(mesh) = Mesh::<TestMemory>::from_triangles([[0.0; 3]; 7], &triangles) {
            validate_mesh(&mesh);
            prop_assert_eq!(mesh.triangles().count(), triangles.len());
        }
    }
}

#[test]
fn only_small_handles_are_cut() {
    let cases = [
        (5, 4.0, GridShape::Tube),
        (8, 7.0, GridShape::Tube),
        (8, 5.0, GridShape::Torus),
        (12, 7.0, GridShape::Torus),
    ];
    for (column_count, max_loop_length, expected_shape) in cases {
        let mut mesh = create_grid(20, column_count, GridShape::Torus);
        let cut_count = cut_small_handles(&mut mesh, max_loop_length).unwrap();
        assert_eq!(cut_count, usize::from(expected_shape == GridShape::Tube));
        assert_eq!(validate_mesh(&mesh), expected_shape.topology());
        assert_eq!(mesh.label_components().unwrap().component_count(), 1);
    }
}
