//! The steps that prepare a frame for mapping, in their order.

use kohort_core::{Cell, PerAtom};
use kohort_model::Result;
use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, MotionData, Particles, SourceDescription};
use kohort_model::record::{CellGeometry, InputState, Record, RunMetadata};
use kohort_model::units::Units;

use super::cell_resolver::CellResolver;
use super::dimension::infer_dimension;
use super::mass_resolver::MassResolver;
use super::partition::LocalPartition;
use super::positions::PositionConverter;
use super::prepared_frame::PreparedFrame;
use super::selection::{find_unselected_indices, has_selection, select_atoms};
use super::velocities::{VelocityConversion, ZVelocity};

/// Applies the `[input]` settings to each frame, and keeps what earlier frames determined.
pub struct Preprocessor {
    context: ExecutionContext,
    input: InputConfig,
    units: Units,
    /// The dimension that the source states.
    stated_dimension: Option<u8>,
    /// The dimension of the latest frame, once it is determined.
    dimension: Option<u8>,
    cell_resolver: CellResolver,
    mass_resolver: MassResolver,
    position_converter: PositionConverter,
    /// The index of this rank's first atom in the latest frame, before any selection.
    first_input_index: u64,
    /// Whether each of this rank's atoms of that frame is selected; `None` without a selection.
    selection_mask: Option<Vec<bool>>,
}

impl Preprocessor {
    /// Creates a preprocessor for a source with `description`.
    pub fn new(
        input: &InputConfig,
        description: &SourceDescription,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let units = description.units.resolve(input.units)?;
        Ok(Self {
            context: context.clone(),
            input: input.clone(),
            stated_dimension: description.dimension,
            dimension: None,
            cell_resolver: CellResolver::new(input),
            mass_resolver: MassResolver::new(input, &units),
            position_converter: PositionConverter::new(context.simd.level),
            first_input_index: 0,
            selection_mask: None,
            units,
        })
    }

    /// Restores the state after `record`.
    pub fn restore(&mut self, run_metadata: &RunMetadata, record: &Record) {
        self.restore_state(
            run_metadata.shift,
            record.metadata.geometry,
            &record.input_state,
        );
    }

    /// Restores the state after a frame with `geometry` and `input_state`.
    pub(crate) fn restore_state(
        &mut self,
        shift: [f64; 3],
        geometry: CellGeometry,
        input_state: &InputState,
    ) {
        self.cell_resolver.restore(shift, geometry);
        self.dimension = input_state.dimension;
        self.restore_mass_resolution(input_state);
    }

    /// Assigns masses and degrees of freedom by the rules of the run that has `input_state`.
    pub fn restore_mass_resolution(&mut self, input_state: &InputState) {
        self.mass_resolver
            .resolution
            .clone_from(&input_state.mass_resolution);
    }

    /// Sets the dimension that the source states for the next frames.
    pub fn set_stated_dimension(&mut self, dimension: u8) {
        self.stated_dimension = Some(dimension);
    }

    /// The units of the run.
    pub fn units(&self) -> &Units {
        &self.units
    }

    /// The masses and degrees of freedom of the latest frame.
    pub fn mass_resolver(&self) -> &MassResolver {
        &self.mass_resolver
    }

    /// The vector that is subtracted from every position.
    pub fn shift(&self) -> [f64; 3] {
        self.cell_resolver.shift()
    }

    /// The shifted positions of the particles that were prepared last.
    pub fn positions<'a>(&'a self, particles: &'a Particles) -> &'a [[f32; 3]] {
        self.position_converter.positions(particles)
    }

    /// Returns the id of each of the `particles` at `indices`, which were prepared last. Without
    /// ids, it returns their indices in the input's frame.
    pub(crate) fn find_ids(&self, particles: &Particles, indices: &[usize]) -> Vec<i64> {
        if indices.is_empty() || particles.ids.len() == particles.len() {
            return indices.iter().map(|&index| particles.ids[index]).collect();
        }
        let offsets = match &self.selection_mask {
            Some(mask) => find_unselected_indices(mask, indices),
            None => indices.to_vec(),
        };
        let to_frame_index = |offset| self.first_input_index as i64 + offset as i64;
        offsets.into_iter().map(to_frame_index).collect()
    }

    /// Prepares a frame, of which this rank holds `particles`. Collective.
    pub fn prepare(
        &mut self,
        header: &FrameHeader,
        particles: &mut Particles,
    ) -> Result<PreparedFrame> {
        let context = &self.context;
        self.dimension = match self.input.dimension.or(self.stated_dimension) {
            Some(dimension) => Some(dimension),
            None => infer_dimension(context, particles, self.dimension)?,
        };

        let partition = LocalPartition::new(context, particles);
        let geometry = self
            .cell_resolver
            .resolve_cell(header.cell, self.dimension, &partition)?;
        let digest = partition.compute_digest();
        let shift = self.shift();
        let cell = match geometry {
            Some(geometry) => geometry.to_cell(shift)?,
            None => Cell::open(),
        };

        let mut indices = partition.into_indices();
        let input_atom_count = indices.total_count;
        self.first_input_index = indices.local_range.start;
        if has_selection(&self.input) {
            self.selection_mask =
                Some(select_atoms(context, &self.input, &cell, shift, particles)?);
            indices = context.communicator.exclusive_scan(particles.len() as u64);
        }

        self.mass_resolver
            .assign_masses(context, particles, self.dimension.unwrap_or(3))?;
        let has_velocities = self.convert_velocities(header.motion, particles);
        let frame = PreparedFrame {
            geometry,
            cell,
            dimension: self.dimension,
            has_velocities,
            atom_count: indices.total_count,
            selected_fraction: indices.total_count as f64 / input_atom_count.max(1) as f64,
            first_index: indices.local_range.start,
            digest,
        };
        let outcome = self
            .position_converter
            .convert_positions(&frame, shift, particles);
        context.communicator.propagate_error(outcome)?;
        Ok(frame)
    }

    /// Converts the source's `motion` data to velocities, and returns whether there are any.
    fn convert_velocities(&self, motion: MotionData, particles: &mut Particles) -> bool {
        let z_velocity = if self.input.dimension == Some(2) && self.stated_dimension != Some(2) {
            ZVelocity::Zero
        } else {
            ZVelocity::Keep
        };
        if motion == MotionData::Velocities(1.0) && z_velocity == ZVelocity::Keep {
            return true;
        }
        if let Some(statistics) = &mut particles.precomputed_statistics {
            statistics.discard();
        }
        let conversion = match motion {
            MotionData::Velocities(factor) => VelocityConversion {
                factor,
                divisors: PerAtom::Same(1.0),
                z_velocity,
            },
            MotionData::Momenta(factor) if self.mass_resolver.has_masses() => VelocityConversion {
                factor,
                divisors: self.mass_resolver.masses(),
                z_velocity,
            },
            MotionData::Momenta(_) | MotionData::Unknown => return false,
        };
        conversion.apply(&mut particles.velocities);
        true
    }
}
