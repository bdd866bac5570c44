//! Support code for the tests of fields.

use kohort_core::fields::{FieldAtoms, FieldSettings, FieldTracker, FieldWorkspace, NeuronFields};
use kohort_core::point::narrow;
use kohort_core::{Atoms, Cell, HeapMemory, Level, PerAtom, Point, Settings, Shape};

use super::{TestRng, find_reference_winner};

/// Creates `atom_count` uniformly random positions in a cube of side `edge`.
pub fn create_cube(rng: &mut TestRng, atom_count: usize, edge: f64) -> Vec<Point<f64>> {
    (0..atom_count).map(|_| rng.next_point(0.0, edge)).collect()
}

/// Returns a standard normal number, by the Box–Muller transform.
fn generate_normal(rng: &mut TestRng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.next_fraction()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.next_fraction()).cos()
}

/// A frame of atoms in local equilibrium.
#[derive(Clone, Default)]
pub struct Scene {
    pub positions: Vec<Point<f32>>,
    pub velocities: Vec<Point<f32>>,
    pub masses: Vec<f32>,
    /// The values of a steering property, or none.
    pub property: Vec<f32>,
}

impl Scene {
    /// Creates atoms that cycle through `masses`. `evaluate` returns the temperature and the flow
    /// at a position.
    pub fn new(
        rng: &mut TestRng,
        positions: &[Point<f64>],
        masses: &[f32],
        evaluate: impl Fn(Point<f64>) -> (f64, Point<f64>),
    ) -> Self {
        let mut scene = Self::default();
        for (&position, &mass) in positions.iter().zip(masses.iter().cycle()) {
            let (temperature, flow) = evaluate(position);
            let thermal_speed = (temperature / f64::from(mass)).sqrt();
            let velocity = flow.map(|component| component + thermal_speed * generate_normal(rng));
            scene.positions.push(narrow(position));
            scene.velocities.push(narrow(velocity));
            scene.masses.push(mass);
        }
        scene
    }

    pub fn as_atoms(&self) -> FieldAtoms<'_> {
        let mut atoms = FieldAtoms::from(Atoms {
            masses: PerAtom::Each(&self.masses),
            ..Atoms::new(&self.positions).with_velocities(&self.velocities)
        });
        atoms.properties[0] = &self.property;
        atoms
    }
}

/// A tracker that computes every field, with its workspace.
pub struct FieldMap {
    pub tracker: FieldTracker<HeapMemory>,
    pub workspace: FieldWorkspace<HeapMemory>,
}

impl FieldMap {
    pub fn new(neuron_count: u32, dimension: u8) -> Self {
        let settings = Settings {
            dimension,
            ..Settings::new(Shape::Count(neuron_count))
        };
        Self::with_settings(settings, Level::new())
    }

    pub fn with_settings(settings: Settings<f32>, level: Level) -> Self {
        let field_settings = FieldSettings {
            refine: true,
            computes_stress: true,
        };
        Self {
            tracker: FieldTracker::new(settings, field_settings).unwrap(),
            workspace: FieldWorkspace::new(level),
        }
    }

    pub fn track(&mut self, cell: &Cell<f32>, scene: &Scene) {
        let mut passes = self.workspace.over(scene.as_atoms());
        self.tracker.track(cell, &mut passes).unwrap();
    }

    pub fn collect_fields(&self) -> Vec<NeuronFields> {
        let neurons = 0..self.tracker.histories().len();
        neurons
            .map(|neuron| self.tracker.get_fields(neuron))
            .collect()
    }

    /// Returns each neuron's temperature, or 0 if it has none.
    pub fn collect_temperatures(&self) -> Vec<f64> {
        let estimates = self
            .collect_fields()
            .into_iter()
            .map(|fields| fields.temperature_estimate);
        estimates
            .map(|estimate| estimate.unwrap_or_default().temperature)
            .collect()
    }

    /// Finds the nearest neuron to each atom of `scene`, in open space.
    pub fn find_reference_winners(&self, scene: &Scene) -> Vec<usize> {
        let sites: Vec<_> = self
            .tracker
            .histories()
            .iter()
            .map(|history| history.site)
            .collect();
        let positions = scene.positions.iter();
        positions
            .map(|&position| find_reference_winner(&sites, position))
            .collect()
    }
}
