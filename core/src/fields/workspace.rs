//! The field passes over a frame in memory, on one thread.

use fearless_simd::Level;

use super::accumulator::TermAccumulator;
use super::atoms::{BlockSample, FieldAtoms, MAX_STEERING_PROPERTY_COUNT, SampleBuffer};
use super::outliers::{Outlier, OutlierScan};
use super::passes::{FieldPasses, OutlierDigest, PassMaxima};
use super::terms::{LineSums, TermLayout};
use crate::atoms::Atoms;
use crate::error::Error;
use crate::executor::SerialExecutor;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::mapping::{MappingAccumulator, MappingParameters, SiteMoments};
use crate::memory::{List, Memory};
use crate::passes::{MappingTarget, Passes};
use crate::sampler::StratifiedSample;
use crate::search::CellTable;
use crate::vector::Point;
use crate::workspace::{SerialPasses, Workspace};

/// The scratch space for running [`FieldPasses`] on one thread.
pub struct FieldWorkspace<M: Memory> {
    workspace: Workspace<f32, M>,
    buffers: PassBuffers<M>,
}

struct PassBuffers<M: Memory> {
    table: CellTable<f32, M>,
    moments: MappingAccumulator<f32, M>,
    terms: TermAccumulator<M>,
    sample: SampleBuffer<M>,
    outliers: M::Sample<Outlier>,
}

impl<M: Memory> FieldWorkspace<M> {
    /// Creates a workspace that uses the vector instructions of `level`.
    pub fn new(level: Level) -> Self {
        Self {
            workspace: Workspace::new(level),
            buffers: PassBuffers {
                table: CellTable::default(),
                moments: MappingAccumulator::default(),
                terms: TermAccumulator::default(),
                sample: SampleBuffer::default(),
                outliers: Default::default(),
            },
        }
    }

    /// Returns the passes over `frame`.
    pub fn over<'a>(&'a mut self, frame: FieldAtoms<'a>) -> impl FieldPasses<Error = Error> {
        let properties = frame
            .properties
            .iter()
            .take_while(|values| !values.is_empty());
        let find_bound = |values: &&[f32]| {
            values
                .iter()
                .fold(0.0, |bound, value| value.abs().max(bound))
        };
        SerialFieldPasses {
            passes: self.workspace.create_passes(frame.atoms),
            buffers: &mut self.buffers,
            frame,
            property_bounds: properties.map(find_bound).collect(),
            is_sampled: false,
        }
    }

    /// Returns the outliers of the latest frame, in the order of its atoms.
    pub fn outliers(&self) -> &[Outlier] {
        &self.buffers.outliers
    }
}

struct SerialFieldPasses<'a, M: Memory> {
    passes: SerialPasses<'a, f32, M, Atoms<'a, f32>>,
    buffers: &'a mut PassBuffers<M>,
    frame: FieldAtoms<'a>,
    property_bounds: heapless::Vec<f32, MAX_STEERING_PROPERTY_COUNT>,
    is_sampled: bool,
}

impl<M: Memory> Passes<f32> for SerialFieldPasses<'_, M> {
    type Error = Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics, Error> {
        let properties = &self.frame.properties[..self.property_bounds.len()];
        if properties
            .iter()
            .any(|values| values.len() != self.frame.atoms.len())
        {
            return Err(Error::UnequalArrays);
        }
        if !properties
            .iter()
            .copied()
            .flatten()
            .all(|value| value.is_finite())
        {
            return Err(Error::Setting(
                "the values of a steering property must be finite",
            ));
        }
        self.passes.compute_statistics(unit)
    }

    fn sample_positions(
        &mut self,
        sample: &StratifiedSample,
        positions: &mut [Point<f32>],
    ) -> Result<(), Error> {
        self.passes.sample_positions(sample, positions)
    }

    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32, Error> {
        self.passes.find_winners(sites, points, winners)
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<f32>,
        target: MappingTarget<f32>,
        moments: &mut [SiteMoments<f32>],
    ) -> Result<u32, Error> {
        self.passes.map_atoms(parameters, target, moments)
    }
}

impl<M: Memory> FieldPasses for SerialFieldPasses<'_, M> {
    type Executor = SerialExecutor;

    fn executor(&self) -> SerialExecutor {
        SerialExecutor
    }

    fn property_bounds(&self) -> &[f32] {
        &self.property_bounds
    }

    fn has_kept_atoms(&self) -> bool {
        false
    }

    fn select_atoms(&mut self, sample: Option<&BlockSample>) -> Result<(), Error> {
        self.is_sampled = sample.is_some();
        match sample {
            Some(sample) => self
                .buffers
                .sample
                .fill(&self.frame, 0, sample, &SerialExecutor),
            None => Ok(()),
        }
    }

    fn map_terms(
        &mut self,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<PassMaxima, Error> {
        let buffers = &mut *self.buffers;
        let atoms = select_atoms(&self.frame, &buffers.sample, self.is_sampled);
        let workspace = &*self.passes.workspace;
        let mut blocks = atoms.atoms;
        let atom_count = blocks.len() as u64;
        let MappingParameters { sites, cell, .. } = *parameters;
        workspace.build_table(&mut buffers.table, sites, cell, &mut blocks, atom_count)?;
        let table = buffers.table.as_view(workspace.level, sites);

        buffers.outliers.clear();
        buffers.moments.begin(parameters)?;
        buffers.terms.begin(parameters, layout)?;
        let terms = &mut buffers.terms;
        terms.add_atoms(
            &mut buffers.moments,
            parameters,
            layout,
            &table,
            atoms,
            &mut |_| (),
        )?;
        moments.fill(SiteMoments::default());
        lines.fill(LineSums::default());
        buffers.moments.merge_into(parameters, 0, moments);
        terms.merge_into(parameters, layout, 0, lines);
        Ok(PassMaxima {
            squared_distance: buffers.moments.max_squared_distance(),
            energy: terms.compute_max_energy(),
        })
    }

    fn find_outliers(&mut self, scan: &OutlierScan) -> Result<OutlierDigest, Error> {
        let buffers = &mut *self.buffers;
        let atoms = select_atoms(&self.frame, &buffers.sample, self.is_sampled);
        let table = buffers
            .table
            .as_view(self.passes.workspace.level, scan.parameters().sites);
        let outliers = &mut buffers.outliers;
        outliers.clear();
        scan.find_outliers(&table, &atoms, &[], &mut |outlier| {
            outliers.append(&[outlier])
        })?;
        Ok(OutlierDigest {
            count: outliers.len() as u64,
            index_sum: outliers.iter().map(|outlier| outlier.index as u64).sum(),
        })
    }

    fn sum_outliers(
        &mut self,
        scan: &OutlierScan,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<(), Error> {
        for outlier in self.buffers.outliers.iter() {
            scan.add_outlier(outlier, moments, lines);
        }
        Ok(())
    }
}

fn select_atoms<'a, M: Memory>(
    frame: &FieldAtoms<'a>,
    sample: &'a SampleBuffer<M>,
    is_sampled: bool,
) -> FieldAtoms<'a> {
    if is_sampled {
        sample.as_atoms(frame)
    } else {
        *frame
    }
}
