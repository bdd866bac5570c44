//! The frames of an MDTraj file.

use std::ops::Range;

use hdf5::Dataset;
use kohort_model::frame::{
    FrameHeader, InputCell, MotionData, Particles, SourceDescription, check_atom_count,
};
use kohort_model::units::Units;
use kohort_model::{Result, ensure};
use ndarray::IxDyn;

use super::topology::AtomProperties;
use crate::hdf::h5md::select_frames;
use crate::hdf::{self, FrameArray, TimeAxis};
use crate::source::binary::file_log::FileLog;
use crate::source::binary::format::{BinaryFormat, CandidateFile, FrameReader};
use crate::source::binary::hdf_vectors::{ArraySample, read_vectors};
use crate::source::cells::{compute_edges, cos_degrees, create_periodic_cell};
use crate::source::kind_cache::KindCache;

pub(in crate::source::binary) const FORMAT: BinaryFormat = BinaryFormat {
    name: "MDTraj HDF5",
    recognize: is_mdtraj,
    open: |file, log| Ok(Box::new(MdTrajReader::open(file.open_hdf5()?, &log)?)),
};

fn is_mdtraj(candidate: &CandidateFile) -> Result<bool> {
    if !candidate.is_hdf5()? {
        return Ok(false);
    }
    let file = candidate.open_hdf5()?;
    Ok(file.dataset("coordinates").is_ok() && !file.link_exists("particles"))
}

struct MdTrajReader {
    file: hdf5::File,
    description: SourceDescription,
    positions: FrameArray,
    velocities: Option<FrameArray>,
    times: Option<Dataset>,
    /// The lengths and the angles of the cell.
    cell: Option<(Dataset, Dataset)>,
    /// The properties of the range of atoms that was read last.
    properties: Option<AtomProperties>,
    next_frame_index: usize,
    kind_cache: KindCache<Range<usize>>,
}

impl MdTrajReader {
    fn open(file: &hdf5::File, log: &FileLog) -> Result<Self> {
        let find_dataset = |name| file.dataset(name).ok();
        let mut reader = Self {
            file: file.clone(),
            description: SourceDescription {
                format: FORMAT.name.into(),
                units: read_units(file),
                ..SourceDescription::default()
            },
            positions: FrameArray::new(file.dataset("coordinates")?, TimeAxis::Present)?,
            velocities: find_dataset("velocities")
                .map(|dataset| FrameArray::new(dataset, TimeAxis::Present))
                .transpose()?,
            times: find_dataset("time"),
            cell: find_dataset("cell_lengths").zip(find_dataset("cell_angles")),
            properties: None,
            next_frame_index: 0,
            kind_cache: KindCache::default(),
        };
        reader.check_shapes()?;
        let frame_count = reader.count_complete_frames();
        if frame_count < reader.positions.frame_count() {
            log.warn_truncated(frame_count as u64);
        }
        reader.description.frame_count = Some(frame_count as u64);
        Ok(reader)
    }

    fn vector_arrays(&self) -> impl Iterator<Item = &FrameArray> {
        self.velocities.iter().chain([&self.positions])
    }

    fn check_shapes(&self) -> Result<()> {
        let atom_count = check_atom_count(self.positions.atom_count() as u64)?;
        for array in self.vector_arrays() {
            let row_count = array.atom_count() as u64;
            let width = array.width();
            ensure!(
                row_count == atom_count && width == 3,
                "it has an array of {row_count} × {width} for {atom_count} atoms"
            );
        }
        if self.positions.frame_count() > 0 {
            self.positions.storage().check_atom_count()?;
        }
        Ok(())
    }

    /// Counts the frames that every dataset has.
    fn count_complete_frames(&self) -> usize {
        let cell_datasets = self
            .cell
            .iter()
            .flat_map(|(lengths, angles)| [lengths, angles]);
        self.times
            .iter()
            .chain(cell_datasets)
            .filter_map(|dataset| dataset.shape().first().copied())
            .chain(self.velocities.as_ref().map(FrameArray::frame_count))
            .fold(self.positions.frame_count(), usize::min)
    }

    fn read_cell(&self, frame_index: usize) -> Result<Option<InputCell>> {
        let Some((lengths, angles)) = &self.cell else {
            return Ok(None);
        };
        let lengths = read_row(lengths, frame_index)?;
        let cosines = read_row(angles, frame_index)?.map(cos_degrees);
        Ok(create_periodic_cell(compute_edges(lengths, cosines)))
    }

    /// Sets the kinds and degrees of freedom of `atoms`. Parses the topology for a new range.
    fn assign_properties(&mut self, atoms: &Range<usize>, particles: &mut Particles) -> Result<()> {
        let atom_count = self.positions.atom_count() as u64;
        let properties = match self.properties.take() {
            Some(properties) if properties.atoms == *atoms => properties,
            _ => AtomProperties::read(&self.file, atoms.clone(), atom_count)?,
        };
        if self
            .kind_cache
            .invalidate_if_stale(atoms.clone(), particles)
        {
            particles.kinds.clone_from(&properties.kinds);
            particles.kind_table = properties.kind_table.kinds().into();
            particles.dof.clone_from(&properties.dof);
        }
        self.properties = Some(properties);
        Ok(())
    }
}

fn read_units(file: &hdf5::File) -> Units {
    let read_unit = |name: &str, default: &str| {
        let dataset = file.dataset(name).ok();
        let unit = dataset.and_then(|dataset| hdf::read_text_attribute(&dataset, "units"));
        Some(unit.unwrap_or(default.into()))
    };
    Units {
        length: read_unit("coordinates", "nm"),
        velocity: read_unit("velocities", "nm ps-1"),
        time: read_unit("time", "ps"),
        ..Units::default()
    }
}

/// Reads the `N` numbers that `dataset` has for the frame `frame_index`.
fn read_row<const N: usize>(dataset: &Dataset, frame_index: usize) -> Result<[f64; N]> {
    let shape = dataset.shape();
    ensure!(
        matches!(shape[..], [_] if N == 1) || shape.get(1..) == Some(&[N]),
        "{} has the shape {shape:?}",
        dataset.name()
    );
    let selection = select_frames(dataset, frame_index..frame_index + 1);
    let mut values = dataset.read_slice::<f64, _, IxDyn>(selection)?.into_iter();
    Ok(std::array::from_fn(|_| values.next().unwrap_or_default()))
}

impl FrameReader for MdTrajReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let frame_index = self.next_frame_index;
        if Some(frame_index as u64) == self.description.frame_count {
            return Ok(None);
        }
        self.next_frame_index += 1;
        let mut header = FrameHeader {
            atom_count: self.positions.atom_count() as u64,
            cell: self.read_cell(frame_index)?,
            ..FrameHeader::default()
        };
        if let Some(times) = &self.times {
            let [time] = read_row(times, frame_index)?;
            header.time = Some(time);
        }
        if self.velocities.is_some() {
            header.motion = MotionData::Velocities(1.0);
        }
        Ok(Some(header))
    }

    fn read(&mut self, atoms: Range<usize>, _: &[String], particles: &mut Particles) -> Result<()> {
        let index = self.next_frame_index - 1;
        self.assign_properties(&atoms, particles)?;
        for array in self.vector_arrays() {
            array
                .storage()
                .check_written(index, atoms.clone(), |_| false)?;
        }
        let position = ArraySample {
            array: &self.positions,
            index,
        };
        let motion = self
            .velocities
            .as_ref()
            .map(|array| ArraySample { array, index });
        read_vectors(position, motion, &atoms, particles)?;
        for array in self.vector_arrays() {
            array.end_frame();
        }
        Ok(())
    }
}
