extern crate std;

use std::vec::Vec;

use proptest::prelude::*;

use super::support::{TestMemory, any_grid_shape, any_point, create_grid, create_seeded_config};
use crate::executor::SerialExecutor;
use crate::surface::geometry::squared_distance;
use crate::surface::mesh::Mesh;
use crate::surface::node_tree::NodeTree;
use crate::surface::quality::MeshEvaluator;

#[derive(Clone, Copy, Debug)]
enum NodeOperation {
    Remove,
    Insert,
    Move,
}

fn any_operation() -> impl Strategy<Value = NodeOperation> {
    prop_oneof![
        1 => Just(NodeOperation::Remove),
        1 => Just(NodeOperation::Insert),
        2 => Just(NodeOperation::Move),
    ]
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn node_tree_stays_exact_after_updates(
        initial_positions in prop::collection::vec(any_point(), 2..40),
        steps in prop::collection::vec((any_point(), any_point(), any_operation()), 1..200),
    ) {
        let mut positions: Vec<_> = initial_positions.into_iter().map(Some).collect();
        let mut tree = NodeTree::<TestMemory, u32>::default();
        for (query, new_position, operation) in steps {
            let position_of = |node: u32| positions[node as usize];
            let nearest = tree.find_nearest::<2>(query, positions.len(), position_of).unwrap();
            let active = positions.iter().flatten();
            let mut expected: Vec<_> = active.map(|&node| squared_distance(node, query)).collect();
            expected.sort_by(f32::total_cmp);
            prop_assert_eq!(&nearest.squared_distances, &expected[..2]);

            let winner = nearest.ids[0];
            match operation {
                NodeOperation::Remove if expected.len() > 2 => positions[winner as usize] = None,
                NodeOperation::Insert => {
                    positions.push(Some(new_position));
                    tree.insert_node(winner, new_position).unwrap();
                }
                _ => {
                    positions[winner as usize] = Some(new_position);
                    tree.update_node(winner, new_position);
                }
            }
        }
    }

    #[test]
    fn distances_match_linear_scan_over_faces(
        shape in any_grid_shape(),
        points in prop::collection::vec(any_point(), 1..50),
    ) {
        let mesh = create_grid(12, 7, shape);
        let scan_faces = |&point| {
            let projections = mesh.real_faces().map(|face| mesh.project_onto_face(face, point));
            projections.map(|closest| closest.squared_distance).fold(f32::INFINITY, f32::min)
        };
        let expected: f64 = points.iter().map(scan_faces).map(f64::from).sum();
        let evaluator = MeshEvaluator::new(&mesh).unwrap();
        let actual = evaluator.sum_squared_distances(points, &SerialExecutor).unwrap();
        prop_assert!((actual - expected).abs() <= 1e-5 * expected);
    }
}

#[test]
fn intersecting_triangles_are_counted() {
    for (height, expected_count) in [(0.0, 2), (1.5, 0)] {
        let horizontal = [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]];
        let vertical = [
            [1.0, 1.0, height - 1.0],
            [1.0, 1.0, height + 1.0],
            [2.0, 1.0, height + 1.0],
        ];
        let positions = horizontal.into_iter().chain(vertical);
        let mesh = Mesh::<TestMemory>::from_triangles(positions, &[[0, 1, 2], [3, 4, 5]]).unwrap();
        let quality = MeshEvaluator::new(&mesh)
            .unwrap()
            .compute_quality(&SerialExecutor)
            .unwrap();
        assert_eq!(quality.intersecting_triangle_count, expected_count);
        assert_eq!(quality.component_count, 2);
        assert_eq!(quality.boundary_loop_count, 2);
        assert_eq!(quality.genus, 0);
    }
}
