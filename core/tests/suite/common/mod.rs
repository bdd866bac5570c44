//! Support code for the tests of the core.

pub mod fields;

use kohort_core::point::{dot, sub};
use kohort_core::{
    Atoms, Blocks, Cell, Error, Fixed, Level, Memory, Neuron, NeuronState, PerAtom, Point, Scalar,
    Settings, Shape, Tracker, Wide, Workspace,
};
use proptest::test_runner::{Config, RngSeed};

/// Returns every SIMD level that this processor supports, down to scalar code.
pub fn get_simd_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let narrower = [
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let narrower = [None];
    narrower
        .into_iter()
        .flatten()
        .chain([best, Level::fallback()])
        .collect()
}

/// Configures `case_count` property test cases from a fixed seed.
pub fn create_proptest_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A linear congruential generator, independent of the crate's own.
pub struct TestRng {
    state: u64,
}

impl TestRng {
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    /// Returns a number in `0.0..1.0`.
    pub fn next_fraction(&mut self) -> f64 {
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Returns an index in `0..len`.
    pub fn next_index(&mut self, len: usize) -> usize {
        (self.next_fraction() * len as f64) as usize
    }

    /// Returns a point whose coordinates are in `low..high`.
    pub fn next_point(&mut self, low: f64, high: f64) -> Point<f64> {
        std::array::from_fn(|_| low + (high - low) * self.next_fraction())
    }

    /// Offsets `value` by a random number of units in the last place, up to `max_ulps`.
    pub fn perturb_value<S: TestScalar>(&mut self, value: S, max_ulps: i32) -> S {
        value.offset_by_ulps(self.next_index(2 * max_ulps as usize + 1) as i32 - max_ulps)
    }
}

/// A scalar that converts to and from `f64`.
pub trait TestScalar: Scalar {
    /// Rounds `value` to the nearest scalar.
    fn from_f64(value: f64) -> Self;

    /// Adds `ulps` units in the last place.
    fn offset_by_ulps(self, ulps: i32) -> Self;

    fn as_f64(self) -> f64 {
        self.widen().to_f64()
    }
}

impl TestScalar for f32 {
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    fn offset_by_ulps(self, ulps: i32) -> Self {
        (0..ulps.abs()).fold(self, |value, _| {
            if ulps > 0 {
                value.next_up()
            } else {
                value.next_down()
            }
        })
    }
}

impl TestScalar for Fixed {
    fn from_f64(value: f64) -> Self {
        Self::from_num(value)
    }

    fn offset_by_ulps(self, ulps: i32) -> Self {
        Self::from_bits(self.to_bits() + ulps)
    }
}

pub fn to_f64_point<S: TestScalar>(point: Point<S>) -> Point<f64> {
    point.map(S::as_f64)
}

pub fn compute_squared_distance(a: Point<f64>, b: Point<f64>) -> f64 {
    dot(sub(a, b), sub(a, b))
}

/// Returns the index of the first nearest site, by a loop that shares only the distance function
/// with the crate.
pub fn find_reference_winner<S: Scalar>(sites: &[Point<S>], position: Point<S>) -> usize {
    (0..sites.len())
        .min_by_key(|&site| S::squared_distance(sites[site], position))
        .unwrap()
}

#[track_caller]
pub fn assert_close(name: &str, actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{name}: expected {expected} ± {tolerance}, got {actual}"
    );
}

/// A frame that owns its arrays.
#[derive(Clone, Default)]
pub struct TestFrame<S> {
    pub positions: Vec<Point<S>>,
    pub velocities: Vec<Point<S>>,
    pub masses: Vec<S>,
}

impl<S: TestScalar> TestFrame<S> {
    pub fn as_atoms(&self) -> Atoms<'_, S> {
        Atoms {
            masses: PerAtom::Each(&self.masses),
            ..Atoms::new(&self.positions).with_velocities(&self.velocities)
        }
    }

    /// Computes the total mass of the atoms at `indices`.
    pub fn compute_mass(&self, indices: &[usize]) -> f64 {
        indices.iter().map(|&atom| self.masses[atom].as_f64()).sum()
    }

    /// Computes the velocity of the centre of mass of the atoms at `indices`.
    pub fn compute_flow(&self, indices: &[usize]) -> Point<f64> {
        std::array::from_fn(|axis| {
            let momenta = indices
                .iter()
                .map(|&atom| self.masses[atom].as_f64() * self.velocities[atom][axis].as_f64());
            momenta.sum::<f64>() / self.compute_mass(indices)
        })
    }

    /// Computes Σ m|v − u|² over the atoms at `indices`, whose flow is u.
    pub fn compute_thermal_energy(&self, indices: &[usize]) -> f64 {
        let flow = self.compute_flow(indices);
        let compute_energy = |&atom: &usize| {
            self.masses[atom].as_f64()
                * compute_squared_distance(to_f64_point(self.velocities[atom]), flow)
        };
        indices.iter().map(compute_energy).sum()
    }

    /// Computes the root-mean-square distance of the atoms at `indices` from `centre`.
    pub fn compute_spread(&self, indices: &[usize], centre: Point<f64>) -> f64 {
        let squares = indices
            .iter()
            .map(|&atom| compute_squared_distance(to_f64_point(self.positions[atom]), centre));
        (squares.sum::<f64>() / indices.len() as f64).sqrt()
    }
}

/// A tracker with its workspace.
pub struct TestMap<S: Scalar, M: Memory> {
    pub tracker: Box<Tracker<S, M>>,
    workspace: Workspace<S, M>,
}

impl<S: Scalar, M: Memory> TestMap<S, M> {
    pub fn new(settings: Settings<S>) -> Self {
        Self {
            tracker: Box::new(Tracker::new(settings).unwrap()),
            workspace: Workspace::new(Level::new()),
        }
    }

    pub fn with_grid(grid: [u32; 3]) -> Self {
        Self::new(Settings::new(Shape::Grid(grid)))
    }

    /// Creates a map whose neurons stay at `positions`.
    pub fn with_static_neurons(positions: &[Point<S>]) -> Self {
        let shape = Shape::Grid([positions.len() as u32, 1, 1]);
        let mut map = Self::new(Settings {
            samples: Some(0),
            settle: false,
            revive: false,
            ..Settings::new(shape)
        });
        let states: Vec<_> = positions
            .iter()
            .map(|&position| NeuronState {
                position,
                spread: S::ONE,
                count: 1,
            })
            .collect();
        map.tracker
            .restore(shape.to_lattice().unwrap(), &states, &Cell::open(), 1)
            .unwrap();
        map
    }

    pub fn with_level(self, level: Level) -> Self {
        Self {
            workspace: Workspace::new(level),
            ..self
        }
    }

    /// Tracks `frame` in `cell`, and returns the neurons.
    pub fn track_in_cell(
        &mut self,
        cell: &Cell<S>,
        frame: impl Blocks<S>,
    ) -> Result<Vec<Neuron<S>>, Error> {
        self.tracker.track(cell, &mut self.workspace.over(frame))?;
        Ok(self.tracker.neurons().collect())
    }

    /// Tracks `frame` in open space, and returns the neurons.
    pub fn track_frame(&mut self, frame: impl Blocks<S>) -> Result<Vec<Neuron<S>>, Error> {
        self.track_in_cell(&Cell::open(), frame)
    }
}
