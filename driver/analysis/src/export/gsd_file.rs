//! The file layer of GSD 2.0: a header, named chunks for each frame, their index and their names.

use std::io::{Seek, SeekFrom, Write};
use std::iter::repeat;

use bytemuck::{Pod, cast_slice};
use kohort_formats::gsd::{ChunkType, HEADER_BYTES, HOOMD_SCHEMA, MAGIC, NAME_BYTES};
use kohort_model::{Context, Result};

const FILE_VERSION: u32 = 2 << 16;
const SCHEMA_VERSION: u32 = 1 << 16 | 4;

/// An element type of a chunk.
pub(super) trait ChunkElement: Pod {
    const CHUNK_TYPE: ChunkType;
}

macro_rules! impl_chunk_element {
    ($($element:ty => $variant:ident),*) => {$(
        impl ChunkElement for $element {
            const CHUNK_TYPE: ChunkType = ChunkType::$variant;
        }
    )*};
}
impl_chunk_element!(u32 => U32, u64 => U64, i8 => I8, i64 => I64, f32 => F32, f64 => F64);

/// The index is sorted by frame, and then by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ChunkEntry {
    frame_index: u64,
    name_id: u16,
    row_count: u64,
    offset: u64,
    width: u32,
    type_code: u8,
}

impl ChunkEntry {
    fn to_bytes(&self) -> Vec<u8> {
        let fields: [&[u8]; 6] = [
            &self.frame_index.to_le_bytes(),
            &self.row_count.to_le_bytes(),
            &self.offset.to_le_bytes(),
            &self.width.to_le_bytes(),
            &self.name_id.to_le_bytes(),
            &[self.type_code, 0],
        ];
        fields.concat()
    }
}

pub(super) struct GsdWriter<W> {
    writer: W,
    end_offset: u64,
    frame_index: u64,
    chunk_names: Vec<String>,
    index: Vec<ChunkEntry>,
}

impl<W: Write + Seek> GsdWriter<W> {
    /// Reserves the header, which [`Self::finish`] writes.
    pub fn new(mut writer: W) -> Result<Self> {
        writer.write_all(&[0; HEADER_BYTES])?;
        Ok(Self {
            writer,
            end_offset: HEADER_BYTES as u64,
            frame_index: 0,
            chunk_names: Vec::new(),
            index: Vec::new(),
        })
    }

    /// Writes rows of `width` values to the current frame. An empty chunk is omitted.
    pub fn write_chunk<T: ChunkElement>(
        &mut self,
        name: &str,
        width: usize,
        values: &[T],
    ) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let name_id = self.intern_name(name)?;
        self.index.push(ChunkEntry {
            frame_index: self.frame_index,
            name_id,
            row_count: (values.len() / width) as u64,
            offset: self.end_offset,
            width: width as u32,
            type_code: T::CHUNK_TYPE as u8,
        });
        self.end_offset += size_of_val(values) as u64;
        Ok(self.writer.write_all(cast_slice(values))?)
    }

    /// Writes a chunk with one null-terminated string in each row.
    pub fn write_strings(&mut self, name: &str, strings: &[String]) -> Result<()> {
        let width = strings.iter().map(String::len).max().unwrap_or_default() + 1;
        let bytes: Vec<u8> = strings
            .iter()
            .flat_map(|text| pad_with_nulls(text, width))
            .collect();
        self.write_chunk::<i8>(name, width, cast_slice(&bytes))
    }

    pub fn end_frame(&mut self) {
        self.frame_index += 1;
    }

    /// Writes the index, the name list and the header.
    pub fn finish(mut self) -> Result<()> {
        self.index.sort_unstable();
        let index_bytes: Vec<_> = self.index.iter().flat_map(ChunkEntry::to_bytes).collect();
        let names = self.chunk_names.join("\0");
        // An empty name terminates the list.
        let name_list = pad_with_nulls(&names, (names.len() + 2).next_multiple_of(NAME_BYTES));
        self.writer.write_all(&index_bytes)?;
        self.writer.write_all(&name_list)?;
        let offsets_and_counts = [
            self.end_offset,
            self.index.len() as u64,
            self.end_offset + index_bytes.len() as u64,
            (name_list.len() / NAME_BYTES) as u64,
        ];
        let header = [
            &MAGIC.to_le_bytes()[..],
            cast_slice(&offsets_and_counts),
            cast_slice(&[SCHEMA_VERSION, FILE_VERSION]),
            &pad_with_nulls(concat!("kohort ", env!("CARGO_PKG_VERSION")), NAME_BYTES),
            &pad_with_nulls(HOOMD_SCHEMA, NAME_BYTES),
        ];
        self.writer.seek(SeekFrom::Start(0))?;
        Ok(self.writer.write_all(&header.concat())?)
    }

    /// Returns the index of `name` in the name list, to which a new name is appended.
    fn intern_name(&mut self, name: &str) -> Result<u16> {
        let existing_id = self
            .chunk_names
            .iter()
            .position(|existing| existing == name);
        let name_id = existing_id.unwrap_or(self.chunk_names.len());
        if existing_id.is_none() {
            self.chunk_names.push(name.into());
        }
        u16::try_from(name_id).context("a .gsd file holds at most 65536 chunk names")
    }
}

fn pad_with_nulls(text: &str, byte_count: usize) -> Vec<u8> {
    text.bytes().chain(repeat(0)).take(byte_count).collect()
}
