//! The Fortran records of a DCD file.

use std::path::Path;

use kohort_model::{Context, Result, ensure};

use crate::numbers::ByteOrder;
use crate::source::binary::file::BinaryFile;

/// The size of the first record: `CORD` and 20 integers.
pub const CONTROL_BYTES: u64 = 84;
const TITLE_LINE_BYTES: u64 = 80;

/// Returns the size and byte order of the record markers, if `prefix` starts a DCD file.
pub fn detect_marker_format(prefix: &[u8]) -> Option<(u64, ByteOrder)> {
    for marker_bytes in [4, 8] {
        for byte_order in [ByteOrder::LittleEndian, ByteOrder::BigEndian] {
            let mut marker = CONTROL_BYTES.to_le_bytes()[..marker_bytes as usize].to_vec();
            if byte_order == ByteOrder::BigEndian {
                marker.reverse();
            }
            if let Some(record) = prefix.strip_prefix(&marker[..])
                && (record.starts_with(b"CORD") || record.starts_with(b"VELD"))
            {
                return Some((marker_bytes, byte_order));
            }
        }
    }
    None
}

/// A cursor in a file of Fortran records.
pub struct RecordReader {
    pub file: BinaryFile,
    pub marker_bytes: u64,
    /// The offset of the next record's leading marker.
    pub offset: u64,
}

impl RecordReader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = BinaryFile::open(path, ByteOrder::LittleEndian)?;
        let (marker_bytes, byte_order) =
            detect_marker_format(&file.read_bytes(0, 12)?).context("this is not a DCD file")?;
        Ok(Self {
            file: file.with_byte_order(byte_order),
            marker_bytes,
            offset: 0,
        })
    }

    /// Checks the markers of a record of `byte_count` bytes, and returns the offset of its data.
    pub fn consume_record(&mut self, byte_count: u64) -> Result<u64> {
        let data_offset = self.offset + self.marker_bytes;
        for offset in [self.offset, data_offset.saturating_add(byte_count)] {
            let mut marker = self.file.read_header(offset, self.marker_bytes)?;
            let marked_count = marker.read_unsigned(self.marker_bytes);
            ensure!(
                marked_count == byte_count,
                "the file is damaged at byte {offset}: a record of {byte_count} bytes is marked \
                 as {marked_count}"
            );
        }
        self.offset = data_offset + byte_count + self.marker_bytes;
        Ok(data_offset)
    }

    /// Consumes the title record, and returns its first line.
    pub fn read_title(&mut self) -> Result<String> {
        // MDAnalysis has written wrong markers for this record, so its line count is used instead.
        let data_offset = self.offset + self.marker_bytes;
        let line_count = u64::from(self.file.read_header(data_offset, 4)?.read_u32());
        let line_bytes = TITLE_LINE_BYTES * line_count.min(1);
        let line = self.file.read_bytes(data_offset + 4, line_bytes)?;
        self.offset += 2 * self.marker_bytes + 4 + TITLE_LINE_BYTES * line_count;
        Ok(String::from_utf8_lossy(&line).into())
    }

    pub fn read_atom_count(&mut self) -> Result<u64> {
        let offset = self.consume_record(4)?;
        let atom_count = u64::from(self.file.read_header(offset, 4)?.read_u32());
        let file_bytes = self.file.byte_count();
        ensure!(
            atom_count > 0 && 12 * atom_count < file_bytes,
            "it claims {atom_count} atoms, but has only {file_bytes} bytes"
        );
        Ok(atom_count)
    }
}
