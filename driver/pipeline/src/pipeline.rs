//! From a frame of atoms to a record of neurons: the one path that files, demos and live
//! simulations all take.

use kohort_core::fields::{FieldSettings, FieldTracker};
use kohort_core::{Atoms, Lattice, RestingAtoms};
use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::field_schema::FieldRequirement;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::record::{InputState, Outliers, Record, RunMetadata};
use kohort_model::{Checkpoint, FormatVersion, PrecomputedStatistics, Result};

use crate::engine::{CpuBackend, FramePasses, Stage, StageTimer};
use crate::fields::{
    KnownQuantities, MappedFrame, Properties, PropertyInput, TemperatureScale, gather_outliers,
};
use crate::neuron_map::{FrameConditions, NeuronMap};
use crate::preprocess::{MassResolver, PreparedFrame, Preprocessor};

/// Input without a maximum atom count that starts with fewer atoms is assumed to grow.
const SMALL_FRAME_ATOM_COUNT: u64 = 64;
/// The atom count for which the map of such input is sized.
const ASSUMED_ATOM_COUNT: u64 = 21_600;

/// Maps one frame after another. Every rank has one, and all hold the same neurons.
pub struct Pipeline {
    context: ExecutionContext,
    config: Config,
    format_version: FormatVersion,
    max_atom_count: Option<u64>,
    marks_held_atoms: bool,
    preprocessor: Preprocessor,
    properties: Properties,
    backend: CpuBackend,
    /// This and `neuron_map` are created with the first frame.
    run_metadata: Option<RunMetadata>,
    neuron_map: Option<NeuronMap>,
    /// What was known about the latest frame.
    known: Option<KnownQuantities>,
    frame_count: u64,
    /// The time spent in each stage.
    pub stage_timer: StageTimer,
}

impl Pipeline {
    /// Creates a pipeline for a source with `description`.
    pub fn new(
        config: &Config,
        description: &SourceDescription,
        context: &ExecutionContext,
    ) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            config: config.clone(),
            format_version: FormatVersion::LATEST,
            max_atom_count: description.max_atom_count,
            marks_held_atoms: description.marks_held_atoms,
            preprocessor: Preprocessor::new(&config.input, description, context)?,
            properties: Properties::new(config, description)?,
            backend: CpuBackend::new(context.simd.level),
            run_metadata: None,
            neuron_map: None,
            known: None,
            frame_count: 0,
            stage_timer: StageTimer::default(),
        })
    }

    /// The columns that each frame must provide.
    pub fn columns(&self) -> &[String] {
        self.properties.columns()
    }

    /// The metadata of the run, once it has a frame.
    pub fn run_metadata(&self) -> Option<&RunMetadata> {
        self.run_metadata.as_ref()
    }

    /// The number of mapped frames, including those of a resumed run.
    pub fn frame_count(&self) -> u64 {
        self.frame_count
    }

    /// The preprocessor.
    pub fn preprocessor(&self) -> &Preprocessor {
        &self.preprocessor
    }

    /// What was known about the latest frame.
    pub(crate) fn known_quantities(&self) -> Option<KnownQuantities> {
        self.known
    }

    /// Whether frames can have a virial from which the run computes a stress.
    pub(crate) fn has_virial(&self) -> bool {
        self.format_version > FormatVersion::V1 && self.properties.has_virial()
    }

    /// Sets the dimension that the source states for the next frames.
    pub fn set_stated_dimension(&mut self, dimension: u8) {
        self.preprocessor.set_stated_dimension(dimension);
    }

    /// Continues the run with the metadata `earlier` from `checkpoint`.
    pub fn restore(&mut self, earlier: &RunMetadata, checkpoint: &Checkpoint) -> Result<()> {
        let run_metadata = RunMetadata {
            config: self
                .config
                .with_resolved_defaults(&earlier.lattice()?, earlier.format_version),
            ..earlier.clone()
        };
        self.format_version = earlier.format_version;
        let settings = run_metadata.config.to_settings(0);
        let mut neuron_map =
            NeuronMap::new(self.format_version, settings, self.get_field_settings())?;
        neuron_map.restore(&run_metadata, checkpoint)?;
        self.preprocessor.restore_state(
            run_metadata.shift,
            checkpoint.last_frame.geometry,
            &checkpoint.input_state,
        );
        self.run_metadata = Some(run_metadata);
        self.neuron_map = Some(neuron_map);
        self.frame_count = checkpoint.frame_count;
        Ok(())
    }

    /// Uses the definitions, masses and degrees of freedom of the run that has `version` and
    /// `input_state`, for a map that has seen no frame.
    pub(crate) fn adopt_definitions(&mut self, version: FormatVersion, input_state: &InputState) {
        self.format_version = version;
        self.preprocessor.restore_mass_resolution(input_state);
    }

    /// Maps a frame, of which this rank holds `particles`; those are modified in place.
    /// Collective.
    pub fn map_frame(&mut self, header: &FrameHeader, particles: &mut Particles) -> Result<Record> {
        self.stage_timer.record_stage(Stage::Read);
        let frame = self.preprocessor.prepare(header, particles)?;
        let mut neuron_map = match self.neuron_map.take() {
            Some(neuron_map) => neuron_map,
            None => {
                let atom_count = estimate_atom_count(self.max_atom_count, header, &frame);
                let settings = self.config.to_settings(atom_count);
                NeuronMap::new(self.format_version, settings, self.get_field_settings())?
            }
        };
        let mut precomputed = particles.precomputed_statistics.take();
        let outcome =
            self.track_frame(&mut neuron_map, header, &frame, particles, &mut precomputed);
        particles.precomputed_statistics = precomputed;
        let lattice = neuron_map.tracker().lattice();
        self.neuron_map = Some(neuron_map);
        let record = outcome?;

        self.update_run_metadata(lattice.ok_or(kohort_core::Error::Full)?, &frame);
        if let (Some(neuron_map), Some(run_metadata)) = (&mut self.neuron_map, &self.run_metadata)
            && run_metadata.shift != [0.0; 3]
        {
            // Adding the shift rounds. A resumed run has only the rounded positions, so this one
            // must use them too.
            let checkpoint = Checkpoint::from_record(run_metadata, &record, self.frame_count);
            neuron_map.restore(run_metadata, &checkpoint)?;
        }
        Ok(record)
    }

    /// Updates `neuron_map` for the prepared `frame`, and creates its record. `precomputed` is as
    /// in [`FramePasses`]. Collective.
    fn track_frame(
        &mut self,
        neuron_map: &mut NeuronMap,
        header: &FrameHeader,
        frame: &PreparedFrame,
        particles: &Particles,
        precomputed: &mut Option<PrecomputedStatistics>,
    ) -> Result<Record> {
        let mass_resolver = self.preprocessor.mass_resolver();
        let atoms = Atoms {
            positions: self.preprocessor.positions(particles),
            velocities: frame.has_velocities.then_some(&particles.velocities),
            masses: mass_resolver.masses(),
            freedoms: mass_resolver.dof(),
        };
        let input = PropertyInput {
            context: &self.context,
            particles,
            atoms: &atoms,
            preprocessor: &self.preprocessor,
            atom_count: frame.atom_count,
            first_index: frame.first_index,
        };
        let known = self.find_known_quantities(&input);
        let conditions = self.get_conditions(frame);
        let (mut reductions, controls) = self.properties.evaluate(&input, known.pressure_factor)?;
        self.stage_timer.record_stage(Stage::Prepare);

        let mut passes = FramePasses {
            backend: &mut self.backend,
            context: &self.context,
            stage_timer: &mut self.stage_timer,
            atoms,
            first_index: frame.first_index,
            reductions: &mut reductions.reductions,
            precomputed,
        };
        let local_outliers = neuron_map.track_frame(&conditions, &mut passes, &controls)?;
        self.frame_count += 1;
        self.known = Some(known);
        self.stage_timer.record_stage(Stage::Settle);

        let tracker = neuron_map.tracker();
        let field_tracker = neuron_map.field_tracker();
        let outlier_count = field_tracker.map_or(0, FieldTracker::outlier_count);
        let outliers = match outlier_count {
            0 => Outliers::default(),
            _ => gather_outliers(
                &input,
                local_outliers,
                self.config.max_outlier_count() as usize,
            )?,
        };
        let system_temperature = match mass_resolver.unknown_marks() {
            None => tracker.system_temperature(),
            Some(_) => None,
        };
        let mean_grain_mass = if known.satisfies(FieldRequirement::GranularTemperature) {
            mass_resolver.compute_mean_mass(&self.context, atoms.len())
        } else {
            None
        };
        let mapped_frame = MappedFrame {
            neurons: &neuron_map.collect_neurons(),
            neuron_fields: &neuron_map.collect_fields(),
            properties: reductions.summarize(&self.config.property),
            outliers,
            outlier_count,
            shift: self.preprocessor.shift(),
            known,
            step: header.step.unwrap_or(self.frame_count as i64 - 1),
            time: header.time.filter(|time| time.is_finite()),
            geometry: frame.geometry,
            bounds: tracker.bounds(),
            atom_count: frame.atom_count,
            rms_error: tracker.rms_error(),
            system_temperature: system_temperature.map(|estimate| estimate.temperature),
            mean_grain_mass,
            input_state: InputState {
                dimension: frame.dimension,
                mass_resolution: mass_resolver.resolution.clone(),
                digest: frame.digest,
                is_refined: field_tracker.is_some_and(FieldTracker::is_refined),
            },
        };
        Ok(mapped_frame.into_record())
    }

    fn get_field_settings(&self) -> FieldSettings {
        FieldSettings {
            refine: self.config.is_refining(),
            computes_stress: self.has_virial(),
        }
    }

    fn get_conditions<'a>(&self, frame: &'a PreparedFrame) -> FrameConditions<'a> {
        let mass_resolver = self.preprocessor.mass_resolver();
        let infers_held_atoms =
            frame.has_velocities && !self.marks_held_atoms && mass_resolver.uses_constraints();
        FrameConditions {
            cell: &frame.cell,
            dimension: frame.dimension.unwrap_or(3),
            resting_atoms: if infers_held_atoms {
                RestingAtoms::Exclude
            } else {
                RestingAtoms::Include
            },
            has_mass_ratios: mass_resolver.has_mass_ratios(),
        }
    }

    /// Collective.
    fn find_known_quantities(&self, input: &PropertyInput) -> KnownQuantities {
        let mass_resolver = self.preprocessor.mass_resolver();
        let temperature_scale = find_temperature_scale(mass_resolver, self.format_version);
        KnownQuantities {
            format_version: self.format_version,
            has_velocities: input.atoms.velocities.is_some(),
            // A run that version 0.1.0 began keeps its fields.
            has_masses: mass_resolver.has_masses()
                && (mass_resolver.uses_constraints() || temperature_scale.is_some()),
            temperature_scale,
            pressure_factor: if self.has_virial() {
                self.properties.find_pressure_factor(input)
            } else {
                None
            },
        }
    }

    /// Creates the metadata after the first `frame`, and updates it after a later one.
    fn update_run_metadata(&mut self, lattice: Lattice, frame: &PreparedFrame) {
        let run_metadata = self.run_metadata.get_or_insert_with(|| RunMetadata {
            program: env!("CARGO_PKG_VERSION").into(),
            format_version: self.format_version,
            config: self
                .config
                .with_resolved_defaults(&lattice, self.format_version),
            requested_neuron_count: self.config.map.neurons,
            is_grid_requested: self.config.map.grid.is_some(),
            grid: lattice.grid(),
            units: self.preprocessor.units().clone(),
            dimension: None,
            shift: self.preprocessor.shift(),
            first_digest: frame.digest,
            first_fingerprint: None,
        });
        run_metadata.dimension = frame.dimension;
    }
}

fn find_temperature_scale(
    mass_resolver: &MassResolver,
    version: FormatVersion,
) -> Option<TemperatureScale> {
    let factor = mass_resolver.temperature_factor()?;
    if version > FormatVersion::V1 && mass_resolver.is_granular() {
        Some(TemperatureScale::Granular)
    } else {
        Some(TemperatureScale::Thermal(factor))
    }
}

/// Estimates the atom count for which to size the default map, from the first frame.
fn estimate_atom_count(
    max_atom_count: Option<u64>,
    header: &FrameHeader,
    frame: &PreparedFrame,
) -> u64 {
    match max_atom_count {
        // The selected fraction of the largest frame is assumed to be that of the first.
        Some(max_atom_count) if frame.atom_count >= SMALL_FRAME_ATOM_COUNT => {
            (max_atom_count.max(header.atom_count) as f64 * frame.selected_fraction) as u64
        }
        Some(max_atom_count) => max_atom_count,
        None if frame.atom_count < SMALL_FRAME_ATOM_COUNT => ASSUMED_ATOM_COUNT,
        None => frame.atom_count,
    }
}
