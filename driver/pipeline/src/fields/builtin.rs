//! Assembling a record, with the formula of each built-in field.

use std::array::from_fn;

use kohort_core::fields::NeuronFields;
use kohort_core::point::{Bounds, add, magnitude, widen};
use kohort_core::{Neuron, TemperatureEstimate};
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::field_schema::{FieldDescriptor, FieldId, FieldRequirement};
use kohort_model::frame::create_rectangular_edges;
use kohort_model::record::{CellGeometry, Field, FrameMetadata, InputState, Outliers, Record};
use rayon::prelude::*;

use super::known_quantities::KnownQuantities;
use super::reductions::ReducedProperties;
use crate::preprocess::{UNKNOWN_DOF_MARK, UNKNOWN_MASS_MARK};

/// The radius of a neuron with the mean count, over the median spread. Such spheres nearly touch in
/// a uniform system.
const RADIUS_PER_SPREAD: f64 = 0.75;
/// A generation stops here, where `f32` still holds it exactly.
const MAX_GENERATION: u32 = 1 << f32::MANTISSA_DIGITS;

/// A frame after mapping, by a pipeline or by a board.
pub struct MappedFrame<'a> {
    pub neurons: &'a [Neuron<f32>],
    /// For each neuron; empty in format version 1.
    pub neuron_fields: &'a [NeuronFields],
    pub properties: ReducedProperties,
    pub outliers: Outliers,
    /// The number of outliers, including those that are not stored.
    pub outlier_count: u64,
    /// Added to all positions.
    pub shift: [f64; 3],
    pub known: KnownQuantities,
    pub step: i64,
    pub time: Option<f64>,
    /// Without a cell, the record has the `bounds` of the atoms.
    pub geometry: Option<CellGeometry>,
    pub bounds: Bounds<f32>,
    pub atom_count: u64,
    pub rms_error: f64,
    /// In units of m·v².
    pub system_temperature: Option<f64>,
    /// The mean mass of the particles in that temperature, if they are grains.
    pub mean_grain_mass: Option<f64>,
    pub input_state: InputState,
}

impl MappedFrame<'_> {
    /// Assembles the record, with each built-in field whose requirement is met and whose name no
    /// property has.
    pub fn into_record(self) -> Record {
        let is_property = |name| {
            self.properties
                .fields
                .iter()
                .any(|field| field.name == name)
        };
        let mut fields: Vec<_> = self
            .known
            .list_fields()
            .filter(|descriptor| !is_property(descriptor.name))
            .map(|descriptor| self.compute_field(descriptor))
            .collect();
        let metadata = self.create_metadata();
        fields.extend(self.properties.fields);
        let add_shift = |point| add(widen(point), self.shift);
        let neurons = self.neurons.iter();
        Record {
            metadata,
            input_state: self.input_state,
            position: neurons
                .clone()
                .map(|neuron| add_shift(neuron.position))
                .collect(),
            site: neurons
                .clone()
                .map(|neuron| add_shift(neuron.site))
                .collect(),
            count: neurons.map(|neuron| neuron.count).collect(),
            fields,
            outliers: self.outliers,
        }
    }

    fn create_metadata(&self) -> FrameMetadata {
        let thermal = self.system_temperature.zip(self.known.temperature_factor());
        let granular = self.system_temperature.zip(self.mean_grain_mass);
        FrameMetadata {
            step: self.step,
            time: self.time,
            geometry: self
                .geometry
                .unwrap_or_else(|| create_open_geometry(self.bounds, self.shift)),
            atom_count: self.atom_count,
            error: self.rms_error,
            system_temperature: thermal.map(|(energy, factor)| factor * energy),
            system_granular_temperature: granular.map(|(energy, mass)| energy / mass),
            outlier_count: self.outlier_count,
            stored_outlier_count: self.outliers.id.len(),
        }
    }

    /// Computes a field, with NaN for each neuron that has an atom which lacks its requirement.
    fn compute_field(&self, descriptor: &FieldDescriptor) -> Field {
        let width = descriptor.shape.width();
        let mut values = self.compute_values(descriptor.id);
        let min_mark = match descriptor.requirement {
            FieldRequirement::Masses | FieldRequirement::Virial => UNKNOWN_MASS_MARK,
            FieldRequirement::Temperature | FieldRequirement::GranularTemperature => {
                UNKNOWN_DOF_MARK
            }
            FieldRequirement::Positions | FieldRequirement::Velocities => f32::INFINITY,
        };
        for (neuron_values, &mark) in values.chunks_mut(width).zip(&self.properties.unknown_marks) {
            if mark >= min_mark {
                neuron_values.fill(f32::NAN);
            }
        }
        Field {
            name: descriptor.name.into(),
            width,
            values,
        }
    }

    fn compute_values(&self, id: FieldId) -> Vec<f32> {
        let neurons = self.neurons;
        let fields = self.neuron_fields;
        let factor = self.known.temperature_factor().unwrap_or(f64::NAN);
        match id {
            FieldId::Radius => {
                let scale = compute_radius_scale(neurons);
                self.map_neurons(|index| [scale * compute_log_count(neurons[index].count as f64)])
            }
            FieldId::Spread => self.map_neurons(|index| [neurons[index].spread.into()]),
            FieldId::Velocity => self.map_neurons(|index| widen(neurons[index].velocity)),
            FieldId::ThermalSpeed => {
                self.map_neurons(|index| [neurons[index].thermal_speed.into()])
            }
            FieldId::Mass => self.map_neurons(|index| [neurons[index].mass]),
            FieldId::Temperature => {
                self.map_temperatures(|_, estimate| factor * estimate.temperature)
            }
            FieldId::TemperatureError => self.map_temperatures(|_, estimate| {
                factor * estimate.temperature * (2.0 / estimate.dof).sqrt()
            }),
            FieldId::GranularTemperature => self.map_temperatures(|index, estimate| {
                // Grains that all rest have no thermal mass, and the temperature 0.
                estimate.temperature / fields[index].mean_thermal_mass.max(f64::MIN_POSITIVE)
            }),
            FieldId::Covariance => self.map_neurons(|index| fields[index].covariance),
            FieldId::VelocityGradient => self.map_neurons::<9>(|index| {
                let rows = fields[index]
                    .velocity_gradient
                    .unwrap_or([[f64::NAN; 3]; 3]);
                from_fn(|entry| rows.as_flattened()[entry])
            }),
            FieldId::Volume => self.map_neurons(|index| [fields[index].volume]),
            FieldId::NumberDensity => self
                .map_neurons(|index| [self.divide_by_volume(index, neurons[index].count as f64)]),
            FieldId::MassDensity => {
                self.map_neurons(|index| [self.divide_by_volume(index, neurons[index].mass)])
            }
            FieldId::Stress => self.map_neurons(|index| self.compute_stress(index)),
            FieldId::Pressure => self.map_neurons(|index| [self.compute_pressure(index)]),
            FieldId::Generation => {
                self.map_neurons(|index| [fields[index].generation.min(MAX_GENERATION).into()])
            }
        }
    }

    /// Returns `amount` per volume of the neuron at `index`; NaN if that has no volume.
    fn divide_by_volume(&self, index: usize, amount: f64) -> f64 {
        let volume = self.neuron_fields[index].volume;
        if volume > 0.0 {
            amount / volume
        } else {
            f64::NAN
        }
    }

    /// Computes the stress of the neuron at `index`, positive for tension.
    fn compute_stress(&self, index: usize) -> [f64; 6] {
        let factor = self.known.pressure_factor.unwrap_or(f64::NAN);
        let flux = self.neuron_fields[index]
            .thermal_momentum_flux
            .unwrap_or([f64::NAN; 6]);
        let virial = self.properties.virials[index];
        from_fn(|entry| self.divide_by_volume(index, virial[entry] - factor * flux[entry]))
    }

    fn compute_pressure(&self, index: usize) -> f64 {
        let dimension = self.input_state.dimension.unwrap_or(3);
        let stress = self.compute_stress(index);
        -stress[..dimension.into()].iter().sum::<f64>() / f64::from(dimension)
    }

    /// Applies `compute` to the index and the temperature of each neuron that has one.
    fn map_temperatures(
        &self,
        compute: impl Fn(usize, TemperatureEstimate<f32>) -> f64 + Send + Sync,
    ) -> Vec<f32> {
        self.map_neurons(|index| {
            let estimate = match self.neuron_fields.get(index) {
                Some(fields) => fields.temperature_estimate,
                None => self.neurons[index].temperature_estimate,
            };
            [estimate.map_or(f64::NAN, |estimate| compute(index, estimate))]
        })
    }

    /// Concatenates the values that `compute` returns for the index of each neuron.
    fn map_neurons<const WIDTH: usize>(
        &self,
        compute: impl Fn(usize) -> [f64; WIDTH] + Send + Sync,
    ) -> Vec<f32> {
        let values: Vec<_> = (0..self.neurons.len())
            .into_par_iter()
            .with_min_len(MIN_ATOMS_PER_TASK / 4)
            .map(|index| compute(index).map(narrow_value))
            .collect();
        values.into_flattened()
    }
}

/// Narrows `value`. The sign and payload of a computed NaN depend on the processor, so it is reset.
fn narrow_value(value: f64) -> f32 {
    if value.is_nan() {
        f32::NAN
    } else {
        value as f32
    }
}

/// Returns the cell of a frame that has none: the box around its atoms.
fn create_open_geometry(bounds: Bounds<f32>, shift: [f64; 3]) -> CellGeometry {
    CellGeometry {
        edges: create_rectangular_edges(
            widen(bounds.extent()).map(|side| if side > 0.0 { side } else { 1.0 }),
        ),
        origin: add(widen(bounds.low), shift),
        periodic: [false; 3],
    }
}

/// ln(1 + count), with the same bits on every system.
fn compute_log_count(count: f64) -> f64 {
    libm::log1p(count)
}

/// The radius that goes with a logarithm of 1.
fn compute_radius_scale(neurons: &[Neuron<f32>]) -> f64 {
    let active_neurons = || neurons.iter().filter(|neuron| neuron.count > 0);
    let mut spreads: Vec<_> = active_neurons()
        .map(|neuron| neuron.spread)
        .filter(|&spread| spread > 0.0)
        .collect();
    let typical = match spreads.len() {
        0 => {
            let extent = f64::from(magnitude(
                Bounds::from_points(active_neurons().map(|neuron| neuron.position)).extent(),
            ));
            if extent > 0.0 {
                extent / (4.0 * libm::cbrt(active_neurons().count() as f64))
            } else {
                1.0
            }
        }
        len => (*spreads.select_nth_unstable_by(len / 2, f32::total_cmp).1).into(),
    };
    let mean_count = active_neurons().map(|neuron| neuron.count).sum::<u64>() as f64
        / active_neurons().count().max(1) as f64;
    RADIUS_PER_SPREAD * typical / compute_log_count(mean_count.max(1.0))
}
