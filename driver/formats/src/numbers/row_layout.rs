//! Converting stored rows of numbers to rows of another type and width.

use std::ops::Range;

use bytemuck::Pod;
use kohort_model::Result;
use num_traits::AsPrimitive;

use super::types::{ByteOrder, NumericType, NumericValue};

/// The stored format of a row, and the mapping of its columns to those of the output.
#[derive(Clone)]
pub struct RowLayout {
    pub numeric_type: NumericType,
    pub byte_order: ByteOrder,
    /// The number of columns in a stored row.
    pub width: usize,
    /// The stored columns to read.
    pub selected_columns: Range<usize>,
    /// The output column of the first selected column.
    pub output_column: usize,
}

impl RowLayout {
    /// Creates a layout that selects all columns.
    pub fn new(numeric_type: NumericType, byte_order: ByteOrder, width: usize) -> Self {
        Self {
            numeric_type,
            byte_order,
            width,
            selected_columns: 0..width,
            output_column: 0,
        }
    }

    /// The size of a stored row.
    pub fn row_bytes(&self) -> usize {
        self.width * self.numeric_type.byte_count()
    }

    /// Whether stored rows can be read directly into the output, up to byte order.
    pub fn matches<T: NumericValue, const W: usize>(&self) -> bool {
        self.numeric_type == T::NUMERIC_TYPE && self.width == W && self.selected_columns == (0..W)
    }

    /// Fills `output` from the stored rows that `read_bytes` writes to its buffer.
    pub fn fill<T: NumericValue, const W: usize>(
        &self,
        output: &mut [[T; W]],
        scratch: &mut Vec<u8>,
        read_bytes: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let is_in_place = self.matches::<T, W>();
        let bytes = if is_in_place {
            bytemuck::cast_slice_mut(output)
        } else {
            scratch.resize(output.len() * self.row_bytes(), 0);
            &mut scratch[..]
        };
        read_bytes(bytes)?;
        if self.byte_order != ByteOrder::NATIVE {
            swap_bytes(bytes, self.numeric_type.byte_count());
        }
        if !is_in_place {
            self.convert_rows(scratch, output.as_flattened_mut(), W);
        }
        Ok(())
    }

    /// Converts stored rows in native byte order to rows of `output_width` values.
    fn convert_rows<T: NumericValue>(&self, bytes: &[u8], output: &mut [T], output_width: usize) {
        let convert = match self.numeric_type {
            NumericType::U8 => Self::convert_from::<u8, T>,
            NumericType::U16 => Self::convert_from::<u16, T>,
            NumericType::U32 => Self::convert_from::<u32, T>,
            NumericType::U64 => Self::convert_from::<u64, T>,
            NumericType::I8 => Self::convert_from::<i8, T>,
            NumericType::I16 => Self::convert_from::<i16, T>,
            NumericType::I32 => Self::convert_from::<i32, T>,
            NumericType::I64 => Self::convert_from::<i64, T>,
            NumericType::F32 => Self::convert_from::<f32, T>,
            NumericType::F64 => Self::convert_from::<f64, T>,
        };
        convert(self, bytes, output, output_width);
    }

    fn convert_from<S: Pod + AsPrimitive<f64>, T: NumericValue>(
        &self,
        bytes: &[u8],
        output: &mut [T],
        output_width: usize,
    ) {
        let convert_value = |bytes: &[u8]| {
            let stored_value: S = bytemuck::pod_read_unaligned(&bytes[..size_of::<S>()]);
            T::cast(stored_value.as_())
        };
        if self.width == output_width && self.selected_columns == (0..output_width) {
            for (value, bytes) in output.iter_mut().zip(bytes.chunks_exact(size_of::<S>())) {
                *value = convert_value(bytes);
            }
            return;
        }
        let output_columns = self.output_column..output_width;
        for (column, output_column) in self.selected_columns.clone().zip(output_columns) {
            let stored_rows = bytes.chunks_exact(self.row_bytes());
            for (row, stored_row) in output.chunks_exact_mut(output_width).zip(stored_rows) {
                row[output_column] = convert_value(&stored_row[column * size_of::<S>()..]);
            }
        }
    }
}

/// Reverses the bytes of each number of `value_bytes` bytes.
fn swap_bytes(bytes: &mut [u8], value_bytes: usize) {
    match value_bytes {
        2 => map_values(bytes, |value| u16::from_be_bytes(value).to_le_bytes()),
        4 => map_values(bytes, |value| u32::from_be_bytes(value).to_le_bytes()),
        8 => map_values(bytes, |value| u64::from_be_bytes(value).to_le_bytes()),
        _ => {}
    }
}

/// Applies `transform` to each `N` bytes in place.
fn map_values<const N: usize>(bytes: &mut [u8], transform: impl Fn([u8; N]) -> [u8; N]) {
    let (values, _) = bytes.as_chunks_mut();
    for value in values {
        *value = transform(*value);
    }
}
