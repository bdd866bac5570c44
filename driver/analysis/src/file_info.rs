//! An overview of a trajectory or a result.

use kohort_formats::result::ResultReader;
use kohort_formats::source::TrajectoryReader;
use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::field_schema::{COUNT_ELEMENT, FieldId, POSITION_ELEMENT, SITE_ELEMENT};
use kohort_model::frame::{MotionData, Particles};
use kohort_model::record::CellGeometry;
use kohort_model::units::Units;
use kohort_model::{Context, MassResolution, Result};
use kohort_pipeline::Preprocessor;
use serde::Serialize;

use crate::event_counts::EventCounts;

/// The kind of data in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ContentKind {
    /// Frames of atoms.
    #[default]
    Trajectory,
    /// A finished result.
    Result,
    /// An unfinished result.
    Journal,
}

/// The contents of a trajectory or a result. Its serialized keys are a documented interface.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FileInfo {
    /// The kind of data.
    pub kind: ContentKind,
    /// A description of the file format.
    pub format: String,
    /// The number of complete frames.
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The step of the first frame.
    pub first_step: Option<i64>,
    /// The step of the last frame.
    pub last_step: Option<i64>,
    /// The maximum atom count of a frame.
    #[serde(rename = "atoms")]
    pub max_atom_count: u64,
    /// The minimum atom count of a frame.
    #[serde(rename = "fewest_atoms")]
    pub min_atom_count: u64,
    /// The number of neurons of a result.
    #[serde(rename = "neurons", skip_serializing_if = "Option::is_none")]
    pub neuron_count: Option<usize>,
    /// The lattice of a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<[u32; 3]>,
    /// 2 or 3; 0 without frames.
    pub dimension: u8,
    /// The cell of the first frame.
    pub cell: Option<CellGeometry>,
    /// The names of the per-atom or per-neuron values.
    pub columns: Vec<String>,
    /// The number of frames with velocities.
    #[serde(rename = "frames_with_velocities")]
    pub velocity_frame_count: u64,
    /// The units.
    pub units: Units,
    /// A description of the masses.
    #[serde(rename = "masses")]
    pub mass_summary: String,
    /// A description of the degrees of freedom.
    #[serde(rename = "degrees_of_freedom")]
    pub dof_summary: String,
    /// Each missing requirement of a temperature.
    #[serde(rename = "missing")]
    pub missing_requirements: Vec<String>,
    /// The outliers and relocations of a result.
    #[serde(flatten)]
    pub event_counts: EventCounts,
    /// A description of the damage to a journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
}

impl FileInfo {
    /// Reads the header of each frame of `input`, and atoms until a frame determines the masses.
    pub fn from_trajectory(input: &InputConfig, context: &ExecutionContext) -> Result<Self> {
        let mut reader = TrajectoryReader::open(input, context)?;
        let description = reader.description().clone();
        let mut preprocessor = Preprocessor::new(input, &description, context)?;
        let mut info = Self {
            kind: ContentKind::Trajectory,
            format: description.format,
            columns: description.columns,
            ..Self::default()
        };
        while let Some(header) = reader.advance()? {
            if preprocessor.mass_resolver().resolution.is_none() {
                let mut particles = Particles::default();
                let is_complete = reader.read(&[], &mut particles)?;
                if !is_complete {
                    continue;
                }
                let frame = preprocessor
                    .prepare(&header, &mut particles)
                    .with_context(|| reader.location())?;
                info.cell = frame.geometry;
                info.dimension = frame.dimension.unwrap_or(3);
            } else if !reader.is_complete()? {
                continue;
            }
            info.add_frame(header.step.unwrap_or_default(), header.atom_count);
            info.velocity_frame_count += u64::from(header.motion != MotionData::Unknown);
        }
        info.units = preprocessor.units().clone();
        info.set_temperature_inputs(preprocessor.mass_resolver().resolution.clone());
        Ok(info)
    }

    /// Reads the metadata of each frame of a result or a journal.
    pub fn from_result(reader: &ResultReader) -> Result<Self> {
        let run_metadata = reader.run_metadata();
        let (kind, state) = if reader.is_finished() {
            (ContentKind::Result, "finished")
        } else {
            (ContentKind::Journal, "unfinished")
        };
        let columns = [POSITION_ELEMENT, SITE_ELEMENT, COUNT_ELEMENT];
        let mut info = Self {
            kind,
            format: format!("{state} result of kohort {}", run_metadata.program),
            neuron_count: Some(run_metadata.neuron_count()),
            grid: Some(run_metadata.grid),
            columns: columns.map(String::from).into(),
            units: run_metadata.units.clone(),
            damage: reader.describe_damage(),
            ..Self::default()
        };
        let mut mass_resolution = None;
        let mut max_outlier_count = 0;
        for frame_index in 0..reader.frame_count() {
            let record = reader.read_metadata(frame_index)?;
            info.add_frame(record.metadata.step, record.metadata.atom_count);
            max_outlier_count = record.metadata.outlier_count.max(max_outlier_count);
            let has_velocities = record.field(FieldId::Velocity.name()).is_some();
            info.velocity_frame_count += u64::from(has_velocities);
            info.cell.get_or_insert(record.metadata.geometry);
            for field in record.fields {
                if !info.columns.contains(&field.name) {
                    info.columns.push(field.name);
                }
            }
            info.dimension = record.input_state.dimension.unwrap_or(3);
            mass_resolution = record.input_state.mass_resolution;
        }
        info.set_temperature_inputs(mass_resolution);
        if let Some(last_index) = reader.frame_count().checked_sub(1) {
            let generation_sum = reader.read_record(last_index)?.sum_generations();
            info.event_counts = EventCounts::new(run_metadata, max_outlier_count, generation_sum);
        }
        Ok(info)
    }

    fn add_frame(&mut self, step: i64, atom_count: u64) {
        if self.frame_count == 0 {
            self.first_step = Some(step);
            self.min_atom_count = atom_count;
        }
        self.last_step = Some(step);
        self.min_atom_count = self.min_atom_count.min(atom_count);
        self.max_atom_count = self.max_atom_count.max(atom_count);
        self.frame_count += 1;
    }

    /// Sets the masses, the degrees of freedom and the missing requirements, after the last frame.
    fn set_temperature_inputs(&mut self, mass_resolution: Option<MassResolution>) {
        let missing = &mut self.missing_requirements;
        if self.velocity_frame_count == 0 {
            missing.push("the input has no velocities".into());
        }
        match mass_resolution {
            Some(resolution) => {
                missing.extend(resolution.missing_settings);
                self.mass_summary = resolution.mass_summary;
                self.dof_summary = resolution.dof_summary;
            }
            None => missing.push("there are no atoms".into()),
        }
    }
}
