//! Verification that a record was computed from the atoms of a given frame.

use kohort_core::PerAtom;
use kohort_core::point::{add, magnitude, scale, sub, widen};
use kohort_model::field_schema::FieldId;
use kohort_model::record::Record;

/// The tolerance of a neuron's stored velocity, relative to the largest velocity component in the
/// frame. Stored velocities come from fixed-point sums, whose scale follows that component.
const VELOCITY_TOLERANCE: f64 = 1e-4;

/// The sums over one neuron's atoms.
#[derive(Clone, Copy, Default)]
struct NeuronSums {
    count: u64,
    mass: f64,
    momentum: [f64; 3],
}

/// Recomputes each neuron's `count` and `velocity`, which every result stores for every frame.
pub(super) struct FrameVerifier {
    neurons: Vec<NeuronSums>,
    max_velocity: f64,
}

impl FrameVerifier {
    pub fn new(neuron_count: usize) -> Self {
        Self {
            neurons: vec![NeuronSums::default(); neuron_count],
            max_velocity: 0.0,
        }
    }

    /// Counts atoms for their `winners`.
    pub fn add_counts(&mut self, winners: &[u32]) {
        for &neuron in winners {
            self.neurons[neuron as usize].count += 1;
        }
    }

    /// Adds the momenta of atoms to their `winners`.
    pub fn add_momenta(
        &mut self,
        winners: &[u32],
        velocities: &[[f32; 3]],
        masses: PerAtom<'_, f32>,
    ) {
        for (atom, (&neuron, &velocity)) in winners.iter().zip(velocities).enumerate() {
            let sums = &mut self.neurons[neuron as usize];
            let mass = f64::from(masses.get(atom));
            sums.mass += mass;
            sums.momentum = add(sums.momentum, scale(widen(velocity), mass));
            self.max_velocity = self.max_velocity.max(magnitude(widen(velocity)));
        }
    }

    /// Whether the added atoms reproduce the counts and velocities of `record`.
    pub fn matches(&self, record: &Record) -> bool {
        let counts = self.neurons.iter().map(|sums| sums.count);
        let has_same_counts = counts.eq(record.count.iter().copied());
        let (stored_velocities, _) = record
            .field(FieldId::Velocity.name())
            .unwrap_or_default()
            .as_chunks::<3>();
        let tolerance = VELOCITY_TOLERANCE * self.max_velocity;
        // A neuron without mass, or a frame without velocities, gives NaN, which is no mismatch.
        let is_mismatch = |(sums, &stored): (&NeuronSums, &[f32; 3])| {
            let difference = sub(scale(sums.momentum, sums.mass.recip()), widen(stored));
            difference.iter().any(|x| x.abs() > tolerance)
        };
        has_same_counts && !self.neurons.iter().zip(stored_velocities).any(is_mismatch)
    }
}
