//! Converting the integer sums of a group of atoms to their means.

use crate::number::Number;
use crate::scalar::Scalar;
use crate::scales::{QuantizationScales, TIER_BITS};
use crate::site_moments::SiteMoments;
use crate::vector::{Point, dot};

/// A variance of at most this number of units of the sums is rounding noise, as for coincident
/// atoms.
const VARIANCE_NOISE_UNITS: i32 = 8;

/// The distribution of a group's positions, relative to their site.
#[derive(Default)]
pub(crate) struct SpatialMoments<T> {
    /// The offset of the centroid from the site.
    pub offset: Point<T>,
    /// The squared length of `offset`.
    pub squared_offset: T,
    /// The mean squared distance of the atoms from the centroid.
    pub variance: T,
}

/// The motion of a group of atoms.
#[derive(Default)]
pub(crate) struct KineticMoments<T> {
    pub mean_mass: T,
    /// The velocity of the centre of mass.
    pub flow: Point<T>,
    /// The mean of m|v − flow|².
    pub mean_energy: T,
}

/// The atoms in the first `class_count` classes of some consecutive sites.
#[derive(Clone, Copy)]
pub(crate) struct AtomGroup<'a, S: Scalar> {
    moments: &'a [SiteMoments<S>],
    scales: &'a QuantizationScales<S>,
    class_count: usize,
    pub atom_count: u64,
}

impl<'a, S: Scalar> AtomGroup<'a, S> {
    pub fn new(
        moments: &'a [SiteMoments<S>],
        scales: &'a QuantizationScales<S>,
        class_count: usize,
    ) -> Self {
        let group = Self {
            moments,
            scales,
            class_count,
            atom_count: 0,
        };
        let mut atom_count = 0;
        group.for_each_slot(0, |moments| atom_count += moments.count());
        Self {
            atom_count,
            ..group
        }
    }

    /// Computes the centroid and the variance. The group must not be empty.
    pub fn compute_spatial_moments(&self) -> SpatialMoments<S::Wide> {
        let [x, y, z, mean_square] = self.sum_over_tiers(|moments, shift| {
            let compute_mean =
                |sum, scale: i32| S::compute_mean(sum, scale - shift, self.atom_count);
            [
                compute_mean(moments.offset[0], self.scales.offset),
                compute_mean(moments.offset[1], self.scales.offset),
                compute_mean(moments.offset[2], self.scales.offset),
                compute_mean(moments.squared_offset, self.scales.squared_offset),
            ]
        });
        let offset = [x, y, z];
        let squared_offset = dot(offset, offset);
        let mut variance = mean_square - squared_offset;
        let noise = S::compute_mean(VARIANCE_NOISE_UNITS.into(), self.scales.squared_offset, 1);
        if self.atom_count == 1 || variance <= noise {
            variance = S::Wide::ZERO;
        }
        SpatialMoments {
            offset,
            squared_offset,
            variance,
        }
    }

    /// Computes the motion, which is zero for a group without mass.
    pub fn compute_kinetic_moments(&self) -> KineticMoments<S::Wide> {
        let [mean_mass, px, py, pz, total_energy] = self.sum_over_tiers(|moments, shift| {
            let compute_mean =
                |sum, scale: i32| S::compute_mean(sum, scale - shift, self.atom_count.max(1));
            [
                compute_mean(moments.mass, self.scales.mass),
                compute_mean(moments.momentum[0], self.scales.momentum),
                compute_mean(moments.momentum[1], self.scales.momentum),
                compute_mean(moments.momentum[2], self.scales.momentum),
                compute_mean(moments.energy, self.scales.energy),
            ]
        });
        if mean_mass == S::Wide::ZERO {
            return KineticMoments::default();
        }
        let flow = [px / mean_mass, py / mean_mass, pz / mean_mass];
        let mean_energy = if self.atom_count > 1 {
            total_energy - dot([px, py, pz], flow)
        } else {
            S::Wide::ZERO
        };
        KineticMoments {
            mean_mass,
            flow,
            mean_energy: mean_energy.max(S::Wide::ZERO),
        }
    }

    pub fn compute_total_mass(&self) -> S::Wide {
        let [mass] = self.sum_over_tiers(|moments, shift| {
            [S::compute_mean(moments.mass, self.scales.mass - shift, 1)]
        });
        mass
    }

    /// Computes the sum of the atoms' degrees of freedom.
    pub fn compute_dof(&self) -> S::Wide {
        let mut dof = S::Sum::default();
        self.for_each_slot(0, |moments| dof += moments.dof());
        S::compute_mean(dof, S::DOF_SCALE, 1)
    }

    /// Sums the results of `convert` over the tiers. It receives the group's moments in one tier,
    /// and the number of bits that this tier is shifted by.
    #[inline(always)]
    fn sum_over_tiers<const N: usize>(
        &self,
        convert: impl Fn(&SiteMoments<S>, i32) -> [S::Wide; N],
    ) -> [S::Wide; N] {
        let merged;
        let first_tier = if let [moments] = self.moments {
            moments
        } else {
            merged = self.merge_tier(0);
            &merged
        };
        // The first tier is outside the loop, so that a scalar without tiers links no additions.
        let mut totals = convert(first_tier, 0);
        for tier in 1..self.scales.tier_count() {
            let terms = convert(&self.merge_tier(tier), tier as i32 * TIER_BITS);
            for (total, term) in totals.iter_mut().zip(terms) {
                *total = *total + term;
            }
        }
        totals
    }

    /// Adds up the moments of `tier` over the slots of the group.
    #[inline(never)]
    fn merge_tier(&self, tier: usize) -> SiteMoments<S> {
        let mut total = SiteMoments::default();
        self.for_each_slot(tier, |&moments| total += moments);
        total
    }

    /// Calls `visit` with the moments of `tier` in each slot of the group.
    #[inline(always)]
    fn for_each_slot(&self, tier: usize, mut visit: impl FnMut(&SiteMoments<S>)) {
        if self.scales.moments_per_site() == 1 {
            for moments in self.moments {
                visit(moments);
            }
            return;
        }
        for site in self.moments.chunks(self.scales.moments_per_site()) {
            for slot in site.chunks(self.scales.tier_count()).take(self.class_count) {
                visit(&slot[tier]);
            }
        }
    }
}
