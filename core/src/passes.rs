//! The interface through which a tracker reads the atoms.

use crate::error::Error;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::mapping::MappingParameters;
use crate::sampler::StratifiedSample;
use crate::scalar::Scalar;
use crate::site_moments::SiteMoments;
use crate::vector::Point;

/// The atoms that a mapping pass runs over.
#[derive(Clone, Copy)]
pub enum MappingTarget<'a, S> {
    /// Every atom of the frame.
    Frame,
    /// The positions of atoms that were drawn from the frame.
    Sample(&'a [Point<S>]),
}

/// The passes over one frame. Each result covers the entire frame, however it is partitioned.
pub trait Passes<S: Scalar> {
    /// The error of a pass.
    type Error: From<Error>;

    /// Validates the atoms and computes their statistics, with weights in `unit`.
    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics, Self::Error>;

    /// Stores in `positions` the position of the atom that each draw of `sample` selects, by the
    /// weights of the latest [`Self::compute_statistics`].
    fn sample_positions(
        &mut self,
        sample: &StratifiedSample,
        positions: &mut [Point<S>],
    ) -> Result<(), Self::Error>;

    /// Stores in `winners` the index of the site nearest to each of `points`. Returns an upper
    /// bound on those squared distances.
    fn find_winners(
        &mut self,
        sites: &[Point<S>],
        points: &[Point<S>],
        winners: &mut [u32],
    ) -> Result<S::SquaredDistance, Self::Error>;

    /// Sets `moments` to the sums over each site's atoms. Returns an upper bound on the squared
    /// distance from an atom to its winner.
    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<S>,
        target: MappingTarget<S>,
        moments: &mut [SiteMoments<S>],
    ) -> Result<S::SquaredDistance, Self::Error>;

    /// Receives the index of each neuron that the tracker relocates, rather than moves with its
    /// atoms.
    #[inline(always)]
    fn on_relocation(&mut self, _neuron_index: usize) {}
}
