//! The reduction over the ranks, and the timing, around a backend's local work.

use kohort_core::fields::{LineSums, PassMaxima};
use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::mapping::{MappingParameters, SiteMoments};
use kohort_core::sampler::StratifiedSample;
use kohort_core::{Atoms, MappingTarget, Passes, Point, Quantity, Scalar};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Error, PrecomputedStatistics, Result, invalid_data};

use super::backend::MappingBackend;
use super::pass_io::{PassInput, PassOutput, PropertyReduction};
use super::stages::{Stage, StageTimer};

/// The passes over one frame. Each is collective.
pub(crate) struct FramePasses<'a, 'values, B> {
    pub backend: &'a mut B,
    pub context: &'a ExecutionContext,
    pub stage_timer: &'a mut StageTimer,
    /// This rank's atoms.
    pub atoms: Atoms<'a, f32>,
    /// The index in the frame of this rank's first atom.
    pub first_index: u64,
    pub reductions: &'a mut [PropertyReduction<'values>],
    /// The statistics that the source computed; afterwards, empty ones for the next frame.
    pub precomputed: &'a mut Option<PrecomputedStatistics>,
}

/// Whether a mapping pass also reduces the properties.
#[derive(Clone, Copy)]
pub(super) enum PropertyScope {
    /// The pass is over the entire frame, and may be its last.
    Reduce,
    Skip,
}

impl<B: MappingBackend> FramePasses<'_, '_, B> {
    /// Sets `moments` and `lines` to the sums over the atoms of `input` on all ranks.
    pub(super) fn run_pass(
        &mut self,
        input: PassInput,
        scope: PropertyScope,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<PassMaxima> {
        let communicator = &self.context.communicator;
        self.stage_timer.record_stage(Stage::Settle);
        let mut output = PassOutput {
            moments,
            lines,
            reductions: match scope {
                PropertyScope::Reduce => self.reductions,
                PropertyScope::Skip => &mut [],
            },
        };
        let on_table_built = || self.stage_timer.record_stage(Stage::Table);
        let outcome = self.backend.map_atoms(input, &mut output, on_table_built);
        self.stage_timer.record_stage(Stage::Map);
        let local_maxima = communicator.propagate_error(outcome)?;
        let maxima = output.merge_ranks(communicator, local_maxima);
        self.stage_timer.record_stage(Stage::Reduce);
        Ok(maxima)
    }

    /// Adds the invalid value to the core's error about an atom.
    fn add_error_context(&self, error: kohort_core::Error) -> Error {
        let kohort_core::Error::OutOfRange { atom, quantity } = error else {
            return error.into();
        };
        let index = (atom - self.first_index) as usize;
        let format_vector = |vectors: &[Point<f32>]| {
            format!(
                "{:?}; it must be finite and under {:e}",
                vectors[index],
                f32::MAX_MAGNITUDE
            )
        };
        let value = match quantity {
            Quantity::Position => format_vector(self.atoms.positions),
            Quantity::Velocity => format_vector(self.atoms.velocities.unwrap_or_default()),
            Quantity::Mass => self.atoms.masses.get(index).to_string(),
            Quantity::DegreesOfFreedom => self.atoms.freedoms.get(index).to_string(),
        };
        invalid_data!("the {quantity} of atom {atom} (counting from 0) is {value}")
    }
}

impl<B: MappingBackend> Passes<f32> for FramePasses<'_, '_, B> {
    type Error = Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics> {
        let communicator = &self.context.communicator;
        self.stage_timer.record_stage(Stage::Settle);
        let precomputed = self
            .precomputed
            .replace(PrecomputedStatistics::new(self.context.simd.level, unit));
        let outcome =
            self.backend
                .compute_statistics(self.atoms, self.first_index, unit, precomputed);
        self.stage_timer.record_stage(Stage::Statistics);
        let outcome = outcome.map_err(|error| self.add_error_context(error));
        let mut statistics = communicator.propagate_error(outcome)?;
        communicator.all_reduce_sum(&mut statistics.totals);
        communicator.all_reduce_max(&mut statistics.maxima);
        self.stage_timer.record_stage(Stage::Reduce);
        Ok(statistics)
    }

    fn sample_positions(
        &mut self,
        draws: &StratifiedSample,
        positions: &mut [Point<f32>],
    ) -> Result<()> {
        let communicator = &self.context.communicator;
        self.stage_timer.record_stage(Stage::Settle);
        let local_range = match draws.speed_unit() {
            Some(_) => {
                communicator
                    .exclusive_scan(self.backend.total_weight())
                    .local_range
            }
            None => self.first_index..self.first_index + self.atoms.len() as u64,
        };
        self.backend
            .sample_positions(self.atoms, draws, local_range, positions);
        self.stage_timer.record_stage(Stage::Sample);
        communicator.merge_disjoint(bytemuck::cast_slice_mut(positions));
        self.stage_timer.record_stage(Stage::Reduce);
        Ok(())
    }

    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32> {
        let communicator = &self.context.communicator;
        self.stage_timer.record_stage(Stage::Settle);
        let range = communicator.local_slice_range(points.len());
        winners.fill(0);
        let outcome = self
            .backend
            .find_winners(sites, &points[range.clone()], &mut winners[range]);
        self.stage_timer.record_stage(Stage::Sample);
        let mut max_distance = [communicator.propagate_error(outcome)?.into()];
        communicator.merge_disjoint(bytemuck::cast_slice_mut(winners));
        communicator.all_reduce_max(&mut max_distance);
        self.stage_timer.record_stage(Stage::Reduce);
        Ok(max_distance[0] as u32)
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<f32>,
        target: MappingTarget<f32>,
        moments: &mut [SiteMoments<f32>],
    ) -> Result<u32> {
        let (atoms, scope) = match target {
            MappingTarget::Frame => (self.atoms, PropertyScope::Reduce),
            MappingTarget::Sample(points) => {
                let range = self.context.communicator.local_slice_range(points.len());
                (Atoms::massless(&points[range]), PropertyScope::Skip)
            }
        };
        let input = PassInput {
            parameters,
            layout: None,
            atoms: atoms.into(),
        };
        Ok(self
            .run_pass(input, scope, moments, &mut [])?
            .squared_distance)
    }
}
