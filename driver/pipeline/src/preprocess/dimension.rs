//! Whether a system has two dimensions or three.

use kohort_model::execution::{ExecutionContext, MIN_ATOMS_PER_TASK};
use kohort_model::frame::{Particles, PositionBuffer};
use kohort_model::{Result, ensure};
use rayon::prelude::*;

/// Infers the dimension of input that does not state it. `previous` is the result for the previous
/// frame. Collective.
///
/// It is 2 if x or y varies while all z are equal and all vz are zero, and `None` while no
/// coordinate varies.
pub(super) fn infer_dimension(
    context: &ExecutionContext,
    particles: &Particles,
    previous: Option<u8>,
) -> Result<Option<u8>> {
    if previous == Some(3) {
        return Ok(previous);
    }
    let [x_varies, y_varies, z_varies] =
        [0, 1, 2].map(|axis| coordinate_varies(context, &particles.positions, axis));
    let has_local_z_velocity = particles
        .velocities
        .par_chunks(MIN_ATOMS_PER_TASK)
        .any(|chunk| chunk.iter().any(|velocity| velocity[2] != 0.0));
    let has_z_velocity = context.communicator.any(has_local_z_velocity);
    if z_varies || has_z_velocity {
        ensure!(
            previous.is_none(),
            "the earlier frames were flat, but z varies in this one; set `input.dimension = 3`"
        );
        return Ok(Some(3));
    }
    if previous.is_none() && (x_varies || y_varies) {
        return Ok(Some(2));
    }
    Ok(previous)
}

/// As [`infer_dimension`], for a simulation that passes z. A planar system at rest, such as a sheet
/// that is about to ripple, stays undetermined. Collective.
pub(crate) fn infer_dimension_from_motion(
    context: &ExecutionContext,
    particles: &Particles,
    previous: Option<u8>,
) -> Result<Option<u8>> {
    let dimension = infer_dimension(context, particles, previous)?;
    if previous.is_none() && dimension == Some(2) {
        let has_moving_atom = particles
            .velocities
            .iter()
            .any(|&velocity| velocity != [0.0; 3]);
        if !context.communicator.any(has_moving_atom) {
            return Ok(None);
        }
    }
    Ok(dimension)
}

/// Whether any two atoms of the frame differ in coordinate `axis`. Collective.
fn coordinate_varies(context: &ExecutionContext, positions: &PositionBuffer, axis: usize) -> bool {
    let mut maxima = [0, i64::MIN, i64::MIN];
    if !positions.is_empty() {
        // Adding zero converts -0 to +0, so that equal values have equal bits.
        let first = positions.get(0)[axis] + 0.0;
        let varies_locally = match positions {
            PositionBuffer::Single(positions) => any_differs(positions, axis, first as f32),
            PositionBuffer::Double(positions) => any_differs(positions, axis, first),
        };
        let bits = first.to_bits() as i64;
        maxima = [varies_locally.into(), bits, !bits];
    }
    context.communicator.all_reduce_max(&mut maxima);
    let [varies_on_any_rank, max_bits, max_complement] = maxima;
    let min_bits = !max_complement;
    varies_on_any_rank == 1 || max_bits > min_bits
}

/// Whether coordinate `axis` of any of `positions` differs from `reference`.
fn any_differs<T: PartialEq + Sync>(positions: &[[T; 3]], axis: usize, reference: T) -> bool {
    positions
        .par_chunks(MIN_ATOMS_PER_TASK)
        .any(|chunk| chunk.iter().any(|position| position[axis] != reference))
}
