//! Writing a finished result.

use std::path::Path;

use hdf5::{Dataset, ObjectReference1};
use kohort_model::record::{FrameMetadata, InputState, Record, RunMetadata};
use kohort_model::{Error, FormatVersion, Result};

use super::h5md_layout::{
    PARAMETERS_GROUP, PERIODIC_ELEMENT, RecordDatasets, format_particles_path,
};
use super::reader::ResultReader;
use crate::hdf::h5md::{H5mdWriter, PARTICLES, write_frames, write_text_attribute};

/// The neurons in one batch of frames: each library call has a fixed cost, while a larger batch
/// would not fit in the cache.
const NEURONS_PER_BATCH: usize = 1 << 12;
const MAX_FRAMES_PER_BATCH: usize = 1024;

/// Writes the frames of `reader` to a new H5MD file at `path`.
pub fn write_finished(
    reader: &ResultReader,
    run_metadata: &RunMetadata,
    path: &Path,
) -> Result<()> {
    let frame_count = reader.frame_count();
    let timeline = reader.timeline(0..frame_count)?;
    let last_record = reader.read_metadata(frame_count - 1)?;
    let (steps, times) = timeline.clock()?;
    let file = H5mdWriter::create(
        path,
        last_record.metadata.geometry.periodic,
        &steps,
        &times,
        run_metadata.units.time.as_deref(),
    )?;
    write_parameters(
        &file,
        run_metadata,
        &last_record.input_state,
        &timeline.fields,
    )?;
    write_links(&file, &find_stored_links(reader)?)?;
    write_periodicity(&file, &timeline.periodic)?;
    write_frames(
        &file.create_element::<i64>("observables/input_step", &[], None)?,
        0,
        &timeline.steps,
    )?;
    write_frames(
        &file.create_element::<f64>("observables/input_time", &[], None)?,
        0,
        &timeline.times,
    )?;
    let datasets = RecordDatasets::create(
        &file,
        run_metadata,
        &last_record.input_state,
        &timeline.fields,
        timeline.max_outlier_count,
    )?;
    copy_records(reader, &datasets, run_metadata.neuron_count())?;
    // The library closes the file only once no dataset is open.
    drop(datasets);
    file.close()
}

/// Writes which edges are `periodic` in each frame, unless that is the same in all.
pub fn write_periodicity(file: &H5mdWriter, periodic: &[[bool; 3]]) -> Result<()> {
    if periodic.iter().all(|flags| *flags == periodic[0]) {
        return Ok(());
    }
    let flags: Vec<_> = periodic.iter().flatten().copied().map(u8::from).collect();
    let dataset =
        file.create_element::<u8>(&format_particles_path(PERIODIC_ELEMENT), &[3], None)?;
    write_frames(&dataset, 0, &flags)
}

fn write_parameters(
    file: &H5mdWriter,
    run_metadata: &RunMetadata,
    input_state: &InputState,
    fields: &[(String, usize)],
) -> Result<()> {
    let parameters = file.require_group(PARAMETERS_GROUP)?;
    parameters
        .new_attr::<u32>()
        .create("format_version")?
        .write_scalar(&u32::from(run_metadata.format_version))?;
    parameters
        .new_attr_builder()
        .with_data(&run_metadata.grid)
        .create("grid")?;
    write_text_attribute(&parameters, "program_version", env!("CARGO_PKG_VERSION"))?;
    let configuration = toml::to_string(&run_metadata.config)?;
    write_text_attribute(&parameters, "configuration", &configuration)?;
    if let Some(style) = run_metadata.units.style {
        write_text_attribute(&parameters, "unit_style", style.name())?;
    }
    let run = serde_json::to_string(&(run_metadata, input_state, fields))?;
    write_text_attribute(&parameters, "run", &run)?;
    Ok(())
}

/// Finds the pairs of neurons that are neighbours in the last frame; in version 1, in the lattice.
fn find_stored_links(reader: &ResultReader) -> Result<Vec<[u32; 2]>> {
    let lattice = reader.run_metadata().lattice()?;
    if reader.run_metadata().format_version == FormatVersion::V1 {
        let links = lattice.links();
        return Ok(links.map(|link| link.map(|index| index as u32)).collect());
    }
    let last_record = reader.read_record(reader.frame_count() - 1)?;
    last_record.find_links(&lattice)
}

fn write_links(file: &H5mdWriter, links: &[[u32; 2]]) -> Result<()> {
    let indices: Vec<_> = links.iter().flatten().map(|&index| index as i32).collect();
    let pairs = ndarray::Array2::from_shape_vec((indices.len() / 2, 2), indices)
        .map_err(Error::from_library)?;
    let connectivity = file.require_group("connectivity")?;
    let dataset = connectivity
        .new_dataset_builder()
        .with_data(&pairs)
        .create("links")?;
    let particles = connectivity.reference::<ObjectReference1>(&format!("/{PARTICLES}"))?;
    dataset
        .new_attr::<ObjectReference1>()
        .create("particles_group")?
        .write_scalar(&particles)?;
    Ok(())
}

/// Copies all records in batches, reading the next batch while one is written.
fn copy_records(
    reader: &ResultReader,
    datasets: &RecordDatasets,
    neuron_count: usize,
) -> Result<()> {
    let frame_count = reader.frame_count();
    let batch_size = (NEURONS_PER_BATCH / neuron_count).clamp(1, MAX_FRAMES_PER_BATCH);
    let read_batch = |first_frame: usize| -> Result<Vec<_>> {
        (first_frame..frame_count.min(first_frame + batch_size))
            .map(|frame| reader.read_record(frame))
            .collect()
    };
    let mut records = read_batch(0)?;
    for first_frame in (0..frame_count).step_by(batch_size) {
        let batch = RecordBatch {
            first_frame,
            records: &records,
        };
        let (outcome, next_records) = rayon::join(
            || batch.write_to(datasets, neuron_count),
            || read_batch(first_frame + batch_size),
        );
        outcome?;
        records = next_records?;
    }
    Ok(())
}

/// Consecutive records, which are written with one call per dataset.
struct RecordBatch<'a> {
    first_frame: usize,
    records: &'a [Record],
}

impl<'a> RecordBatch<'a> {
    fn write_to(&self, datasets: &RecordDatasets, neuron_count: usize) -> Result<()> {
        self.write_points(&datasets.position, |record| &record.position)?;
        self.write_points(&datasets.site, |record| &record.site)?;
        let counts = self.concatenate::<i64>(|record| bytemuck::cast_slice(&record.count));
        write_frames(&datasets.count, self.first_frame, &counts)?;
        for field in &datasets.fields {
            let missing_values = vec![f32::NAN; neuron_count * field.width];
            let values =
                self.concatenate(|record| record.field(&field.name).unwrap_or(&missing_values));
            write_frames(&field.dataset, self.first_frame, &values)?;
        }
        let edges = self.concatenate(|record| record.metadata.geometry.edges.as_flattened());
        write_frames(&datasets.edges, self.first_frame, &edges)?;
        let origins = self.concatenate::<f64>(|record| &record.metadata.geometry.origin);
        write_frames(&datasets.origin, self.first_frame, &origins)?;
        self.write_observable(&datasets.atom_count, |frame| frame.atom_count as f64)?;
        self.write_observable(&datasets.error, |frame| frame.error)?;
        if let Some(dataset) = &datasets.system_temperature {
            self.write_observable(dataset, |frame| {
                frame.system_temperature.unwrap_or(f64::NAN)
            })?;
        }
        if let Some(dataset) = &datasets.system_granular_temperature {
            self.write_observable(dataset, |frame| {
                frame.system_granular_temperature.unwrap_or(f64::NAN)
            })?;
        }
        if let Some(outliers) = &datasets.outliers {
            self.write_observable(&outliers.total_count, |frame| frame.outlier_count as f64)?;
            self.write_observable(&outliers.stored_count, |frame| {
                frame.stored_outlier_count as f64
            })?;
            for (frame, record) in (self.first_frame..).zip(self.records) {
                outliers.write_outliers(frame, &record.outliers)?;
            }
        }
        Ok(())
    }

    fn write_points(
        &self,
        dataset: &Dataset,
        get_points: fn(&Record) -> &[[f64; 3]],
    ) -> Result<()> {
        let values = self.concatenate(|record| get_points(record).as_flattened());
        if dataset.dtype()?.is::<f32>() {
            // The library would narrow them several times more slowly.
            let narrowed: Vec<_> = values.iter().map(|&value| value as f32).collect();
            write_frames(dataset, self.first_frame, &narrowed)
        } else {
            write_frames(dataset, self.first_frame, &values)
        }
    }

    fn write_observable(
        &self,
        dataset: &Dataset,
        get_value: fn(&FrameMetadata) -> f64,
    ) -> Result<()> {
        let records = self.records.iter();
        let values: Vec<_> = records.map(|record| get_value(&record.metadata)).collect();
        write_frames(dataset, self.first_frame, &values)
    }

    fn concatenate<'v, T: Copy + 'v>(&self, get_values: impl Fn(&'v Record) -> &'v [T]) -> Vec<T>
    where
        'a: 'v,
    {
        let slices: Vec<_> = self.records.iter().map(get_values).collect();
        slices.concat()
    }
}
