//! The entire method against a brute-force computation in float64, for both scalar types.

use std::collections::BTreeMap;

use crate::common::{
    TestFrame, TestMap, TestRng, TestScalar, assert_close, compute_squared_distance,
    create_proptest_config, get_simd_levels, to_f64_point,
};
use kohort_core::point::{add, dot, scale, sub};
use kohort_core::{
    Atoms, Blocks, Cell, Error, Fixed, HeapMemory, Initialization, Inline, Lattice, Level, Neuron,
    PerAtom, Point, Quantity, Scalar, Schedule, Settings, Shape, Training, Wide, small,
};
use proptest::prelude::*;
use proptest::sample::select;

/// Generates atoms in and around a cube of side 10, which drifts along x with `frame_index`.
fn generate_frame<S: TestScalar>(atom_count: usize, seed: u64, frame_index: usize) -> TestFrame<S> {
    let mut rng = TestRng::new(seed);
    let drift = [0.3 * frame_index as f64, 0.0, 0.0];
    let flow = [20.0, 0.0, 0.0];
    TestFrame {
        positions: (0..atom_count)
            .map(|_| add(rng.next_point(-1.0, 11.0), drift).map(S::from_f64))
            .collect(),
        velocities: (0..atom_count)
            .map(|_| add(rng.next_point(-1.0, 1.0), flow).map(S::from_f64))
            .collect(),
        masses: (0..atom_count)
            .map(|atom| S::from_f64([1.0, 2.5, 40.0][atom % 3]))
            .collect(),
    }
}

/// A frame that is read in blocks of `block_size` atoms.
#[derive(Clone, Copy)]
struct ChunkedBlocks<'a, S> {
    atoms: Atoms<'a, S>,
    block_size: usize,
}

impl<S: Scalar> Blocks<S> for ChunkedBlocks<'_, S> {
    fn visit(&mut self, visit: &mut dyn FnMut(Atoms<S>) -> Result<(), Error>) -> Result<(), Error> {
        for start in (0..self.atoms.len()).step_by(self.block_size) {
            visit(
                self.atoms
                    .slice(start..self.atoms.len().min(start + self.block_size)),
            )?;
        }
        Ok(())
    }
}

/// A frame in which each block gives its first mass as the mass of all its atoms.
struct UniformMassBlocks<'a>(ChunkedBlocks<'a, f32>);

impl Blocks<f32> for UniformMassBlocks<'_> {
    fn visit(
        &mut self,
        visit: &mut dyn FnMut(Atoms<f32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.0.visit(&mut |block| {
            visit(Atoms {
                masses: PerAtom::Same(block.masses.get(0)),
                ..block
            })
        })
    }
}

/// A cell at the origin whose edges form a lower triangular matrix.
#[derive(Clone, Copy, Debug)]
struct ReferenceCell {
    edges: [Point<f64>; 3],
    periodic: [bool; 3],
}

impl ReferenceCell {
    fn to_cell<S: TestScalar>(self) -> Cell<S> {
        let edges = self
            .edges
            .map(|edge| edge.map(|component| S::from_f64(component).widen()));
        Cell::new(Point::default(), edges, self.periodic).unwrap()
    }

    fn wrap_point(&self, mut point: Point<f64>) -> Point<f64> {
        let z = point[2] / self.edges[2][2];
        let y = (point[1] - z * self.edges[2][1]) / self.edges[1][1];
        let x = (point[0] - y * self.edges[1][0]) / self.edges[0][0];
        for (axis, fractional) in [x, y, z].into_iter().enumerate() {
            if self.periodic[axis] {
                point = sub(point, scale(self.edges[axis], fractional.floor()));
            }
        }
        point
    }

    /// Lists the translations to up to 7³ periodic images.
    fn list_translations(&self) -> Vec<Point<f64>> {
        let mut translations = vec![[0.0; 3]];
        for axis in (0..3).filter(|&axis| self.periodic[axis]) {
            let repeat_along_axis = |&base| {
                (-3..=3).map(move |count| add(base, scale(self.edges[axis], f64::from(count))))
            };
            translations = translations.iter().flat_map(repeat_along_axis).collect();
        }
        translations
    }
}

fn any_cell() -> impl Strategy<Value = ReferenceCell> {
    let any_tilt = || select(vec![0.0, 0.0, 2.5, -5.0, 12.0]);
    (any_tilt(), any_tilt(), any::<[bool; 3]>()).prop_map(|(xy, yz, periodic)| ReferenceCell {
        edges: [[10.0, 0.0, 0.0], [xy, 9.0, 0.0], [0.0, yz, 8.0]],
        periodic,
    })
}

/// The atoms that one periodic image of a neuron wins.
#[derive(Default)]
struct ReferencePiece {
    atoms: Vec<usize>,
    /// The offset of each atom from the image.
    offsets: Vec<Point<f64>>,
}

/// Finds the pieces of each neuron by brute force.
fn find_reference_pieces<S: TestScalar>(
    frame: &TestFrame<S>,
    neurons: &[Neuron<S>],
    cell: ReferenceCell,
) -> Vec<Vec<ReferencePiece>> {
    let translations = cell.list_translations();
    let mut pieces_by_image: Vec<BTreeMap<_, ReferencePiece>> =
        neurons.iter().map(|_| BTreeMap::new()).collect();
    for (atom, &position) in frame.positions.iter().enumerate() {
        let position = cell.wrap_point(to_f64_point(position));
        let compute_offset = |[neuron, image]: [usize; 2]| {
            sub(
                position,
                add(to_f64_point(neurons[neuron].site), translations[image]),
            )
        };
        let measure_image = |image| dot(compute_offset(image), compute_offset(image));
        let images = (0..neurons.len())
            .flat_map(|neuron| (0..translations.len()).map(move |image| [neuron, image]));
        let [neuron, image] = images
            .min_by(|&a, &b| measure_image(a).total_cmp(&measure_image(b)))
            .unwrap();
        let piece = pieces_by_image[neuron].entry(image).or_default();
        piece.atoms.push(atom);
        piece.offsets.push(compute_offset([neuron, image]));
    }
    pieces_by_image
        .into_iter()
        .map(|pieces| pieces.into_values().collect())
        .collect()
}

fn check_neuron<S: TestScalar>(
    neuron: &Neuron<S>,
    pieces: &[ReferencePiece],
    frame: &TestFrame<S>,
    cell: ReferenceCell,
    tolerance: f64,
) {
    let check_value = |name, actual, expected: f64| {
        assert_close(name, actual, expected, tolerance * (1.0 + expected.abs()))
    };
    let atoms: Vec<_> = pieces
        .iter()
        .flat_map(|piece| &piece.atoms)
        .copied()
        .collect();
    let offsets = pieces.iter().flat_map(|piece| &piece.offsets).copied();
    let atom_count = atoms.len() as f64;
    let centroid = scale(offsets.clone().fold([0.0; 3], add), 1.0 / atom_count);
    let variance = offsets
        .map(|offset| compute_squared_distance(offset, centroid))
        .sum::<f64>()
        / atom_count;

    assert_eq!(neuron.count, atoms.len() as u64);
    check_value("spread", neuron.spread.as_f64(), variance.sqrt());
    check_value("mass", neuron.mass.to_f64(), frame.compute_mass(&atoms));
    let expected_flow = frame.compute_flow(&atoms);
    let expected_position = add(to_f64_point(neuron.site), centroid);
    for axis in 0..3 {
        check_value(
            "velocity",
            neuron.velocity[axis].as_f64(),
            expected_flow[axis],
        );
        if cell.periodic == [false; 3] {
            check_value(
                "position",
                neuron.position[axis].as_f64(),
                expected_position[axis],
            );
        }
    }
    let dof = 3.0 * (atoms.len() - pieces.len()) as f64;
    assert_eq!(
        neuron
            .temperature_estimate
            .map_or(0.0, |estimate| estimate.dof.to_f64()),
        dof
    );
    if let Some(estimate) = neuron.temperature_estimate {
        let energy: f64 = pieces
            .iter()
            .map(|piece| frame.compute_thermal_energy(&piece.atoms))
            .sum();
        check_value("temperature", estimate.temperature.to_f64(), energy / dof);
    }
}

fn check_against_brute_force<S: TestScalar>(
    grid: [u32; 3],
    seed: u64,
    cell: ReferenceCell,
    tolerance: f64,
) {
    let all_atoms: Vec<_> = (0..400).collect();
    let mut map = TestMap::<S, HeapMemory>::with_grid(grid);
    for frame_index in 0..2 {
        let frame = generate_frame::<S>(all_atoms.len(), seed, frame_index);
        let neurons = map
            .track_in_cell(&cell.to_cell(), frame.as_atoms())
            .unwrap();
        for (neuron, pieces) in neurons
            .iter()
            .zip(find_reference_pieces(&frame, &neurons, cell))
        {
            check_neuron(neuron, &pieces, &frame, cell, tolerance);
        }
        let actual = map
            .tracker
            .system_temperature()
            .unwrap()
            .temperature
            .to_f64();
        let expected = frame.compute_thermal_energy(&all_atoms) / (3 * all_atoms.len() - 3) as f64;
        assert_close(
            "system temperature",
            actual,
            expected,
            tolerance * (1.0 + expected),
        );
    }
}

/// A way to run a map, none of which may change its results.
#[derive(Clone, Copy)]
struct RunVariant {
    level: Level,
    block_size: usize,
    /// The frame before which the tracker is replaced by a restored one.
    restored_frame: Option<usize>,
}

/// Tracks three frames with one fast atom each, and returns the last neurons.
fn track_three_frames<S: TestScalar>(
    variant: RunVariant,
    seed: u64,
    cell: ReferenceCell,
) -> Vec<Neuron<S>> {
    let cell = cell.to_cell();
    let create_map =
        || TestMap::<S, HeapMemory>::new(Settings::new(Shape::Count(40))).with_level(variant.level);
    let mut map = create_map();
    for frame_index in 0..3 {
        if variant.restored_frame == Some(frame_index) {
            let previous = std::mem::replace(&mut map.tracker, create_map().tracker);
            let lattice = previous.lattice().unwrap();
            map.tracker
                .restore(lattice, previous.neuron_states(), &cell, frame_index as u64)
                .unwrap();
        }
        let mut frame = generate_frame::<S>(6000, seed, frame_index);
        frame.velocities[77] = [0.0, 900.0, 0.0].map(S::from_f64);
        map.track_in_cell(
            &cell,
            ChunkedBlocks {
                atoms: frame.as_atoms(),
                block_size: variant.block_size,
            },
        )
        .unwrap();
    }
    map.tracker.neurons().collect()
}

proptest! {
    #![proptest_config(create_proptest_config(24))]

    #[test]
    fn neurons_match_brute_force(
        grid in [1..4_u32, 1..4_u32, 1..3_u32],
        seed: u64,
        cell in any_cell(),
    ) {
        check_against_brute_force::<f32>(grid, seed, cell, 2e-6);
        check_against_brute_force::<Fixed>(grid, seed, cell, 2e-4);
    }

    #[test]
    fn results_are_independent_of_simd_level_block_size_and_restoring(
        seed: u64,
        block_size in 1..700_usize,
        cell in any_cell(),
    ) {
        let baseline = RunVariant { level: Level::new(), block_size: 6000, restored_frame: None };
        let variant = RunVariant { block_size, restored_frame: Some(2), ..baseline };
        let expected = track_three_frames::<f32>(baseline, seed, cell);
        for level in get_simd_levels() {
            let actual = track_three_frames::<f32>(RunVariant { level, ..variant }, seed, cell);
            prop_assert!(actual == expected, "at {:?}", level);
        }
        let expected = track_three_frames::<Fixed>(baseline, seed, cell);
        prop_assert!(track_three_frames(variant, seed, cell) == expected);
    }
}

#[test]
fn sums_are_exact_beyond_the_capacity_of_packed_moments() {
    let positions = vec![[-7.99_f32, 7.99, 7.99]; 100_000];
    let velocities = vec![[1.999_f32, 0.0, 0.0]; 100_000];
    let mut map = TestMap::<f32, HeapMemory>::with_grid([1; 3]);
    let neuron = map
        .track_frame(Atoms::new(&positions).with_velocities(&velocities))
        .unwrap()[0];
    assert_eq!(neuron.position, positions[0]);
    assert_eq!(neuron.velocity, velocities[0]);
    assert_eq!(neuron.mass, 1e5);
    assert_eq!(neuron.count, 100_000);
    assert_eq!(neuron.spread, 0.0);
}

proptest! {
    #![proptest_config(create_proptest_config(12))]

    /// A small memory adds one atom at a time to 128-bit sums, without any vector code.
    #[test]
    fn vector_sums_equal_scalar_sums(
        seed: u64,
        site_count in 1..7_usize,
        block_size in 1..9000_usize,
        is_sorted: bool,
        offset in -30.0..30.0_f32,
    ) {
        let mut frame = generate_frame::<f32>(40_000, seed, 0);
        for position in &mut frame.positions {
            *position = add(*position, [offset; 3]);
        }
        let sites = frame.positions[..site_count].to_vec();
        if is_sorted {
            frame.positions.sort_by_key(|position| position.map(|x| x as i32));
        }
        let get_mass = |atom| [39.948, 1.008, 0.0][atom / block_size % 3];
        frame.masses = (0..40_000).map(get_mass).collect();
        frame.velocities[4000][1] = 1e6;
        frame.positions[4001][2] = -1e7;
        let atoms = frame.as_atoms();

        let mut scalar_map = TestMap::<f32, small!(neurons: 8, sample: 8)>::with_static_neurons(&sites);
        let expected = scalar_map.track_frame(atoms).unwrap();
        for level in get_simd_levels() {
            let create_map =
                || TestMap::<f32, HeapMemory>::with_static_neurons(&sites).with_level(level);
            prop_assert!(create_map().track_frame(atoms).unwrap() == expected, "at {:?}", level);
            let blocks = UniformMassBlocks(ChunkedBlocks { atoms, block_size });
            prop_assert!(create_map().track_frame(blocks).unwrap() == expected, "at {:?}", level);
        }
    }
}

#[test]
fn default_schedule_for_216_neurons_is_the_published_one() {
    let training = Training {
        init: Initialization::Random,
        ..Training::default()
    };
    let expected = Schedule {
        iterations: 20_000,
        alpha: 0.9,
        phi: 1.0,
        alpha_interval: 1000,
        radius: 6,
        radius_interval: 2500,
    };
    assert_eq!(
        Schedule::<f32>::new(&training, &Lattice::new([6, 6, 6]).unwrap()),
        expected
    );
}

fn check_chain_is_ordered<S: TestScalar>() {
    let mut rng = TestRng::new(5);
    let positions: Vec<_> = (0..2000)
        .map(|_| [10.0 * rng.next_fraction(), 0.0, 0.0].map(S::from_f64))
        .collect();
    let training = Training {
        init: Initialization::Random,
        ..Training::default()
    };
    let settings = Settings {
        training,
        settle: false,
        revive: false,
        ..Settings::new(Shape::Grid([12, 1, 1]))
    };
    let neurons = TestMap::<S, Inline<12>>::new(settings)
        .track_frame(Atoms::new(&positions))
        .unwrap();
    let coordinates: Vec<_> = neurons
        .iter()
        .map(|neuron| neuron.position[0].as_f64())
        .collect();
    assert!(
        coordinates.is_sorted() || coordinates.iter().rev().is_sorted(),
        "{coordinates:?}"
    );
    assert!(
        (coordinates[0] - coordinates[11]).abs() > 8.0,
        "{coordinates:?}"
    );
}

#[test]
fn kohonen_training_orders_a_chain() {
    check_chain_is_ordered::<f32>();
    check_chain_is_ordered::<Fixed>();
}

fn track_in_inline_memory(
    frame: &TestFrame<f32>,
    grid: [u32; 3],
) -> Result<Vec<Neuron<f32>>, Error> {
    TestMap::<f32, Inline<12>>::with_grid(grid).track_frame(ChunkedBlocks {
        atoms: frame.as_atoms(),
        block_size: 70,
    })
}

#[test]
fn small_masses_do_not_overflow_the_passes_over_a_sample() {
    const ATOM_COUNT: usize = 50_000;
    for mass in [1e-3, 1e-6, 1e-9] {
        let mut frame = generate_frame::<f32>(ATOM_COUNT, 1, 0);
        frame.masses.fill(mass);
        let neurons = TestMap::<f32, HeapMemory>::with_grid([2, 2, 2])
            .track_frame(frame.as_atoms())
            .unwrap();
        let total_mass: f64 = neurons.iter().map(|neuron| neuron.mass).sum();
        let expected = f64::from(mass) * ATOM_COUNT as f64;
        assert_close("total mass", total_mass, expected, 1e-6 * expected);
    }
}

#[test]
fn lattice_beyond_the_memory_capacity_is_rejected() {
    assert_eq!(
        track_in_inline_memory(&generate_frame(200, 1, 0), [13, 1, 1]),
        Err(Error::Full)
    );
}

#[test]
fn invalid_value_is_reported_with_its_atom_and_quantity() {
    for value in [f32::NAN, -f32::NAN, f32::INFINITY, -1e16] {
        for quantity in [Quantity::Position, Quantity::Velocity, Quantity::Mass] {
            let mut frame = generate_frame(200, 1, 0);
            match quantity {
                Quantity::Position => frame.positions[150][1] = value,
                Quantity::Velocity => frame.velocities[150][2] = value,
                _ => frame.masses[150] = value,
            }
            assert_eq!(
                track_in_inline_memory(&frame, [2, 2, 2]),
                Err(Error::OutOfRange {
                    atom: 150,
                    quantity
                })
            );
        }
    }
}
