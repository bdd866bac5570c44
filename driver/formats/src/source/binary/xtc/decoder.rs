//! The compressed positions of an XTC frame.
//!
//! They are a bit stream of *groups*: one absolute position, and a *run* of up to ten more as small
//! deltas from it. No group depends on the atoms of another. A fast scan of the flags therefore
//! finds group boundaries, from which any range of atoms is decoded in parallel. The libraries for
//! this format cannot do that.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kohort_model::{Result, ensure};

use crate::source::binary::file::BinaryFile;

/// The number of values of each component of a delta, indexed by its bits minus [`MIN_DELTA_BITS`].
#[rustfmt::skip]
const DELTA_RANGES: [u32; 64] = [
    8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 101, 128, 161, 203, 256, 322, 406, 512, 645, 812,
    1024, 1290, 1625, 2048, 2580, 3250, 4096, 5060, 6501, 8192, 10321, 13003, 16384, 20642, 26007,
    32768, 41285, 52015, 65536, 82570, 104031, 131072, 165140, 208063, 262144, 330280, 416127,
    524287, 660561, 832255, 1048576, 1321122, 1664510, 2097152, 2642245, 3329021, 4194304, 5284491,
    6658042, 8388607, 10568983, 13316085, 16777216,
];
const MIN_DELTA_BITS: u32 = 9;
/// The size of one read from the file.
const WINDOW_BYTES: u64 = 1 << 20;
/// An upper bound on the size of a group plus the bytes that [`load_bits`] reads past it.
const WINDOW_MARGIN_BYTES: u64 = 128;
const ATOMS_PER_TASK: usize = 1 << 13;
const DAMAGE_MESSAGE: &str = "the compressed positions are damaged";

/// The start of a group.
#[derive(Clone, Copy)]
struct GroupCursor {
    /// Counted from the start of the window.
    bit: usize,
    atom: usize,
    /// The length of the last run, which applies until a group stores another.
    run_length: usize,
    delta_bits: u32,
}

/// The deltas of a group.
struct DeltaRun {
    bit: usize,
    len: usize,
    bits: u32,
    range: u32,
}

/// The compression parameters of a frame.
pub(super) struct PositionDecoder {
    atom_count: usize,
    byte_count: u64,
    scale: f32,
    min: [i32; 3],
    ranges: [u32; 3],
    /// Whether an absolute position is one mixed-radix number, rather than three bit fields.
    is_mixed_radix: bool,
    absolute_bits: u32,
    delta_bits: u32,
}

impl PositionDecoder {
    /// Validates a stream of `byte_count` bytes whose positions times `precision` are in
    /// `min..=max`.
    pub fn new(
        atom_count: u64,
        byte_count: u64,
        precision: f32,
        [min, max]: [[i32; 3]; 2],
        delta_bits: u32,
    ) -> Result<Self> {
        // An atom takes from 2 to 102 bits.
        ensure!(
            (atom_count / 4..=13 * atom_count).contains(&byte_count),
            "it claims {atom_count} atoms in {byte_count} bytes"
        );
        let ranges: [_; 3] =
            std::array::from_fn(|axis| max[axis].abs_diff(min[axis]).wrapping_add(1));
        let is_ordered = (0..3).all(|axis| min[axis] <= max[axis]) && !ranges.contains(&0);
        ensure!(
            is_ordered && precision.is_normal() && precision > 0.0,
            "{DAMAGE_MESSAGE}: their range or precision is invalid"
        );
        let is_mixed_radix = ranges.iter().all(|&range| range < 1 << 24);
        let absolute_bits = if is_mixed_radix {
            ranges.map(u128::from).iter().product::<u128>().ilog2() + 1
        } else {
            ranges.iter().map(|range| range.ilog2() + 1).sum()
        };
        Ok(Self {
            atom_count: atom_count as usize,
            byte_count,
            scale: precision.recip(),
            min,
            ranges,
            is_mixed_radix,
            absolute_bits,
            delta_bits,
        })
    }

    /// Fills `output` with the atoms from `first_atom` on, from the stream at `stream_offset`.
    pub fn decode(
        &self,
        file: &BinaryFile,
        stream_offset: u64,
        first_atom: usize,
        mut output: &mut [[f32; 3]],
    ) -> Result<()> {
        let end = first_atom + output.len();
        let mut offset = 0;
        let mut cursor = GroupCursor {
            bit: 0,
            atom: 0,
            run_length: 0,
            delta_bits: self.delta_bits,
        };
        while cursor.atom < end {
            offset += cursor.bit as u64 / 8;
            cursor.bit %= 8;
            ensure!(
                offset < self.byte_count,
                "{DAMAGE_MESSAGE}: they end after {} of {} atoms",
                cursor.atom,
                self.atom_count
            );
            let len = WINDOW_BYTES.min(self.byte_count - offset);
            let mut window = file.read_bytes(
                stream_offset + offset,
                (len + WINDOW_MARGIN_BYTES).min(file.byte_count() - stream_offset - offset),
            )?;
            window.resize((len + WINDOW_MARGIN_BYTES) as usize, 0);

            // Each task starts as soon as its first group is found, so scanning overlaps decoding.
            let window = &window;
            let is_damaged = &AtomicBool::new(false);
            let scan_result = rayon::in_place_scope(|scope| {
                while cursor.atom < end && cursor.bit < 8 * len as usize {
                    let start = cursor;
                    let stop = end.min(cursor.atom + ATOMS_PER_TASK);
                    cursor = self.scan_until(window, cursor, stop, 8 * len as usize)?;
                    let task_atom_count = cursor
                        .atom
                        .min(end)
                        .saturating_sub(start.atom.max(first_atom));
                    if task_atom_count > 0
                        && let Some(output) = output.split_off_mut(..task_atom_count)
                    {
                        scope.spawn(move |_| {
                            let decoded =
                                self.decode_from(window, start, first_atom.max(start.atom), output);
                            is_damaged.fetch_or(decoded.is_none(), Relaxed);
                        });
                    }
                }
                Some(())
            });
            ensure!(
                scan_result.is_some() && !is_damaged.load(Relaxed),
                "{DAMAGE_MESSAGE}"
            );
        }
        let is_exact = cursor.atom == self.atom_count
            && offset + cursor.bit.div_ceil(8) as u64 == self.byte_count;
        ensure!(
            end < self.atom_count || is_exact,
            "{DAMAGE_MESSAGE}: they are not {} atoms",
            self.atom_count
        );
        Ok(())
    }

    /// Returns the first group that starts at or after `atom` or `bit`.
    fn scan_until(
        &self,
        window: &[u8],
        mut cursor: GroupCursor,
        atom: usize,
        bit: usize,
    ) -> Option<GroupCursor> {
        while cursor.atom < atom && cursor.bit < bit {
            self.skip_group(window, &mut cursor)?;
        }
        Some(cursor)
    }

    /// Advances `cursor` past a group. Returns `None` if its deltas have an invalid size.
    #[inline(always)]
    fn skip_group(&self, window: &[u8], cursor: &mut GroupCursor) -> Option<DeltaRun> {
        let flag_bit = cursor.bit + self.absolute_bits as usize;
        let bits = cursor.delta_bits;
        let flags = (load_bits(window, flag_bit) >> 58) as u32;
        let is_stated = flags >= 32;
        let len = (flags % 32 / 3) as usize;
        let bits_change = (flags % 32 % 3).wrapping_sub(1);
        // A branch on `is_stated` would be unpredictable.
        cursor.run_length = std::hint::select_unpredictable(is_stated, len, cursor.run_length);
        cursor.delta_bits =
            bits.wrapping_add(std::hint::select_unpredictable(is_stated, bits_change, 0));
        let range = match DELTA_RANGES.get(bits.wrapping_sub(MIN_DELTA_BITS) as usize) {
            Some(&range) => range,
            None if cursor.run_length == 0 => 1,
            None => return None,
        };
        let bit = flag_bit + 1 + 5 * usize::from(is_stated);
        cursor.bit = bit + cursor.run_length * bits as usize;
        cursor.atom += 1 + cursor.run_length;
        Some(DeltaRun {
            bit,
            len: cursor.run_length,
            bits,
            range,
        })
    }

    /// Decodes groups from `cursor` on, and fills `output` with the atoms from `first_atom` on.
    fn decode_from(
        &self,
        window: &[u8],
        mut cursor: GroupCursor,
        first_atom: usize,
        output: &mut [[f32; 3]],
    ) -> Option<()> {
        let end = first_atom + output.len();
        let mut store_position = |atom: usize, position: [i32; 3]| {
            if let Some(output) = output.get_mut(atom.wrapping_sub(first_atom)) {
                *output = position.map(|x| x as f32 * self.scale);
            }
        };
        while cursor.atom < end {
            let atom = cursor.atom;
            let absolute = self.read_absolute_position(window, cursor.bit)?;
            let run = self.skip_group(window, &mut cursor)?;
            // The first two atoms of a group are swapped, which suits water.
            store_position(atom + run.len.min(1), absolute);
            let mut position = absolute;
            for index in 0..run.len {
                let delta = read_digits(
                    window,
                    run.bit + index * run.bits as usize,
                    run.bits,
                    [run.range; 3],
                );
                position = std::array::from_fn(|i| {
                    position[i].wrapping_add_unsigned(delta[i].wrapping_sub(run.range / 2))
                });
                store_position(atom + index + index.min(1), position);
            }
        }
        Some(())
    }

    /// Decodes the absolute position at `bit`. Returns `None` if it is outside the frame's bounds.
    #[inline(always)]
    fn read_absolute_position(&self, window: &[u8], mut bit: usize) -> Option<[i32; 3]> {
        let offsets = if self.is_mixed_radix {
            read_digits(window, bit, self.absolute_bits, self.ranges)
        } else {
            self.ranges.map(|range| {
                let value = load_bits(window, bit);
                let bits = range.ilog2() + 1;
                bit += bits as usize;
                (value >> (64 - bits)) as u32
            })
        };
        let is_inside = (0..3).all(|axis| offsets[axis] < self.ranges[axis]);
        is_inside.then(|| {
            std::array::from_fn(|axis| self.min[axis].wrapping_add_unsigned(offsets[axis]))
        })
    }
}

/// Loads at least 57 bits from `bit` on, most significant first.
#[inline(always)]
fn load_bits(window: &[u8], bit: usize) -> u64 {
    window[bit / 8..]
        .first_chunk()
        .map_or(0, |bytes| u64::from_be_bytes(*bytes))
        << (bit % 8)
}

/// Reads a little-endian integer of up to 56 `bits`, whose last byte has only the remaining bits.
#[inline(always)]
fn read_integer(window: &[u8], bit: usize, bits: u32) -> u64 {
    let bytes = load_bits(window, bit).swap_bytes();
    let full_byte_bits = bits / 8 * 8;
    bytes & ((1 << full_byte_bits) - 1)
        | ((bytes >> full_byte_bits & 0xff) >> (8 - bits % 8)) << full_byte_bits
}

/// Reads a mixed-radix integer, and returns its three digits.
#[inline(always)]
fn read_digits(window: &[u8], bit: usize, bits: u32, [_, middle, last]: [u32; 3]) -> [u32; 3] {
    let (rest, z) = if bits <= 56 {
        let number = read_integer(window, bit, bits);
        (number / u64::from(last), (number % u64::from(last)) as u32)
    } else {
        let number = u128::from(read_integer(window, bit, 56))
            | u128::from(read_integer(window, bit + 56, bits - 56)) << 56;
        (
            (number / u128::from(last)) as u64,
            (number % u128::from(last)) as u32,
        )
    };
    [
        (rest / u64::from(middle)) as u32,
        (rest % u64::from(middle)) as u32,
        z,
    ]
}
