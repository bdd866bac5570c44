//! One mapping pass, and the update of the neurons from its moments.

use super::state::Tracker;
use crate::mapping::MappingParameters;
use crate::memory::{List, Memory};
use crate::number::{Number, Wide, compute_fraction};
use crate::passes::{MappingTarget, Passes};
use crate::pieces::iter_neuron_pieces;
use crate::scalar::{Scalar, narrow, widen};
use crate::scale_selection::select_scales;
use crate::site_moments::SiteMoments;
use crate::vector::{Point, add, scale};

/// The next search radius, relative to the maximum distance in this pass. The excess makes a retry
/// with more periodic images rare.
const SEARCH_RADIUS_PERCENT: i64 = 125;

/// The atoms that a tracker maps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MappingScope {
    /// Every atom of the frame.
    Frame,
    /// The settle sample, or the entire frame if there is none.
    SettleSample,
}

/// How well the sites fitted the atoms in one mapping pass. The means are over atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct MappingQuality<T> {
    /// The mean squared distance from an atom to the centroid of its neuron.
    pub mean_squared_error: T,
    /// The mean squared distance from a site to that centroid, which is the gain from settling.
    pub mean_squared_lag: T,
    /// The mean vector from a site to that centroid.
    pub drift: Point<T>,
    /// The number of neurons that won at least one atom.
    pub active_neuron_count: usize,
}

impl<S: Scalar, M: Memory> Tracker<S, M> {
    /// Maps the atoms in `scope`, and updates the neurons.
    pub(super) fn run_mapping_pass<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        scope: MappingScope,
    ) -> Result<MappingQuality<S::Wide>, P::Error> {
        let scope = if self.settle_sample.is_empty() {
            MappingScope::Frame
        } else {
            scope
        };
        self.accumulate_moments(passes, scope)?;
        Ok(self.update_neurons(match scope {
            MappingScope::Frame => self.statistics.atom_count(),
            MappingScope::SettleSample => self.settle_sample.len() as u64,
        }))
    }

    /// Maps the `atom_count` atoms that `passes` has, and updates the neurons.
    pub(crate) fn map_selected_atoms<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        atom_count: u64,
    ) -> Result<MappingQuality<S::Wide>, P::Error> {
        self.accumulate_moments(passes, MappingScope::Frame)?;
        Ok(self.update_neurons(atom_count))
    }

    /// Computes the parameters of the latest pass over the frame.
    pub(crate) fn mapping_parameters(&self) -> MappingParameters<'_, S> {
        MappingParameters {
            sites: self.sites.positions(),
            images: self.sites.images(),
            cell: &self.cell,
            needs_wrapping: !self.is_frame_inside_cell(),
            scales: &self.scales,
        }
    }

    /// Rebuilds the sites and the scales, and sums the atoms in `scope` into the moments.
    #[inline(always)]
    fn accumulate_moments<P: Passes<S>>(
        &mut self,
        passes: &mut P,
        scope: MappingScope,
    ) -> Result<(), P::Error> {
        self.wrap_neurons();
        let max_coordinate = self.compute_max_coordinate(&self.cell)?;
        let needs_wrapping = scope == MappingScope::SettleSample || !self.is_frame_inside_cell();
        let target = match scope {
            MappingScope::Frame => MappingTarget::Frame,
            MappingScope::SettleSample => MappingTarget::Sample(&self.settle_sample),
        };
        let Self {
            neurons,
            cell,
            search_radius,
            statistics,
            sites,
            scales,
            moments,
            resting_atoms,
            ..
        } = self;
        let max_distance = sites.search_with_images(neurons, cell, search_radius, |sites| {
            let site_count = sites.positions().len();
            // The slab index path adds to one tier only.
            let max_moments_per_site = if M::OPTIMIZE_FOR_SIZE {
                1
            } else {
                M::PerSite::<u8>::CAPACITY / site_count
            };
            *scales = select_scales(
                statistics,
                max_coordinate,
                neurons,
                *resting_atoms,
                max_moments_per_site,
            );
            moments.resize(
                site_count * scales.moments_per_site(),
                SiteMoments::default(),
            )?;
            let parameters = MappingParameters {
                sites: sites.positions(),
                images: sites.images(),
                cell,
                needs_wrapping,
                scales,
            };
            passes.map_atoms(&parameters, target, moments)
        })?;
        self.search_radius = max_distance * S::Wide::from_percent(SEARCH_RADIUS_PERCENT);
        Ok(())
    }

    /// Returns whether every atom of the frame certainly lies in the cell.
    fn is_frame_inside_cell(&self) -> bool {
        let bounds = self.statistics.bounds();
        self.cell.contains_conservatively(bounds.low)
            && self.cell.contains_conservatively(bounds.high)
    }

    /// Sets the count and the spread of each neuron from the moments of `atom_count` atoms. With
    /// settling, also moves it to its centroid.
    // Never inlined, so that its locals are not on the stack during the pass, where that is
    // deepest.
    #[inline(never)]
    fn update_neurons(&mut self, atom_count: u64) -> MappingQuality<S::Wide> {
        let mut quality = MappingQuality::<S::Wide>::default();
        let all_pieces = iter_neuron_pieces(&self.sites, &self.moments, &self.scales, 0);
        for (pieces, neuron) in all_pieces.zip(self.neurons.iter_mut()) {
            let moments = pieces.compute_spatial_moments::<M>();
            let mut squared_spread = moments.variance;
            if self.settings.settle {
                let centroid = narrow(add(widen(neuron.position), moments.offset));
                neuron.position = self.cell.wrap_if_supported::<M>(centroid);
            } else {
                squared_spread = squared_spread + moments.squared_offset;
            }
            neuron.spread = S::narrow(squared_spread.sqrt());
            neuron.count = pieces.atom_count();

            let weight = compute_fraction::<S::Wide>(neuron.count, atom_count);
            quality.mean_squared_error = quality.mean_squared_error + weight * moments.variance;
            quality.mean_squared_lag = quality.mean_squared_lag + weight * moments.squared_offset;
            quality.drift = add(quality.drift, scale(moments.offset, weight));
            quality.active_neuron_count += usize::from(neuron.count > 0);
        }
        quality
    }
}
