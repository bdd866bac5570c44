//! Computing the results of a neuron from the moments of its sites.

use crate::atom_group::{AtomGroup, SpatialMoments};
use crate::memory::{Memory, supports_images};
use crate::neuron::{Neuron, NeuronState, TemperatureEstimate};
use crate::number::{Number, Wide, compute_fraction};
use crate::scalar::{Scalar, narrow};
use crate::scales::QuantizationScales;
use crate::site_moments::SiteMoments;
use crate::sites::Sites;
use crate::temperature::ThermalSums;
use crate::vector::{Point, add, dot, scale, sub};

/// The class count that selects only the mobile atoms.
const MOBILE_CLASS_COUNT: usize = 1;

/// The atoms of one neuron, in *pieces*: one for each of its periodic images.
pub(crate) struct NeuronPieces<'a, S: Scalar> {
    /// The position of the primary image.
    pub site: Point<S>,
    moments: &'a [SiteMoments<S>],
    scales: &'a QuantizationScales<S>,
}

/// Iterates over the pieces of each neuron, from the index `first_neuron` on.
pub(crate) fn iter_neuron_pieces<'a, S: Scalar, M: Memory>(
    sites: &'a Sites<S, M>,
    moments: &'a [SiteMoments<S>],
    scales: &'a QuantizationScales<S>,
    first_neuron: usize,
) -> impl Iterator<Item = NeuronPieces<'a, S>> {
    sites
        .iter_by_neuron(first_neuron)
        .map_while(move |neuron_sites| {
            let stride = scales.moments_per_site();
            let moments =
                moments.get(neuron_sites.range.start * stride..neuron_sites.range.end * stride)?;
            Some(NeuronPieces {
                site: neuron_sites.primary_position,
                moments,
                scales,
            })
        })
}

impl<'a, S: Scalar> NeuronPieces<'a, S> {
    pub fn atom_count(&self) -> u64 {
        self.moments.iter().map(SiteMoments::count).sum()
    }

    /// Computes the centroid and the variance of all atoms, each relative to its own image.
    pub fn compute_spatial_moments<M: Memory>(&self) -> SpatialMoments<S::Wide> {
        let atom_count = self.atom_count();
        let mut merged_count = 0;
        let mut merged = SpatialMoments::default();
        for piece in self.iter_pieces(self.scales.class_count()) {
            if piece.atom_count == 0 {
                continue;
            }
            let moments = piece.compute_spatial_moments();
            if !supports_images::<M>() || piece.atom_count == atom_count {
                return moments;
            }
            merged_count += piece.atom_count;
            let step = sub(moments.offset, merged.offset);
            let step_fraction = compute_fraction::<S::Wide>(piece.atom_count, merged_count);
            let added_variance =
                moments.variance + dot(step, step) * (S::Wide::ONE - step_fraction);
            let weight = compute_fraction::<S::Wide>(piece.atom_count, atom_count);
            merged.variance = merged.variance + weight * added_variance;
            merged.offset = add(merged.offset, scale(step, step_fraction));
            merged.squared_offset = dot(merged.offset, merged.offset);
        }
        merged
    }

    /// Computes the results of the neuron with `state`.
    pub fn to_neuron(&self, state: &NeuronState<S>, dimension: u8) -> Neuron<S> {
        let all_atoms = AtomGroup::new(self.moments, self.scales, self.scales.class_count());
        let atom_count = all_atoms.atom_count;
        let kinetics = all_atoms.compute_kinetic_moments();
        let sum_thermal_energy = |class_count| {
            let mut sums = ThermalSums::default();
            for piece in self.iter_pieces(class_count) {
                if piece.atom_count <= 1 {
                    continue;
                }
                let energy = if piece.atom_count == atom_count {
                    kinetics.mean_energy
                } else {
                    piece.compute_kinetic_moments().mean_energy
                        * compute_fraction(piece.atom_count, atom_count)
                };
                sums.add_group(&piece, energy, dimension);
            }
            sums
        };

        let mobile_sums = sum_thermal_energy(MOBILE_CLASS_COUNT);
        let mut temperature_estimate = mobile_sums.estimate_temperature(atom_count);
        let mut mean_energy = mobile_sums.mean_energy;
        let mut mean_mass = kinetics.mean_mass;
        if self.scales.class_count() > 1 {
            // The thermal speed includes the resting atoms, but not the held ones.
            let class_count = self.scales.unheld_class_count();
            let unheld_atoms = AtomGroup::new(self.moments, self.scales, class_count);
            mean_energy = sum_thermal_energy(class_count).mean_energy;
            mean_mass = unheld_atoms.compute_kinetic_moments().mean_mass
                * compute_fraction(unheld_atoms.atom_count, atom_count);
            if unheld_atoms.atom_count > 0 && !self.has_mobile_atoms() {
                let dof = S::Wide::from_integer(dimension.into());
                temperature_estimate = Some(TemperatureEstimate {
                    temperature: S::Wide::ZERO,
                    dof,
                });
            }
        }
        let squared_speed = if mean_mass > S::Wide::ZERO {
            mean_energy / mean_mass
        } else {
            S::Wide::ZERO
        };
        Neuron {
            site: self.site,
            position: state.position,
            count: state.count,
            spread: state.spread,
            mass: all_atoms.compute_total_mass(),
            velocity: narrow(kinetics.flow),
            thermal_speed: S::narrow(squared_speed.sqrt()),
            temperature_estimate,
        }
    }

    fn has_mobile_atoms(&self) -> bool {
        self.iter_pieces(MOBILE_CLASS_COUNT)
            .any(|piece| piece.atom_count > 0)
    }

    /// Iterates over the pieces, each with its first `class_count` classes of atoms.
    fn iter_pieces(&self, class_count: usize) -> impl Iterator<Item = AtomGroup<'a, S>> {
        let pieces = self.moments.chunks(self.scales.moments_per_site());
        pieces.map(move |moments| AtomGroup::new(moments, self.scales, class_count))
    }
}
