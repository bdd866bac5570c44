//! Bounds-checked reads from a binary file that may be truncated.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use kohort_model::frame::{InputCell, PositionBuffer, resize_buffer};
use kohort_model::{Context, Error, Result};

use crate::numbers::{ByteOrder, NumericType, NumericValue, RowLayout, StoredArray, read_rows};
use crate::read_ahead::FrameFile;
use crate::source::cells::create_periodic_cell;

/// An open file with a known size and byte order.
pub(super) struct BinaryFile {
    file: FrameFile,
    byte_count: u64,
    byte_order: ByteOrder,
}

impl BinaryFile {
    pub fn open(path: &Path, byte_order: ByteOrder) -> Result<Self> {
        let file = File::open(path)?;
        Ok(Self {
            byte_count: file.metadata()?.len(),
            file: FrameFile::new(file),
            byte_order,
        })
    }

    pub fn with_byte_order(self, byte_order: ByteOrder) -> Self {
        Self { byte_order, ..self }
    }

    /// The size of the file when it was opened.
    pub fn byte_count(&self) -> u64 {
        self.byte_count
    }

    /// Returns `offset + byte_count`, or [`Error::Truncated`] if that is past the end of the file.
    pub fn check_range(&self, offset: u64, byte_count: u64) -> Result<u64> {
        offset
            .checked_add(byte_count)
            .filter(|&end| end <= self.byte_count)
            .ok_or(Error::Truncated)
    }

    /// Reads `byte_count` bytes at `offset`, or fails with [`Error::Truncated`].
    pub fn read_bytes(&self, offset: u64, byte_count: u64) -> Result<Vec<u8>> {
        self.check_range(offset, byte_count)?;
        let mut bytes = vec![0; byte_count as usize];
        self.file
            .untracked()
            .read_exact_at(&mut bytes, offset)
            .with_context(|| format!("at byte {offset}"))?;
        Ok(bytes)
    }

    /// [`Self::read_bytes`] for bytes that are decoded as consecutive numbers.
    pub fn read_header(&self, offset: u64, byte_count: u64) -> Result<HeaderReader> {
        Ok(HeaderReader {
            bytes: self.read_bytes(offset, byte_count)?.into_iter(),
            byte_order: self.byte_order,
        })
    }

    /// Marks the end of a frame's reads, and starts prefetching the next frame.
    pub fn end_frame(&self) {
        self.file.end_frame();
    }

    /// Describes an array at `offset` whose rows have `width` numbers in the file's byte order.
    pub fn locate_array(
        &self,
        offset: u64,
        numeric_type: NumericType,
        width: usize,
    ) -> StoredArray {
        StoredArray {
            offset,
            layout: RowLayout::new(numeric_type, self.byte_order, width),
        }
    }

    /// Fills `output` from the rows of `arrays`, starting at `first_row`.
    pub fn read_rows<T: NumericValue, const W: usize>(
        &self,
        arrays: &[StoredArray],
        first_row: usize,
        output: &mut [[T; W]],
    ) -> Result<()> {
        read_rows(&self.file, arrays, first_row, output)
    }

    /// Reads one number from each of the `rows` of `array`.
    pub fn read_scalars<T: NumericValue>(
        &self,
        array: StoredArray,
        rows: &Range<usize>,
        output: &mut Vec<T>,
    ) -> Result<()> {
        let output = resize_buffer(output, rows.len())?;
        self.read_rows::<T, 1>(&[array], rows.start, bytemuck::cast_slice_mut(output))
    }

    /// Reads the positions of `atoms` in their stored precision.
    pub fn read_positions(
        &self,
        array: StoredArray,
        atoms: &Range<usize>,
        output: &mut PositionBuffer,
    ) -> Result<()> {
        if array.layout.numeric_type == NumericType::F32 {
            self.read_rows(&[array], atoms.start, output.resize_single(atoms.len())?)
        } else {
            self.read_rows(&[array], atoms.start, output.resize_double(atoms.len())?)
        }
    }

    /// Reads the velocities of `atoms`. Without an `array`, `output` becomes empty.
    pub fn read_velocities(
        &self,
        array: Option<StoredArray>,
        atoms: &Range<usize>,
        output: &mut Vec<[f32; 3]>,
    ) -> Result<()> {
        let Some(array) = array else {
            output.clear();
            return Ok(());
        };
        self.read_rows(&[array], atoms.start, resize_buffer(output, atoms.len())?)
    }
}

/// Decodes the consecutive numbers of a header. Numbers past its end are zero.
pub(super) struct HeaderReader {
    bytes: std::vec::IntoIter<u8>,
    byte_order: ByteOrder,
}

impl HeaderReader {
    /// Reads an unsigned integer of `byte_count` bytes, at most 8.
    pub fn read_unsigned(&mut self, byte_count: u64) -> u64 {
        let bytes = self.bytes.by_ref().take(byte_count as usize).map(u64::from);
        match self.byte_order {
            ByteOrder::BigEndian => bytes.fold(0, |value, byte| value << 8 | byte),
            ByteOrder::LittleEndian => bytes
                .enumerate()
                .fold(0, |value, (index, byte)| value | byte << (8 * index)),
        }
    }

    pub fn read_u32(&mut self) -> u32 {
        self.read_unsigned(4) as u32
    }

    pub fn read_u32_array<const N: usize>(&mut self) -> [u32; N] {
        std::array::from_fn(|_| self.read_u32())
    }

    /// Reads a float of `float_bytes` bytes, 4 or 8.
    pub fn read_float(&mut self, float_bytes: u64) -> f64 {
        if float_bytes == 4 {
            f32::from_bits(self.read_u32()).into()
        } else {
            f64::from_bits(self.read_unsigned(8))
        }
    }

    pub fn read_float_array<const N: usize>(&mut self, float_bytes: u64) -> [f64; N] {
        std::array::from_fn(|_| self.read_float(float_bytes))
    }

    /// Reads a cell as GROMACS stores it: three edges of three floats.
    pub fn read_cell(&mut self, float_bytes: u64) -> Option<InputCell> {
        create_periodic_cell(std::array::from_fn(|_| self.read_float_array(float_bytes)))
    }
}
