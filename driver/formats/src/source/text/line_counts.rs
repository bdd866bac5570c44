//! Counting lines, rows and words, 64 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

/// The numbers of lines, rows and words in complete lines.
#[derive(Clone, Copy, Default)]
pub struct LineCounts {
    pub line_count: u64,
    /// The lines that are not blank.
    pub row_count: u64,
    pub word_count: u64,
}

impl LineCounts {
    /// Counts `text`. Returns `None` if it may contain a comment.
    pub fn from_text(level: Level, text: &[u8]) -> Option<Self> {
        let (full_vectors, remainder) = text.as_chunks::<64>();
        let mut padded = [b' '; 64];
        padded[..remainder.len()].copy_from_slice(remainder);
        dispatch!(level, simd => {
            let mut counts = Self::default();
            let mut in_row = false;
            let mut in_word = 0;
            let mut hashes = mask8x64::splat(simd, false);
            for vectors in [full_vectors, &[padded]] {
                for bytes in vectors {
                    let bytes = u8x64::load_array_ref(simd, bytes);
                    let newlines = bytes.simd_eq(b'\n').to_bitmask();
                    let non_delimiters = bytes.simd_ne(b',') & bytes.simd_ne(b';');
                    let content = (bytes.simd_gt(b' ') & non_delimiters).to_bitmask();
                    // Any content starts a carry, which propagates along its line and stops at the
                    // newline.
                    let (sum, carry) = (!newlines).carrying_add(content, in_row);
                    in_row = carry;
                    counts.line_count += u64::from(newlines.count_ones());
                    counts.row_count += u64::from((sum & newlines).count_ones());
                    let word_starts = content & !(content << 1 | in_word);
                    counts.word_count += u64::from(word_starts.count_ones());
                    in_word = content >> 63;
                    hashes |= bytes.simd_eq(b'#');
                }
            }
            hashes.all_false().then_some(counts)
        })
    }
}
