//! Mapping HDF5 datatypes to numeric types.

use hdf5::Datatype;
use hdf5::datatype::ByteOrder as HdfByteOrder;
use hdf5::types::{FloatSize, IntSize, TypeDescriptor};

use crate::numbers::{ByteOrder, NumericType, RowLayout};

/// Whether `f32` represents every value of `datatype` exactly.
pub(super) fn fits_f32(datatype: &Datatype) -> bool {
    datatype.size() <= 2
        || matches!(
            datatype.to_descriptor(),
            Ok(TypeDescriptor::Float(FloatSize::U4))
        )
}

/// Returns the layout of one value of `datatype`; `None` unless that is a standard numeric type, in
/// either byte order.
pub(super) fn detect_layout(datatype: &Datatype) -> Option<RowLayout> {
    let descriptor = datatype.to_descriptor().ok()?;
    let numeric_type = match descriptor {
        TypeDescriptor::Unsigned(IntSize::U1) => NumericType::U8,
        TypeDescriptor::Unsigned(IntSize::U2) => NumericType::U16,
        TypeDescriptor::Unsigned(IntSize::U4) => NumericType::U32,
        TypeDescriptor::Unsigned(IntSize::U8) => NumericType::U64,
        TypeDescriptor::Integer(IntSize::U1) => NumericType::I8,
        TypeDescriptor::Integer(IntSize::U2) => NumericType::I16,
        TypeDescriptor::Integer(IntSize::U4) => NumericType::I32,
        TypeDescriptor::Integer(IntSize::U8) => NumericType::I64,
        TypeDescriptor::Float(FloatSize::U4) => NumericType::F32,
        TypeDescriptor::Float(FloatSize::U8) => NumericType::F64,
        _ => return None,
    };
    let byte_order = match datatype.byte_order() {
        HdfByteOrder::BigEndian => ByteOrder::BigEndian,
        _ => ByteOrder::LittleEndian,
    };
    let standard_type = Datatype::from_descriptor(&descriptor)
        .ok()?
        .with_byte_order(datatype.byte_order())
        .ok()?;
    (standard_type == *datatype).then(|| RowLayout::new(numeric_type, byte_order, 1))
}
