//! The statistics of one neuron's atoms in one pass.

use super::atoms::MAX_STEERING_PROPERTY_COUNT;
use super::flow_fit::FlowFit;
use super::matrix::{Matrix, WideVector};
use super::pass_sums::{AtomSelection, GroupMoments, PassSums};
use crate::vector::{scale, sub};

/// The statistics of a steering property w over a neuron's atoms.
#[derive(Clone, Copy, Default)]
pub(super) struct PropertyStatistics {
    pub mean: f64,
    pub variance: f64,
    /// The covariance of w and the position.
    pub position_covariance: WideVector,
}

/// The distribution of some atoms' positions.
#[derive(Clone, Copy, Default)]
pub(super) struct MatterShape {
    pub atom_count: f64,
    /// The offset of the centroid from the neuron's site.
    pub centroid: WideVector,
    pub covariance: Matrix,
}

impl MatterShape {
    fn from_moments(moments: &GroupMoments) -> Self {
        if moments.base.count == 0.0 {
            return Self::default();
        }
        Self {
            atom_count: moments.base.count,
            centroid: moments.base.compute_centroid(),
            covariance: moments.compute_covariance(),
        }
    }
}

/// The statistics of a neuron's atoms, from which its fields and its refinement follow.
#[derive(Clone, Copy, Default)]
pub(super) struct NeuronSummary {
    /// The position of the primary image.
    pub site: WideVector,
    pub all_atoms: MatterShape,
    /// The shape without the outliers.
    pub matter: MatterShape,
    pub flow_fit: FlowFit,
    pub velocity_gradient: Option<Matrix>,
    /// Whether the atoms that are neither held nor outliers all rest, and there are some.
    pub is_resting: bool,
    pub properties: [PropertyStatistics; MAX_STEERING_PROPERTY_COUNT],
}

impl NeuronSummary {
    pub fn new(sums: &PassSums, neuron_index: usize) -> Self {
        let sites = sums.find_sites(neuron_index);
        let all_moments = sums.sum_moments(sites.clone(), AtomSelection::All);
        let mut summary = Self {
            all_atoms: MatterShape::from_moments(&all_moments),
            ..Self::default()
        };
        for site in sites.clone() {
            if sums.parameters.images[site].is_primary() {
                summary.site = sums.get_site_position(site);
            }
            if sums.has_atoms(site) {
                let piece = sums.sum_moments(site..site + 1, AtomSelection::Thermal);
                summary.flow_fit.add_piece(sums, site, &piece);
            }
        }
        summary.velocity_gradient = summary.flow_fit.compute_gradient(sums.dimension);
        summary.matter = summary.all_atoms;
        if sums.has_special_atoms() {
            let matter_moments = sums.sum_moments(sites.clone(), AtomSelection::Matter);
            summary.matter = MatterShape::from_moments(&matter_moments);
            let count_atoms = |selection| sums.sum_base_moments(sites.clone(), selection).count;
            summary.is_resting = count_atoms(AtomSelection::Thermal) == 0.0
                && count_atoms(AtomSelection::Unheld) > 0.0;
        }
        if summary.all_atoms.atom_count > 0.0 {
            for index in 0..sums.layout.request.property_count {
                summary.properties[index] = summarize_property(&all_moments, index);
            }
        }
        summary
    }
}

fn summarize_property(moments: &GroupMoments, index: usize) -> PropertyStatistics {
    let (offset_sum, sum, square_sum) = moments.get_property_moments(index);
    let count = moments.base.count;
    let mean = sum / count;
    PropertyStatistics {
        mean,
        variance: (square_sum / count - mean * mean).max(0.0),
        position_covariance: scale(
            sub(offset_sum, scale(moments.base.offset, mean)),
            1.0 / count,
        ),
    }
}
