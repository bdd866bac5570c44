//! Finding the fields of some lines, 64 bytes at a time.
//!
//! Only regular text is supported. Other text is parsed line by line, with bitwise identical
//! results.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

use super::fields::Separator;
use super::line_counts::LineCounts;

/// The readable padding before and after the text.
const MARGIN_BYTES: usize = 64;
/// Covers every `u16` offset, so that an access needs no bounds check.
const CAPACITY_BYTES: usize = 1 << 16;

/// A copy of complete lines, and the offsets of their fields.
pub struct FieldIndex {
    text: Box<AlignedText>,
    /// The start and end offset of each field, row by row, followed by unused capacity.
    edges: Vec<u16>,
    column_count: usize,
    row_count: usize,
}

#[repr(align(64))]
struct AlignedText([u8; CAPACITY_BYTES + 2 * MARGIN_BYTES]);

impl Default for FieldIndex {
    fn default() -> Self {
        Self {
            text: Box::new(AlignedText([0; _])),
            edges: vec![0; CAPACITY_BYTES + 2 * MARGIN_BYTES],
            column_count: 0,
            row_count: 0,
        }
    }
}

/// The result of scanning a text for separators.
struct SeparatorScan {
    /// The number of starts and ends of fields.
    edge_count: usize,
    line_count: usize,
    delimiter_count: usize,
    /// Whether the text has a comment, a quote or a form feed.
    is_irregular: bool,
}

impl FieldIndex {
    /// Indexes the complete lines in `text`. Returns `None` unless each is regular and has
    /// `column_count` fields.
    pub fn build(
        &mut self,
        simd_level: Level,
        text: &[u8],
        separator: Separator,
        column_count: usize,
    ) -> Option<()> {
        let (target, after) =
            self.text.0[MARGIN_BYTES..CAPACITY_BYTES].split_at_mut_checked(text.len())?;
        target.copy_from_slice(text);
        after.get_mut(..MARGIN_BYTES)?.fill(b' ');
        self.column_count = column_count;
        match separator {
            Separator::Whitespace => self.index_separated(simd_level, text.len(), None),
            Separator::Delimiter(delimiter) => {
                self.index_separated(simd_level, text.len(), Some(delimiter))
            }
            Separator::FixedWidth(_) => self.index_fixed_width(simd_level, text, separator),
        }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the start and end offset of the field of `column` in each row.
    #[inline(always)]
    pub fn column(&self, column: usize) -> impl Iterator<Item = [u16; 2]> {
        let fields = &self.edges.as_chunks().0[..self.row_count * self.column_count];
        fields
            .chunks_exact(self.column_count)
            .map(move |row| row[column])
    }

    /// Copies the offsets of `column` to `edges`, and pads them by repeating the last.
    pub fn copy_column(&self, column: usize, edges: &mut [[u16; 2]]) {
        let fields = self.edges.as_chunks().0;
        let column_count = self.column_count;
        let full_row_count = self.row_count / 8 * 8;
        for (target, block) in edges[..full_row_count]
            .as_chunks_mut::<8>()
            .0
            .iter_mut()
            .zip(fields.chunks_exact(8 * column_count))
        {
            *target = std::array::from_fn(|row| block[row * column_count + column]);
        }
        for (row, target) in edges.iter_mut().enumerate().skip(full_row_count) {
            *target = fields[row.min(self.row_count - 1) * column_count + column];
        }
    }

    /// Returns a field without surrounding white space.
    pub fn field(&self, row: usize, column: usize) -> &[u8] {
        let [start, end] = self.edges.as_chunks().0[row * self.column_count + column]
            .map(|edge| MARGIN_BYTES + usize::from(edge));
        self.text.0[start..end].trim_ascii()
    }

    /// Returns the `N` bytes before the offset `edge`.
    #[inline(always)]
    pub fn bytes_before<const N: usize>(&self, edge: u16) -> &[u8; N] {
        self.text.0[..MARGIN_BYTES + usize::from(edge)]
            .last_chunk()
            .expect("the margin is wide enough")
    }

    /// Returns the `N` bytes from the offset `edge` on.
    #[inline(always)]
    pub fn bytes_after<const N: usize>(&self, edge: u16) -> &[u8; N] {
        self.text.0[MARGIN_BYTES + usize::from(edge)..]
            .first_chunk()
            .expect("the margin is wide enough")
    }

    /// Finds fields with blanks and perhaps a `delimiter` between them.
    fn index_separated(
        &mut self,
        simd_level: Level,
        len: usize,
        delimiter: Option<u8>,
    ) -> Option<()> {
        let vectors = &self.text.0[MARGIN_BYTES..].as_chunks::<64>().0[..len.div_ceil(64)];
        let edges = &mut self.edges[..];
        let scan = dispatch!(simd_level, simd => {
            let mut edge_count = 0;
            let mut line_count = 0;
            let mut delimiter_count = 0;
            let mut was_gap = 1;
            let mut irregular = mask8x64::splat(simd, false);
            for (index, bytes) in vectors.iter().enumerate() {
                let bytes = u8x64::load_array_ref(simd, bytes);
                let newlines = bytes.simd_eq(b'\n');
                let whitespace = bytes.simd_eq(b' ') | bytes.simd_eq(b'\t') | bytes.simd_eq(b'\r');
                let mut gaps = (newlines | whitespace).to_bitmask();
                if let Some(delimiter) = delimiter {
                    let delimited = bytes.simd_eq(delimiter).to_bitmask();
                    delimiter_count += delimited.count_ones() as usize;
                    gaps |= delimited;
                }
                irregular |= bytes.simd_eq(b'#') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\x0c');
                line_count += newlines.to_bitmask().count_ones() as usize;
                let changes = gaps ^ (gaps << 1 | was_gap);
                was_gap = gaps >> 63;
                write_bit_positions(simd, changes, 64 * index as u16, &mut edges[edge_count..]);
                edge_count += changes.count_ones() as usize;
            }
            let is_irregular = irregular.any_true();
            SeparatorScan { edge_count, line_count, delimiter_count, is_irregular }
        });
        let column_count = self.column_count;
        let line_count = scan.line_count;
        if scan.is_irregular || scan.edge_count != 2 * column_count * line_count {
            return None;
        }
        self.row_count = line_count;
        // With as many newlines as rows and one after each, there is none within a row. So too with
        // delimiters.
        let ends_line =
            |[_, end]: [u16; 2]| matches!(self.bytes_after(end), [b'\n', _] | [_, b'\n']);
        let are_delimited = |delimiter| {
            let is_delimited = |column| {
                self.column(column)
                    .all(|[_, end]| self.bytes_after(end) == &[delimiter])
            };
            scan.delimiter_count == line_count * (column_count - 1)
                && (0..column_count - 1).all(is_delimited)
        };
        (self.column(column_count - 1).all(ends_line) && delimiter.is_none_or(are_delimited))
            .then_some(())
    }

    /// Finds fields of fixed widths, each without the spaces before it, in lines of one length.
    fn index_fixed_width(
        &mut self,
        simd_level: Level,
        text: &[u8],
        separator: Separator,
    ) -> Option<()> {
        let len = memchr::memchr(b'\n', text)? + 1;
        let count = LineCounts::from_text(simd_level, text)?;
        let row_count = text.len() / len;
        let has_equal_lengths = text
            .chunks(len)
            .all(|line| line.get(len - 1) == Some(&b'\n'));
        let is_regular = [count.line_count, count.row_count] == [row_count as u64; 2]
            && memchr::memchr(b'"', text).is_none();
        let widths = (0..self.column_count).map(|column| separator.width(column));
        if !has_equal_lengths || !is_regular || widths.clone().sum::<usize>() >= len {
            return None;
        }
        self.row_count = row_count;
        let mut edges = std::mem::take(&mut self.edges);
        edges.resize(edges.len().max(2 * row_count * self.column_count), 0);
        let mut offset = 0;
        for (column, width) in widths.enumerate() {
            for (row, edges) in edges
                .as_chunks_mut()
                .0
                .chunks_exact_mut(self.column_count)
                .take(row_count)
                .enumerate()
            {
                let start = (row * len + offset) as u16;
                let width = width as u16;
                let spaces = (u64::from_le_bytes(*self.bytes_after(start))
                    ^ u64::from_le_bytes([b' '; 8]))
                .trailing_zeros()
                    / 8;
                edges[column] = [start + width.min(spaces as u16), start + width];
            }
            offset += width;
        }
        self.edges = edges;
        Some(())
    }
}

/// Writes `offset` plus the position of each set bit. Extra entries are written, since a branch on
/// the bit count is hard to predict.
#[inline(always)]
fn write_bit_positions<S: Simd>(simd: S, mut bits: u64, offset: u16, positions: &mut [u16]) {
    // Narrower vectors have no instruction to compress.
    if S::u8s::LEN == 64 {
        let all = u8x64::from_fn(
            simd,
            #[inline(always)]
            |position| position as u8,
        );
        let (first, second) = all.compress(mask8x64::from_bitmask(simd, bits)).widen();
        (first + offset).store_slice(&mut positions[..32]);
        if bits.count_ones() > 32 {
            (second + offset).store_slice(&mut positions[32..64]);
        }
        return;
    }
    for batch in positions.as_chunks_mut::<10>().0 {
        for position in batch {
            *position = offset + bits.trailing_zeros() as u16;
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}
