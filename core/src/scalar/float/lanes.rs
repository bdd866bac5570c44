//! Shuffling the lanes of vectors of any width.
//!
//! The library's `interleave` and `deinterleave` cross the 128-bit blocks of a wide x86 vector.
//! That costs twice as much as the instructions here, which serve the same purposes.

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

/// The number of 64-bit sums in a cache line.
pub(crate) const LINE_LANE_COUNT: usize = 8;

/// Pairs each lane of `low` with the same lane of `high`. The order of the pairs is unspecified.
#[inline(always)]
pub(super) fn pair_lanes<V: Simd>(low: V::u32s, high: V::u32s) -> [V::i64s; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(pairs) = x86::shuffle_rows::<V, 0>(low.bitcast(), high.bitcast()) {
        return pairs;
    }
    let (first, second) = low.interleave(high);
    [first.bitcast(), second.bitcast()]
}

/// Performs one step of a transposition on two rows. `STRIDE` is 1 in the first step, then 2 and 4.
#[inline(always)]
pub(super) fn unzip_rows<V: Simd, const STRIDE: usize>(a: V::i64s, b: V::i64s) -> [V::i64s; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(rows) = x86::shuffle_rows::<V, STRIDE>(a, b) {
        return rows;
    }
    let (even, odd) = a.deinterleave(b);
    [even, odd]
}

/// Transposes `terms`, which have one lane for each atom, and calls `visit` with the index of each
/// atom and the line of its terms.
#[inline(always)]
pub(crate) fn for_each_transposed_line<V: Simd>(
    simd: V,
    mut terms: [V::i64s; LINE_LANE_COUNT],
    mut visit: impl FnMut(usize, i64x8<V>),
) {
    let width = V::i64s::LEN;
    for tile in 0..LINE_LANE_COUNT / width {
        transpose_rows::<V>(&mut terms[tile * width..]);
    }
    for atom in 0..width {
        let mut lanes = [0; LINE_LANE_COUNT];
        for tile in 0..LINE_LANE_COUNT / width {
            terms[tile * width + atom].store_slice(&mut lanes[tile * width..][..width]);
        }
        visit(atom, i64x8::simd_from(simd, lanes));
    }
}

/// Transposes the square matrix at the start of `rows`, which has one row for each lane.
#[inline(always)]
fn transpose_rows<V: Simd>(rows: &mut [V::i64s]) {
    unzip_all_rows::<V, 1>(rows);
    unzip_all_rows::<V, 2>(rows);
    unzip_all_rows::<V, 4>(rows);
}

#[inline(always)]
fn unzip_all_rows<V: Simd, const STRIDE: usize>(rows: &mut [V::i64s]) {
    if STRIDE >= V::i64s::LEN {
        return;
    }
    for pair in 0..V::i64s::LEN / 2 {
        let row = pair / STRIDE * 2 * STRIDE + pair % STRIDE;
        let unzipped = unzip_rows::<V, STRIDE>(rows[row], rows[row + STRIDE]);
        rows[row] = unzipped[0];
        rows[row + STRIDE] = unzipped[1];
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use core::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{i64x4, i64x8, kernel};

    kernel!(
        #[inline(always)]
        fn shuffle_avx2<const STRIDE: usize>(avx2: Avx2, a: __m256i, b: __m256i) -> [__m256i; 2] {
            match STRIDE {
                0 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                1 => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
                _ => [
                    _mm256_permute2x128_si256::<0x20>(a, b),
                    _mm256_permute2x128_si256::<0x31>(a, b),
                ],
            }
        }
    );

    kernel!(
        #[inline(always)]
        fn shuffle_avx512<const STRIDE: usize>(
            avx512: Avx512,
            a: __m512i,
            b: __m512i,
        ) -> [__m512i; 2] {
            match STRIDE {
                0 => [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)],
                1 => [_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b)],
                _ => [
                    _mm512_shuffle_i64x2::<0x88>(a, b),
                    _mm512_shuffle_i64x2::<0xdd>(a, b),
                ],
            }
        }
    );

    /// Implements `unzip_rows`, or `pair_lanes` for a `STRIDE` of 0. Returns `None` if the vectors
    /// have only one 128-bit block.
    #[inline(always)]
    pub(super) fn shuffle_rows<V: Simd, const STRIDE: usize>(
        a: V::i64s,
        b: V::i64s,
    ) -> Option<[V::i64s; 2]> {
        let simd = a.token();
        let a = a.as_slice();
        let b = b.as_slice();
        let load_rows =
            |a: &[i64], b: &[i64]| [V::i64s::from_slice(simd, a), V::i64s::from_slice(simd, b)];
        if let Some(token) = simd.level().as_avx512() {
            let [a, b] = shuffle_avx512::<STRIDE>(
                token,
                i64x8::from_slice(token, a).into(),
                i64x8::from_slice(token, b).into(),
            );
            return Some(load_rows(
                &*i64x8::simd_from(token, a),
                &*i64x8::simd_from(token, b),
            ));
        }
        let token = simd.level().as_avx2()?;
        let [a, b] = shuffle_avx2::<STRIDE>(
            token,
            i64x4::from_slice(token, a).into(),
            i64x4::from_slice(token, b).into(),
        );
        Some(load_rows(
            &*i64x4::simd_from(token, a),
            &*i64x4::simd_from(token, b),
        ))
    }
}
