//! Measuring the atoms of each neuron: a mapping pass, the outlier scans, and their summaries.

use super::outlier_criteria::OutlierCriteria;
use super::outliers::OutlierScan;
use super::pass_sums::{PassSums, SlotSums};
use super::passes::{FieldPasses, OutlierDigest};
use super::summary::NeuronSummary;
use super::terms::{LineSums, TermLayout, TermRequest};
use super::voronoi::SiteIndex;
use crate::cell::Cell;
use crate::error::Error;
use crate::executor::Executor;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::mapping::{MappingParameters, SiteMoments};
use crate::memory::{List, Memory};
use crate::passes::{MappingTarget, Passes};
use crate::sampler::StratifiedSample;
use crate::scalar::narrow;
use crate::search::KdTree;
use crate::tracker::Tracker;
use crate::vector::Point;

/// The maximum number of outlier scans in a pass. Each can uncover outliers that a more energetic
/// one hid, and the last confirms the one before.
const MAX_SCAN_COUNT: usize = 8;

/// The results of the latest mapping pass, beyond the tracker's own.
pub(super) struct Measurement<M: Memory> {
    pub request: TermRequest,
    /// Whether the ratios of the masses are right, so that energies can be compared.
    pub are_masses_known: bool,
    /// Whether each neuron has been relocated in this frame.
    pub is_relocated: M::PerNeuron<bool>,
    pub summaries: M::PerNeuron<NeuronSummary>,
    pub outlier_count: u64,

    layout: TermLayout,
    lines: M::PerSite<LineSums>,
    max_energy: f64,
    criteria: OutlierCriteria<M>,
    /// This and `outlier_lines` are empty if there are no outliers.
    outlier_moments: M::PerSite<SiteMoments<f32>>,
    outlier_lines: M::PerSite<LineSums>,
    sites: M::PerNeuron<Point<f32>>,
    site_tree: KdTree<f32, M>,
}

impl<M: Memory> Default for Measurement<M> {
    fn default() -> Self {
        Self {
            request: TermRequest::default(),
            are_masses_known: true,
            is_relocated: Default::default(),
            summaries: Default::default(),
            outlier_count: 0,
            layout: TermLayout::default(),
            lines: Default::default(),
            max_energy: 0.0,
            criteria: Default::default(),
            outlier_moments: Default::default(),
            outlier_lines: Default::default(),
            sites: Default::default(),
            site_tree: KdTree::default(),
        }
    }
}

impl<M: Memory> Measurement<M> {
    /// Returns `passes`, with each pass over the atoms also summing the requested terms.
    pub fn wrap_passes<'a, P>(&'a mut self, passes: &'a mut P) -> MeasuringPasses<'a, M, P> {
        MeasuringPasses {
            measurement: self,
            passes,
        }
    }

    /// Completes the measurement after the last mapping pass of `tracker`.
    pub fn complete<P: FieldPasses>(
        &mut self,
        tracker: &Tracker<f32, M>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        self.separate_outliers(tracker, passes)?;

        let neuron_count = tracker.neurons.len();
        let mut summaries = core::mem::take(&mut self.summaries);
        summaries.resize(neuron_count, NeuronSummary::default())?;
        let sums = self.get_sums(tracker);
        passes
            .executor()
            .for_each(&mut summaries, |neuron, summary| {
                *summary = NeuronSummary::new(&sums, neuron);
            });
        self.summaries = summaries;

        self.sites.clear();
        for summary in self.summaries.iter() {
            self.sites.append(&[narrow(summary.site)])?;
        }
        Ok(self
            .site_tree
            .rebuild(neuron_count, &|neuron| self.sites[neuron])?)
    }

    /// Returns the index of the sites of the pass, which lie in `cell`.
    pub fn get_site_index<'a>(&'a self, cell: &'a Cell<f32>) -> SiteIndex<'a> {
        SiteIndex::new(&self.sites, self.site_tree.as_view(), cell)
    }

    /// Scans for outliers until the set no longer changes, and sums them.
    fn separate_outliers<P: FieldPasses>(
        &mut self,
        tracker: &Tracker<f32, M>,
        passes: &mut P,
    ) -> Result<(), P::Error> {
        self.outlier_moments.clear();
        self.outlier_lines.clear();
        self.outlier_count = 0;
        let tests_energies = self.are_masses_known && self.request.has_velocities;
        if !tests_energies && !passes.has_kept_atoms() {
            return Ok(());
        }
        let max_mass = f64::from(tracker.statistics().max_mass::<f32>());
        let max_speed = f64::from(tracker.statistics().max_speed::<f32>());
        let max_energy = if self.request.has_unequal_masses {
            self.max_energy
        } else {
            max_mass * max_speed * max_speed
        };
        let mut previous_digest = OutlierDigest::default();
        for scan_index in 0..MAX_SCAN_COUNT {
            let mut criteria = core::mem::take(&mut self.criteria);
            criteria.reset(tracker.sites.positions().len())?;
            if tests_energies {
                criteria.fit(&self.get_sums(tracker))?;
            }
            self.criteria = criteria;

            let parameters = tracker.mapping_parameters();
            let scan =
                OutlierScan::new(parameters, &self.layout, self.criteria.as_view(), max_mass);
            let is_needed = scan_index > 0
                || passes.has_kept_atoms()
                || scan.may_find_outliers(max_mass, max_energy);
            if !is_needed {
                break;
            }
            let digest = passes.find_outliers(&scan)?;
            if digest == previous_digest {
                break;
            }
            previous_digest = digest;
            self.outlier_count = digest.count;
            self.outlier_moments
                .refill(tracker.moments.len(), SiteMoments::default())?;
            self.outlier_lines
                .refill(self.lines.len(), LineSums::default())?;
            passes.sum_outliers(&scan, &mut self.outlier_moments, &mut self.outlier_lines)?;
        }
        Ok(())
    }

    fn get_sums<'a>(&'a self, tracker: &'a Tracker<f32, M>) -> PassSums<'a> {
        PassSums {
            parameters: tracker.mapping_parameters(),
            layout: &self.layout,
            all_atoms: SlotSums {
                moments: &tracker.moments,
                lines: &self.lines,
            },
            outliers: SlotSums {
                moments: &self.outlier_moments,
                lines: &self.outlier_lines,
            },
            dimension: tracker.settings().dimension.into(),
        }
    }
}

/// The [`Passes`] through which a [`Tracker`] fills a [`Measurement`].
pub(super) struct MeasuringPasses<'a, M: Memory, P> {
    measurement: &'a mut Measurement<M>,
    passes: &'a mut P,
}

impl<M: Memory, P: FieldPasses> Passes<f32> for MeasuringPasses<'_, M, P> {
    type Error = P::Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics, P::Error> {
        self.passes.compute_statistics(unit)
    }

    fn sample_positions(
        &mut self,
        sample: &StratifiedSample,
        positions: &mut [Point<f32>],
    ) -> Result<(), P::Error> {
        self.passes.sample_positions(sample, positions)
    }

    fn find_winners(
        &mut self,
        sites: &[Point<f32>],
        points: &[Point<f32>],
        winners: &mut [u32],
    ) -> Result<u32, P::Error> {
        self.passes.find_winners(sites, points, winners)
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<f32>,
        target: MappingTarget<f32>,
        moments: &mut [SiteMoments<f32>],
    ) -> Result<u32, P::Error> {
        if let MappingTarget::Sample(_) = target {
            return self.passes.map_atoms(parameters, target, moments);
        }
        let Measurement {
            request,
            layout,
            lines,
            max_energy,
            ..
        } = self.measurement;
        *layout = TermLayout::new(*request, parameters.scales);
        let line_count = moments
            .len()
            .checked_mul(layout.line_count())
            .ok_or(Error::Full)?;
        lines.resize(line_count, LineSums::default())?;
        let maxima = self.passes.map_terms(parameters, layout, moments, lines)?;
        *max_energy = maxima.energy;
        Ok(maxima.squared_distance)
    }

    fn on_relocation(&mut self, neuron_index: usize) {
        // The list is empty in the first frame, in which no neuron has a path to break.
        if let Some(is_relocated) = self.measurement.is_relocated.get_mut(neuron_index) {
            *is_relocated = true;
        }
    }
}
