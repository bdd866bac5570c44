//! The integer sums of a pass, and their conversion to the moments of a group of atoms.

use core::array::from_fn;
use core::ops::Range;

use super::matrix::{Matrix, WideVector};
use super::terms::{self, LineSums, TERM_COUNT, TermLayout};
use crate::mapping::{MappingParameters, SiteMoments};
use crate::scalar::float::{LINE_LANE_COUNT, dequantize_sum};
use crate::scalar::widen;
use crate::scales::TIER_BITS;
use crate::site_moments::Summable;
use crate::vector::scale;

/// The sums of each slot and tier, over some atoms of a pass.
#[derive(Clone, Copy, Default)]
pub(super) struct SlotSums<'a> {
    pub moments: &'a [SiteMoments<f32>],
    pub lines: &'a [LineSums],
}

/// The atoms of some sites that a group includes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AtomSelection {
    /// Every atom.
    All,
    /// All but the outliers.
    Matter,
    /// The mobile atoms that are not outliers.
    Thermal,
    /// The mobile and the resting atoms that are not outliers.
    Unheld,
}

/// The sums of a pass over all processes.
#[derive(Clone, Copy)]
pub(super) struct PassSums<'a> {
    pub parameters: MappingParameters<'a, f32>,
    pub layout: &'a TermLayout,
    pub all_atoms: SlotSums<'a>,
    /// Empty if there are no outliers.
    pub outliers: SlotSums<'a>,
    pub dimension: usize,
}

/// The sums of [`SiteMoments`], as real numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct BaseMoments {
    pub count: f64,
    pub dof: f64,
    pub offset: WideVector,
    pub mass: f64,
    pub momentum: WideVector,
    /// Σ m |v|²
    pub energy: f64,
}

impl BaseMoments {
    /// Computes the velocity of the centre of mass.
    pub fn compute_flow(&self) -> WideVector {
        self.momentum.map(|component| component / self.mass)
    }

    /// Computes the mean offset of the atoms from their sites.
    pub fn compute_centroid(&self) -> WideVector {
        self.offset.map(|component| component / self.count)
    }
}

/// All sums of a group of atoms, as real numbers. The constants of [`terms`] define them.
pub(super) struct GroupMoments {
    pub base: BaseMoments,
    terms: [f64; TERM_COUNT],
    has_unequal_masses: bool,
}

impl GroupMoments {
    pub fn get_vector(&self, first_term: usize) -> WideVector {
        from_fn(|axis| self.terms[first_term + axis])
    }

    pub fn get_tensor(&self, first_term: usize) -> Matrix {
        Matrix::from_symmetric(from_fn(|component| self.terms[first_term + component]))
    }

    /// Returns Σ m vᵢ δⱼ.
    pub fn get_momentum_offset(&self) -> Matrix {
        Matrix(from_fn(|row| {
            self.get_vector(terms::MOMENTUM_OFFSET + 3 * row)
        }))
    }

    /// Returns Σ m δ and Σ m δᵢ δⱼ.
    pub fn get_mass_moments(&self) -> (WideVector, Matrix) {
        if self.has_unequal_masses {
            let products = self.get_tensor(terms::MASS_OFFSET_PRODUCTS);
            return (self.get_vector(terms::MASS_OFFSET), products);
        }
        let atom_mass = self.base.mass / self.base.count;
        let products = self.get_tensor(terms::OFFSET_PRODUCTS) * atom_mass;
        (scale(self.base.offset, atom_mass), products)
    }

    /// Returns Σ w δ, Σ w and Σ w² for the steering property w at `index`.
    pub fn get_property_moments(&self, index: usize) -> (WideVector, f64, f64) {
        let first_term = terms::PROPERTY_MOMENTS + index * LINE_LANE_COUNT;
        let line = &self.terms[first_term..];
        (self.get_vector(first_term), line[3], line[4])
    }

    /// Computes the covariance of the offsets. The group must not be empty.
    pub fn compute_covariance(&self) -> Matrix {
        let centroid = self.base.compute_centroid();
        let mut covariance = self.get_tensor(terms::OFFSET_PRODUCTS) * (1.0 / self.base.count)
            - Matrix::from_outer_product(centroid, centroid);
        for axis in 0..3 {
            covariance.0[axis][axis] = covariance.0[axis][axis].max(0.0);
        }
        if self.base.count > 1.0 {
            covariance
        } else {
            Matrix::default()
        }
    }
}

impl PassSums<'_> {
    /// Returns the indices of the sites of the neuron at `neuron_index`.
    pub fn find_sites(&self, neuron_index: usize) -> Range<usize> {
        let images = self.parameters.images;
        let start = images.partition_point(|image| (image.neuron_index as usize) < neuron_index);
        let site_count = images[start..]
            .iter()
            .take_while(|image| image.neuron_index as usize == neuron_index)
            .count();
        start..start + site_count
    }

    pub fn get_site_position(&self, site: usize) -> WideVector {
        widen(self.parameters.sites[site])
    }

    /// Returns whether some atom was mapped to `site`.
    pub fn has_atoms(&self, site: usize) -> bool {
        let stride = self.parameters.scales.moments_per_site();
        let moments = &self.all_atoms.moments[site * stride..][..stride];
        moments.iter().any(|moments| moments.count() > 0)
    }

    /// Returns whether the selections can differ from each other.
    pub fn has_special_atoms(&self) -> bool {
        self.parameters.scales.class_count() > 1 || !self.outliers.moments.is_empty()
    }

    /// Sums the base moments of the atoms of `sites` that are in `selection`.
    pub fn sum_base_moments(&self, sites: Range<usize>, selection: AtomSelection) -> BaseMoments {
        let scales = self.parameters.scales;
        let mut totals = BaseMoments::default();
        self.for_each_entry(sites, selection, |index, tier, outliers| {
            let mut sums = self.all_atoms.moments[index];
            if let Some(outliers) = outliers {
                let mut subtrahend = outliers.moments[index];
                for (sum, entry) in sums.entries_mut().into_iter().zip(subtrahend.entries_mut()) {
                    *sum -= *entry;
                }
            }
            let convert = |sum, scale: i32| dequantize_sum(sum, scale - tier as i32 * TIER_BITS);
            totals.count += sums.count() as f64;
            totals.dof += dequantize_sum(sums.dof(), f32::DOF_SCALE);
            totals.mass += convert(sums.mass, scales.mass);
            totals.energy += convert(sums.energy, scales.energy);
            for axis in 0..3 {
                totals.offset[axis] += convert(sums.offset[axis], scales.offset);
                totals.momentum[axis] += convert(sums.momentum[axis], scales.momentum);
            }
        });
        totals
    }

    /// Sums all moments of the atoms of `sites` that are in `selection`.
    pub fn sum_moments(&self, sites: Range<usize>, selection: AtomSelection) -> GroupMoments {
        let line_count = self.layout.line_count();
        let mut terms = [0.0; TERM_COUNT];
        self.for_each_entry(sites.clone(), selection, |index, tier, outliers| {
            let get_sum = |line_index: usize, lane: usize| {
                let get_entry = |sums: &SlotSums| sums.lines[index * line_count + line_index][lane];
                get_entry(&self.all_atoms) - outliers.map_or(0, get_entry)
            };
            self.layout.dequantize_tier(tier, get_sum, &mut terms);
        });
        GroupMoments {
            base: self.sum_base_moments(sites, selection),
            terms,
            has_unequal_masses: self.layout.request.has_unequal_masses,
        }
    }

    /// Calls `visit` with the index and the tier of each [`SiteMoments`] of `sites` that
    /// `selection` includes, and with the sums to subtract from it.
    #[inline]
    fn for_each_entry(
        &self,
        sites: Range<usize>,
        selection: AtomSelection,
        mut visit: impl FnMut(usize, usize, Option<&SlotSums>),
    ) {
        let scales = self.parameters.scales;
        let class_count = match selection {
            AtomSelection::All | AtomSelection::Matter => scales.class_count(),
            AtomSelection::Thermal => 1,
            AtomSelection::Unheld => scales.unheld_class_count(),
        };
        let excludes_outliers =
            selection != AtomSelection::All && !self.outliers.moments.is_empty();
        let outliers = excludes_outliers.then_some(&self.outliers);
        for site in sites {
            for class in 0..class_count {
                let start = site * scales.moments_per_site() + class * scales.tier_count();
                if self.all_atoms.moments[start].count() == 0 {
                    continue;
                }
                for tier in 0..scales.tier_count() {
                    visit(start + tier, tier, outliers);
                }
            }
        }
    }
}
