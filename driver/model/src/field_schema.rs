//! The schema of a result: the name, shape, unit and requirement of each built-in value.
//!
//! A new per-neuron field needs a row of [`NEURON_FIELDS`] and its formula in the pipeline. The
//! journal, the result, its readers and the configuration's validation follow from this table.

use crate::format_version::FormatVersion;
use crate::unit_labels::multiply_labels;
use crate::units::Units;

/// The components of a symmetric tensor, in stored order.
pub const TENSOR_COMPONENTS: [&str; 6] = ["xx", "yy", "zz", "xy", "xz", "yz"];

/// The shape of one neuron's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldShape {
    /// One number.
    Scalar,
    /// x, y, z.
    Vector,
    /// xx, yy, zz, xy, xz, yz.
    SymmetricTensor,
    /// 3×3, in row-major order.
    Matrix,
}

impl FieldShape {
    /// The dimensions of a dataset that follow the frame and the neuron.
    pub fn dimensions(self) -> &'static [usize] {
        match self {
            Self::Scalar => &[],
            Self::Vector => &[3],
            Self::SymmetricTensor => &[6],
            Self::Matrix => &[3, 3],
        }
    }

    /// The number of values per neuron.
    pub fn width(self) -> usize {
        self.dimensions().iter().product()
    }
}

/// The physical quantity that determines a value's unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitKind {
    /// The value has no unit, or one that is not recorded.
    Unitless,
    /// The input's unit of length.
    Length,
    /// The input's unit of velocity.
    Velocity,
    /// The input's unit of mass.
    Mass,
    /// The unit style's unit of temperature.
    Temperature,
    /// The unit style's unit of energy.
    Energy,
    /// Length².
    SquaredLength,
    /// Velocity².
    SquaredVelocity,
    /// Velocity / length.
    VelocityGradient,
    /// Length³, or length² in 2D.
    Volume,
    /// 1 / volume.
    NumberDensity,
    /// Mass / volume.
    MassDensity,
    /// The unit style's unit of pressure, times its length in 2D.
    Pressure,
}

impl UnitKind {
    /// Returns the label of this unit in `units` for a system of `dimension`, if it is known.
    pub fn find_label(self, units: &Units, dimension: u8) -> Option<String> {
        let dimension = i32::from(dimension);
        let length = units.length.as_deref();
        let velocity = units.velocity.as_deref();
        let mass = units.mass.as_deref();
        match self {
            Self::Unitless => None,
            Self::Length => length.map(String::from),
            Self::Velocity => velocity.map(String::from),
            Self::Mass => mass.map(String::from),
            Self::Temperature => units.temperature_label().map(String::from),
            Self::Energy => {
                let (_, label) = units.energy_unit()?;
                (!label.is_empty()).then(|| label.into())
            }
            Self::SquaredLength => multiply_labels(&[(length?, 2)]),
            Self::SquaredVelocity => multiply_labels(&[(velocity?, 2)]),
            Self::VelocityGradient => multiply_labels(&[(velocity?, 1), (length?, -1)]),
            Self::Volume => multiply_labels(&[(length?, dimension)]),
            Self::NumberDensity => multiply_labels(&[(length?, -dimension)]),
            Self::MassDensity => multiply_labels(&[(mass?, 1), (length?, -dimension)]),
            Self::Pressure => {
                let (_, label) = units.pressure_unit()?;
                multiply_labels(&[(label, 1), (length?, 3 - dimension)])
            }
        }
    }
}

/// The type of a field's dataset in a finished result. A record has `f32` for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredType {
    /// `f32`
    Float,
    /// `i32`
    Integer,
}

/// What a frame must provide for a field to be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldRequirement {
    /// Positions, which every frame has.
    Positions,
    /// Velocities.
    Velocities,
    /// Masses.
    Masses,
    /// Velocities, masses, degrees of freedom and units, for particles that are not grains.
    Temperature,
    /// The same for grains.
    GranularTemperature,
    /// Velocities, masses, units and a per-atom virial.
    Virial,
}

/// Identifies a row of [`NEURON_FIELDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldId {
    /// The radius with which a neuron is drawn.
    Radius,
    /// The RMS distance of the atoms from their mean position.
    Spread,
    /// The mean flow.
    Velocity,
    /// The RMS speed about the mean flow.
    ThermalSpeed,
    /// The total mass.
    Mass,
    /// The temperature.
    Temperature,
    /// The standard error of the temperature.
    TemperatureError,
    /// The variance of one velocity component about the flow, which replaces the temperature of
    /// grains.
    GranularTemperature,
    /// The covariance of the atoms' positions.
    Covariance,
    /// ∂uᵢ/∂xⱼ in row i and column j.
    VelocityGradient,
    /// The volume that the atoms fill, or their area in 2D.
    Volume,
    /// The number of atoms per volume.
    NumberDensity,
    /// The mass per volume.
    MassDensity,
    /// The stress, positive for tension.
    Stress,
    /// The negated mean of the normal stresses.
    Pressure,
    /// The number of times that the neuron has been relocated.
    Generation,
}

/// Describes a built-in per-neuron field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldDescriptor {
    /// The identifier by which the pipeline selects the formula.
    pub id: FieldId,
    /// The name in a result.
    pub name: &'static str,
    /// The shape of one neuron's value.
    pub shape: FieldShape,
    /// The unit.
    pub unit: UnitKind,
    /// What a frame must provide.
    pub requirement: FieldRequirement,
    /// Whether other programs' H5MD readers parse the unit, and reject a label that they do not
    /// know.
    pub has_parsed_unit: bool,
    /// The type of its dataset.
    pub stored_type: StoredType,
    /// The first format version that has it.
    pub first_version: FormatVersion,
}

/// The built-in entries of `Record::fields`, in stored order.
pub const NEURON_FIELDS: &[FieldDescriptor] = &[
    FieldDescriptor {
        id: FieldId::Radius,
        name: "radius",
        shape: FieldShape::Scalar,
        unit: UnitKind::Length,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::Spread,
        name: "spread",
        shape: FieldShape::Scalar,
        unit: UnitKind::Length,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::Velocity,
        name: "velocity",
        shape: FieldShape::Vector,
        unit: UnitKind::Velocity,
        requirement: FieldRequirement::Velocities,
        has_parsed_unit: true,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::ThermalSpeed,
        name: "thermal_speed",
        shape: FieldShape::Scalar,
        unit: UnitKind::Velocity,
        requirement: FieldRequirement::Velocities,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::Mass,
        name: "mass",
        shape: FieldShape::Scalar,
        unit: UnitKind::Mass,
        requirement: FieldRequirement::Masses,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::Temperature,
        name: "temperature",
        shape: FieldShape::Scalar,
        unit: UnitKind::Temperature,
        requirement: FieldRequirement::Temperature,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::TemperatureError,
        name: "temperature_error",
        shape: FieldShape::Scalar,
        unit: UnitKind::Temperature,
        requirement: FieldRequirement::Temperature,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V1,
    },
    FieldDescriptor {
        id: FieldId::GranularTemperature,
        name: "granular_temperature",
        shape: FieldShape::Scalar,
        unit: UnitKind::SquaredVelocity,
        requirement: FieldRequirement::GranularTemperature,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::Covariance,
        name: "covariance",
        shape: FieldShape::SymmetricTensor,
        unit: UnitKind::SquaredLength,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::VelocityGradient,
        name: "velocity_gradient",
        shape: FieldShape::Matrix,
        unit: UnitKind::VelocityGradient,
        requirement: FieldRequirement::Velocities,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::Volume,
        name: "volume",
        shape: FieldShape::Scalar,
        unit: UnitKind::Volume,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::NumberDensity,
        name: "number_density",
        shape: FieldShape::Scalar,
        unit: UnitKind::NumberDensity,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::MassDensity,
        name: "mass_density",
        shape: FieldShape::Scalar,
        unit: UnitKind::MassDensity,
        requirement: FieldRequirement::Masses,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::Stress,
        name: "stress",
        shape: FieldShape::SymmetricTensor,
        unit: UnitKind::Pressure,
        requirement: FieldRequirement::Virial,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::Pressure,
        name: "pressure",
        shape: FieldShape::Scalar,
        unit: UnitKind::Pressure,
        requirement: FieldRequirement::Virial,
        has_parsed_unit: false,
        stored_type: StoredType::Float,
        first_version: FormatVersion::V2,
    },
    FieldDescriptor {
        id: FieldId::Generation,
        name: "generation",
        shape: FieldShape::Scalar,
        unit: UnitKind::Unitless,
        requirement: FieldRequirement::Positions,
        has_parsed_unit: false,
        stored_type: StoredType::Integer,
        first_version: FormatVersion::V2,
    },
];

/// The name of `Record::position` in a result.
pub const POSITION_ELEMENT: &str = "position";
/// The name of `Record::site` in a result.
pub const SITE_ELEMENT: &str = "site";
/// The name of `Record::count` in a result.
pub const COUNT_ELEMENT: &str = "count";
/// The name of `FrameMetadata::geometry` in a result.
pub const BOX_ELEMENT: &str = "box";
/// The name of `FrameMetadata::system_temperature` in a result.
pub const SYSTEM_TEMPERATURE_ELEMENT: &str = "system_temperature";
/// The name of `FrameMetadata::system_granular_temperature` in a result.
pub const SYSTEM_GRANULAR_TEMPERATURE_ELEMENT: &str = "system_granular_temperature";
/// The name of `FrameMetadata::outlier_count` in a result.
pub const OUTLIER_COUNT_ELEMENT: &str = "outlier_count";
/// The name of `FrameMetadata::stored_outlier_count` in a result.
pub const STORED_OUTLIER_COUNT_ELEMENT: &str = "stored_outlier_count";

/// The other names in a result, with their units: the members of `Record` and `FrameMetadata`, and
/// the datasets of an H5MD element.
const STRUCTURAL_ELEMENTS: &[(&str, UnitKind)] = &[
    (POSITION_ELEMENT, UnitKind::Length),
    (SITE_ELEMENT, UnitKind::Length),
    (COUNT_ELEMENT, UnitKind::Unitless),
    (BOX_ELEMENT, UnitKind::Unitless),
    ("atoms", UnitKind::Unitless),
    ("error", UnitKind::Length),
    (SYSTEM_TEMPERATURE_ELEMENT, UnitKind::Temperature),
    ("input_step", UnitKind::Unitless),
    ("input_time", UnitKind::Unitless),
    ("step", UnitKind::Unitless),
    ("value", UnitKind::Unitless),
];

/// The observables that version 2 added. A property can have one of these names, and is then only
/// in the particle group.
const ADDED_OBSERVABLES: &[(&str, UnitKind)] = &[
    (
        SYSTEM_GRANULAR_TEMPERATURE_ELEMENT,
        UnitKind::SquaredVelocity,
    ),
    (OUTLIER_COUNT_ELEMENT, UnitKind::Unitless),
    (STORED_OUTLIER_COUNT_ELEMENT, UnitKind::Unitless),
];

impl FieldId {
    /// The field's row of [`NEURON_FIELDS`].
    pub const fn descriptor(self) -> &'static FieldDescriptor {
        &NEURON_FIELDS[self as usize]
    }

    /// The field's name in a result.
    pub const fn name(self) -> &'static str {
        self.descriptor().name
    }
}

// `FieldId::descriptor` relies on the order of the rows.
const _: () = {
    let mut index = 0;
    while index < NEURON_FIELDS.len() {
        assert!(NEURON_FIELDS[index].id as usize == index);
        index += 1;
    }
};

/// Returns the built-in field called `name`.
pub fn find_field(name: &str) -> Option<&'static FieldDescriptor> {
    NEURON_FIELDS.iter().find(|field| field.name == name)
}

/// Returns the unit of the built-in field or element called `name`.
pub fn find_unit_kind(name: &str) -> Option<UnitKind> {
    let field_units = NEURON_FIELDS.iter().map(|field| (field.name, field.unit));
    let element_units = STRUCTURAL_ELEMENTS.iter().chain(ADDED_OBSERVABLES);
    let mut units = field_units.chain(element_units.copied());
    units.find_map(|(element, unit)| (element == name).then_some(unit))
}

/// Whether a property cannot have `name`. It can have that of a field from after version 1, which
/// it then replaces.
pub fn is_reserved_name(name: &str) -> bool {
    match find_field(name) {
        Some(field) => field.first_version == FormatVersion::V1,
        None => STRUCTURAL_ELEMENTS
            .iter()
            .any(|&(element, _)| element == name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_and_structural_elements_are_reserved() {
        for (name, expected) in [
            ("temperature_error", true),
            ("position", true),
            ("value", true),
            ("speed", false),
            ("pressure", false),
            ("Temperature", false),
        ] {
            assert_eq!(is_reserved_name(name), expected, "{name}");
        }
    }
}
