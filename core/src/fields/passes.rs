//! The interface through which a field tracker reads the atoms.

use core::ops::Range;

use super::atoms::BlockSample;
use super::outliers::OutlierScan;
use super::terms::{LineSums, TermLayout};
use crate::executor::Executor;
use crate::mapping::{MappingParameters, SiteMoments};
use crate::passes::Passes;

/// The maxima over the atoms of a mapping pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassMaxima {
    /// The bits of an upper bound on the squared distance from an atom to its winner.
    pub squared_distance: u32,
    /// The maximum of [`TermAccumulator::compute_max_energy`](super::TermAccumulator).
    pub energy: f64,
}

/// Identifies the set of outliers that a scan found. Both members merge by wrapping addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutlierDigest {
    /// The number of outliers.
    pub count: u64,
    /// The sum of their indices in the frame or the sample.
    pub index_sum: u64,
}

/// The passes that fields need beyond [`Passes`]. Each result covers the entire frame, however it
/// is partitioned.
pub trait FieldPasses: Passes<f32> {
    /// Runs loops on the threads of this process.
    type Executor: Executor;

    /// Returns the executor.
    fn executor(&self) -> Self::Executor;

    /// Returns the maximum magnitude of each steering property in the frame.
    fn property_bounds(&self) -> &[f32];

    /// Returns whether the frame has atoms that must be outliers, whatever their energy.
    fn has_kept_atoms(&self) -> bool;

    /// Restricts [`Self::map_terms`] and the outlier scans to `sample`, or lifts the restriction.
    /// A sample has no kept atoms.
    fn select_atoms(&mut self, sample: Option<&BlockSample>) -> Result<(), Self::Error>;

    /// Sets `moments` and `lines` to the sums over each site's atoms, and forgets all outliers.
    fn map_terms(
        &mut self,
        parameters: &MappingParameters<f32>,
        layout: &TermLayout,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<PassMaxima, Self::Error>;

    /// Replaces the stored outliers by those of `scan`, among the atoms of the latest
    /// [`Self::map_terms`].
    fn find_outliers(&mut self, scan: &OutlierScan) -> Result<OutlierDigest, Self::Error>;

    /// Adds the stored outliers to `moments` and `lines`, which are zero.
    fn sum_outliers(
        &mut self,
        scan: &OutlierScan,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) -> Result<(), Self::Error>;

    /// Returns this process's share of `neuron_count` neurons.
    fn get_local_neurons(&self, neuron_count: usize) -> Range<usize> {
        0..neuron_count
    }

    /// Gives each process the `values` of all, if each has set its own share and the rest is zero.
    fn merge_shares(&mut self, _values: &mut [f32]) {}
}
