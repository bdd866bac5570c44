//! The frames of an XTC file.

use std::ops::Range;
use std::path::Path;

use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::units::Units;
use kohort_model::{Result, bail, ensure};

use super::decoder::PositionDecoder;
use crate::numbers::{ByteOrder, NumericType};
use crate::source::binary::file::BinaryFile;
use crate::source::binary::file_log::FileLog;
use crate::source::binary::format::{BinaryFormat, FrameReader};
use crate::source::kind_cache::KindCache;

pub(in crate::source::binary) const FORMAT: BinaryFormat = BinaryFormat {
    name: "GROMACS XTC",
    recognize: |file| Ok(has_magic(&file.prefix)),
    open: |file, log| Ok(Box::new(XtcReader::open(file.path, log)?)),
};

/// The first integer of a frame.
const MAGIC: u32 = 1995;
/// The same for very large systems, whose compressed size is stored in 64 bits.
const LARGE_FRAME_MAGIC: u32 = 2023;
/// The size of the magic number, atom count, step, time, cell and repeated atom count.
const HEADER_BYTES: u64 = 56;
/// The size of the precision, the two corners of the bounds, and the initial bits per delta.
const COMPRESSION_PARAMETER_BYTES: u64 = 32;
/// A frame with at most this many atoms stores them as uncompressed floats.
const MAX_UNCOMPRESSED_ATOMS: u64 = 9;

fn has_magic(prefix: &[u8]) -> bool {
    prefix.starts_with(&MAGIC.to_be_bytes()) || prefix.starts_with(&LARGE_FRAME_MAGIC.to_be_bytes())
}

#[derive(Default)]
struct XtcFrame {
    header: FrameHeader,
    /// `None` if the positions are uncompressed.
    decoder: Option<PositionDecoder>,
    /// The byte range of the positions, with which the frame ends.
    position_bytes: Range<u64>,
}

impl XtcFrame {
    fn read(file: &BinaryFile, offset: u64) -> Result<Self> {
        let mut fields = file.read_header(offset, HEADER_BYTES)?;
        let [magic, atom_count, step] = fields.read_u32_array();
        let length_bytes = match magic {
            MAGIC => 4,
            LARGE_FRAME_MAGIC => 8,
            _ => bail!("the file is damaged: no frame starts at byte {offset}"),
        };
        let header = FrameHeader {
            step: Some(step.into()),
            time: Some(fields.read_float(4)),
            atom_count: atom_count.into(),
            cell: fields.read_cell(4),
            ..FrameHeader::default()
        };
        let repeated_count = fields.read_u32();
        ensure!(
            atom_count == repeated_count,
            "the header at byte {offset} is damaged: it claims {atom_count} atoms, and then \
             {repeated_count}"
        );

        let body_offset = offset + HEADER_BYTES;
        if header.atom_count > MAX_UNCOMPRESSED_ATOMS {
            return Self::read_compressed(file, body_offset, header, length_bytes);
        }
        Ok(Self {
            position_bytes: body_offset..file.check_range(body_offset, 12 * header.atom_count)?,
            header,
            decoder: None,
        })
    }

    /// Reads the compression parameters at `offset`, which end with a size of `length_bytes` bytes.
    fn read_compressed(
        file: &BinaryFile,
        offset: u64,
        header: FrameHeader,
        length_bytes: u64,
    ) -> Result<Self> {
        let parameter_bytes = COMPRESSION_PARAMETER_BYTES + length_bytes;
        let mut fields = file.read_header(offset, parameter_bytes)?;
        let precision = fields.read_float(4) as f32;
        let min = fields.read_u32_array().map(u32::cast_signed);
        let max = fields.read_u32_array().map(u32::cast_signed);
        let delta_bits = fields.read_u32();
        let byte_count = fields.read_unsigned(length_bytes);
        let decoder = PositionDecoder::new(
            header.atom_count,
            byte_count,
            precision,
            [min, max],
            delta_bits,
        )?;
        let start = offset + parameter_bytes;
        Ok(Self {
            header,
            decoder: Some(decoder),
            position_bytes: start..file.check_range(start, byte_count.next_multiple_of(4))?,
        })
    }
}

struct XtcReader {
    file: BinaryFile,
    log: FileLog,
    description: SourceDescription,
    frame: XtcFrame,
    next_frame_index: u64,
    kind_cache: KindCache,
}

impl XtcReader {
    fn open(path: &Path, log: FileLog) -> Result<Self> {
        Ok(Self {
            file: BinaryFile::open(path, ByteOrder::BigEndian)?,
            log,
            description: SourceDescription {
                format: FORMAT.name.into(),
                units: Units::from_molecular_labels("nm", "ps"),
                ..SourceDescription::default()
            },
            frame: XtcFrame::default(),
            next_frame_index: 0,
            kind_cache: KindCache::default(),
        })
    }
}

impl FrameReader for XtcReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let offset = self.frame.position_bytes.end;
        if offset == self.file.byte_count() {
            return Ok(None);
        }
        let result = XtcFrame::read(&self.file, offset);
        let Some(frame) = self.log.truncation_to_eof(self.next_frame_index, result)? else {
            return Ok(None);
        };
        self.frame = frame;
        self.next_frame_index += 1;
        Ok(Some(self.frame.header.clone()))
    }

    fn read(&mut self, atoms: Range<usize>, _: &[String], particles: &mut Particles) -> Result<()> {
        self.kind_cache.invalidate_if_stale((), particles);
        particles.velocities.clear();
        let offset = self.frame.position_bytes.start;
        if let Some(decoder) = &self.frame.decoder {
            let positions = particles.positions.resize_single(atoms.len())?;
            return decoder.decode(&self.file, offset, atoms.start, positions);
        }
        let array = self.file.locate_array(offset, NumericType::F32, 3);
        self.file
            .read_positions(array, &atoms, &mut particles.positions)
    }

    fn progress(&self) -> Option<f64> {
        Some(self.frame.position_bytes.end as f64 / self.file.byte_count() as f64)
    }
}
