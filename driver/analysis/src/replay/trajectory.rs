//! Reading the trajectory of a result again, and mapping its atoms to the stored neurons.

use kohort_core::point::{add, sub, widen};
use kohort_formats::result::ResultReader;
use kohort_formats::source::{TrajectoryReader, list_paths};
use kohort_model::config::{Config, InputConfig, MapConfig, Region};
use kohort_model::execution::{ExecutionContext, SimdLevel};
use kohort_model::frame::{FrameHeader, InputCell, Particles, PositionBuffer};
use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Context, Error, Result, bail, ensure, invalid_data};
use kohort_pipeline::{LocalPartition, Pipeline, Preprocessor, find_recorded_winners};

use super::frame_verifier::FrameVerifier;
use super::region::RegionFilter;
use super::subset::{AtomSubset, gather_particles};
use crate::column::{ColumnValues, ID_COLUMN, KIND_COLUMN, NEURON_COLUMN, VELOCITY_COLUMN};
use crate::error::AnalysisError;
use crate::table::FrameTable;

/// The output column with the index of an atom in its frame.
const ATOM_COLUMN: &str = "atom";
/// Columns are read as `f32`, which represents all integers below this limit.
const MAX_EXACT_ID: f32 = (1 << 24) as f32;
/// A frame is verified in batches, so that its copy needs little memory.
const VERIFIED_ATOMS_PER_BATCH: usize = 1 << 19;

/// Returns the configuration that reads the input of a result again, or an error that explains why
/// it cannot be read.
pub fn find_replay_input(reader: &ResultReader) -> Result<InputConfig> {
    let input = InputConfig {
        follow: None,
        ..reader.input_config()
    };
    if input.path.is_none() {
        return Err(AnalysisError::MissingTrajectory.into());
    }
    for path in list_paths(&input)? {
        let metadata = path
            .metadata()
            .with_context(|| format!("the trajectory {} cannot be read", path.display()))?;
        ensure!(
            metadata.is_file(),
            "the trajectory {} is not a regular file, and cannot be read again",
            path.display()
        );
    }
    Ok(input)
}

/// The reopened input of a result. It caches the last frame that it read.
pub struct TrajectoryReplay {
    context: ExecutionContext,
    run_metadata: RunMetadata,
    input: InputConfig,
    reader: TrajectoryReader,
    /// The columns of the run's properties, followed by [`ID_COLUMN`] if the input has it.
    column_names: Vec<String>,
    /// The frame in `particles`.
    cached_frame: Option<CachedFrame>,
    particles: Particles,
}

struct CachedFrame {
    /// The index of the frame in the result.
    index: usize,
    header: FrameHeader,
    /// Whether the frame is known to match its record.
    is_verified: bool,
}

impl TrajectoryReplay {
    /// Opens the `input` that [`find_replay_input`] returned, on a single rank, and verifies that
    /// its first frame is unchanged.
    pub fn open(run_metadata: &RunMetadata, input: InputConfig, simd: SimdLevel) -> Result<Self> {
        let mut context = ExecutionContext::single_rank();
        context.simd = simd;
        let reader = TrajectoryReader::open(&input, &context)?;
        let description = reader.description();
        let pipeline = Pipeline::new(&run_metadata.config, description, &context)?;
        let mut column_names = pipeline.columns().to_vec();
        let has_ids = |names: &[String]| names.iter().any(|name| name == ID_COLUMN);
        if has_ids(&description.columns) && !has_ids(&column_names) {
            column_names.push(ID_COLUMN.into());
        }
        let mut replay = Self {
            context,
            run_metadata: run_metadata.clone(),
            input,
            reader,
            column_names,
            cached_frame: None,
            particles: Particles::default(),
        };
        if replay.read_frame(0)?.is_none() {
            return Err(replay.create_mismatch_error());
        }
        let digest = LocalPartition::new(&replay.context, &replay.particles).compute_digest();
        if digest != run_metadata.first_digest {
            return Err(replay.create_mismatch_error());
        }
        Ok(replay)
    }

    /// Returns the atoms from which `record`, at `frame_index`, was computed. With a `region`, it
    /// returns only the atoms inside.
    pub fn select_atoms(
        &mut self,
        frame_index: usize,
        record: &Record,
        region: Option<&Region>,
    ) -> Result<AtomSubset> {
        let mut header = self.load_frame(frame_index)?;
        let metadata = &record.metadata;
        if header.step != Some(metadata.step) || header.atom_count < metadata.atom_count {
            self.cached_frame = None;
            return Err(self.create_mismatch_error());
        }
        // An origin that the input omits depends on the earlier frames, so the stored cell is used.
        if let Some(cell) = &mut header.cell {
            *cell = InputCell {
                edges: metadata.geometry.edges,
                origin: Some(metadata.geometry.origin),
                periodic: metadata.geometry.periodic,
            };
        }
        self.verify_cached_frame(&header, record)?;
        let indices = match region {
            Some(region) => {
                let shift = self.run_metadata.shift;
                let cell = metadata.geometry.to_cell(shift)?;
                let filter = RegionFilter::new(region, cell, shift, self.context.simd.level);
                filter.select_atoms(&self.particles.positions)
            }
            None => (0..self.particles.len()).collect(),
        };
        Ok(AtomSubset {
            frame_index,
            header,
            particles: gather_particles(&self.particles, &indices),
        })
    }

    /// Trains a new map on `subset`, with the run's number of neurons.
    pub fn remap_subset(
        &self,
        subset: &AtomSubset,
        record: &Record,
    ) -> Result<(RunMetadata, Record)> {
        let config = Config {
            input: self.create_input_config(record),
            map: MapConfig {
                grid: None,
                neurons: Some(self.run_metadata.neuron_count() as u32),
                ..self.run_metadata.config.map
            },
            property: self.run_metadata.config.property.clone(),
            ..Config::default()
        };
        let description = self.reader.description();
        let mut pipeline = Pipeline::new(&config, description, &self.context)?;
        let mut remapped = pipeline
            .map_frame(&subset.header, &mut subset.particles.clone())
            .with_context(|| self.reader.location())?;
        // A subset may exclude the atoms because of which the run had no temperature.
        remapped
            .fields
            .retain(|field| record.field(&field.name).is_some());
        let run_metadata = pipeline
            .run_metadata()
            .context("the region has no atoms to map")?;
        Ok((run_metadata.clone(), remapped))
    }

    /// Returns the mapped atoms of `subset`, wrapped into the cell, with their winners.
    pub fn create_atom_table(&self, subset: AtomSubset, record: &Record) -> Result<FrameTable> {
        let mut particles = subset.particles;
        let shift = self.run_metadata.shift;
        let mut preprocessor = self.create_preprocessor(record)?;
        let prepared = preprocessor
            .prepare(&subset.header, &mut particles)
            .with_context(|| self.reader.location())?;
        let winners = find_recorded_winners(
            self.context.simd.level,
            &prepared.cell,
            record,
            shift,
            preprocessor.positions(&particles),
        )?;
        let wrap_position = |index: usize| {
            // Preprocessing has already shifted single-precision positions.
            let shifted = match &particles.positions {
                PositionBuffer::Single(positions) => widen(positions[index]),
                PositionBuffer::Double(positions) => sub(positions[index], shift),
            };
            add(prepared.cell.wrap(shifted), shift)
        };
        let mut table = FrameTable {
            frame_index: subset.frame_index,
            metadata: record.metadata.clone(),
            positions: (0..particles.len()).map(wrap_position).collect(),
            ..FrameTable::default()
        };

        let index_column = particles.columns.pop().unwrap_or_default();
        let atom_indices = index_column.iter().map(|bits| bits.to_bits().into());
        table.add_integer_column(ATOM_COLUMN, atom_indices);
        table.add_integer_column(NEURON_COLUMN, winners.into_iter().map(Into::into));
        if !particles.kinds.is_empty() {
            table.kind_names = particles
                .kind_table
                .iter()
                .map(ToString::to_string)
                .collect();
            table.add_integer_column(KIND_COLUMN, particles.kinds.iter().map(|&kind| kind.into()));
        }
        if prepared.has_velocities {
            let unit = self.run_metadata.units.velocity.as_deref();
            let values = ColumnValues::Real(particles.velocities.into_flattened());
            table.add_column(VELOCITY_COLUMN, unit, 3, values);
        }
        self.add_input_columns(&mut table, particles.columns);
        Ok(table)
    }

    /// Appends the values of `column_names`. Identifiers are omitted if any is inexact.
    fn add_input_columns(&self, table: &mut FrameTable, columns: Vec<Vec<f32>>) {
        for (name, values) in self.column_names.iter().zip(columns) {
            if name != ID_COLUMN {
                table.add_column(name, None, 1, ColumnValues::Real(values));
            } else if values.iter().all(|id| id.abs() < MAX_EXACT_ID) {
                table.add_integer_column(name, values.iter().map(|&id| id as i64));
            }
        }
    }

    /// Reads a frame into `particles`, unless it is cached.
    fn load_frame(&mut self, frame_index: usize) -> Result<FrameHeader> {
        if let Some(cached) = &self.cached_frame
            && cached.index == frame_index
        {
            return Ok(cached.header.clone());
        }
        // The cache is empty after a failure.
        let previous_frame = self.cached_frame.take();
        if previous_frame.is_some_and(|previous| previous.index < frame_index)
            && let Some(header) = self.read_frame(frame_index)?
        {
            return Ok(header);
        }
        // Earlier frames, and frames that were appended to the file, require a new reader.
        self.reader = TrajectoryReader::open(&self.input, &self.context)?;
        match self.read_frame(frame_index)? {
            Some(header) => Ok(header),
            None => bail!(
                "{} ends before frame {frame_index} of the result",
                self.reader.name()
            ),
        }
    }

    /// Advances the reader to `index`, and caches that frame if it exists.
    fn read_frame(&mut self, index: usize) -> Result<Option<FrameHeader>> {
        let header =
            self.reader
                .read_frame(index as u64, &self.column_names, &mut self.particles)?;
        self.cached_frame = header.clone().map(|header| CachedFrame {
            index,
            header,
            is_verified: false,
        });
        Ok(header)
    }

    /// Fails unless `record` was computed from the cached frame, which has `header`.
    fn verify_cached_frame(&mut self, header: &FrameHeader, record: &Record) -> Result<()> {
        if self
            .cached_frame
            .as_ref()
            .is_some_and(|cached| cached.is_verified)
        {
            return Ok(());
        }
        if !self.accumulate_check(header, record)?.matches(record) {
            // The next request reopens the input, since the original file may be restored.
            self.cached_frame = None;
            return Err(self.create_mismatch_error());
        }
        if let Some(cached) = &mut self.cached_frame {
            cached.is_verified = true;
        }
        Ok(())
    }

    /// Sums the atoms of the cached frame over their winners in `record`.
    fn accumulate_check(&self, header: &FrameHeader, record: &Record) -> Result<FrameVerifier> {
        let mut check = FrameVerifier::new(record.count.len());
        let mut preprocessor = self.create_preprocessor(record)?;
        for start in (0..self.particles.len()).step_by(VERIFIED_ATOMS_PER_BATCH) {
            let end = self.particles.len().min(start + VERIFIED_ATOMS_PER_BATCH);
            let mut batch = gather_particles(&self.particles, &Vec::from_iter(start..end));
            let prepared = preprocessor
                .prepare(header, &mut batch)
                .with_context(|| self.reader.location())?;
            let winners = find_recorded_winners(
                self.context.simd.level,
                &prepared.cell,
                record,
                self.run_metadata.shift,
                preprocessor.positions(&batch),
            )?;
            check.add_counts(&winners);
            if prepared.has_velocities {
                let masses = preprocessor.mass_resolver().masses();
                check.add_momenta(&winners, &batch.velocities, masses);
            }
        }
        Ok(check)
    }

    /// Returns the input configuration, with the dimension that the run detected for `record`.
    fn create_input_config(&self, record: &Record) -> InputConfig {
        InputConfig {
            dimension: self.input.dimension.or(record.input_state.dimension),
            ..self.input.clone()
        }
    }

    /// Creates a preprocessor in the state of the run that produced `record`.
    fn create_preprocessor(&self, record: &Record) -> Result<Preprocessor> {
        let input = self.create_input_config(record);
        let description = self.reader.description();
        let mut preprocessor = Preprocessor::new(&input, description, &self.context)?;
        preprocessor.restore(&self.run_metadata, record);
        Ok(preprocessor)
    }

    fn create_mismatch_error(&self) -> Error {
        invalid_data!(
            "{} does not match the result; the trajectory has changed since the run",
            self.reader.location()
        )
    }
}
