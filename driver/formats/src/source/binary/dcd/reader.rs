//! Reading the frames of a DCD file.

use std::ops::Range;
use std::path::Path;

use kohort_model::Result;
use kohort_model::frame::{FrameHeader, InputCell, Particles, SourceDescription};

use super::control::{ControlRecord, resolve_units};
use super::free_atoms::FreeAtoms;
use super::records::{RecordReader, detect_marker_format};
use crate::numbers::{NumericType, StoredArray};
use crate::source::binary::file::BinaryFile;
use crate::source::binary::file_log::FileLog;
use crate::source::binary::format::{BinaryFormat, FrameReader};
use crate::source::cells::{compute_edges, cos_degrees, create_periodic_cell};
use crate::source::kind_cache::KindCache;

pub const FORMAT: BinaryFormat = BinaryFormat {
    name: "DCD",
    recognize: |file| Ok(detect_marker_format(&file.prefix).is_some()),
    open: |file, log| Ok(Box::new(DcdReader::open(file.path, &log)?)),
};

/// The size of a cell record: six doubles.
const CELL_BYTES: u64 = 48;

struct DcdReader {
    records: RecordReader,
    control: ControlRecord,
    description: SourceDescription,
    atom_count: u64,
    free_atoms: Option<FreeAtoms>,
    time_step: Option<f64>,
    /// The offsets of the x, y and z arrays in the first frame.
    first_offsets: [u64; 3],
    /// The same in the current frame.
    current_offsets: [u64; 3],
    next_frame_index: u64,
    kind_cache: KindCache,
}

impl DcdReader {
    fn open(path: &Path, log: &FileLog) -> Result<Self> {
        let mut records = RecordReader::open(path)?;
        let control = ControlRecord::read(&mut records)?;
        let (units, time_step) = resolve_units(&records.read_title()?, control.time_step);
        let atom_count = records.read_atom_count()?;
        let free_atoms = FreeAtoms::read(&mut records, atom_count, control.fixed_atom_count)?;
        let mut reader = Self {
            records,
            control,
            description: SourceDescription {
                format: FORMAT.name.into(),
                units,
                ..SourceDescription::default()
            },
            atom_count,
            free_atoms,
            time_step: time_step.filter(|step| step.is_normal() && *step > 0.0),
            first_offsets: [0; 3],
            current_offsets: [0; 3],
            next_frame_index: 0,
            kind_cache: KindCache::default(),
        };
        reader.description.frame_count = Some(reader.count_frames(log));
        Ok(reader)
    }

    /// Computes the number of complete frames from the file size, and warns of truncation.
    fn count_frames(&self, log: &FileLog) -> u64 {
        let mut remaining_bytes = self.records.file.byte_count() - self.records.offset;
        let mut frame_count = 0;
        if let Some(later_bytes) = remaining_bytes.checked_sub(self.frame_bytes(0)) {
            frame_count = 1 + later_bytes / self.frame_bytes(1);
            remaining_bytes = later_bytes % self.frame_bytes(1);
        }
        if remaining_bytes > 0 || frame_count < self.control.frame_count {
            log.warn_truncated(frame_count);
        }
        frame_count
    }

    /// The size of each per-atom array in the frame `frame_index`.
    fn array_bytes(&self, frame_index: u64) -> u64 {
        match &self.free_atoms {
            Some(free_atoms) if frame_index > 0 => 4 * free_atoms.count,
            _ => 4 * self.atom_count,
        }
    }

    fn frame_bytes(&self, frame_index: u64) -> u64 {
        let marker_bytes = 2 * self.records.marker_bytes;
        u64::from(self.control.has_cell) * (CELL_BYTES + marker_bytes)
            + self.control.array_count * (self.array_bytes(frame_index) + marker_bytes)
    }

    /// Consumes the cell record of a frame, if the file has such records.
    fn read_cell(&mut self) -> Result<Option<InputCell>> {
        if !self.control.has_cell {
            return Ok(None);
        }
        let offset = self.records.consume_record(CELL_BYTES)?;
        let mut record = self.records.file.read_header(offset, CELL_BYTES)?;
        let [a, gamma, b, beta, alpha, c] = record.read_float_array(8);
        let lengths = [a, b, c];
        let angles = [alpha, beta, gamma];
        let are_cosines = angles.iter().all(|angle| angle.abs() <= 1.0);
        let are_degrees = angles.iter().all(|angle| (0.0..180.0).contains(angle));
        if self.control.has_cell_matrix || !are_cosines && !are_degrees {
            let edges = [[a, gamma, beta], [gamma, b, alpha], [beta, alpha, c]];
            return Ok(create_periodic_cell(edges));
        }
        // Programs that use ångströms write a unit cube if there is no cell.
        if lengths == [1.0; 3] && self.description.units.length.is_some() {
            return Ok(None);
        }
        let cosines = if are_cosines {
            angles
        } else {
            angles.map(cos_degrees)
        };
        Ok(create_periodic_cell(compute_edges(lengths, cosines)))
    }
}

/// Describes the x, y and z arrays at `offsets`, each of which fills one component of a position.
fn locate_axes(file: &BinaryFile, offsets: [u64; 3]) -> [StoredArray; 3] {
    std::array::from_fn(|axis| {
        let mut array = file.locate_array(offsets[axis], NumericType::F32, 1);
        array.layout.output_column = axis;
        array
    })
}

impl FrameReader for DcdReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let frame_index = self.next_frame_index;
        if Some(frame_index) == self.description.frame_count {
            return Ok(None);
        }
        let cell = self.read_cell()?;
        let array_bytes = self.array_bytes(frame_index);
        for array_index in 0..self.control.array_count as usize {
            let offset = self.records.consume_record(array_bytes)?;
            if let Some(axis_offset) = self.current_offsets.get_mut(array_index) {
                *axis_offset = offset;
            }
        }
        if frame_index == 0 {
            self.first_offsets = self.current_offsets;
        }
        self.next_frame_index += 1;
        let elapsed_steps = self
            .control
            .step_interval
            .saturating_mul(frame_index as i64);
        let step = elapsed_steps.saturating_add(self.control.first_step);
        Ok(Some(FrameHeader {
            step: Some(step),
            time: self.time_step.map(|time_step| time_step * step as f64),
            atom_count: self.atom_count,
            cell,
            ..FrameHeader::default()
        }))
    }

    fn read(&mut self, atoms: Range<usize>, _: &[String], particles: &mut Particles) -> Result<()> {
        self.kind_cache.invalidate_if_stale((), particles);
        particles.velocities.clear();
        let positions = particles.positions.resize_single(atoms.len())?;
        let file = &self.records.file;
        let current_axes = locate_axes(file, self.current_offsets);
        match &mut self.free_atoms {
            Some(free_atoms) if self.next_frame_index > 1 => {
                file.read_rows(
                    &locate_axes(file, self.first_offsets),
                    atoms.start,
                    positions,
                )?;
                if free_atoms.selected_range != atoms {
                    free_atoms.select_range(file, atoms, self.atom_count)?;
                }
                free_atoms.update_positions(file, &current_axes, positions)?;
            }
            _ => file.read_rows(&current_axes, atoms.start, positions)?,
        }
        file.end_frame();
        Ok(())
    }
}
