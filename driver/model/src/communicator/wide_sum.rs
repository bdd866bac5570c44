//! Exact sums of 128-bit integers over a transport that has only 64-bit ones.

use super::handle::Communicator;

impl Communicator {
    /// Replaces each entry of each row by its sum over the ranks. Collective.
    ///
    /// Each column is sent as the fewest 64-bit limbs that hold its values.
    pub fn all_reduce_wide_sum<T, const N: usize>(
        &self,
        rows: &mut [T],
        get_entries: impl Fn(&mut T) -> [&mut i128; N],
    ) {
        if self.rank_count() == 1 {
            return;
        }
        let mut magnitudes = [0_u128; N];
        for row in rows.iter_mut() {
            for (magnitude, value) in magnitudes.iter_mut().zip(get_entries(row)) {
                *magnitude |= value.unsigned_abs();
            }
        }
        let mut bit_counts =
            magnitudes.map(|magnitude| i64::from(u128::BITS - magnitude.leading_zeros()));
        self.all_reduce_max(&mut bit_counts);

        // The limbs of all ranks must sum within an `i64`.
        let limb_bits = i64::BITS - 1 - self.rank_count().next_power_of_two().ilog2();
        let limb_counts =
            bit_counts.map(|bit_count| (bit_count as u32).div_ceil(limb_bits) as usize);
        let row_length = limb_counts.iter().sum::<usize>().max(1);
        let mut limbs = vec![0; row_length * rows.len()];
        for (row, mut row_limbs) in rows.iter_mut().zip(limbs.chunks_exact_mut(row_length)) {
            for (value, limb_count) in get_entries(row).into_iter().zip(limb_counts) {
                split_into_limbs(
                    *value,
                    limb_bits,
                    row_limbs.split_off_mut(..limb_count).unwrap_or_default(),
                );
            }
        }
        self.all_reduce_sum(&mut limbs);
        for (row, mut row_limbs) in rows.iter_mut().zip(limbs.chunks_exact(row_length)) {
            for (value, limb_count) in get_entries(row).into_iter().zip(limb_counts) {
                *value = join_limbs(
                    row_limbs.split_off(..limb_count).unwrap_or_default(),
                    limb_bits,
                );
            }
        }
    }
}

/// Writes `value` as little-endian limbs of `limb_bits` bits. The last limb keeps the sign.
#[inline]
fn split_into_limbs(mut value: i128, limb_bits: u32, limbs: &mut [i64]) {
    if let [lower_limbs @ .., last_limb] = limbs {
        for limb in lower_limbs {
            *limb = value as i64 & ((1 << limb_bits) - 1);
            value >>= limb_bits;
        }
        *last_limb = value as i64;
    }
}

#[inline]
fn join_limbs(limbs: &[i64], limb_bits: u32) -> i128 {
    limbs
        .iter()
        .rev()
        .fold(0, |value, &limb| (value << limb_bits) + i128::from(limb))
}
