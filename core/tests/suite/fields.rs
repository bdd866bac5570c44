//! The fields of a `FieldTracker`, against direct computations in `f64`.

use crate::common::fields::{FieldMap, Scene, create_cube};
use crate::common::{TestRng, assert_close, create_proptest_config, get_simd_levels};
use kohort_core::fields::{FieldSettings, FieldTracker, FieldWorkspace, NeuronFields};
use kohort_core::point::{add, cross, dot, narrow, scale, sub, widen};
use kohort_core::{Cell, Error, Inline, Level, Point, Settings, Shape};
use proptest::prelude::*;

const EDGE: f64 = 20.0;
const TILTED_EDGES: [Point<f64>; 3] = [[20.0, 0.0, 0.0], [7.0, 18.0, 0.0], [-5.0, 8.0, 16.0]];
const COMPONENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
const SHEAR: [Point<f64>; 3] = [[0.1, 0.9, -0.2], [0.0, -0.3, 0.4], [0.5, 0.0, 0.2]];

fn evaluate_shear(position: Point<f64>) -> (f64, Point<f64>) {
    (1.0, SHEAR.map(|row| 30.0 + dot(row, position)))
}

/// Solves the normal equations `rows`, each with its right side last, by Gauss–Jordan elimination.
fn solve_equations(mut rows: [[f64; 5]; 4]) -> [f64; 4] {
    for pivot in 0..4 {
        let pivot_row = rows[pivot].map(|value| value / rows[pivot][pivot]);
        for row in &mut rows {
            let factor = row[pivot];
            *row = std::array::from_fn(|column| row[column] - factor * pivot_row[column]);
        }
        rows[pivot] = pivot_row;
    }
    rows.map(|row| row[4])
}

/// Computes the fields of the atoms at `indices` of `scene`, in open space.
fn compute_reference(scene: &Scene, indices: &[usize]) -> NeuronFields {
    let count = indices.len() as f64;
    let get_position = |index: usize| widen(scene.positions[index]);
    let sum = indices
        .iter()
        .map(|&index| get_position(index))
        .fold([0.0; 3], add);
    let get_offset = |index| sub(get_position(index), scale(sum, 1.0 / count));
    let get_regressors = |index| {
        let [x, y, z] = get_offset(index);
        [x, y, z, 1.0]
    };
    let coefficients: [[f64; 4]; 3] = std::array::from_fn(|axis| {
        let mut rows = [[0.0; 5]; 4];
        for &index in indices {
            let [x, y, z, one] = get_regressors(index);
            let columns = [x, y, z, one, scene.velocities[index][axis].into()];
            for (row, regressor) in rows.iter_mut().zip(columns) {
                for (entry, column) in row.iter_mut().zip(columns) {
                    *entry += f64::from(scene.masses[index]) * regressor * column;
                }
            }
        }
        solve_equations(rows)
    });
    let get_residual = |index: usize, axis: usize| {
        let terms = get_regressors(index).into_iter().zip(coefficients[axis]);
        f64::from(scene.velocities[index][axis]) - terms.map(|(a, b)| a * b).sum::<f64>()
    };
    let sum_atoms =
        |term: &dyn Fn(usize) -> f64| indices.iter().map(|&index| term(index)).sum::<f64>();
    let flux = COMPONENTS.map(|(row, column)| {
        sum_atoms(&|index| {
            f64::from(scene.masses[index]) * get_residual(index, row) * get_residual(index, column)
        })
    });
    let dof = 3.0 * count - 12.0;
    NeuronFields {
        covariance: COMPONENTS.map(|(row, column)| {
            sum_atoms(&|index| get_offset(index)[row] * get_offset(index)[column]) / count
        }),
        velocity_gradient: Some(coefficients.map(|[x, y, z, _]| [x, y, z])),
        temperature_estimate: Some(kohort_core::TemperatureEstimate {
            temperature: (flux[0] + flux[1] + flux[2]) / dof,
            dof,
        }),
        thermal_momentum_flux: Some(flux.map(|component| component * 3.0 * count / dof)),
        ..NeuronFields::default()
    }
}

/// Compares each large neuron with the reference for its atoms other than `outlier_indices`.
#[track_caller]
fn assert_matches_reference(map: &FieldMap, scene: &Scene, outlier_indices: &[usize]) {
    let winners = map.find_reference_winners(scene);
    let mut checked_count = 0;
    for (neuron, actual) in map.collect_fields().into_iter().enumerate() {
        let mut indices: Vec<_> = (0..winners.len())
            .filter(|&i| winners[i] == neuron)
            .collect();
        if indices.len() < 12 {
            continue;
        }
        let expected = compute_reference(scene, &indices);
        let size = expected.covariance[..3].iter().sum::<f64>();
        for (actual, expected) in actual.covariance.into_iter().zip(expected.covariance) {
            assert_close("covariance", actual, expected, 1e-6 * size);
        }

        indices.retain(|index| !outlier_indices.contains(index));
        let expected = compute_reference(scene, &indices);
        let get_gradient = |fields: &NeuronFields| fields.velocity_gradient.unwrap().concat();
        for (actual, expected) in get_gradient(&actual)
            .into_iter()
            .zip(get_gradient(&expected))
        {
            assert_close("velocity gradient", actual, expected, 1e-5);
        }
        let estimate = expected.temperature_estimate.unwrap();
        let actual_estimate = actual.temperature_estimate.unwrap();
        assert_close(
            "temperature",
            actual_estimate.temperature,
            estimate.temperature,
            1e-6,
        );
        assert_eq!(actual_estimate.dof, estimate.dof);
        let get_flux = |fields: &NeuronFields| fields.thermal_momentum_flux.unwrap();
        for (actual, expected) in get_flux(&actual).into_iter().zip(get_flux(&expected)) {
            assert_close("momentum flux", actual, expected, 1e-5 * estimate.dof);
        }
        checked_count += 1;
    }
    assert!(checked_count > 0);
}

fn get_outlier_indices(map: &FieldMap) -> Vec<usize> {
    map.workspace
        .outliers()
        .iter()
        .map(|outlier| outlier.index)
        .collect()
}

fn sum_volumes(map: &FieldMap) -> f64 {
    map.collect_fields()
        .iter()
        .map(|fields| fields.volume)
        .sum()
}

proptest! {
    #![proptest_config(create_proptest_config(12))]

    /// The largest frames overflow the 64-bit sums of a site.
    #[test]
    fn fields_match_least_squares(
        seed in 0_u64..1000,
        atom_count in 500_usize..20_000,
        neuron_count in 1_u32..12,
        has_unequal_masses: bool,
        is_sorted: bool,
    ) {
        let mut rng = TestRng::new(seed);
        let mut positions = create_cube(&mut rng, atom_count, EDGE);
        if is_sorted {
            positions.sort_by(|a, b| a[0].total_cmp(&b[0]));
        }
        let masses: &[f32] = if has_unequal_masses { &[1.008, 15.999, 63.5] } else { &[39.9] };
        let scene = Scene::new(&mut rng, &positions, masses, evaluate_shear);
        let mut map = FieldMap::new(neuron_count, 3);
        map.track(&Cell::open(), &scene);
        assert_matches_reference(&map, &scene, &[]);
        prop_assert_eq!(map.tracker.outlier_count(), 0);
    }

    #[test]
    fn volumes_fill_a_periodic_cell(seed in 0_u64..1000, neuron_count in 1_u32..60, is_planar: bool) {
        let mut rng = TestRng::new(seed);
        let dimension = if is_planar { 2 } else { 3 };
        let cell = Cell::<f32>::new([-3.0, 2.0, 0.0], TILTED_EDGES, [true, true, !is_planar]).unwrap();
        let mut positions = create_cube(&mut rng, 400 * neuron_count as usize, 1.0);
        for position in &mut positions {
            position[2] *= f64::from(dimension - 2);
            *position = cell.combine_edges(*position);
        }
        let scene = Scene::new(&mut rng, &positions, &[1.0], |_| (0.0, [0.0; 3]));
        let mut map = FieldMap::new(neuron_count, dimension);
        map.track(&cell, &scene);

        let [a, b, c] = TILTED_EDGES;
        let expected = dot(cross(a, b), if is_planar { [0.0, 0.0, 1.0] } else { c });
        assert_close("total volume", sum_volumes(&map), expected, 1e-6 * expected);
        for (fields, neuron) in map.collect_fields().iter().zip(map.tracker.map().neurons()) {
            let expected_count = fields.volume / expected * positions.len() as f64;
            assert_close("count", neuron.count as f64, expected_count, 5.0 * expected_count.sqrt());
        }
    }
}

/// Eight cells meet in each vertex, so every cut is degenerate.
#[test]
fn cubic_cells_have_equal_volumes() {
    let grid_point =
        |index: u32| [index % 16, index / 16 % 16, index / 256].map(|i| f64::from(i) + 0.5);
    let positions: Vec<_> = (0..4096).map(grid_point).collect();
    let scene = Scene::new(&mut TestRng::new(1), &positions, &[1.0], |_| {
        (0.0, [0.0; 3])
    });
    let edges = [[16.0, 0.0, 0.0], [0.0, 16.0, 0.0], [0.0, 0.0, 16.0]];
    let cell = Cell::new([0.0; 3], edges, [true; 3]).unwrap();
    let create_state = |index: u32| kohort_core::NeuronState {
        position: [index / 16, index / 4 % 4, index % 4].map(|i| 4.0 * i as f32 + 2.0),
        spread: 2.0,
        count: 64,
    };
    let mut settings = Settings::new(Shape::Grid([4, 4, 4]));
    settings.samples = Some(0);
    let mut map = FieldMap::with_settings(settings, Level::new());
    let lattice = settings.shape.to_lattice().unwrap();
    let states: Vec<_> = (0..64).map(create_state).collect();
    map.tracker.restore(lattice, &states, &cell, 1).unwrap();
    map.track(&cell, &scene);
    for fields in map.collect_fields() {
        assert_close("volume", fields.volume, 64.0, 1e-5);
    }
}

#[test]
fn volume_excludes_the_vacuum_around_a_droplet() {
    let mut rng = TestRng::new(2);
    let mut positions = create_cube(&mut rng, 200_000, EDGE);
    positions.retain(|&position| {
        let offset = sub(position, [0.5 * EDGE; 3]);
        dot(offset, offset) < 64.0
    });
    let scene = Scene::new(&mut rng, &positions, &[1.0], |_| (1.0, [0.0; 3]));
    let mut map = FieldMap::new(100, 3);
    map.track(&Cell::open(), &scene);
    let expected = 4.0 / 3.0 * std::f64::consts::PI * 512.0;
    assert_close(
        "total volume",
        sum_volumes(&map),
        expected,
        0.015 * expected,
    );
}

#[test]
fn outliers_of_any_magnitude_heat_no_neuron() {
    let mut rng = TestRng::new(3);
    let positions = create_cube(&mut rng, 6000, EDGE);
    let mut scene = Scene::new(&mut rng, &positions, &[1.0, 2.0], |p| {
        (1.0, [5.0 + 0.3 * p[2], 0.0, 0.0])
    });
    // The first three share a neuron, so that each hides the next.
    let outliers = [(100, 1e9), (2001, 1e4), (3000, 25.0), (5999, -40.0)];
    for (index, speed) in outliers {
        scene.velocities[index][1] = speed;
    }
    scene.positions[2001] = scene.positions[100].map(|coordinate| coordinate + 1e-3);
    scene.positions[3000] = scene.positions[100].map(|coordinate| coordinate - 1e-3);
    let mut map = FieldMap::new(27, 3);
    map.track(&Cell::open(), &scene);

    let expected = outliers.map(|(index, _)| index);
    assert_eq!(get_outlier_indices(&map), expected);
    assert_matches_reference(&map, &scene, &expected);
    assert!(!map.tracker.is_refined());
}

#[test]
fn atom_with_its_own_neuron_is_an_outlier() {
    let mut rng = TestRng::new(4);
    let positions = create_cube(&mut rng, 2000, EDGE);
    let mut scene = Scene::new(&mut rng, &positions, &[1.0], |_| (1.0, [0.0; 3]));
    scene.positions[7] = [10.0, 10.0, 2000.0];
    scene.velocities[7] = [0.0, 0.0, 300.0];
    let mut map = FieldMap::new(20, 3);
    map.track(&Cell::open(), &scene);
    assert_eq!(get_outlier_indices(&map), [7]);
    let neuron = map.workspace.outliers()[0].neuron_index as usize;
    assert_eq!(map.tracker.map().neuron_states()[neuron].count, 1);
}

/// The velocity jumps by 18 thermal speeds at a face, where many pieces have only a few atoms.
#[test]
fn sheared_periodic_cell_has_no_outliers_and_is_not_refined() {
    let mut rng = TestRng::new(5);
    let positions = create_cube(&mut rng, 20_000, EDGE);
    let scene = Scene::new(&mut rng, &positions, &[1.0], evaluate_shear);
    let edges = [[EDGE, 0.0, 0.0], [3.0, EDGE, 0.0], [0.0, 0.0, EDGE]];
    let cell = Cell::<f32>::new([0.0; 3], edges, [true; 3]).unwrap();
    let wrapped: Vec<_> = scene
        .positions
        .iter()
        .map(|&p| cell.wrap(widen(p)))
        .collect();
    let scene = Scene::new(&mut rng, &wrapped, &[1.0], evaluate_shear);
    let mut map = FieldMap::new(200, 3);
    map.track(&cell, &scene);

    assert_eq!(map.tracker.outlier_count(), 0);
    assert!(!map.tracker.is_refined());
    let temperatures = map.collect_temperatures();
    assert_close(
        "mean temperature",
        temperatures.iter().sum::<f64>() / 200.0,
        1.0,
        0.02,
    );
}

#[test]
fn planar_atoms_in_three_dimensions_have_no_gradient_and_no_volume() {
    let mut rng = TestRng::new(6);
    let mut positions = create_cube(&mut rng, 4000, EDGE);
    for position in &mut positions {
        position[2] = 3.0;
    }
    let scene = Scene::new(&mut rng, &positions, &[1.0], evaluate_shear);
    let mut map = FieldMap::new(4, 3);
    map.track(&Cell::open(), &scene);
    for fields in map.collect_fields() {
        assert_eq!(fields.velocity_gradient, None);
        assert!(fields.volume.is_nan());
        assert_close(
            "temperature",
            fields.temperature_estimate.unwrap().temperature,
            1.0,
            0.1,
        );
    }
}

#[test]
fn degenerate_frames_are_tracked() {
    let mut rng = TestRng::new(7);
    let bulk = create_cube(&mut rng, 3000, EDGE);
    let frames = [
        vec![],
        vec![[1.0; 3]],
        bulk.clone(),
        vec![[2.0; 3]; 500],
        vec![],
        bulk,
    ];
    let mut map = FieldMap::new(16, 3);
    for positions in frames {
        let scene = Scene::new(&mut rng, &positions, &[1.0], |p| (1.0 + p[0], [0.0; 3]));
        map.track(&Cell::open(), &scene);
        let counts = map.tracker.map().neurons().map(|neuron| neuron.count);
        assert_eq!(counts.sum::<u64>(), positions.len() as u64);
    }
    assert!(map.tracker.map().neurons().all(|neuron| neuron.count > 0));
}

fn create_refined_scene(rng: &mut TestRng, atom_count: usize) -> Scene {
    let positions = create_cube(rng, atom_count, EDGE);
    let evaluate_front = |p: Point<f64>| (if p[0] < 8.0 { 4.0 } else { 1.0 }, [0.0; 3]);
    let mut scene = Scene::new(rng, &positions, &[1.0, 3.0], evaluate_front);
    scene.velocities[11] = narrow([900.0, 0.0, 0.0]);
    scene
}

#[test]
fn every_simd_level_gives_the_same_bits() {
    let scene = create_refined_scene(&mut TestRng::new(8), 30_011);
    let compute_fields = |level| {
        let mut map = FieldMap::with_settings(Settings::new(Shape::Count(24)), level);
        map.track(&Cell::open(), &scene);
        assert!(map.tracker.is_refined());
        format!("{:?}", map.collect_fields())
    };
    let expected = compute_fields(Level::new());
    for level in get_simd_levels() {
        assert_eq!(compute_fields(level), expected, "{level:?}");
    }
}

#[test]
fn inline_memory_gives_the_same_bits_as_the_heap() -> Result<(), Error> {
    type Memory = Inline<8, 64, 2048>;
    let scene = create_refined_scene(&mut TestRng::new(9), 2000);
    let mut map = FieldMap::new(8, 3);
    map.track(&Cell::open(), &scene);

    let field_settings = FieldSettings {
        refine: true,
        computes_stress: true,
    };
    let mut tracker = FieldTracker::<Memory>::new(Settings::new(Shape::Count(8)), field_settings)?;
    let mut workspace = FieldWorkspace::<Memory>::new(Level::new());
    tracker.track(&Cell::open(), &mut workspace.over(scene.as_atoms()))?;
    let fields: Vec<_> = (0..8).map(|neuron| tracker.get_fields(neuron)).collect();
    assert_eq!(fields, map.collect_fields());
    Ok(())
}

#[test]
fn hot_side_of_a_sharp_step_has_few_outliers() {
    let mut rng = TestRng::new(10);
    let positions = create_cube(&mut rng, 30_000, EDGE);
    let evaluate_step =
        |p: Point<f64>| (if p[0] + 0.3 * p[1] < 11.0 { 30.0 } else { 1.0 }, [0.0; 3]);
    let scene = Scene::new(&mut rng, &positions, &[1.0], evaluate_step);
    let mut map = FieldMap::new(100, 3);
    map.track(&Cell::open(), &scene);
    assert!(
        map.tracker.outlier_count() <= 10,
        "{}",
        map.tracker.outlier_count()
    );
}

#[test]
fn momentum_flux_without_flow_sums_to_that_of_all_atoms() {
    let mut rng = TestRng::new(11);
    let positions = create_cube(&mut rng, 4000, EDGE);
    let scene = Scene::new(&mut rng, &positions, &[2.0], |_| (1.0, [7.0, 0.0, 0.0]));
    let mut map = FieldMap::new(40, 3);
    map.track(&Cell::open(), &scene);
    let speeds = scene
        .velocities
        .iter()
        .map(|velocity| f64::from(velocity[0]));
    let mean = speeds.clone().sum::<f64>() / 4000.0;
    let expected: f64 = speeds
        .map(|speed| 2.0 * (speed - mean) * (speed - mean))
        .sum();
    let fields = map.collect_fields();
    let actual = fields
        .iter()
        .map(|fields| fields.thermal_momentum_flux.unwrap()[0])
        .sum();
    assert_close("flux", actual, expected, 1e-6 * expected);
}
