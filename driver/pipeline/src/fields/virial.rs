//! The per-atom virial: stress × volume without the kinetic term, with LAMMPS's sign and unit.

use std::array::from_fn;

use kohort_model::config::{InputConfig, VirialSetting};
use kohort_model::frame::SourceDescription;
use kohort_model::{Result, usage};

use super::property_source::{PropertyInput, fill_buffer, request_column};

/// The axes of xx, yy, zz, xy, xz and yz.
const COMPONENT_AXES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

/// Where the virial comes from. The indices are those among the requested columns.
pub(super) enum VirialSource {
    /// `Particles::virial`
    Simulation,
    /// `input.virial`
    VirialColumns([usize; 6]),
    /// `input.stress`, with the latest frame's values less their kinetic term.
    StressColumns([usize; 6], [Vec<f32>; 6]),
}

impl VirialSource {
    /// Returns the virial that `input` selects, if any, and adds its columns to
    /// `requested_columns`.
    pub fn resolve(
        input: &InputConfig,
        description: &SourceDescription,
        requested_columns: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let mut request_columns = |key: &str| {
            let mut indices = [0; 6];
            for (index, name) in indices.iter_mut().zip(input.stress_columns()) {
                let purpose = format!("`{key}`");
                *index =
                    request_column(name, &purpose, &[], &description.columns, requested_columns)?;
            }
            Result::<_>::Ok(indices)
        };
        if input.stress.is_some() {
            let indices = request_columns("input.stress")?;
            return Ok(Some(Self::StressColumns(indices, Default::default())));
        }
        match input.virial {
            Some(VirialSetting::Columns(_)) => {
                Ok(Some(Self::VirialColumns(request_columns("input.virial")?)))
            }
            Some(VirialSetting::Simulation(false)) => Ok(None),
            _ if description.has_virial => Ok(Some(Self::Simulation)),
            Some(VirialSetting::Simulation(true)) => Err(usage!(
                "`input.virial = true` needs a simulation that supplies a per-atom virial; for a \
                 file, name its six columns (xx, yy, zz, xy, xz, yz)"
            )),
            None => Ok(None),
        }
    }

    /// Returns the factor from m·v² / volume to a pressure, if `input` has all that a stress needs.
    /// Collective.
    pub fn find_pressure_factor(&self, input: &PropertyInput) -> Option<f64> {
        if let Self::Simulation = self {
            let lacks_virial = input.particles.virial[0].len() != input.atoms.len();
            if input.context.communicator.any(lacks_virial) {
                return None;
            }
        }
        if input.atoms.velocities.is_none() || !input.preprocessor.mass_resolver().has_masses() {
            return None;
        }
        let (factor, _) = input.preprocessor.units().pressure_unit()?;
        Some(factor)
    }

    /// Returns each component's values for this rank's atoms.
    pub fn evaluate<'a>(
        &'a mut self,
        input: &PropertyInput<'a, '_>,
        pressure_factor: f64,
    ) -> [&'a [f32]; 6] {
        let particles = input.particles;
        match self {
            Self::Simulation => particles.virial.each_ref().map(Vec::as_slice),
            Self::VirialColumns(indices) => indices.map(|index| &particles.columns[index][..]),
            Self::StressColumns(indices, buffers) => {
                let masses = input.atoms.masses;
                let velocities = input.atoms.velocities.unwrap_or_default();
                for (entry, buffer) in buffers.iter_mut().enumerate() {
                    let stresses = &particles.columns[indices[entry]];
                    fill_buffer(buffer, stresses.len(), |atom| {
                        let [left, right] =
                            COMPONENT_AXES[entry].map(|axis| f64::from(velocities[atom][axis]));
                        let flux = f64::from(masses.get(atom)) * left * right;
                        f64::from(stresses[atom]) + pressure_factor * flux
                    });
                }
                from_fn(|entry| &buffers[entry][..])
            }
        }
    }
}
