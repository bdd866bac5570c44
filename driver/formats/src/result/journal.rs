//! The format of `RESULT.partial`: a signature, a version, and checksummed blocks.
//!
//! `docs/results.md` specifies the layout.

use std::fs::File;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use kohort_model::record::{Outliers, Record, RunMetadata};
use kohort_model::{Context, FormatVersion, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const _: () = assert!(
    cfg!(target_endian = "little"),
    "the journal's arrays are little-endian"
);

const SIGNATURE: &[u8; 12] = b"KOHORT JOURN";
/// The signature and the version.
const PREAMBLE_BYTES: usize = SIGNATURE.len() + size_of::<u32>();
/// A block starts with its length, that length's checksum, and its content's checksum.
const BLOCK_PREFIX_BYTES: usize = 16;
/// Enough for the JSON line of a typical record. For a longer line, the entire block is read.
const METADATA_READ_BYTES: usize = 2048;

/// The first block.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JournalHeader {
    #[serde(rename = "prologue")]
    pub run_metadata: RunMetadata,
    /// The number of preceding frames, which are in the finished result that the journal extends.
    #[serde(rename = "earlier_frames")]
    pub earlier_frame_count: u64,
    /// [`Record::compute_checksum`] of the last of those frames. Version 0.1.0 did not store it.
    pub earlier_checksum: Option<u32>,
    /// Whether the run may replace a file at the result's path. Version 0.1.0 did not store it.
    pub is_forced: Option<bool>,
}

/// Encodes the preamble and the `header`.
pub(super) fn encode_header(header: &JournalHeader) -> Result<Vec<u8>> {
    let version = u32::from(header.run_metadata.format_version);
    let mut bytes = [SIGNATURE, &version.to_le_bytes()[..]].concat();
    encode_block(header, &[], &mut bytes)?;
    Ok(bytes)
}

/// Appends the block of `record` to `bytes`.
pub(super) fn encode_record(record: &Record, bytes: &mut Vec<u8>) -> Result<()> {
    let mut arrays: Vec<&[u8]> = vec![
        cast_slice(&record.position),
        cast_slice(&record.site),
        cast_slice(&record.count),
    ];
    for field in &record.fields {
        arrays.push(cast_slice(&field.values));
    }
    let outliers = &record.outliers;
    arrays.extend([
        cast_slice::<_, u8>(&outliers.position),
        cast_slice(&outliers.velocity),
        cast_slice(&outliers.mass),
        cast_slice(&outliers.id),
        cast_slice(&outliers.neuron),
    ]);
    encode_block(record, &arrays, bytes)
}

fn encode_block(metadata: &impl Serialize, arrays: &[&[u8]], bytes: &mut Vec<u8>) -> Result<()> {
    let start = bytes.len();
    bytes.extend([0; BLOCK_PREFIX_BYTES]);
    serde_json::to_writer(&mut *bytes, metadata)?;
    bytes.push(b'\n');
    for array in arrays {
        bytes.extend_from_slice(array);
    }
    let (prefix, content) = bytes[start..].split_at_mut(BLOCK_PREFIX_BYTES);
    let length = (content.len() as u64).to_le_bytes();
    prefix[..8].copy_from_slice(&length);
    prefix[8..12].copy_from_slice(&crc32fast::hash(&length).to_le_bytes());
    prefix[12..].copy_from_slice(&crc32fast::hash(content).to_le_bytes());
    Ok(())
}

/// Whether `file` starts with a journal's signature.
pub(super) fn is_journal(file: &File) -> bool {
    let mut signature = [0; SIGNATURE.len()];
    file.read_exact_at(&mut signature, 0).is_ok() && &signature == SIGNATURE
}

/// The complete and valid frames of a journal.
pub(super) struct JournalReader {
    file: File,
    pub header: JournalHeader,
    /// The offset of each frame's block, followed by the end of the last.
    offsets: Vec<u64>,
    /// Whether a block with a wrong checksum follows, rather than nothing or a truncated block.
    pub is_damaged: bool,
}

impl JournalReader {
    /// Verifies every block. Returns `None` if the file ends before the header does.
    pub fn open(file: File) -> Result<Option<Self>> {
        let mut preamble = vec![0; file.metadata()?.len().min(PREAMBLE_BYTES as u64) as usize];
        file.read_exact_at(&mut preamble, 0)?;
        let signature = &preamble[..preamble.len().min(SIGNATURE.len())];
        ensure!(
            SIGNATURE.starts_with(signature),
            "it is not a journal of kohort's"
        );
        let Some(version) = preamble.get(SIGNATURE.len()..PREAMBLE_BYTES) else {
            return Ok(None);
        };
        FormatVersion::try_from(pod_read_unaligned::<u32>(version))?;
        let content = match read_block(&file, PREAMBLE_BYTES as u64)? {
            JournalBlock::Valid(content) => content,
            JournalBlock::Truncated => return Ok(None),
            JournalBlock::Damaged => bail!("its header is damaged: the checksum does not match"),
        };
        let (header, _) = decode_metadata::<JournalHeader>(&content)?;
        header.run_metadata.lattice()?;
        let mut journal = Self {
            file,
            header,
            offsets: vec![(PREAMBLE_BYTES + BLOCK_PREFIX_BYTES + content.len()) as u64],
            is_damaged: false,
        };
        journal.refresh()?;
        Ok(Some(journal))
    }

    /// Indexes the frames that have been appended since the last call.
    pub fn refresh(&mut self) -> Result<()> {
        loop {
            let offset = self.end_offset();
            let block = read_block(&self.file, offset)?;
            let JournalBlock::Valid(content) = block else {
                self.is_damaged = matches!(block, JournalBlock::Damaged);
                return Ok(());
            };
            let block_bytes = BLOCK_PREFIX_BYTES + content.len();
            self.offsets.push(offset + block_bytes as u64);
        }
    }

    pub fn frame_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The offset at which the valid frames end.
    pub fn end_offset(&self) -> u64 {
        self.offsets[self.frame_count()]
    }

    /// Reads the record of `frame`, usually without its arrays, which is much faster.
    pub fn read_metadata(&self, frame: usize) -> Result<Record> {
        let content_offset = self.offsets[frame] + BLOCK_PREFIX_BYTES as u64;
        let content_bytes = (self.offsets[frame + 1] - content_offset) as usize;
        let mut content = vec![0; content_bytes.min(METADATA_READ_BYTES)];
        self.file.read_exact_at(&mut content, content_offset)?;
        match decode_metadata(&content) {
            Ok((record, _)) => Ok(record),
            Err(_) => self.read_record(frame),
        }
    }

    /// Reads the complete record of `frame`.
    pub fn read_record(&self, frame: usize) -> Result<Record> {
        let offset = self.offsets[frame];
        let JournalBlock::Valid(content) = read_block(&self.file, offset)? else {
            bail!("the block at byte {offset} has changed since the journal was opened")
        };
        let (mut record, mut arrays) = decode_metadata::<Record>(&content)?;
        let neuron_count = self.header.run_metadata.neuron_count();
        record.position = take_array(&mut arrays, neuron_count)?;
        record.site = take_array(&mut arrays, neuron_count)?;
        record.count = take_array(&mut arrays, neuron_count)?;
        for field in &mut record.fields {
            field.values = take_array(&mut arrays, neuron_count.saturating_mul(field.width))?;
        }
        let outlier_count = record.metadata.stored_outlier_count;
        record.outliers = Outliers {
            position: take_array(&mut arrays, outlier_count)?,
            velocity: take_array(&mut arrays, outlier_count)?,
            mass: take_array(&mut arrays, outlier_count)?,
            id: take_array(&mut arrays, outlier_count)?,
            neuron: take_array(&mut arrays, outlier_count)?,
        };
        Ok(record)
    }
}

enum JournalBlock {
    Valid(Vec<u8>),
    /// The file ends before the block does.
    Truncated,
    /// A checksum does not match.
    Damaged,
}

fn read_block(file: &File, offset: u64) -> Result<JournalBlock> {
    let content_offset = offset + BLOCK_PREFIX_BYTES as u64;
    let Some(remaining_bytes) = file.metadata()?.len().checked_sub(content_offset) else {
        return Ok(JournalBlock::Truncated);
    };
    let mut prefix = [0; BLOCK_PREFIX_BYTES];
    file.read_exact_at(&mut prefix, offset)?;
    let length: u64 = pod_read_unaligned(&prefix[..8]);
    let [length_checksum, content_checksum]: [u32; 2] = pod_read_unaligned(&prefix[8..]);
    if crc32fast::hash(&prefix[..8]) != length_checksum {
        return Ok(JournalBlock::Damaged);
    }
    if length > remaining_bytes {
        return Ok(JournalBlock::Truncated);
    }
    let mut content = vec![0; length as usize];
    file.read_exact_at(&mut content, content_offset)?;
    if crc32fast::hash(&content) != content_checksum {
        return Ok(JournalBlock::Damaged);
    }
    Ok(JournalBlock::Valid(content))
}

/// Decodes the JSON line with which `content` starts, and returns it with the remaining bytes.
fn decode_metadata<T: DeserializeOwned>(content: &[u8]) -> Result<(T, &[u8])> {
    let line_end = memchr::memchr(b'\n', content).context("a block has no JSON line")?;
    let metadata = serde_json::from_slice(&content[..line_end])?;
    Ok((metadata, &content[line_end + 1..]))
}

/// Removes an array of `length` elements from the start of `bytes`.
fn take_array<T: Pod>(bytes: &mut &[u8], length: usize) -> Result<Vec<T>> {
    let array = bytes
        .split_off(..length.saturating_mul(size_of::<T>()))
        .with_context(|| format!("a block ends within an array of {length} elements"))?;
    Ok(bytemuck::pod_collect_to_vec(array))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use kohort_model::record::Field;

    use super::*;

    fn create_record(step: i64) -> Record {
        let mut record = Record {
            position: vec![[1.0, 2.0, 3.0]; 2],
            site: vec![[4.0, 5.0, 6.0]; 2],
            count: vec![7, 8],
            fields: vec![Field {
                name: "tensor".into(),
                width: 6,
                values: (0..12_u8).map(f32::from).collect(),
            }],
            outliers: Outliers {
                position: vec![[0.5, 1.5, 2.5]],
                velocity: vec![[3.5, 4.5, 5.5]],
                mass: vec![6.5],
                id: vec![1 << 40],
                neuron: vec![1],
            },
            ..Record::default()
        };
        record.metadata.stored_outlier_count = 1;
        record.metadata.step = step;
        record
    }

    /// Returns a journal of two frames, and the offset of each frame's block.
    fn encode_journal() -> (Vec<u8>, [usize; 2]) {
        let header = JournalHeader {
            run_metadata: RunMetadata {
                program: "0.0.0".into(),
                format_version: FormatVersion::LATEST,
                dimension: None,
                config: Default::default(),
                requested_neuron_count: None,
                is_grid_requested: true,
                grid: [2, 1, 1],
                units: Default::default(),
                shift: [0.0; 3],
                first_digest: 0,
                first_fingerprint: None,
            },
            earlier_frame_count: 0,
            earlier_checksum: None,
            is_forced: None,
        };
        let mut bytes = encode_header(&header).unwrap();
        let mut offsets = [0; 2];
        for (step, offset) in (0..).zip(&mut offsets) {
            *offset = bytes.len();
            encode_record(&create_record(step), &mut bytes).unwrap();
        }
        (bytes, offsets)
    }

    fn open_journal(bytes: &[u8]) -> Result<Option<JournalReader>> {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes)?;
        JournalReader::open(file)
    }

    #[test]
    fn records_round_trip() {
        let journal = open_journal(&encode_journal().0).unwrap().unwrap();
        assert_eq!(journal.read_record(1).unwrap(), create_record(1));
        assert_eq!(journal.read_metadata(1).unwrap().metadata.step, 1);
    }

    #[test]
    fn truncated_journal_has_its_complete_frames() {
        let (bytes, [first, second]) = encode_journal();
        for (length, expected_frame_count) in [
            (0, None),
            (PREAMBLE_BYTES - 1, None),
            (first - 1, None),
            (first, Some(0)),
            (second - 1, Some(0)),
            (second + BLOCK_PREFIX_BYTES - 1, Some(1)),
            (bytes.len() - 1, Some(1)),
            (bytes.len(), Some(2)),
        ] {
            let journal = open_journal(&bytes[..length]).unwrap();
            let frame_count = journal.as_ref().map(JournalReader::frame_count);
            assert_eq!(frame_count, expected_frame_count, "{length} bytes");
            assert!(!journal.is_some_and(|journal| journal.is_damaged));
        }
    }

    #[test]
    fn flipped_bit_ends_the_frames_or_rejects_the_journal() {
        let (bytes, [first, second]) = encode_journal();
        for (offset, expected) in [
            (0, Err("not a journal")),
            (SIGNATURE.len(), Err("format version")),
            (first - 2, Err("header is damaged")),
            (first + 7, Ok(0)),
            (second - 1, Ok(0)),
            (second + 12, Ok(1)),
        ] {
            let mut bytes = bytes.clone();
            bytes[offset] ^= 0x40;
            match (open_journal(&bytes), expected) {
                (Ok(Some(journal)), Ok(frame_count)) => {
                    assert_eq!(journal.frame_count(), frame_count, "offset {offset}");
                    assert!(journal.is_damaged, "offset {offset}");
                }
                (Err(error), Err(message)) => assert!(error.to_string().contains(message)),
                _ => panic!("offset {offset}: expected {expected:?}"),
            }
        }
    }
}
