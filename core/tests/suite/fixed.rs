//! Fixed point and small memories: correct at the limits of their ranges, an error beyond those,
//! and as accurate as `f32` within them.

use std::array::from_fn;

use crate::common::{
    TestFrame, TestMap, TestRng, TestScalar, assert_close, compute_squared_distance,
    create_proptest_config, find_reference_winner, to_f64_point,
};
use kohort_core::point::{add, scale, sub};
use kohort_core::{
    Atoms, Cell, Error, Fixed, HeapMemory, Initialization, Neuron, PerAtom, Point, Quantity,
    RestingAtoms, Scalar, Settings, Shape, TemperatureEstimate, Training, Wide, WideFixed, small,
    wire,
};
use proptest::prelude::*;
use proptest::sample::select;

type OpenMemory = small!(neurons: 64, sample: 128);
type PeriodicMemory = small!(neurons: 12, sample: 64, sites: 1500);

/// The unit in the last place of `Fixed`.
const ULP: f64 = 1.0 / 65536.0;

/// Appends an atom to `frame`, with its values rounded toward zero so that they stay in range.
fn push_atom(frame: &mut TestFrame<Fixed>, position: Point<f64>, velocity: Point<f64>, mass: f64) {
    let truncate = |value: f64| Fixed::from_bits((value / ULP) as i32);
    frame.positions.push(position.map(truncate));
    frame.velocities.push(velocity.map(truncate));
    frame.masses.push(truncate(mass));
}

fn to_f32_frame(frame: &TestFrame<Fixed>) -> TestFrame<f32> {
    let convert_points = |points: &[Point<Fixed>]| {
        points
            .iter()
            .map(|point| point.map(Fixed::to_num))
            .collect()
    };
    TestFrame {
        positions: convert_points(&frame.positions),
        velocities: convert_points(&frame.velocities),
        masses: frame.masses.iter().map(|mass| mass.to_num()).collect(),
    }
}

fn to_wide(value: f64) -> WideFixed {
    Fixed::from_num(value).widen()
}

fn create_cubic_cell(side: f64, periodic: [bool; 3]) -> Result<Cell<Fixed>, Error> {
    let edges = [[side, 0.0, 0.0], [0.0, side, 0.0], [0.0, 0.0, side]];
    Cell::new(
        Point::default(),
        edges.map(|edge| edge.map(to_wide)),
        periodic,
    )
}

/// Lists the atoms of each neuron in open space, by exact integer distances.
fn assign_atoms(frame: &TestFrame<Fixed>, neurons: &[Neuron<Fixed>]) -> Vec<Vec<usize>> {
    let mut atoms_by_neuron = vec![Vec::new(); neurons.len()];
    for (atom, position) in frame.positions.iter().enumerate() {
        let measure_neuron = |&neuron: &usize| -> i128 {
            let components = neurons[neuron].site.iter().zip(position);
            components
                .map(|(a, b)| (i128::from(a.to_bits()) - i128::from(b.to_bits())).pow(2))
                .sum()
        };
        atoms_by_neuron[(0..neurons.len()).min_by_key(measure_neuron).unwrap()].push(atom);
    }
    atoms_by_neuron
}

/// Checks the values of every neuron in open space against float64.
fn check_neurons(frame: &TestFrame<Fixed>, neurons: &[Neuron<Fixed>]) {
    for (neuron, atoms) in neurons.iter().zip(assign_atoms(frame, neurons)) {
        assert_eq!(neuron.count, atoms.len() as u64);
        if atoms.is_empty() {
            continue;
        }
        let atom_count = atoms.len() as f64;
        let centroid = from_fn(|axis| {
            atoms
                .iter()
                .map(|&atom| frame.positions[atom][axis].as_f64())
                .sum::<f64>()
                / atom_count
        });
        let position_error =
            compute_squared_distance(to_f64_point(neuron.position), centroid).sqrt();
        assert_close("position error", position_error, 0.0, ULP);
        let spread = frame.compute_spread(&atoms, centroid);
        assert_close(
            "spread",
            neuron.spread.as_f64(),
            spread,
            if spread > 0.1 { 2.0 * ULP } else { 2e-3 },
        );

        let mass = frame.compute_mass(&atoms);
        assert_eq!(neuron.mass.to_f64(), mass);
        let flow = frame.compute_flow(&atoms);
        let velocity_error = compute_squared_distance(to_f64_point(neuron.velocity), flow).sqrt();
        assert_close("velocity error", velocity_error, 0.0, 1e-4);
        if atoms.len() > 1 {
            let expected = frame.compute_thermal_energy(&atoms) / (3.0 * atom_count - 3.0);
            let flow_energy = mass / atom_count * compute_squared_distance(flow, [0.0; 3]);
            let actual = neuron.temperature_estimate.unwrap().temperature.to_f64();
            assert_close(
                "temperature",
                actual,
                expected,
                1e-4 * expected + 2e-8 * flow_energy + 1e-6,
            );
        }
    }
}

/// Atoms in a cube that touches a corner of the range, some on its surface, at up to the maximum
/// speed.
#[derive(Clone, Debug)]
struct LimitScene {
    atom_count: usize,
    side: f64,
    max_thermal_velocity: f64,
    masses: Vec<f64>,
}

impl LimitScene {
    /// Returns the scene of atoms of mass 1 that fills the entire range.
    fn with_full_range(atom_count: usize) -> Self {
        Self {
            atom_count,
            side: 2048.0,
            max_thermal_velocity: 10.0,
            masses: vec![1.0],
        }
    }

    fn generate_frame(&self, rng: &mut TestRng) -> TestFrame<Fixed> {
        let corner_signs = rng.next_point(-1.0, 1.0).map(f64::signum);
        let direction = rng.next_point(-1.0, 1.0);
        let flow_speed = (1024.0 - self.max_thermal_velocity * 3_f64.sqrt()).max(0.0);
        let flow = direction
            .map(|x| x / compute_squared_distance(direction, [0.0; 3]).sqrt() * flow_speed);
        let mut frame = TestFrame::default();
        for atom in 0..self.atom_count {
            let depth = rng.next_point(-0.1, 1.1);
            let thermal_velocity =
                rng.next_point(-self.max_thermal_velocity, self.max_thermal_velocity);
            let position = from_fn(|axis| {
                corner_signs[axis] * (1024.0 - self.side * depth[axis].clamp(0.0, 1.0))
            });
            push_atom(
                &mut frame,
                position,
                add(flow, thermal_velocity),
                self.masses[atom % self.masses.len()],
            );
        }
        frame
    }
}

fn any_limit_scene() -> impl Strategy<Value = LimitScene> {
    let sides = select(vec![2048.0, 300.0, 4.0, 0.01, 0.0]);
    let thermal_velocities = select(vec![591.0, 10.0, 0.5, 0.0]);
    let masses = prop::collection::vec(select(vec![255.0, 254.99, 39.948, 1.0, 1.0 / 64.0]), 1..4);
    (1..400_usize, sides, thermal_velocities, masses).prop_map(
        |(atom_count, side, max_thermal_velocity, masses)| LimitScene {
            atom_count,
            side,
            max_thermal_velocity,
            masses,
        },
    )
}

/// Computes the length of the minimum image of `offset`, for lower triangular `edges`.
fn compute_periodic_distance(
    mut offset: Point<f64>,
    edges: [Point<f64>; 3],
    periodic: [bool; 3],
) -> f64 {
    let periodic_axes = (0..3).filter(|&axis| periodic[axis]);
    for axis in periodic_axes.clone().rev() {
        offset = sub(
            offset,
            scale(edges[axis], (offset[axis] / edges[axis][axis]).round()),
        );
    }
    let mut images = vec![offset];
    for axis in periodic_axes {
        images = images
            .iter()
            .flat_map(|&image| [sub(image, edges[axis]), image, add(image, edges[axis])])
            .collect();
    }
    images
        .into_iter()
        .map(|image| compute_squared_distance(image, [0.0; 3]))
        .fold(f64::MAX, f64::min)
        .sqrt()
}

/// Checks the count of each neuron in a periodic cell. Images and wrapped atoms are rounded, so a
/// near tie may go to either neuron.
fn check_periodic_counts(
    frame: &TestFrame<Fixed>,
    neurons: &[Neuron<Fixed>],
    edges: [Point<f64>; 3],
    periodic: [bool; 3],
) {
    let mut min_counts = vec![0; neurons.len()];
    let mut max_counts = vec![0; neurons.len()];
    for &position in &frame.positions {
        let offsets = neurons
            .iter()
            .map(|neuron| sub(to_f64_point(position), to_f64_point(neuron.site)));
        let distances: Vec<_> = offsets
            .map(|offset| compute_periodic_distance(offset, edges, periodic))
            .collect();
        let min_distance = distances.iter().copied().fold(f64::MAX, f64::min);
        let tied: Vec<_> = (0..neurons.len())
            .filter(|&index| distances[index] <= min_distance + 4.0 * ULP)
            .collect();
        for &index in &tied {
            max_counts[index] += 1;
            min_counts[index] += u64::from(tied.len() == 1);
        }
    }
    assert_eq!(count_mapped_atoms(neurons), frame.positions.len() as u64);
    for (index, neuron) in neurons.iter().enumerate() {
        assert!(
            (min_counts[index]..=max_counts[index]).contains(&neuron.count),
            "neuron {index}"
        );
    }
}

fn count_mapped_atoms(neurons: &[Neuron<Fixed>]) -> u64 {
    neurons.iter().map(|neuron| neuron.count).sum()
}

/// Returns wide numbers of every magnitude, of which a few exceed the range of `Fixed`.
fn any_cell_component() -> impl Strategy<Value = WideFixed> {
    any::<(i64, u8)>().prop_map(|(bits, shift)| {
        let right_shift = (16 + shift % 48).min(63);
        let left_shift = shift / 252 * 16;
        WideFixed::from_bits((bits >> right_shift << left_shift) as u64)
    })
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn values_at_the_range_limits_match_float64(
        seed: u64,
        scenes in [any_limit_scene(), any_limit_scene(), any_limit_scene()],
        grid in [1..5_u32, 1..5, 1..5],
        init in select(vec![Initialization::Fitted, Initialization::Random]),
    ) {
        let training = Training { init, iterations: Some(300), ..Training::default() };
        let settings = Settings { training, ..Settings::new(Shape::Grid(grid)) };
        let mut small_map = TestMap::<_, OpenMemory>::new(settings);
        let mut heap_map = TestMap::<_, HeapMemory>::new(settings);
        let mut rng = TestRng::new(seed);
        for scene in scenes {
            let frame = scene.generate_frame(&mut rng);
            check_neurons(&frame, &small_map.track_frame(frame.as_atoms()).unwrap());
            check_neurons(&frame, &heap_map.track_frame(frame.as_atoms()).unwrap());
        }
    }

    #[test]
    fn values_beyond_the_range_limits_are_rejected(
        seed: u64,
        excess_ulps in prop_oneof![Just(1), Just(i32::MAX), 1..i32::MAX],
        is_below: bool,
        atom in 0..150_usize,
        axis in 0..3_usize,
    ) {
        use Quantity::*;

        let exceed_range = |min: i32, max: i32| {
            let below = (min << 16).saturating_sub(excess_ulps);
            let above = (max << 16).saturating_add(excess_ulps);
            Fixed::from_bits(if is_below { below } else { above })
        };
        let scene =
            LimitScene { side: 300.0, masses: vec![255.0], ..LimitScene::with_full_range(150) };
        let valid_frame = scene.generate_frame(&mut TestRng::new(seed));
        let mut map = TestMap::<_, OpenMemory>::with_grid([2, 2, 2]);
        for quantity in [Position, Velocity, Mass, DegreesOfFreedom] {
            let mut frame = valid_frame.clone();
            let mut dofs = [Fixed::from_num(63); 150];
            match quantity {
                Position => frame.positions[atom][axis] = exceed_range(-1024, 1024),
                Velocity => frame.velocities[atom] = [exceed_range(-1024, 1024); 3],
                Mass => frame.masses[atom] = exceed_range(0, 255),
                DegreesOfFreedom => dofs[atom] = exceed_range(0, 63),
            }
            let atoms = Atoms { freedoms: PerAtom::Each(&dofs), ..frame.as_atoms() };
            let expected = Error::OutOfRange { atom: atom as u64, quantity };
            prop_assert_eq!(map.track_frame(atoms), Err(expected));
            // The error leaves the map usable.
            check_neurons(&valid_frame, &map.track_frame(valid_frame.as_atoms()).unwrap());
        }
    }

    #[test]
    fn winners_are_correct_in_periodic_cells_of_every_size(
        seed: u64,
        initial_side in select(vec![2048.0, 1000.0, 30.0, 1.0, 0.125_f64]),
        tilt in select(vec![0.0, 0.0, 0.25, -0.5]),
        origin in select(vec![-1024.0, 0.0, 1024.0]),
        periodic: [bool; 3],
        grid in [1..4_u32, 1..3, 1..3],
    ) {
        // An edge that is tilted along an open axis would wrap atoms out of the range.
        let tilt = if periodic[0] { tilt } else { 0.0 };
        let mut small_map = TestMap::<_, PeriodicMemory>::with_grid(grid);
        let mut heap_map = TestMap::<_, HeapMemory>::with_grid(grid);
        let mut rng = TestRng::new(seed);
        for side in [initial_side, 0.75 * initial_side] {
            let edges = [[side, 0.0, 0.0], [tilt * side, side, 0.0], [0.0, 0.0, side]];
            let wide_edges = edges.map(|edge| edge.map(to_wide));
            let cell = Cell::<Fixed>::new([to_wide(origin); 3], wide_edges, periodic).unwrap();
            // Along a periodic edge, atoms fill the range, and so are up to 20,000 cells away.
            let mut frame = LimitScene::with_full_range(100).generate_frame(&mut rng);
            for position in &mut frame.positions {
                for axis in (0..3).filter(|&axis| !periodic[axis]) {
                    let coordinate = origin + side * rng.next_fraction();
                    position[axis] = Fixed::from_num(coordinate.min(1024.0));
                }
            }
            let neurons = small_map.track_in_cell(&cell, frame.as_atoms()).unwrap();
            check_periodic_counts(&frame, &neurons, edges, periodic);
            let neurons = heap_map.track_in_cell(&cell, frame.as_atoms()).unwrap();
            check_periodic_counts(&frame, &neurons, edges, periodic);
        }
    }

    #[test]
    fn arbitrary_cell_is_tracked_or_rejected(
        seed: u64,
        vectors in prop::array::uniform4(prop::array::uniform3(any_cell_component())),
        periodic: [bool; 3],
    ) {
        let [origin, edges @ ..] = vectors;
        let frame = LimitScene::with_full_range(60).generate_frame(&mut TestRng::new(seed));
        let mut map = TestMap::<_, HeapMemory>::with_grid([2, 2, 1]);
        let cube = create_cubic_cell(9.0, periodic);
        for cell in [cube, Cell::new(origin, edges, periodic), cube] {
            match cell.and_then(|cell| map.track_in_cell(&cell, frame.as_atoms())) {
                Ok(neurons) => prop_assert_eq!(count_mapped_atoms(&neurons), 60),
                Err(error) => prop_assert!(matches!(error, Error::Cell(_)), "{:?}", error),
            }
        }
    }
}

/// Returns the distance of `actual` from the saturated `expected_bits`, in units in the last place.
fn count_error_ulps(actual: WideFixed, expected_bits: i128) -> i128 {
    (i128::from(actual.to_bits() as i64) - expected_bits.clamp(i64::MIN.into(), i64::MAX.into()))
        .abs()
}

proptest! {
    #![proptest_config(create_proptest_config(20_000))]

    #[test]
    fn wide_arithmetic_matches_128_bit_integers(
        a_bits: i64,
        b_bits: i64,
        shifts in [0..64, 0..64],
        is_b_integer: bool,
    ) {
        let a_bits = i128::from(a_bits >> shifts[0]);
        let b_bits = i128::from(b_bits >> shifts[1]);
        let b_bits = if is_b_integer { b_bits >> 32 << 32 } else { b_bits };
        let a = WideFixed::from_bits(a_bits as u64);
        let b = WideFixed::from_bits(b_bits as u64);
        prop_assert_eq!(count_error_ulps(a + b, a_bits + b_bits), 0);
        prop_assert_eq!(count_error_ulps(a - b, a_bits - b_bits), 0);
        prop_assert_eq!(count_error_ulps(a * b, (a_bits * b_bits) >> 32), 0);
        if b_bits != 0 {
            let quotient = (a_bits << 32) / b_bits;
            let error = count_error_ulps(a / b, quotient);
            prop_assert!(error <= 1 + (quotient.abs() >> 46), "{quotient} is off by {error}");
        }
        let root = (a_bits.max(0) << 32).isqrt();
        let error = count_error_ulps(Wide::sqrt(a), root);
        prop_assert!(error <= 1 + (root >> 30), "{root} is off by {error}");
    }
}

/// Maps atoms on and halfway between the planes of a lattice, inside and around it, to sites on
/// that lattice, of which some coincide.
fn check_ties<S: TestScalar>(seed: u64, max_ulps: i32, spacing: f64, offset: f64) {
    let mut rng = TestRng::new(seed);
    let mut generate_point = |first_plane: f64, plane_count: usize, plane_step: f64| {
        from_fn(|_| {
            let plane = first_plane + plane_step * rng.next_index(plane_count) as f64;
            rng.perturb_value(S::from_f64(offset + spacing * plane), max_ulps)
        })
    };
    let sites: Vec<_> = (0..64).map(|_| generate_point(0.0, 5, 1.0)).collect();
    let positions: Vec<_> = (0..500).map(|_| generate_point(-2.0, 17, 0.5)).collect();
    let mut expected_counts = [0; 64];
    for &position in &positions {
        expected_counts[find_reference_winner(&sites, position)] += 1;
    }
    let mut map = TestMap::<S, OpenMemory>::with_static_neurons(&sites);
    // The radius of the slab index changes from each frame to the next.
    for _ in 0..5 {
        let neurons = map.track_frame(Atoms::new(&positions)).unwrap();
        assert!(
            neurons
                .iter()
                .map(|neuron| neuron.count)
                .eq(expected_counts)
        );
    }
}

proptest! {
    #![proptest_config(create_proptest_config(60))]

    #[test]
    fn slab_index_breaks_ties_like_the_linear_scan(
        seed: u64,
        max_ulps in 0..3,
        (spacing, offset) in select(vec![(1.0, 0.0), (0.013, -0.7), (0.25, 900.0), (100.0, -400.0)]),
    ) {
        check_ties::<Fixed>(seed, max_ulps, spacing, offset);
        for factor in [1.0, 1e-20, 1e11] {
            check_ties::<f32>(seed, max_ulps, spacing * factor, offset * factor);
        }
    }
}

#[test]
fn speed_limit_is_exact_in_every_direction() {
    let track_velocity = |bits: [i32; 3]| {
        let positions = [Point::default()];
        let velocities = [bits.map(Fixed::from_bits)];
        let atoms = Atoms::new(&positions).with_velocities(&velocities);
        TestMap::<_, OpenMemory>::with_grid([1; 3])
            .track_frame(atoms)
            .map(drop)
    };
    // 1024 · (2, −3, 6) / 7, rounded toward zero, and 1024 along an axis.
    for [x, y, z] in [[19_173_961, -28_760_941, 57_521_883], [0, 0, 1 << 26]] {
        assert_eq!(track_velocity([x, y, z]), Ok(()));
        assert_eq!(
            track_velocity([x, y, z + 1]),
            Err(Error::OutOfRange {
                atom: 0,
                quantity: Quantity::Velocity
            })
        );
    }
}

#[test]
fn max_atom_count_fits_at_the_range_limits_and_one_more_is_rejected() {
    let mut frame = TestFrame::default();
    for atom in 0..=Fixed::MAX_ATOM_COUNT {
        let get_limit = |bit: u32| {
            if atom >> bit & 1 == 0 {
                1024.0
            } else {
                -1024.0
            }
        };
        push_atom(
            &mut frame,
            [1024.0, -1024.0, get_limit(0)],
            [get_limit(1), 0.0, 0.0],
            255.0,
        );
    }
    let atoms = Atoms {
        freedoms: PerAtom::Same(Fixed::from_num(63)),
        ..frame.as_atoms()
    };
    let mut map = TestMap::<_, OpenMemory>::new(Settings {
        settle: false,
        ..Settings::new(Shape::Grid([1; 3]))
    });
    assert_eq!(map.track_frame(atoms), Err(Error::TooManyAtoms));

    let atom_count = (1 << 20) as f64;
    let neuron = map
        .track_frame(atoms.slice(0..atom_count as usize))
        .unwrap()[0];
    let estimate = neuron.temperature_estimate.unwrap();
    let expected_dof = 63.0 * atom_count - 3.0;
    assert_eq!(neuron.count as f64, atom_count);
    assert_eq!(neuron.mass.to_f64(), 255.0 * atom_count);
    assert_eq!(to_f64_point(neuron.velocity), [0.0; 3]);
    assert_eq!(neuron.thermal_speed, Fixed::MAX_MAGNITUDE);
    assert_eq!(estimate.dof.to_f64(), expected_dof);
    assert_close(
        "spread",
        neuron.spread.as_f64(),
        1024_f64.hypot(neuron.site[2].as_f64()),
        2.0 * ULP,
    );
    let expected_temperature = 255.0 * 1024.0 * 1024.0 * atom_count / expected_dof;
    assert_close(
        "temperature",
        estimate.temperature.to_f64(),
        expected_temperature,
        0.01,
    );
}

#[test]
fn memory_without_images_rejects_a_periodic_cell() {
    let cell = create_cubic_cell(9.0, [true; 3]).unwrap();
    let result = TestMap::<_, OpenMemory>::with_grid([2; 3])
        .track_in_cell(&cell, Atoms::new(&[Point::default()]));
    assert!(matches!(result, Err(Error::Cell(_))));
}

/// Generates a hot, light gas and a cold, heavy one that flow into each other.
fn generate_gases(seed: u64, frame_index: u32) -> TestFrame<Fixed> {
    let mut rng = TestRng::new(seed);
    let mut frame = TestFrame::default();
    for atom in 0..2000 {
        let gas = atom % 2;
        let max_thermal_velocity = [0.5, 0.1][gas];
        let flow = [[0.25, -0.1][gas], 0.0, 0.0];
        let origin = [[0.0, 40.0][gas], 0.0, 0.0];
        let velocity = add(
            rng.next_point(-max_thermal_velocity, max_thermal_velocity),
            flow,
        );
        let start = add(rng.next_point(0.0, 40.0), origin);
        push_atom(
            &mut frame,
            add(start, scale(velocity, frame_index.into())),
            velocity,
            [1.0, 4.0][gas],
        );
    }
    frame
}

fn compute_relative_difference(
    fixed: Option<TemperatureEstimate<Fixed>>,
    float: Option<TemperatureEstimate<f32>>,
) -> f64 {
    let fixed_temperature = fixed.map_or(1.0, |estimate| estimate.temperature.to_f64());
    let float_temperature = float.map_or(1.0, |estimate| estimate.temperature);
    (fixed_temperature / float_temperature - 1.0).abs()
}

#[test]
fn fixed_point_is_as_accurate_as_f32() {
    let mut max_error_difference = 0.0_f64;
    let mut max_temperature_difference = 0.0_f64;
    for seed in 0..8 {
        let mut fixed_map = TestMap::<Fixed, OpenMemory>::with_grid([4; 3]);
        let mut float_map = TestMap::<f32, OpenMemory>::with_grid([4; 3]);
        for frame_index in 0..21 {
            let fixed_frame = generate_gases(seed, frame_index);
            let float_frame = to_f32_frame(&fixed_frame);
            let fixed_neurons = fixed_map.track_frame(fixed_frame.as_atoms()).unwrap();
            float_map.track_frame(float_frame.as_atoms()).unwrap();
            let error_ratio =
                fixed_map.tracker.rms_error().to_f64() / float_map.tracker.rms_error();
            max_error_difference = max_error_difference.max((error_ratio - 1.0).abs());
            let system_difference = compute_relative_difference(
                fixed_map.tracker.system_temperature(),
                float_map.tracker.system_temperature(),
            );
            max_temperature_difference = max_temperature_difference.max(system_difference);

            // One atom changes a neuron's temperature by percents, so both use the same sites.
            let sites: Vec<_> = fixed_neurons
                .iter()
                .map(|neuron| neuron.site.map(Fixed::to_num))
                .collect();
            let mut static_map = TestMap::<f32, OpenMemory>::with_static_neurons(&sites);
            let float_neurons = static_map.track_frame(float_frame.as_atoms()).unwrap();
            for (fixed, float) in fixed_neurons.iter().zip(&float_neurons) {
                let difference = compute_relative_difference(
                    fixed.temperature_estimate,
                    float.temperature_estimate,
                );
                max_temperature_difference = max_temperature_difference.max(difference);
            }
        }
    }
    println!(
        "errors differ by {max_error_difference:.1e}, temperatures by {max_temperature_difference:.1e}"
    );
    assert!(max_error_difference < 0.01);
    assert!(max_temperature_difference < 0.001);
}

#[test]
fn resting_atoms_always_count_in_fixed_point() {
    let mut frame = generate_gases(1, 0);
    frame.velocities[..500].fill(Point::default());
    let mut map = TestMap::<Fixed, OpenMemory>::with_grid([2; 3]);
    map.tracker.set_resting_atoms(RestingAtoms::Exclude);
    check_neurons(&frame, &map.track_frame(frame.as_atoms()).unwrap());
}

#[test]
fn adaptation_at_alpha_of_one_percent_does_not_stall() {
    let settings = Settings {
        settle: false,
        revive: false,
        ..Settings::new(Shape::Grid([1; 3]))
    };
    let mut map = TestMap::<Fixed, OpenMemory>::new(settings);
    // The atom moves by 0.001 in each of the first 300 frames, and then stops.
    for frame_index in 0..600 {
        let coordinate = Fixed::from_num(1000.0 + 0.001 * f64::from(frame_index.min(300)));
        let neuron = map.track_frame(Atoms::new(&[[coordinate; 3]])).unwrap()[0];
        let lag = (coordinate - neuron.position[0]).as_f64();
        let max_lag = if frame_index < 599 { 0.013 } else { 0.001 };
        assert!(
            (0.0..max_lag).contains(&lag),
            "lag is {lag} in frame {frame_index}"
        );
    }
}

#[test]
fn small_memory_has_the_same_error_as_heap_memory() {
    let mut small_map = TestMap::<Fixed, OpenMemory>::with_grid([4; 3]);
    let mut heap_map = TestMap::<Fixed, HeapMemory>::with_grid([4; 3]);
    // The jumps lose more neurons than a small memory can revive at once.
    for frame_index in [0, 1, 2, 150, 151, 0] {
        let frame = generate_gases(1, frame_index);
        let neurons = small_map.track_frame(frame.as_atoms()).unwrap();
        assert!(neurons.iter().all(|neuron| neuron.count > 0));
        heap_map.track_frame(frame.as_atoms()).unwrap();
        let max_error = 1.03 * heap_map.tracker.rms_error().to_f64();
        assert!(
            small_map.tracker.rms_error().to_f64() < max_error,
            "in frame {frame_index}"
        );
    }
}

fn parse_frame<S: Scalar>(
    bytes: &[u8],
    neuron_count: usize,
) -> Option<(wire::WireHeader<S>, Vec<Neuron<S>>)> {
    let mut lines = bytes.split(|&byte| byte == b'\n');
    let mut parser = wire::FrameParser::default();
    let header = parser.parse_header(lines.next()?)?;
    let neurons = (0..neuron_count)
        .map(|_| parser.parse_neuron(lines.next()?))
        .collect::<Option<_>>()?;
    Some((header, neurons))
}

fn check_wire_round_trip<S: TestScalar>(frame: &TestFrame<S>) {
    let mut map = TestMap::<S, OpenMemory>::with_grid([3, 2, 1]);
    let expected_neurons = map.track_frame(frame.as_atoms()).unwrap();
    let mut bytes = Vec::new();
    wire::send(&map.tracker, "metal", &mut |byte| bytes.push(byte));

    let (header, neurons) = parse_frame::<S>(&bytes, 6).unwrap();
    assert_eq!(neurons, expected_neurons);
    assert_eq!(header.rms_error, map.tracker.rms_error());
    assert_eq!(header.system_temperature, map.tracker.system_temperature());
    assert_eq!(&header.unit_style, b"metal\0\0\0");
    assert_eq!(header.settings.shape, Shape::Grid([3, 2, 1]));
    for index in 0..bytes.len() {
        let mut corrupt_bytes = bytes.clone();
        corrupt_bytes[index] = if bytes[index] == b'7' { b'8' } else { b'7' };
        assert!(
            parse_frame::<S>(&corrupt_bytes, 6).is_none(),
            "byte {index}"
        );
    }
}

#[test]
fn wire_format_preserves_every_bit_and_detects_corruption() {
    let frame = generate_gases(1, 0);
    check_wire_round_trip(&frame);
    check_wire_round_trip(&to_f32_frame(&frame));
}
