//! Held atoms, resting atoms and outliers against float64, in each kind of memory.

use crate::common::{
    TestFrame, TestMap, TestRng, TestScalar, assert_close, find_reference_winner, get_simd_levels,
    to_f64_point,
};
use kohort_core::{
    Atoms, Error, HeapMemory, Inline, Memory, Neuron, PerAtom, Point, RestingAtoms, small,
};

/// Two neurons have capacity for three classes of two tiers. Eight have it for one class of one.
type InlineMemory = Inline<8, 12>;
type SmallMemory = small!(neurons: 8, sample: 8, sites: 12);

const ATOMS_PER_NEURON: usize = 100;
const SITE_SPACING: f64 = 10.0;
const MAX_MASS: f64 = 40.0;
const HELD_DOF: f32 = -1.0;
/// Over 10⁷ times the other speeds and offsets, so that full precision needs a second tier.
const OUTLIER_MAGNITUDE: f32 = 1e11;
/// A few rounding errors of an `f32` result.
const RELATIVE_TOLERANCE: f64 = 3e-7;

/// A row of neurons along x. Atom `i` starts near neuron `i % neuron_count`.
struct RowScene {
    sites: Vec<Point<f32>>,
    frame: TestFrame<f32>,
    dofs: Vec<f32>,
    resting_atoms: RestingAtoms,
}

impl RowScene {
    fn new(neuron_count: usize) -> Self {
        let mut rng = TestRng::new(1);
        let mut frame = TestFrame::default();
        let mut dofs = Vec::new();
        for atom in 0..neuron_count * ATOMS_PER_NEURON {
            let mut position = rng.next_point(-3.0, 3.0);
            position[0] += SITE_SPACING * (atom % neuron_count) as f64;
            frame.positions.push(position.map(f32::from_f64));
            frame
                .velocities
                .push(rng.next_point(-0.5, 1.5).map(f32::from_f64));
            frame
                .masses
                .push([1.0, 2.5, MAX_MASS as f32][rng.next_index(3)]);
            dofs.push([3.0, 2.0, 2.5][rng.next_index(3)]);
        }
        let sites = (0..neuron_count)
            .map(|neuron| [SITE_SPACING as f32 * neuron as f32, 0.0, 0.0])
            .collect();
        Self {
            sites,
            frame,
            dofs,
            resting_atoms: RestingAtoms::Include,
        }
    }

    /// Marks every fifth atom as held, and drives it faster than the others.
    fn with_held_atoms(mut self) -> Self {
        for atom in (1..self.dofs.len()).step_by(5) {
            self.dofs[atom] = HELD_DOF;
            self.frame.velocities[atom] = [8.0, 0.0, 0.0];
        }
        self
    }

    /// Sets the velocity of every seventh atom to zero.
    fn with_resting_atoms(mut self, resting_atoms: RestingAtoms) -> Self {
        for velocity in self.frame.velocities.iter_mut().skip(3).step_by(7) {
            *velocity = [0.0; 3];
        }
        Self {
            resting_atoms,
            ..self
        }
    }

    /// Makes the first atom, which belongs to neuron 0, extremely fast.
    fn with_fast_atom(mut self) -> Self {
        self.frame.velocities[0] = [0.0, OUTLIER_MAGNITUDE, 0.0];
        self
    }

    /// Moves the first atom extremely far away. It stays with neuron 0, which wins ties.
    fn with_distant_atom(mut self) -> Self {
        self.frame.positions[0] = [-OUTLIER_MAGNITUDE, 0.0, 0.0];
        self
    }

    fn as_atoms(&self) -> Atoms<'_, f32> {
        Atoms {
            freedoms: PerAtom::Each(&self.dofs),
            ..self.frame.as_atoms()
        }
    }

    fn create_map<M: Memory>(&self) -> TestMap<f32, M> {
        let mut map = TestMap::with_static_neurons(&self.sites);
        map.tracker.set_resting_atoms(self.resting_atoms);
        map
    }

    fn find_atoms_of(&self, neuron: usize) -> Vec<usize> {
        let is_won = |&atom: &usize| {
            find_reference_winner(&self.sites, self.frame.positions[atom]) == neuron
        };
        (0..self.dofs.len()).filter(is_won).collect()
    }

    fn select_unheld(&self, atoms: impl IntoIterator<Item = usize>) -> Vec<usize> {
        atoms
            .into_iter()
            .filter(|&atom| self.dofs[atom] != HELD_DOF)
            .collect()
    }

    /// Computes the degrees of freedom of `atoms`, minus those of their flow.
    fn compute_dof(&self, atoms: &[usize]) -> f64 {
        atoms
            .iter()
            .map(|&atom| self.dofs[atom].as_f64())
            .sum::<f64>()
            - 3.0
    }

    fn compute_temperature(&self, atoms: &[usize]) -> f64 {
        self.frame.compute_thermal_energy(atoms) / self.compute_dof(atoms)
    }

    /// Tracks the scene in `map`, and checks every result against float64.
    fn check_map<M: Memory>(&self, map: &mut TestMap<f32, M>) {
        let neurons = map.track_frame(self.as_atoms()).unwrap();
        assert_eq!(neurons.len(), self.sites.len());
        for (index, neuron) in neurons.iter().enumerate() {
            self.check_neuron(neuron, &self.find_atoms_of(index));
        }
        let unheld_atoms = self.select_unheld(0..self.dofs.len());
        let estimate = map.tracker.system_temperature().unwrap();
        assert_eq!(estimate.dof, self.compute_dof(&unheld_atoms));
        assert_relatively_close(
            "system temperature",
            estimate.temperature,
            self.compute_temperature(&unheld_atoms),
        );
    }

    fn check_neuron(&self, neuron: &Neuron<f32>, atoms: &[usize]) {
        let frame = &self.frame;
        assert_eq!(neuron.count, atoms.len() as u64);
        assert_eq!(neuron.mass, frame.compute_mass(atoms));
        assert_relatively_close(
            "spread",
            neuron.spread.as_f64(),
            frame.compute_spread(atoms, to_f64_point(neuron.site)),
        );
        for (actual, expected) in to_f64_point(neuron.velocity)
            .into_iter()
            .zip(frame.compute_flow(atoms))
        {
            assert_relatively_close("velocity", actual, expected);
        }

        let mut counted_atoms = self.select_unheld(atoms.iter().copied());
        let squared_speed =
            frame.compute_thermal_energy(&counted_atoms) / frame.compute_mass(&counted_atoms);
        assert_relatively_close(
            "thermal speed",
            neuron.thermal_speed.as_f64(),
            squared_speed.sqrt(),
        );

        if self.resting_atoms == RestingAtoms::Exclude {
            counted_atoms.retain(|&atom| frame.velocities[atom] != [0.0; 3]);
        }
        let estimate = neuron.temperature_estimate.unwrap();
        assert_eq!(estimate.dof, self.compute_dof(&counted_atoms));
        assert_relatively_close(
            "temperature",
            estimate.temperature,
            self.compute_temperature(&counted_atoms),
        );
    }

    fn check_in_every_memory(&self) {
        self.check_map(&mut self.create_map::<HeapMemory>());
        self.check_map(&mut self.create_map::<InlineMemory>());
        self.check_map(&mut self.create_map::<SmallMemory>());
    }
}

#[track_caller]
fn assert_relatively_close(name: &str, actual: f64, expected: f64) {
    assert_close(name, actual, expected, RELATIVE_TOLERANCE * expected.abs());
}

#[test]
fn held_atoms_count_in_mass_and_flow_but_in_no_temperature() {
    RowScene::new(2).with_held_atoms().check_in_every_memory();
}

#[test]
fn resting_atoms_count_in_neuron_temperatures_unless_excluded() {
    for resting_atoms in [RestingAtoms::Include, RestingAtoms::Exclude] {
        RowScene::new(2)
            .with_resting_atoms(resting_atoms)
            .check_in_every_memory();
        RowScene::new(2)
            .with_held_atoms()
            .with_resting_atoms(resting_atoms)
            .check_in_every_memory();
    }
}

#[test]
fn neuron_of_only_resting_atoms_has_temperature_zero() {
    let mut scene = RowScene::new(2).with_resting_atoms(RestingAtoms::Exclude);
    for atom in scene.find_atoms_of(1) {
        scene.frame.velocities[atom] = [0.0; 3];
    }
    let neurons = scene
        .create_map::<HeapMemory>()
        .track_frame(scene.as_atoms())
        .unwrap();
    scene.check_neuron(&neurons[0], &scene.find_atoms_of(0));
    assert_eq!(neurons[1].temperature_estimate.unwrap().temperature, 0.0);
}

#[test]
fn neuron_of_only_held_atoms_has_no_temperature() {
    let mut scene = RowScene::new(2);
    for atom in scene.find_atoms_of(1) {
        scene.dofs[atom] = HELD_DOF;
    }
    let neurons = scene
        .create_map::<HeapMemory>()
        .track_frame(scene.as_atoms())
        .unwrap();
    scene.check_neuron(&neurons[0], &scene.find_atoms_of(0));
    assert_eq!(neurons[1].count, ATOMS_PER_NEURON as u64);
    assert_eq!(neurons[1].temperature_estimate, None);
    assert_eq!(neurons[1].thermal_speed, 0.0);
}

#[test]
fn tiers_keep_full_precision_beside_an_outlier() {
    let create_scene_with_classes = || {
        RowScene::new(2)
            .with_held_atoms()
            .with_resting_atoms(RestingAtoms::Exclude)
    };
    for scene in [
        RowScene::new(2).with_fast_atom(),
        RowScene::new(2).with_distant_atom(),
        create_scene_with_classes().with_fast_atom(),
        create_scene_with_classes().with_distant_atom(),
    ] {
        for level in get_simd_levels() {
            scene.check_map(&mut scene.create_map::<HeapMemory>().with_level(level));
        }
        scene.check_map(&mut scene.create_map::<InlineMemory>());
    }
}

fn check_classes_exceed_capacity<M: Memory>(scene: &RowScene) {
    let single_class_scene = RowScene::new(scene.sites.len());
    let mut map = scene.create_map::<M>();
    single_class_scene.check_map(&mut map);
    assert_eq!(map.track_frame(scene.as_atoms()), Err(Error::Full));
    // The error leaves the map usable.
    single_class_scene.check_map(&mut map);
}

#[test]
fn classes_beyond_the_memory_capacity_are_rejected() {
    for scene in [
        RowScene::new(8).with_held_atoms(),
        RowScene::new(8).with_resting_atoms(RestingAtoms::Exclude),
    ] {
        check_classes_exceed_capacity::<InlineMemory>(&scene);
        check_classes_exceed_capacity::<SmallMemory>(&scene);
    }
}

fn check_sums_are_coarsened<M: Memory>(scene: &RowScene) {
    // One tier resolves 87 bits below the largest possible term, whose bound is rounded up by at
    // most 3 bits.
    let energy_resolution = MAX_MASS * OUTLIER_MAGNITUDE.as_f64().powi(2) / 2_f64.powi(84);
    let neurons = scene
        .create_map::<M>()
        .track_frame(scene.as_atoms())
        .unwrap();
    let mut max_relative_error = 0.0_f64;
    for (index, neuron) in neurons.iter().enumerate() {
        let atoms = scene.find_atoms_of(index);
        let actual = neuron.temperature_estimate.unwrap().temperature;
        let expected = scene.compute_temperature(&atoms);
        assert_eq!(neuron.count, atoms.len() as u64);
        assert_close(
            "temperature",
            actual,
            expected,
            energy_resolution + RELATIVE_TOLERANCE * expected,
        );
        max_relative_error = max_relative_error.max((actual / expected - 1.0).abs());
    }
    assert!(
        max_relative_error > RELATIVE_TOLERANCE,
        "the scene fits one tier, and so tests nothing"
    );
}

#[test]
fn tiers_beyond_the_memory_capacity_only_coarsen_the_sums() {
    check_sums_are_coarsened::<InlineMemory>(&RowScene::new(8).with_fast_atom());
    check_sums_are_coarsened::<SmallMemory>(&RowScene::new(2).with_fast_atom());
}
