//! The passes that fields, outliers and refinement add to [`FramePasses`].

use std::ops::Range;

use kohort_core::fields::{
    BlockSample, FieldAtoms, FieldPasses, LineSums, MAX_STEERING_PROPERTY_COUNT, Outlier,
    OutlierDigest, OutlierScan, PassMaxima, SampleBuffer, TermLayout,
};
use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::mapping::{MappingParameters, SiteMoments};
use kohort_core::sampler::StratifiedSample;
use kohort_core::{MappingTarget, Passes, Point};
use kohort_model::{Error, Heap, Result};

use super::backend::MappingBackend;
use super::executor::{AtomExecutor, NeuronExecutor};
use super::pass_io::{PassInput, PassOutput};
use super::passes::{FramePasses, PropertyScope};
use super::stages::Stage;

/// How the properties of a frame affect its map.
#[derive(Default)]
pub(crate) struct PropertyControls<'a> {
    /// This rank's finite values of each steering property. Unused entries are empty.
    pub steering_values: [&'a [f32]; MAX_STEERING_PROPERTY_COUNT],
    /// The maximum magnitude of each steering property on all ranks.
    pub steering_bounds: Vec<f32>,
    /// The ascending indices of this rank's atoms that must be outliers.
    pub kept_indices: Vec<usize>,
    /// Whether any rank has such atoms.
    pub has_kept_atoms: bool,
}

/// The field passes over one frame. Each is collective.
pub(crate) struct FrameFieldPasses<'a, 'frame, 'values, B> {
    passes: &'a mut FramePasses<'frame, 'values, B>,
    controls: &'a PropertyControls<'frame>,
    sample: &'a mut SampleBuffer<Heap>,
    /// While the passes are restricted to `sample`, the index in it of this rank's first atom.
    first_sample_index: Option<u64>,
    outliers: Vec<Outlier>,
}

impl<'a, 'frame, 'values, B> FrameFieldPasses<'a, 'frame, 'values, B> {
    /// Extends `passes`. `sample` is scratch space.
    pub fn new(
        passes: &'a mut FramePasses<'frame, 'values, B>,
        controls: &'a PropertyControls<'frame>,
        sample: &'a mut SampleBuffer<Heap>,
    ) -> Self {
        Self {
            passes,
            controls,
            sample,
            first_sample_index: None,
            outliers: Vec::new(),
        }
    }

    /// Returns this rank's outliers of the last pass, in the order of its atoms.
    pub fn into_outliers(self) -> Vec<Outlier> {
        self.outliers
    }

    fn get_frame_atoms(&self) -> FieldAtoms<'frame> {
        FieldAtoms {
            atoms: self.passes.atoms,
            properties: self.controls.steering_values,
        }
    }
}

impl<B: MappingBackend> Passes<f32> for FrameFieldPasses<'_, '_, '_, B> {
    type Error = Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics> {
        self.passes.compute_statistics(unit)
    }

    fn sample_positions(
        &mut self,
        draws: &StratifiedSample,
        positions: &mut [Point<f32>],
    ) -> Result<()> {
        self.passes.sample_positions(draws, positions)
    }

    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32> {
        self.passes.find_winners(sites, points, winners)
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<f32>,
        target: MappingTarget<f32>,
        moments: &mut [SiteMoments<f32>],
    ) -> Result<u32> {
        self.passes.map_atoms(parameters, target, moments)
    }
}

impl<B: MappingBackend> FieldPasses for FrameFieldPasses<'_, '_, '_, B> {
    type Executor = NeuronExecutor;

    fn executor(&self) -> NeuronExecutor {
        NeuronExecutor {}
    }

    fn property_bounds(&self) -> &[f32] {
        &self.controls.steering_bounds
    }

    fn has_kept_atoms(&self) -> bool {
        self.controls.has_kept_atoms && self.first_sample_index.is_none()
    }

    fn select_atoms(&mut self, sample: Option<&BlockSample>) -> Result<()> {
        self.first_sample_index = None;
        let Some(sample) = sample else {
            return Ok(());
        };
        let frame = self.get_frame_atoms();
        let communicator = &self.passes.context.communicator;
        self.passes.stage_timer.record_stage(Stage::Settle);
        let outcome = self
            .sample
            .fill(&frame, self.passes.first_index, sample, &AtomExecutor {});
        self.passes.stage_timer.record_stage(Stage::Sample);
        communicator.propagate_error(outcome.map_err(Error::from))?;
        let local_count = self.sample.as_atoms(&frame).atoms.len() as u64;
        self.first_sample_index = Some(communicator.exclusive_scan(local_count).local_range.start);
        self.passes.stage_timer.record_stage(Stage::Reduce);
        Ok(())
    }

    fn map_terms(
        &mut self,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<PassMaxima> {
        self.outliers.clear();
        let frame = self.get_frame_atoms();
        let atoms = match self.first_sample_index {
            Some(_) => self.sample.as_atoms(&frame),
            None => frame,
        };
        let scope = if layout.is_preliminary() {
            PropertyScope::Skip
        } else {
            PropertyScope::Reduce
        };
        let input = PassInput {
            parameters,
            layout: Some(layout),
            atoms,
        };
        self.passes.run_pass(input, scope, moments, lines)
    }

    fn find_outliers(&mut self, scan: &OutlierScan) -> Result<OutlierDigest> {
        let frame = self.get_frame_atoms();
        let (atoms, first_index, kept_indices) = match self.first_sample_index {
            Some(first_index) => (self.sample.as_atoms(&frame), first_index, &[][..]),
            None => (
                frame,
                self.passes.first_index,
                &self.controls.kept_indices[..],
            ),
        };
        let communicator = &self.passes.context.communicator;
        self.passes.stage_timer.record_stage(Stage::Settle);
        let outcome = self.passes.backend.find_outliers(scan, atoms, kept_indices);
        self.passes.stage_timer.record_stage(Stage::Map);
        self.outliers = communicator.propagate_error(outcome)?;

        let indices = self
            .outliers
            .iter()
            .map(|outlier| first_index + outlier.index as u64);
        let mut totals = [[self.outliers.len() as i128, indices.map(i128::from).sum()]];
        communicator.all_reduce_wide_sum(&mut totals, <[i128; 2]>::each_mut);
        self.passes.stage_timer.record_stage(Stage::Reduce);
        let [count, index_sum] = totals[0].map(|total| total as u64);
        Ok(OutlierDigest { count, index_sum })
    }

    fn sum_outliers(
        &mut self,
        scan: &OutlierScan,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<()> {
        for outlier in &self.outliers {
            scan.add_outlier(outlier, moments, lines);
        }
        self.passes.stage_timer.record_stage(Stage::Map);
        let mut output = PassOutput {
            moments,
            lines,
            reductions: &mut [],
        };
        output.sum_over_ranks(&self.passes.context.communicator);
        self.passes.stage_timer.record_stage(Stage::Reduce);
        Ok(())
    }

    fn get_local_neurons(&self, neuron_count: usize) -> Range<usize> {
        self.passes
            .context
            .communicator
            .local_slice_range(neuron_count)
    }

    fn merge_shares(&mut self, values: &mut [f32]) {
        self.passes.stage_timer.record_stage(Stage::Settle);
        self.passes
            .context
            .communicator
            .merge_disjoint(bytemuck::cast_slice_mut(values));
        self.passes.stage_timer.record_stage(Stage::Reduce);
    }
}
