//! The GSD container, versions 1 and 2: named arrays for each frame, located through an index.

use std::collections::BTreeMap;
use std::path::Path;

use kohort_model::{Context, Error, Result, ensure};

use crate::gsd::{self, decode_chunk_type};
use crate::numbers::{ByteOrder, NumericValue, StoredArray};
use crate::source::binary::file::BinaryFile;

const ENTRY_BYTES: u64 = gsd::INDEX_ENTRY_BYTES as u64;
const NAME_BYTES: u64 = gsd::NAME_BYTES as u64;
/// The offset in the header of the application's name, which the schema's name follows.
const APPLICATION_OFFSET: u64 = 48;
/// The limit on the name list, in units of `NAME_BYTES`. Name ids have 16 bits.
const MAX_NAME_CAPACITY: u64 = 1 << 18;

/// An array of one frame.
#[derive(Clone)]
pub(super) struct GsdChunk {
    pub array: StoredArray,
    pub row_count: u64,
}

/// The chunks of one frame, by name.
pub(super) type FrameChunks = BTreeMap<String, GsdChunk>;

struct IndexEntry<'a> {
    frame_index: u64,
    name: &'a str,
    chunk: GsdChunk,
    is_within_file: bool,
}

/// The start of a frame in the index.
#[derive(Clone, Copy, Default)]
pub(super) struct IndexCursor {
    pub frame_index: u64,
    entry_index: u64,
}

/// An open GSD file.
pub(super) struct GsdContainer {
    pub file: BinaryFile,
    /// The program that wrote the file.
    pub application: String,
    pub schema: String,
    pub schema_version: u32,
    names: Vec<String>,
    index_offset: u64,
    /// The number of allocated entries. Those in use come first, sorted by frame.
    index_capacity: u64,
}

impl GsdContainer {
    pub fn open(path: &Path) -> Result<Self> {
        let file = BinaryFile::open(path, ByteOrder::LittleEndian)?;
        let mut header = file.read_header(8, 40)?;
        let index_offset = header.read_unsigned(8);
        let index_capacity = header.read_unsigned(8);
        let names_offset = header.read_unsigned(8);
        let name_capacity = header.read_unsigned(8);
        // The upper half of each version is its major number.
        let schema_version = header.read_u32() >> 16;
        let version = header.read_u32() >> 16;
        ensure!(
            version <= 2,
            "this is version {version} of GSD; versions 1 and 2 are known"
        );
        file.check_range(index_offset, ENTRY_BYTES)
            .context("its index is missing")?;

        let name_list = file
            .read_bytes(
                names_offset,
                name_capacity.min(MAX_NAME_CAPACITY) * NAME_BYTES,
            )
            .context("its list of names is missing")?;
        let names = match version {
            2 => name_list
                .split(|&byte| byte == 0)
                .map(decode_c_string)
                .take_while(|name| !name.is_empty())
                .collect(),
            _ => name_list
                .chunks(gsd::NAME_BYTES)
                .map(decode_c_string)
                .collect(),
        };
        let application = file.read_bytes(APPLICATION_OFFSET, NAME_BYTES)?;
        let schema = file.read_bytes(APPLICATION_OFFSET + NAME_BYTES, NAME_BYTES)?;
        Ok(Self {
            file,
            application: decode_c_string(&application),
            schema: decode_c_string(&schema),
            schema_version,
            names,
            index_offset,
            index_capacity,
        })
    }

    /// Reads an entry of the index. Returns `None` after the last one.
    fn read_entry(&self, entry_index: u64) -> Result<Option<IndexEntry<'_>>> {
        if entry_index >= self.index_capacity {
            return Ok(None);
        }
        let entry_offset = self.index_offset + entry_index * ENTRY_BYTES;
        let mut fields = self.file.read_header(entry_offset, ENTRY_BYTES)?;
        let frame_index = fields.read_unsigned(8);
        let row_count = fields.read_unsigned(8);
        let offset = fields.read_unsigned(8);
        let width = fields.read_unsigned(4);
        let name_id = fields.read_unsigned(2);
        let type_code = fields.read_unsigned(1);
        if offset == 0 {
            return Ok(None);
        }
        let describe_damage = || format!("the index is damaged at byte {entry_offset}");
        let max_frame_count = self
            .index_capacity
            .min(self.file.byte_count() / ENTRY_BYTES);
        ensure!(
            frame_index < max_frame_count && width > 0,
            "{}",
            describe_damage()
        );
        let name = self
            .names
            .get(name_id as usize)
            .with_context(describe_damage)?;
        let numeric_type = decode_chunk_type(type_code).with_context(describe_damage)?;
        let array = self.file.locate_array(offset, numeric_type, width as usize);
        let end_offset = row_count
            .saturating_mul(array.layout.row_bytes() as u64)
            .saturating_add(offset);
        Ok(Some(IndexEntry {
            frame_index,
            name,
            chunk: GsdChunk { array, row_count },
            is_within_file: end_offset <= self.file.byte_count(),
        }))
    }

    /// Whether frames follow the one at `cursor` and are all complete, which rules out truncation.
    fn has_later_frames(&self, cursor: IndexCursor) -> bool {
        let mut later_entries = (cursor.entry_index..)
            .map_while(|entry_index| self.read_entry(entry_index).ok()?)
            .filter(|entry| entry.frame_index > cursor.frame_index)
            .peekable();
        later_entries.peek().is_some() && later_entries.all(|entry| entry.is_within_file)
    }

    /// Lists the chunks of the frame at `cursor`, and advances it. Returns `None` at the end.
    pub fn read_frame_index(&self, cursor: &mut IndexCursor) -> Result<Option<FrameChunks>> {
        let mut entry_index = cursor.entry_index;
        if self.read_entry(entry_index)?.is_none() {
            return Ok(None);
        }
        let mut chunks = FrameChunks::new();
        while let Some(entry) = self.read_entry(entry_index)?
            && entry.frame_index <= cursor.frame_index
        {
            ensure!(
                entry.frame_index == cursor.frame_index,
                "the index is damaged: its frames are out of order"
            );
            if !entry.is_within_file {
                ensure!(
                    !self.has_later_frames(*cursor),
                    "the index is damaged: it claims {} rows of {} past the end",
                    entry.chunk.row_count,
                    entry.name
                );
                return Err(Error::Truncated);
            }
            chunks.insert(entry.name.into(), entry.chunk);
            entry_index += 1;
        }
        cursor.frame_index += 1;
        cursor.entry_index = entry_index;
        Ok(Some(chunks))
    }

    /// Reads the `chunk` called `name`, which must have exactly `N` numbers.
    pub fn read_values<T: NumericValue, const N: usize>(
        &self,
        name: &str,
        chunk: &GsdChunk,
    ) -> Result<[T; N]> {
        let StoredArray { offset, layout } = &chunk.array;
        let count = chunk.row_count * layout.width as u64;
        ensure!(
            count == N as u64,
            "{name} has {count} numbers instead of {N}"
        );
        let array = self.file.locate_array(*offset, layout.numeric_type, N);
        let mut values = [[T::default(); N]];
        self.file.read_rows(&[array], 0, &mut values)?;
        Ok(values[0])
    }

    /// Reads each row of `chunk` as a string.
    pub fn read_strings(&self, chunk: &GsdChunk) -> Result<Vec<String>> {
        let row_bytes = chunk.array.layout.row_bytes();
        let bytes = self
            .file
            .read_bytes(chunk.array.offset, chunk.row_count * row_bytes as u64)?;
        Ok(bytes.chunks(row_bytes).map(decode_c_string).collect())
    }
}

/// Returns the text before the first zero byte.
fn decode_c_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}
