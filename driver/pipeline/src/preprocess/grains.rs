//! Telling grains from molecules, by their mean mass.

use kohort_core::PerAtom;
use kohort_model::communicator::Communicator;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::HELD_DOF;
use rayon::prelude::*;

/// 10⁻¹³ kg, a grain of about 5 µm. Lighter particles, such as colloids, have Brownian motion.
pub(super) const MIN_GRAIN_DALTONS: f64 = 6.022e13;
/// The largest mass becomes an integer of this many bits, so that a frame's sum fits in 128.
const QUANTIZED_MASS_BITS: u32 = 62;

/// Computes the mean mass of the atoms on all ranks that are not held, with the same bits for any
/// partition. This rank has `atom_count` atoms. Collective.
pub(super) fn compute_mean_mobile_mass(
    communicator: &Communicator,
    masses: PerAtom<f32>,
    dof: PerAtom<f32>,
    atom_count: usize,
) -> Option<f64> {
    let mobile_masses = || {
        (0..atom_count)
            .into_par_iter()
            .with_min_len(MIN_ATOMS_PER_TASK)
            .filter(|&atom| dof.get(atom) != HELD_DOF)
            .map(|atom| masses.get(atom))
            // The core reports any other mass as an error.
            .filter(|mass| (0.0..=f32::MAX).contains(mass))
    };
    let local_max_bits = mobile_masses().map(|mass| mass.abs().to_bits()).max();
    let mut max_bits = [local_max_bits.unwrap_or_default().into()];
    communicator.all_reduce_max(&mut max_bits);
    if max_bits == [0] {
        return None;
    }
    let max_mass = f64::from(f32::from_bits(max_bits[0] as u32));
    let scale = (1_u64 << QUANTIZED_MASS_BITS) as f64 / max_mass;
    let local_totals = mobile_masses()
        .map(|mass| [1, i128::from((f64::from(mass) * scale) as i64)])
        .reduce(
            || [0; 2],
            |left, right| [left[0] + right[0], left[1] + right[1]],
        );
    let mut totals = [local_totals];
    communicator.all_reduce_wide_sum(&mut totals, <[i128; 2]>::each_mut);
    let [count, quantized_sum] = totals[0].map(|total| total as f64);
    Some(quantized_sum / scale / count)
}
