//! Rows of binary numbers, of any type and byte order.

mod row_layout;
mod stored_array;
mod types;

pub(crate) use self::row_layout::RowLayout;
pub(crate) use self::stored_array::{ROWS_PER_TASK, StoredArray, read_rows};
pub(crate) use self::types::{ByteOrder, NumericType, NumericValue};
