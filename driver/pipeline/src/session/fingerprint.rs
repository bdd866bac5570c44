//! Recognising the initial state of a coupled simulation, whose atoms come in any order.

use kohort_model::execution::{ExecutionContext, MIN_ATOMS_PER_TASK};
use kohort_model::frame::Particles;
use kohort_model::record::Fingerprint;
use rayon::prelude::*;

/// Computes the fingerprint of the frame of which this rank holds `particles`. Collective.
pub fn compute_fingerprint(context: &ExecutionContext, particles: &Particles) -> Fingerprint {
    let Particles {
        positions,
        velocities,
        ..
    } = particles;
    let hash_atom = |atom: usize| {
        let velocity = velocities
            .get(atom)
            .copied()
            .unwrap_or_default()
            .map(f64::from);
        crc32fast::hash(bytemuck::bytes_of(&[positions.get(atom), velocity]))
    };
    let hashes = (0..positions.len())
        .into_par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .map(hash_atom);
    let mut sum = [i64::from(hashes.reduce(|| 0, u32::wrapping_add))];
    context.communicator.all_reduce_sum(&mut sum);
    Fingerprint {
        rank_count: context.communicator.rank_count(),
        checksum: sum[0] as u32,
    }
}
