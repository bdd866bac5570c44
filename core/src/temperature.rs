//! Estimating a temperature from groups of atoms that each have their own flow.

use crate::atom_group::AtomGroup;
use crate::neuron::TemperatureEstimate;
use crate::number::Number;
use crate::scalar::Scalar;
use crate::scales::QuantizationScales;
use crate::site_moments::SiteMoments;

/// A group needs over 1/1024 degrees of freedom. Less is the rounding error of fractional degrees
/// of freedom that sum to the dimension.
const MIN_DOF_DIVISOR: i64 = 1024;

/// The thermal energy and the degrees of freedom of some groups. Each energy is Σ m|v − u|², with
/// the flow u of each group, divided by a common atom count.
#[derive(Default)]
pub(crate) struct ThermalSums<S: Scalar> {
    /// The energy of all groups.
    pub mean_energy: S::Wide,
    /// The energy of the groups that have degrees of freedom.
    counted_energy: S::Wide,
    dof: S::Wide,
}

impl<S: Scalar> ThermalSums<S> {
    /// Adds `group`, whose term of the energy is `energy`. Its flow takes `dimension` degrees of
    /// freedom.
    pub fn add_group(&mut self, group: &AtomGroup<S>, energy: S::Wide, dimension: u8) {
        let dof = group.compute_dof() - S::Wide::from_integer(dimension.into());
        self.mean_energy = self.mean_energy + energy;
        if dof > S::Wide::from_ratio(1, MIN_DOF_DIVISOR) {
            self.counted_energy = self.counted_energy + energy;
            self.dof = self.dof + dof;
        }
    }

    /// Estimates the temperature, given the `atom_count` that the energies were divided by. Returns
    /// `None` without degrees of freedom.
    pub fn estimate_temperature(&self, atom_count: u64) -> Option<TemperatureEstimate<S>> {
        let dof_per_atom = self.dof / S::Wide::from_integer(atom_count.max(1) as i64);
        if dof_per_atom > S::Wide::ZERO {
            Some(TemperatureEstimate {
                temperature: self.counted_energy / dof_per_atom,
                dof: self.dof,
            })
        } else {
            None
        }
    }
}

/// Estimates the temperature of all atoms in `moments` that are not held, as one group.
pub(crate) fn estimate_system_temperature<S: Scalar>(
    moments: &[SiteMoments<S>],
    scales: &QuantizationScales<S>,
    dimension: u8,
) -> Option<TemperatureEstimate<S>> {
    let group = AtomGroup::new(moments, scales, scales.unheld_class_count());
    if group.atom_count <= 1 {
        return None;
    }
    let mut sums = ThermalSums::default();
    sums.add_group(
        &group,
        group.compute_kinetic_moments().mean_energy,
        dimension,
    );
    sums.estimate_temperature(group.atom_count)
}
