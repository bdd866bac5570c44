//! The constants of the GSD container, shared by its reader and its writer.

use crate::numbers::NumericType;

/// The first eight bytes of a file, in little-endian order.
pub const MAGIC: u64 = 0x65DF_65DF_65DF_65DF;
/// The size of the file header.
pub const HEADER_BYTES: usize = 256;
/// The size of an entry of the index.
pub const INDEX_ENTRY_BYTES: usize = 32;
/// The size of each name in the header, and the unit in which the name list is allocated.
pub const NAME_BYTES: usize = 64;
/// The name of HOOMD-blue's schema.
pub const HOOMD_SCHEMA: &str = "hoomd";

/// The element type of a chunk. The discriminant is the code in the chunk's index entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are named after Rust's types")]
pub enum ChunkType {
    U8 = 1,
    U16 = 2,
    U32 = 3,
    U64 = 4,
    I8 = 5,
    I16 = 6,
    I32 = 7,
    I64 = 8,
    F32 = 9,
    F64 = 10,
    Character = 11,
}

/// Returns the numeric type that the [`ChunkType`] with this `code` is read as.
pub(crate) fn decode_chunk_type(code: u64) -> Option<NumericType> {
    const TYPES: [(ChunkType, NumericType); 11] = [
        (ChunkType::U8, NumericType::U8),
        (ChunkType::U16, NumericType::U16),
        (ChunkType::U32, NumericType::U32),
        (ChunkType::U64, NumericType::U64),
        (ChunkType::I8, NumericType::I8),
        (ChunkType::I16, NumericType::I16),
        (ChunkType::I32, NumericType::I32),
        (ChunkType::I64, NumericType::I64),
        (ChunkType::F32, NumericType::F32),
        (ChunkType::F64, NumericType::F64),
        (ChunkType::Character, NumericType::U8),
    ];
    TYPES
        .into_iter()
        .find(|&(chunk_type, _)| chunk_type as u64 == code)
        .map(|(_, numeric_type)| numeric_type)
}
