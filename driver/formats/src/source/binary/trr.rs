//! GROMACS's TRR trajectories, in single or double precision.

use std::ops::Range;
use std::path::Path;

use kohort_model::frame::{FrameHeader, MotionData, Particles, SourceDescription, resize_buffer};
use kohort_model::units::Units;
use kohort_model::{Context, Result, ensure};

use super::file::BinaryFile;
use super::file_log::FileLog;
use super::format::{BinaryFormat, FrameReader};
use crate::numbers::{ByteOrder, NumericType, StoredArray};
use crate::source::components::{list_component_names, parse_component_name};
use crate::source::kind_cache::KindCache;

pub(super) const FORMAT: BinaryFormat = BinaryFormat {
    name: "GROMACS TRR",
    recognize: |file| Ok(file.prefix.starts_with(&SIGNATURE[..8])),
    open: |file, log| Ok(Box::new(TrrReader::open(file.path, log)?)),
};

/// The start of each frame: the number 1993, and a string whose length is stored twice.
const SIGNATURE: &[u8] = b"\0\0\x07\xc9\0\0\0\x0d\0\0\0\x0cGMX_trn_file";
const SIGNATURE_BYTES: u64 = SIGNATURE.len() as u64;
/// The size of the signature and the 13 integers after it.
const HEADER_BYTES: u64 = 76;
/// The number of initial frames that are searched for forces, which then become columns.
const PROBED_FRAME_COUNT: usize = 1000;

/// The integers of a frame header. Each size is in bytes, and 0 for an absent block.
struct TrrHeader {
    /// The input record, energies, topology and symmetry, which GROMACS never writes.
    unused_sizes: [u64; 4],
    /// The cell, the virial and the pressure.
    matrix_sizes: [u64; 3],
    /// The positions, the velocities and the forces.
    array_sizes: [u64; 3],
    atom_count: u64,
    step: u64,
}

impl TrrHeader {
    fn read(file: &BinaryFile, offset: u64) -> Result<Self> {
        let signature = file.read_bytes(offset, SIGNATURE_BYTES.min(file.byte_count() - offset))?;
        ensure!(
            SIGNATURE.starts_with(&signature),
            "the file is damaged: no frame starts at byte {offset}"
        );
        let fields: [u64; 13] = file
            .read_header(offset + SIGNATURE_BYTES, HEADER_BYTES - SIGNATURE_BYTES)?
            .read_u32_array()
            .map(u64::from);
        Ok(Self {
            unused_sizes: [fields[0], fields[1], fields[5], fields[6]],
            matrix_sizes: [fields[2], fields[3], fields[4]],
            array_sizes: [fields[7], fields[8], fields[9]],
            atom_count: fields[10],
            step: fields[11],
        })
    }

    /// Returns the float type with which all sizes are consistent.
    fn infer_float_type(&self) -> Option<NumericType> {
        if self.unused_sizes != [0; 4] || self.atom_count > i32::MAX as u64 {
            return None;
        }
        [NumericType::F32, NumericType::F64]
            .into_iter()
            .find(|float_type| {
                let float_bytes = float_type.byte_count() as u64;
                // The stored size of an array wraps around at 2³² bytes.
                let array_bytes = (3 * float_bytes * self.atom_count) % (1 << 32);
                self.matrix_sizes
                    .iter()
                    .all(|size| [0, 9 * float_bytes].contains(size))
                    && self
                        .array_sizes
                        .iter()
                        .all(|size| [0, array_bytes].contains(size))
            })
    }
}

/// The header of a frame and the locations of its arrays.
#[derive(Default)]
struct TrrFrame {
    header: FrameHeader,
    positions: Option<StoredArray>,
    velocities: Option<StoredArray>,
    forces: Option<StoredArray>,
    end_offset: u64,
}

impl TrrFrame {
    fn read(file: &BinaryFile, offset: u64) -> Result<Self> {
        let stored = TrrHeader::read(file, offset)?;
        let atom_count = stored.atom_count;
        let float_type = stored.infer_float_type().with_context(|| {
            format!(
                "the header at byte {offset} is damaged: its sizes do not fit its {atom_count} \
                 atoms"
            )
        })?;
        let float_bytes = float_type.byte_count() as u64;
        let [cell_bytes, virial_bytes, pressure_bytes] = stored.matrix_sizes;
        let mut floats = file.read_header(offset + HEADER_BYTES, 2 * float_bytes + cell_bytes)?;
        let [time, _lambda] = floats.read_float_array(float_bytes);

        let mut end_offset =
            offset + HEADER_BYTES + 2 * float_bytes + cell_bytes + virial_bytes + pressure_bytes;
        let mut arrays = [None, None, None];
        for (array, size) in arrays.iter_mut().zip(stored.array_sizes) {
            if size != 0 {
                *array = Some(file.locate_array(end_offset, float_type, 3));
                end_offset += 3 * float_bytes * atom_count;
            }
        }
        let [positions, velocities, forces] = arrays;
        let header = FrameHeader {
            step: Some(stored.step as i64),
            time: Some(time),
            atom_count,
            cell: floats.read_cell(float_bytes),
            motion: match velocities {
                Some(_) => MotionData::Velocities(1.0),
                None => MotionData::Unknown,
            },
        };
        Ok(Self {
            header,
            positions,
            velocities,
            forces,
            end_offset: file.check_range(end_offset, 0)?,
        })
    }
}

/// Reads those frames of a TRR file that have positions.
struct TrrReader {
    file: BinaryFile,
    log: FileLog,
    description: SourceDescription,
    frame: TrrFrame,
    next_frame_index: u64,
    has_skipped_frames: bool,
    kind_cache: KindCache,
}

impl TrrReader {
    fn open(path: &Path, log: FileLog) -> Result<Self> {
        let file = BinaryFile::open(path, ByteOrder::BigEndian)?;
        let mut description = SourceDescription {
            format: FORMAT.name.into(),
            units: Units::from_molecular_labels("nm", "ps"),
            ..SourceDescription::default()
        };
        let frames = std::iter::successors(TrrFrame::read(&file, 0).ok(), |frame| {
            TrrFrame::read(&file, frame.end_offset).ok()
        });
        if frames
            .take(PROBED_FRAME_COUNT)
            .any(|frame| frame.forces.is_some())
        {
            description.columns = list_component_names("force", 3);
        }
        Ok(Self {
            file,
            log,
            description,
            frame: TrrFrame::default(),
            next_frame_index: 0,
            has_skipped_frames: false,
            kind_cache: KindCache::default(),
        })
    }
}

impl FrameReader for TrrReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        while self.frame.end_offset < self.file.byte_count() {
            let result = TrrFrame::read(&self.file, self.frame.end_offset);
            let Some(frame) = self.log.truncation_to_eof(self.next_frame_index, result)? else {
                break;
            };
            self.frame = frame;
            if self.frame.positions.is_some() {
                self.next_frame_index += 1;
                return Ok(Some(self.frame.header.clone()));
            }
            if !self.has_skipped_frames {
                self.has_skipped_frames = true;
                self.log.warn("frames without positions are left out");
            }
        }
        Ok(None)
    }

    fn read(
        &mut self,
        atoms: Range<usize>,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<()> {
        let Self { file, frame, .. } = self;
        self.kind_cache.invalidate_if_stale((), particles);
        let positions = frame.positions.clone().context("no frame is current")?;
        file.read_positions(positions, &atoms, &mut particles.positions)?;
        file.read_velocities(frame.velocities.clone(), &atoms, &mut particles.velocities)?;
        particles.columns.resize(columns.len(), Vec::new());
        for (name, values) in columns.iter().zip(&mut particles.columns) {
            let (_, component) = parse_component_name(name);
            match &frame.forces {
                Some(forces) => {
                    file.read_scalars(forces.select_column(component), &atoms, values)?
                }
                None => resize_buffer(values, atoms.len())?.fill(f32::NAN),
            }
        }
        file.end_frame();
        Ok(())
    }

    fn progress(&self) -> Option<f64> {
        Some(self.frame.end_offset as f64 / self.file.byte_count() as f64)
    }
}
