//! The test for an atom whose kinetic energy lies beyond any thermal tail.
//!
//! An atom is an *outlier* if removing it lowers the thermal energy of its neuron, which has ν
//! degrees of freedom, by more than the factor exp(−60/ν). That is 30 k<sub>B</sub>T of the other
//! atoms for a large ν, and equally improbable for any ν. It must be as improbable in the nearest
//! other neuron, or it is merely the edge of hotter matter.

use super::matrix::WideVector;
use super::pass_sums::{AtomSelection, BaseMoments, PassSums};
use crate::atoms::Atom;
use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::{narrow, widen};
use crate::search::{KdTree, KdTreeView};
use crate::vector::{Point, add, dot, scale, sub};

/// The threshold of m|v − u|², in units of k<sub>B</sub>T. One thermal atom in 10¹² exceeds it.
const THRESHOLD_TEMPERATURES: f64 = 60.0;
/// A piece with fewer atoms has no flow of its own, since one outlier would dominate that.
const MIN_PIECE_ATOM_COUNT: f64 = 6.0;
/// A speed relative to the flow is rounding noise if it is under this fraction of the flow.
const SPEED_TOLERANCE: f64 = 1.0 / (1 << 18) as f64;
/// A bound on the thresholds is lowered by this fraction, which covers the rounding of its users.
const BOUND_TOLERANCE: f64 = 1e-3;

/// The test for the atoms of one site.
#[derive(Clone, Copy)]
struct SiteCriterion {
    flow: WideVector,
    /// The limit of m|v − `flow`|² for an atom that does not affect `flow`.
    threshold: f64,
    /// The inverse of the mass that `flow` is the mean of, or 0 if that excludes the site's atoms.
    inverse_mass: f64,
}

impl SiteCriterion {
    /// The criterion that no atom meets.
    const NONE: Self = Self {
        flow: [0.0; 3],
        threshold: f64::INFINITY,
        inverse_mass: 0.0,
    };

    /// Returns the limit for an atom of `mass`, which pulls the flow toward its own velocity.
    fn get_threshold(&self, mass: f64) -> f64 {
        self.threshold * (1.0 - mass * self.inverse_mass)
    }
}

/// The largest piece of a neuron, as a reference for atoms outside that piece.
#[derive(Clone, Copy)]
struct ReferencePiece {
    position: Point<f32>,
    flow: WideVector,
    /// The threshold for an atom that is not part of the neuron's thermal energy.
    threshold: f64,
}

/// The tests for all sites of a pass.
pub(super) struct OutlierCriteria<M: Memory> {
    sites: M::PerSite<SiteCriterion>,
    /// `None` for a neuron without a large piece.
    references: M::PerNeuron<Option<ReferencePiece>>,
    reference_tree: KdTree<f32, M>,
}

impl<M: Memory> Default for OutlierCriteria<M> {
    fn default() -> Self {
        Self {
            sites: Default::default(),
            references: Default::default(),
            reference_tree: KdTree::default(),
        }
    }
}

impl<M: Memory> OutlierCriteria<M> {
    /// Replaces the tests by ones that no atom of `site_count` sites meets.
    pub fn reset(&mut self, site_count: usize) -> Result<(), Error> {
        self.references.clear();
        self.sites.refill(site_count, SiteCriterion::NONE)
    }

    /// After [`Self::reset`], derives the tests from the atoms that are not yet outliers in `sums`.
    pub fn fit(&mut self, sums: &PassSums) -> Result<(), Error> {
        let neuron_count = sums.parameters.neuron_count();
        let mut small_sites = M::PerSite::default();
        for neuron in 0..neuron_count {
            let reference = fit_large_pieces(sums, neuron, &mut self.sites, &mut small_sites)?;
            self.references.append(&[reference])?;
        }
        let get_position = |neuron: usize| match self.references[neuron] {
            Some(piece) => piece.position,
            None => sums.parameters.sites[sums.find_sites(neuron).start],
        };
        self.reference_tree.rebuild(neuron_count, &get_position)?;
        for &site in small_sites.iter() {
            self.sites[site] = self.fit_small_piece(sums, site);
        }
        Ok(())
    }

    /// Returns a view that threads can share.
    pub fn as_view(&self) -> CriteriaView<'_> {
        CriteriaView {
            sites: &self.sites,
            references: &self.references,
            reference_tree: self.reference_tree.as_view(),
        }
    }

    /// Creates the criterion for the small piece at `site`. Its flow is that of its own neuron,
    /// unless the nearest matter fits better, as it does across the face of a sheared cell.
    fn fit_small_piece(&self, sums: &PassSums, site: usize) -> SiteCriterion {
        let piece = sums.sum_base_moments(site..site + 1, AtomSelection::All);
        let position = narrow(add(sums.get_site_position(site), piece.compute_centroid()));
        let neuron = sums.parameters.neuron_index(site as u32);
        let Some(nearest) = self.as_view().find_nearest_reference(position, neuron) else {
            return self.references[neuron].map_or(SiteCriterion::NONE, to_criterion);
        };
        let Some(own) = self.references[neuron] else {
            // An atom that has left all others is compared with the nearest matter.
            let all_atoms = sums.sum_base_moments(sums.find_sites(neuron), AtomSelection::All);
            let is_alone = all_atoms.count == 1.0;
            return if is_alone {
                to_criterion(nearest)
            } else {
                SiteCriterion::NONE
            };
        };
        let mut criterion = to_criterion(own);
        if compute_mismatch(&piece, nearest.flow) < compute_mismatch(&piece, own.flow) {
            criterion.flow = nearest.flow;
        }
        criterion
    }
}

/// A read-only view of [`OutlierCriteria`].
#[derive(Clone, Copy)]
pub(super) struct CriteriaView<'a> {
    sites: &'a [SiteCriterion],
    references: &'a [Option<ReferencePiece>],
    reference_tree: KdTreeView<'a, f32>,
}

impl CriteriaView<'_> {
    /// Computes m|v − u|² for `atom`, relative to the flow u at its `site`.
    pub fn compute_energy(&self, atom: &Atom<f32>, site: u32) -> f64 {
        compute_relative_energy(atom, self.sites[site as usize].flow)
    }

    /// Tests `atom`, which belongs to `site` of `neuron`.
    #[inline]
    pub fn is_outlier(&self, atom: &Atom<f32>, site: u32, neuron: impl FnOnce() -> usize) -> bool {
        let criterion = &self.sites[site as usize];
        let mass = f64::from(atom.mass);
        let energy = self.compute_energy(atom, site);
        let noise = mass * SPEED_TOLERANCE * SPEED_TOLERANCE * dot(criterion.flow, criterion.flow);
        energy > criterion.get_threshold(mass)
            && energy > noise
            && self
                .find_nearest_reference(atom.position, neuron())
                .is_none_or(|other| compute_relative_energy(atom, other.flow) > other.threshold)
    }

    /// Computes the midpoint of the range of the sites' flows.
    pub fn compute_central_flow(&self) -> WideVector {
        Bounds::from_points(self.iter_finite().map(|criterion| criterion.flow)).centre()
    }

    /// Computes a lower bound on m|v − `flow`|² for an outlier of up to `max_mass`, at any site.
    pub fn compute_min_threshold(&self, flow: WideVector, max_mass: f64) -> f64 {
        let mut min_root = f64::INFINITY;
        for criterion in self.iter_finite() {
            let threshold_root = libm::sqrt(criterion.get_threshold(max_mass).max(0.0));
            let difference = sub(criterion.flow, flow);
            let flow_root = libm::sqrt(max_mass * dot(difference, difference));
            min_root = min_root.min(threshold_root * (1.0 - BOUND_TOLERANCE) - flow_root);
        }
        if min_root > 0.0 {
            min_root * min_root
        } else {
            -1.0
        }
    }

    fn iter_finite(&self) -> impl Iterator<Item = &SiteCriterion> {
        self.sites
            .iter()
            .filter(|criterion| criterion.threshold.is_finite())
    }

    /// Finds the reference nearest to `position`, other than that of `own_neuron`.
    fn find_nearest_reference(
        &self,
        position: Point<f32>,
        own_neuron: usize,
    ) -> Option<ReferencePiece> {
        let get_position = |neuron: usize| match self.references[neuron] {
            Some(piece) if neuron != own_neuron => Some(piece.position),
            _ => None,
        };
        let (neuron, _) = self.reference_tree.find_nearest(position, &get_position)?;
        self.references[neuron]
    }
}

fn to_criterion(reference: ReferencePiece) -> SiteCriterion {
    SiteCriterion {
        flow: reference.flow,
        threshold: reference.threshold,
        inverse_mass: 0.0,
    }
}

fn compute_relative_energy(atom: &Atom<f32>, flow: WideVector) -> f64 {
    let velocity = sub(widen(atom.velocity), flow);
    f64::from(atom.mass) * dot(velocity, velocity)
}

/// Computes the squared momentum of `piece` relative to `flow`.
fn compute_mismatch(piece: &BaseMoments, flow: WideVector) -> f64 {
    let momentum = sub(piece.momentum, scale(flow, piece.mass));
    dot(momentum, momentum)
}

/// Sets the criteria of the large pieces of `neuron`, and appends its other sites that have atoms
/// to `small_sites`. Returns its largest piece, if that is large.
fn fit_large_pieces(
    sums: &PassSums,
    neuron: usize,
    criteria: &mut [SiteCriterion],
    small_sites: &mut impl List<usize>,
) -> Result<Option<ReferencePiece>, Error> {
    let dimension = sums.dimension as f64;
    let mut energy = 0.0;
    let mut dof = 0.0;
    let mut max_count = 0.0;
    let mut largest = None;
    let sites = sums.find_sites(neuron);
    for site in sites.clone().filter(|&site| sums.has_atoms(site)) {
        let piece = sums.sum_base_moments(site..site + 1, AtomSelection::Thermal);
        // Velocities cannot show more than `dimension` degrees of freedom of an atom.
        let piece_dof = piece.dof.min(dimension * piece.count) - dimension;
        if piece.mass <= 0.0 || piece_dof < dimension * (MIN_PIECE_ATOM_COUNT - 1.0) {
            small_sites.append(&[site])?;
            continue;
        }
        let flow = piece.compute_flow();
        energy += (piece.energy - dot(piece.momentum, flow)).max(0.0);
        dof += piece_dof;
        criteria[site].flow = flow;
        criteria[site].inverse_mass = 1.0 / piece.mass;
        if piece.count > max_count {
            max_count = piece.count;
            largest = Some((
                add(sums.get_site_position(site), piece.compute_centroid()),
                flow,
            ));
        }
    }
    let Some((position, flow)) = largest else {
        return Ok(None);
    };
    let threshold = -energy * libm::expm1(-THRESHOLD_TEMPERATURES / (dof - dimension));
    for criterion in &mut criteria[sites] {
        if criterion.inverse_mass > 0.0 {
            criterion.threshold = threshold;
        }
    }
    Ok(Some(ReferencePiece {
        position: narrow(position),
        flow,
        threshold: energy * libm::expm1(THRESHOLD_TEMPERATURES / dof),
    }))
}
