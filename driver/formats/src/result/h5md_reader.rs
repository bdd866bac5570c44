//! Reading a finished result.

use std::fs::{File, Metadata};
use std::path::Path;

use hdf5::{Dataset, H5Type};
use kohort_model::record::{CellGeometry, Field, FrameMetadata, InputState, Record, RunMetadata};
use kohort_model::{Context, FormatVersion, Result, ensure};
use ndarray::IxDyn;

use super::h5md_layout::{
    FieldDataset, PARAMETERS_GROUP, PERIODIC_ELEMENT, RecordDatasets, format_particles_path,
};
use crate::hdf;
use crate::hdf::element_layout::get_value_path;
use crate::hdf::h5md::select_frames;

/// A finished result that is open for reading.
pub(super) struct H5mdReader {
    pub run_metadata: RunMetadata,
    input_state: InputState,
    frames: Vec<FrameMetadata>,
    datasets: RecordDatasets,
    file: File,
    metadata_at_open: Metadata,
}

impl H5mdReader {
    /// Opens `path`. Returns `None` for a file that is not a result.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let raw_file = File::open(path)?;
        let metadata_at_open = raw_file.metadata()?;
        if !hdf::is_hdf5(&raw_file)? {
            return Ok(None);
        }
        let file = hdf::open(path)?;
        let Ok(parameters) = file.group(PARAMETERS_GROUP) else {
            return Ok(None);
        };
        let Some(run) = hdf::read_text_attribute(&parameters, "run") else {
            return Ok(None);
        };
        FormatVersion::try_from(parameters.attr("format_version")?.read_scalar::<u32>()?)?;
        let (mut run_metadata, input_state, fields): (RunMetadata, InputState, _) =
            serde_json::from_str(&run).context("its parameters are damaged")?;
        run_metadata.lattice()?;
        run_metadata.dimension = input_state.dimension;
        let datasets = RecordDatasets::open(&file, &run_metadata, &input_state, fields)?;
        Ok(Some(Self {
            run_metadata,
            input_state,
            frames: read_frame_metadata(&file, &datasets)?,
            datasets,
            file: raw_file,
            metadata_at_open,
        }))
    }

    /// Whether nothing has been written to the open file. Deleting or renaming it does not count.
    pub fn is_unmodified(&self) -> bool {
        let get_version = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        self.file
            .metadata()
            .is_ok_and(|metadata| get_version(&metadata) == get_version(&self.metadata_at_open))
    }

    /// Computes the checksum of `frame`, if the result has that frame and can be read.
    pub fn compute_checksum(&self, frame: usize) -> Option<u32> {
        if frame >= self.frame_count() {
            return None;
        }
        Some(self.read_record(frame).ok()?.compute_checksum())
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// Returns the record of `frame` with empty arrays.
    pub fn read_metadata(&self, frame: usize) -> Record {
        let create_field = |field: &FieldDataset| Field {
            name: field.name.clone(),
            width: field.width,
            values: Vec::new(),
        };
        Record {
            metadata: self.frames[frame].clone(),
            input_state: self.input_state.clone(),
            fields: self.datasets.fields.iter().map(create_field).collect(),
            ..Record::default()
        }
    }

    /// Reads the complete record of `frame`.
    pub fn read_record(&self, frame: usize) -> Result<Record> {
        let neuron_count = self.run_metadata.neuron_count();
        let read_points = |dataset| -> Result<Vec<[f64; 3]>> {
            let values = read_frame::<f64>(dataset, frame, 3 * neuron_count)?;
            Ok(bytemuck::cast_slice(&values).to_vec())
        };
        let mut record = self.read_metadata(frame);
        record.position = read_points(&self.datasets.position)?;
        record.site = read_points(&self.datasets.site)?;
        record.count = read_frame(&self.datasets.count, frame, neuron_count)?;
        for (field, stored) in record.fields.iter_mut().zip(&self.datasets.fields) {
            field.values = read_frame(&stored.dataset, frame, stored.width * neuron_count)?;
        }
        if let Some(datasets) = &self.datasets.outliers {
            record.outliers =
                datasets.read_outliers(frame, record.metadata.stored_outlier_count)?;
        }
        Ok(record)
    }
}

/// Reads one `frame` of a dataset that must have `value_count` values per frame.
fn read_frame<T: H5Type>(dataset: &Dataset, frame: usize, value_count: usize) -> Result<Vec<T>> {
    if value_count == 0 {
        return Ok(Vec::new());
    }
    let shape = dataset.shape();
    ensure!(
        shape.iter().skip(1).product::<usize>() == value_count,
        "{} has the wrong shape: expected {value_count} values per frame, got {shape:?}",
        dataset.name()
    );
    let values = dataset.read_slice::<T, _, IxDyn>(select_frames(dataset, frame..frame + 1))?;
    Ok(values.into_raw_vec_and_offset().0)
}

/// Reads all frames of a dataset that must have `value_count` values in total.
fn read_all_frames(dataset: &Dataset, value_count: usize) -> Result<Vec<f64>> {
    ensure!(
        dataset.size() == value_count,
        "{} has the shape {:?}, but {value_count} values are expected",
        dataset.name(),
        dataset.shape()
    );
    Ok(dataset.read_raw()?)
}

fn read_frame_metadata(file: &hdf5::File, datasets: &RecordDatasets) -> Result<Vec<FrameMetadata>> {
    let steps: Vec<i64> = file
        .dataset(&get_value_path("observables/input_step"))?
        .read_raw()?;
    let frame_count = steps.len();
    let times = read_all_frames(
        &file.dataset(&get_value_path("observables/input_time"))?,
        frame_count,
    )?;
    let edges = read_all_frames(&datasets.edges, 9 * frame_count)?;
    let origins = read_all_frames(&datasets.origin, 3 * frame_count)?;
    let atom_counts = read_all_frames(&datasets.atom_count, frame_count)?;
    let errors = read_all_frames(&datasets.error, frame_count)?;
    let read_optional = |dataset: Option<&Dataset>, default: f64| match dataset {
        Some(dataset) => read_all_frames(dataset, frame_count),
        None => Ok(vec![default; frame_count]),
    };
    let temperatures = read_optional(datasets.system_temperature.as_ref(), f64::NAN)?;
    let granular_temperatures =
        read_optional(datasets.system_granular_temperature.as_ref(), f64::NAN)?;
    let outliers = datasets.outliers.as_ref();
    let outlier_counts = read_optional(outliers.map(|outliers| &outliers.total_count), 0.0)?;
    let stored_counts = read_optional(outliers.map(|outliers| &outliers.stored_count), 0.0)?;
    let periodic = read_periodicity(file, frame_count)?;
    let get_unless_nan =
        |values: &[f64], frame: usize| values.get(frame).copied().filter(|value| !value.is_nan());
    let create_metadata = |frame: usize| FrameMetadata {
        step: steps[frame],
        time: get_unless_nan(&times, frame),
        geometry: CellGeometry {
            edges: bytemuck::cast_slice(&edges)[frame],
            origin: bytemuck::cast_slice(&origins)[frame],
            periodic: periodic[frame],
        },
        atom_count: atom_counts[frame] as u64,
        error: errors[frame],
        system_temperature: get_unless_nan(&temperatures, frame),
        system_granular_temperature: get_unless_nan(&granular_temperatures, frame),
        outlier_count: outlier_counts[frame] as u64,
        stored_outlier_count: stored_counts[frame] as usize,
    };
    Ok((0..frame_count).map(create_metadata).collect())
}

/// Reads which edges are periodic in each frame.
fn read_periodicity(file: &hdf5::File, frame_count: usize) -> Result<Vec<[bool; 3]>> {
    let box_group = file.group(&format_particles_path("box"))?;
    let path = format_particles_path(PERIODIC_ELEMENT);
    let Ok(dataset) = file.dataset(&get_value_path(&path)) else {
        let boundary = hdf::read_text_attributes(&box_group, "boundary");
        let is_periodic = |axis: usize| boundary.get(axis).is_some_and(|kind| kind == "periodic");
        return Ok(vec![std::array::from_fn(is_periodic); frame_count]);
    };
    let flags = read_all_frames(&dataset, 3 * frame_count)?;
    let rows: &[[f64; 3]] = bytemuck::cast_slice(&flags);
    Ok(rows.iter().map(|row| row.map(|flag| flag != 0.0)).collect())
}
