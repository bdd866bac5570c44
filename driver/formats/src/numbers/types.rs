//! The types and byte orders in which numbers are stored.

use bytemuck::Pod;
use num_traits::AsPrimitive;

/// A type that numbers are stored in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumericType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl NumericType {
    /// The size of one number.
    pub fn byte_count(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

/// A type that numbers are read as.
pub trait NumericValue: hdf5::H5Type + Pod + Default + Send + Sync {
    /// The corresponding stored type.
    const NUMERIC_TYPE: NumericType;

    /// Converts `value` as the `as` operator does.
    fn cast(value: f64) -> Self;
}

macro_rules! impl_numeric_value {
    ($($type:ty: $numeric_type:ident),*) => {$(
        impl NumericValue for $type {
            const NUMERIC_TYPE: NumericType = NumericType::$numeric_type;

            #[inline]
            fn cast(value: f64) -> Self {
                value.as_()
            }
        }
    )*};
}
impl_numeric_value!(f32: F32, f64: F64, i32: I32, u32: U32, i64: I64);

/// The order of the bytes of a stored number.
#[derive(Clone, Copy, PartialEq)]
pub enum ByteOrder {
    LittleEndian,
    BigEndian,
}

impl ByteOrder {
    /// The byte order of the target processor.
    pub const NATIVE: Self = if cfg!(target_endian = "big") {
        Self::BigEndian
    } else {
        Self::LittleEndian
    };
}
