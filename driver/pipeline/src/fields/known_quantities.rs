//! Which built-in fields a frame has.

use kohort_model::FormatVersion;
use kohort_model::config::PropertyConfig;
use kohort_model::field_schema::{FieldDescriptor, FieldRequirement, NEURON_FIELDS};

/// How a thermal energy is reported.
#[derive(Clone, Copy, PartialEq)]
pub enum TemperatureScale {
    /// As a temperature, with the factor from m·v².
    Thermal(f64),
    /// Divided by the mean mass of the grains.
    Granular,
}

/// What is known for turning a frame's sums into physical quantities.
#[derive(Clone, Copy)]
pub struct KnownQuantities {
    pub format_version: FormatVersion,
    pub has_velocities: bool,
    pub has_masses: bool,
    /// `None` if a setting that a temperature needs is missing.
    pub temperature_scale: Option<TemperatureScale>,
    /// The factor from m·v² / volume to a pressure, if the frame has all that a stress needs.
    pub pressure_factor: Option<f64>,
}

impl KnownQuantities {
    /// Iterates over the built-in fields that can be computed, in stored order.
    pub fn list_fields(self) -> impl Iterator<Item = &'static FieldDescriptor> {
        NEURON_FIELDS.iter().filter(move |field| {
            field.first_version <= self.format_version && self.satisfies(field.requirement)
        })
    }

    /// Iterates over the names of those fields that one of `properties` replaces.
    pub fn list_replaced_fields(
        self,
        properties: &[PropertyConfig],
    ) -> impl Iterator<Item = &'static str> {
        let names = self.list_fields().map(|field| field.name);
        names.filter(|&name| properties.iter().any(|property| property.name() == name))
    }

    /// Whether the frame provides `requirement`.
    pub fn satisfies(&self, requirement: FieldRequirement) -> bool {
        match requirement {
            FieldRequirement::Positions => true,
            FieldRequirement::Velocities => self.has_velocities,
            FieldRequirement::Masses => self.has_masses,
            FieldRequirement::Temperature => self.temperature_factor().is_some(),
            FieldRequirement::GranularTemperature => {
                self.has_velocities && self.temperature_scale == Some(TemperatureScale::Granular)
            }
            FieldRequirement::Virial => self.pressure_factor.is_some(),
        }
    }

    /// The factor from m·v² to a temperature, if the frame has one.
    pub fn temperature_factor(&self) -> Option<f64> {
        match self.temperature_scale {
            Some(TemperatureScale::Thermal(factor)) if self.has_velocities => Some(factor),
            _ => None,
        }
    }
}
