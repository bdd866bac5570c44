//! The rank-local part of each pass.

use std::ops::Range;

use kohort_core::fields::{FieldAtoms, Outlier, OutlierScan, PassMaxima};
use kohort_core::frame_statistics::{FrameStatistics, SpeedUnit};
use kohort_core::sampler::StratifiedSample;
use kohort_core::{Atoms, Point};
use kohort_model::{PrecomputedStatistics, Result};

use super::pass_io::{PassInput, PassOutput};

/// Computes one rank's contribution to each pass. It neither communicates nor measures time.
pub(crate) trait MappingBackend {
    /// Validates and sums `atoms`, the first of which has `first_index` in the frame.
    fn compute_statistics(
        &mut self,
        atoms: Atoms<f32>,
        first_index: u64,
        unit: SpeedUnit,
        precomputed: Option<PrecomputedStatistics>,
    ) -> Result<FrameStatistics, kohort_core::Error>;

    /// The total sampling weight of the atoms in the last [`Self::compute_statistics`].
    fn total_weight(&self) -> u64;

    /// Writes the position of each draw whose target is in `local_range`, and zero for the others.
    fn sample_positions(
        &self,
        atoms: Atoms<f32>,
        draws: &StratifiedSample,
        local_range: Range<u64>,
        positions: &mut [Point<f32>],
    );

    /// Writes each point's nearest site, and returns the bits of the maximum squared distance.
    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32>;

    /// Sets `output` to the sums over the atoms of `input`. Calls `on_table_built` between building
    /// the search structure and using it.
    fn map_atoms(
        &mut self,
        input: PassInput,
        output: &mut PassOutput,
        on_table_built: impl FnOnce(),
    ) -> Result<PassMaxima>;

    /// Returns the outliers among `atoms`, those of the last [`Self::map_atoms`], in their order.
    /// The atoms at the ascending `kept_indices` are outliers in any case.
    fn find_outliers(
        &self,
        scan: &OutlierScan,
        atoms: FieldAtoms,
        kept_indices: &[usize],
    ) -> Result<Vec<Outlier>>;
}
