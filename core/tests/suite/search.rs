//! The cell table and the k-d tree reproduce the linear scan, at every SIMD level.

use std::array::from_fn;

use crate::common::{
    TestRng, TestScalar, create_proptest_config, find_reference_winner, get_simd_levels,
};
use kohort_core::search::{CellTable, KdTree, MortonGrid, Octree};
use kohort_core::{Fixed, HeapMemory, Inline, Memory, Point};
use proptest::prelude::*;
use proptest::sample::select;

const ATOM_COUNT: usize = 6000;
/// Only some atoms are probes, so that others fall into regions without any.
const PROBE_COUNT: usize = 1500;
const CLUSTER_COUNT: usize = 7;

#[derive(Clone, Copy, Debug)]
enum Distribution {
    Uniform,
    Clustered,
    /// Sites lie on a lattice, and atoms on and halfway between its planes.
    Lattice {
        max_ulps: i32,
    },
    /// Many sites lie on each of a few points.
    Coincident,
    Flat,
    /// A few sites and atoms lie far from all others.
    Outliers,
}

#[derive(Clone, Copy, PartialEq)]
enum PointRole {
    Site,
    Atom,
}

struct SearchScene<S> {
    sites: Vec<Point<S>>,
    atoms: Vec<Point<S>>,
}

fn any_distribution() -> impl Strategy<Value = Distribution> {
    use Distribution::*;
    select(vec![
        Uniform,
        Clustered,
        Lattice { max_ulps: 0 },
        Lattice { max_ulps: 2 },
        Coincident,
        Flat,
        Outliers,
    ])
}

/// The atom count that the octree is planned for. A larger one makes it deeper.
fn any_planned_atom_count() -> impl Strategy<Value = u64> {
    select(vec![0, ATOM_COUNT as u64, 1 << 20, 1 << 34])
}

/// Generates sites and atoms in a cube with `side`, whose lowest corner is at `offset` on each
/// axis.
fn generate_scene<S: TestScalar>(
    distribution: Distribution,
    site_count: usize,
    seed: u64,
    side: f64,
    offset: f64,
) -> SearchScene<S> {
    let mut rng = TestRng::new(seed);
    let centres: Vec<_> = (0..CLUSTER_COUNT)
        .map(|_| rng.next_point(0.0, 1.0))
        .collect();
    let plane_count = (site_count as f64).cbrt().ceil();
    let max_ulps = if let Distribution::Lattice { max_ulps } = distribution {
        max_ulps
    } else {
        0
    };
    let mut generate_point = |role, index: usize| {
        let uniform = rng.next_point(0.0, 1.0);
        let centre = centres[rng.next_index(CLUSTER_COUNT)];
        let point = match distribution {
            Distribution::Clustered => from_fn(|axis| centre[axis] + 0.02 * uniform[axis]),
            Distribution::Lattice { .. } if role == PointRole::Site => {
                let strides = [1.0, plane_count, plane_count * plane_count];
                strides.map(|stride| (index as f64 / stride).floor() % plane_count / 16.0)
            }
            Distribution::Lattice { .. } => uniform.map(|x| (x * 2.0 * plane_count).floor() / 32.0),
            Distribution::Coincident if role == PointRole::Site => centre,
            Distribution::Flat => [uniform[0], uniform[1], 0.5],
            Distribution::Outliers if index % 500 == 7 => uniform.map(|x| 12.0 * x - 6.0),
            Distribution::Outliers => uniform.map(|x| x / 64.0),
            Distribution::Uniform | Distribution::Coincident => uniform,
        };
        point.map(|x| rng.perturb_value(S::from_f64(offset + side * x), max_ulps))
    };
    SearchScene {
        sites: (0..site_count)
            .map(|index| generate_point(PointRole::Site, index))
            .collect(),
        atoms: (0..ATOM_COUNT)
            .map(|index| generate_point(PointRole::Atom, index))
            .collect(),
    }
}

fn check_cell_table<S: TestScalar, M: Memory>(
    scene: SearchScene<S>,
    planned_atom_count: u64,
) -> Result<(), TestCaseError> {
    let SearchScene { sites, atoms } = scene;
    let expected: Vec<_> = atoms
        .iter()
        .map(|&atom| find_reference_winner(&sites, atom))
        .collect();
    let expected_max_distance = atoms
        .iter()
        .zip(&expected)
        .map(|(&atom, &site)| S::squared_distance(sites[site], atom))
        .max();
    let probes = &atoms[..PROBE_COUNT];
    let grid = MortonGrid::from_probes(probes);
    let mut keys: Vec<_> = probes.iter().map(|&probe| grid.morton_key(probe)).collect();
    keys.sort_unstable();
    for level in get_simd_levels() {
        let mut table = CellTable::<S, M>::default();
        table
            .build(
                &Octree::new(level, grid, &sites, planned_atom_count, &keys),
                &mut Default::default(),
            )
            .unwrap();
        let mut winners = vec![0; atoms.len()];
        let max_distance = table
            .as_view(level, &sites)
            .find_winners(&atoms, &mut winners);
        prop_assert_eq!(Some(max_distance), expected_max_distance);
        let mismatches = winners
            .iter()
            .zip(&expected)
            .filter(|&(&actual, &expected)| actual as usize != expected);
        prop_assert_eq!(mismatches.count(), 0, "at {:?}", level);
    }
    Ok(())
}

fn check_kd_tree<S: TestScalar>(scene: SearchScene<S>, seed: u64) -> Result<(), TestCaseError> {
    let mut points = scene.sites;
    let mut rng = TestRng::new(seed);
    let mut tree = KdTree::<S, HeapMemory>::default();
    tree.rebuild(points.len(), &|index| points[index]).unwrap();
    for &query in &scene.atoms[..1000] {
        let (winner, _) = tree
            .find_nearest(query, &|index| Some(points[index]))
            .unwrap();
        prop_assert_eq!(winner, find_reference_winner(&points, query));
        let moved_index = if rng.next_fraction() < 0.9 {
            winner
        } else {
            rng.next_index(points.len())
        };
        points[moved_index] = query;
        tree.update_point(moved_index, query);
    }
    Ok(())
}

proptest! {
    #![proptest_config(create_proptest_config(100))]

    #[test]
    fn cell_table_is_exact_in_f32(
        distribution in any_distribution(),
        site_count in 1..700_usize,
        seed: u64,
        planned_atom_count in any_planned_atom_count(),
        (side, offset) in select(vec![
            (16.0, 0.0), (1.3, -0.7), (3.0, 4000.0), (1e-9, 0.0), (1e-22, 0.0), (1e13, 1e13),
        ]),
    ) {
        let scene = generate_scene(distribution, site_count, seed, side, offset);
        check_cell_table::<f32, HeapMemory>(scene, planned_atom_count)?;
    }

    #[test]
    fn cell_table_is_exact_in_fixed_point(
        distribution in any_distribution(),
        site_count in 1..300_usize,
        seed: u64,
        planned_atom_count in any_planned_atom_count(),
        (side, offset) in select(vec![(16.0, 0.0), (0.01, -0.7), (3.0, 900.0), (160.0, 0.0)]),
    ) {
        let scene = generate_scene(distribution, site_count, seed, side, offset);
        check_cell_table::<Fixed, HeapMemory>(scene, planned_atom_count)?;
    }

    #[test]
    fn cell_table_is_exact_when_memory_is_full(
        distribution in any_distribution(),
        site_count in 1..120_usize,
        seed: u64,
    ) {
        let scene = generate_scene(distribution, site_count, seed, 16.0, 0.0);
        check_cell_table::<f32, Inline<1, 1, 1, 24>>(scene, 1 << 20)?;
        let scene = generate_scene(distribution, site_count, seed, 16.0, 0.0);
        check_cell_table::<Fixed, Inline<1, 1, 1, 300>>(scene, 1 << 20)?;
    }

    #[test]
    fn kd_tree_is_exact_while_points_move(
        distribution in any_distribution(),
        point_count in 1..400_usize,
        seed: u64,
    ) {
        check_kd_tree::<f32>(generate_scene(distribution, point_count, seed, 1.3, 2.0), seed)?;
        check_kd_tree::<Fixed>(generate_scene(distribution, point_count, seed, 16.0, 0.0), seed)?;
    }
}
