//! One rank's atoms of a frame, and samples of the frame that are independent of the rank count.

use kohort_core::sampler::{KeyedRng, StratifiedSample};
use kohort_model::communicator::Partition;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::Particles;

/// The number of atoms in a frame's digest.
const DIGEST_SAMPLE_SIZE: u64 = 128;

/// This rank's atoms, and their indices in the frame.
pub struct LocalPartition<'a> {
    context: &'a ExecutionContext,
    particles: &'a Particles,
    indices: Partition,
}

impl<'a> LocalPartition<'a> {
    /// Locates this rank's `particles` in the frame. Collective.
    pub fn new(context: &'a ExecutionContext, particles: &'a Particles) -> Self {
        Self {
            context,
            particles,
            indices: context.communicator.exclusive_scan(particles.len() as u64),
        }
    }

    /// Returns the indices of this rank's atoms, and the atom count of the frame.
    pub(super) fn into_indices(self) -> Partition {
        self.indices
    }

    /// Computes a checksum of the atom count and of a sample of the atoms. Collective.
    pub fn compute_digest(&self) -> u32 {
        let velocities = &self.particles.velocities;
        let values = self.gather_sample(DIGEST_SAMPLE_SIZE, |atom| {
            let [x, y, z] = self.particles.positions.get(atom);
            let [vx, vy, vz] = velocities.get(atom).copied().unwrap_or_default();
            [x, y, z, vx.into(), vy.into(), vz.into()]
        });
        let count_bytes = self.indices.total_count.to_le_bytes();
        crc32fast::hash(&[&count_bytes, bytemuck::cast_slice(&values)].concat())
    }

    /// Returns the finite positions in a sample of up to `sample_size` atoms. Collective.
    pub(super) fn sample_positions(&self, sample_size: u64) -> Vec<[f64; 3]> {
        let mut sample = self.gather_sample(sample_size, |atom| self.particles.positions.get(atom));
        sample.retain(|position| position.iter().all(|x| x.is_finite()));
        sample
    }

    /// Gathers `get_values` of up to `sample_size` atoms on every rank. Collective.
    fn gather_sample<const N: usize>(
        &self,
        sample_size: u64,
        get_values: impl Fn(usize) -> [f64; N],
    ) -> Vec<[f64; N]> {
        let local_range = &self.indices.local_range;
        let total_count = self.indices.total_count;
        let draw_count = sample_size.min(total_count) as usize;
        let draws = StratifiedSample::uniform(draw_count, total_count, KeyedRng::new(0, 0, 0));
        // Collected first, so that the loads from memory overlap.
        let sampled_atoms: Vec<_> = draws.targets(0).collect();
        let get_local_values = |atom: u64| {
            if local_range.contains(&atom) {
                get_values((atom - local_range.start) as usize)
            } else {
                [0.0; N]
            }
        };
        let mut values: Vec<_> = sampled_atoms.into_iter().map(get_local_values).collect();
        self.context
            .communicator
            .merge_disjoint(bytemuck::cast_slice_mut(&mut values));
        values
    }
}
