//! The stored data of a run and of each of its frames.

use kohort_core::point::sub;
use kohort_core::{Cell, Lattice};
use serde::{Deserialize, Serialize};

use crate::config::{Config, PropertyConfig};
use crate::error::Result;
use crate::field_schema::{FieldDescriptor, FieldId, UnitKind, find_field, find_unit_kind};
use crate::format_version::FormatVersion;
use crate::mass_resolution::MassResolution;
use crate::units::Units;

/// The metadata that applies to all frames of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunMetadata {
    /// The version of the program that began the run.
    pub program: String,
    /// The format version whose fields and definitions the run has.
    #[serde(default = "FormatVersion::unstated")]
    pub format_version: FormatVersion,
    /// The configuration, with the map's defaults resolved.
    pub config: Config,
    /// The `map.neurons` from which `grid` was derived.
    #[serde(rename = "neurons_asked")]
    pub requested_neuron_count: Option<u32>,
    /// Whether `map.grid` was set.
    #[serde(rename = "grid_asked")]
    pub is_grid_requested: bool,
    /// The number of neurons along each axis of the lattice.
    pub grid: [u32; 3],
    /// The units of the input and of the result.
    pub units: Units,
    /// [`InputState::dimension`] of the latest frame, on which the units of densities depend.
    #[serde(default)]
    pub dimension: Option<u8>,
    /// Subtracted from every position before it is narrowed to `f32`, for input far from the
    /// origin.
    pub shift: [f64; 3],
    /// [`InputState::digest`] of the first frame.
    pub first_digest: u32,
    /// Identifies the first frame of a coupled simulation, whose atoms have no fixed order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_fingerprint: Option<Fingerprint>,
}

/// Identifies the atoms of a frame, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The simulation's rank count. With another one, it may draw other initial velocities.
    pub rank_count: usize,
    /// The sum of the atoms' hashes.
    pub checksum: u32,
}

impl RunMetadata {
    /// Returns the lattice, or an error if `grid` is invalid.
    pub fn lattice(&self) -> Result<Lattice> {
        Ok(Lattice::new(self.grid)?)
    }

    /// The number of neurons.
    pub fn neuron_count(&self) -> usize {
        self.grid.iter().map(|&length| length as usize).product()
    }

    /// Whether `other` can belong to the same run, regardless of the paths of its input files.
    pub fn is_same_run(&self, other: &Self) -> bool {
        self.grid == other.grid
            && self.format_version == other.format_version
            && self.first_digest == other.first_digest
            && self.config.map.seed == other.config.map.seed
            && self.config.property == other.config.property
    }

    /// Returns the descriptor of the field `name`; `None` if it is a property or unknown.
    pub fn find_descriptor(&self, name: &str) -> Option<&'static FieldDescriptor> {
        match self.find_property(name) {
            Some(_) => None,
            None => find_field(name),
        }
    }

    /// The unit of the property, field or element `name`, if it is known.
    pub fn unit(&self, name: &str) -> Option<String> {
        let unit_kind = match self.find_property(name).map(PropertyConfig::source) {
            Some("speed") => UnitKind::Velocity,
            Some("kinetic_energy") => UnitKind::Energy,
            Some(_) => UnitKind::Unitless,
            None => find_unit_kind(name)?,
        };
        unit_kind.find_label(&self.units, self.dimension.unwrap_or(3))
    }

    fn find_property(&self, name: &str) -> Option<&PropertyConfig> {
        let mut properties = self.config.property.iter();
        properties.find(|property| property.name() == name)
    }
}

/// The cell of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CellGeometry {
    /// The edge vectors, one in each row.
    pub edges: [[f64; 3]; 3],
    /// The corner from which the edges start.
    pub origin: [f64; 3],
    /// Whether each edge is periodic.
    pub periodic: [bool; 3],
}

impl CellGeometry {
    /// Returns the cell for positions from which `shift` has been subtracted.
    pub fn to_cell(&self, shift: [f64; 3]) -> Result<Cell<f32>> {
        let origin = sub(self.origin, shift);
        Ok(Cell::new(origin, self.edges, self.periodic)?)
    }
}

/// What a run has inferred about its input so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputState {
    /// 2 or 3, once a frame has determined it.
    pub dimension: Option<u8>,
    /// The masses and degrees of freedom, once a frame has had atoms.
    #[serde(rename = "verdict")]
    pub mass_resolution: Option<MassResolution>,
    /// A checksum of a sample of the frame's atoms, which identifies the input.
    pub digest: u32,
    /// Whether a field varies in the frame, so that the next one starts from the neurons' sites.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_refined: bool,
}

/// The values that apply to an entire frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FrameMetadata {
    /// The input's step.
    pub step: i64,
    /// The input's time, if it has one.
    pub time: Option<f64>,
    /// The cell.
    pub geometry: CellGeometry,
    /// The number of mapped atoms.
    #[serde(rename = "atoms")]
    pub atom_count: u64,
    /// The root-mean-square distance from an atom to its neuron.
    pub error: f64,
    /// The temperature of all atoms as one piece.
    pub system_temperature: Option<f64>,
    /// Replaces `system_temperature` for grains.
    #[serde(default, skip_serializing_if = "is_default")]
    pub system_granular_temperature: Option<f64>,
    /// The number of outliers, including kept atoms; 0 in format version 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outlier_count: u64,
    /// The number of those that [`Record::outliers`] has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stored_outlier_count: usize,
}

impl FrameMetadata {
    /// The system's temperature or granular temperature, whichever the frame has.
    pub fn any_temperature(&self) -> Option<f64> {
        self.system_temperature.or(self.system_granular_temperature)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The atoms of a frame that are stored individually, the most energetic first. Each array has one
/// entry per atom.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outliers {
    /// The positions, wrapped into the cell.
    pub position: Vec<[f64; 3]>,
    /// The velocities; NaN if the frame has none.
    pub velocity: Vec<[f32; 3]>,
    /// The masses; NaN where they are unknown.
    pub mass: Vec<f32>,
    /// The input's ids, or else the 0-based indices in the input's frame.
    pub id: Vec<i64>,
    /// The index of the neuron that won each atom.
    pub neuron: Vec<u32>,
}

/// The values of a built-in field or of a property, for all neurons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The name in the result.
    pub name: String,
    /// The number of values per neuron.
    pub width: usize,
    /// `width` values for each neuron.
    #[serde(skip)]
    pub values: Vec<f32>,
}

/// One frame of a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The values that apply to the entire frame.
    #[serde(rename = "moment")]
    pub metadata: FrameMetadata,
    /// The state after the frame. A finished result stores only the last, and returns it for all.
    #[serde(rename = "state")]
    pub input_state: InputState,
    /// Each neuron's position after the frame.
    #[serde(skip)]
    pub position: Vec<[f64; 3]>,
    /// Each neuron's position when the atoms were mapped.
    #[serde(skip)]
    pub site: Vec<[f64; 3]>,
    /// The number of atoms that each neuron won.
    #[serde(skip)]
    pub count: Vec<u64>,
    /// The other per-neuron values. A finished result has NaN in the frames that lack a field.
    pub fields: Vec<Field>,
    /// The stored outliers.
    #[serde(skip)]
    pub outliers: Outliers,
}

impl Record {
    /// The values of the field `name`.
    pub fn field(&self, name: &str) -> Option<&[f32]> {
        let field = self.fields.iter().find(|field| field.name == name)?;
        Some(&field.values)
    }

    /// Sums the field `generation` over the neurons, if the frame has it.
    pub fn sum_generations(&self) -> Option<u64> {
        let generations = self.field(FieldId::Generation.name())?;
        Some(
            generations
                .iter()
                .map(|&value| u64::from(value as u32))
                .sum(),
        )
    }

    /// Computes a checksum that distinguishes this frame from another run's. It is the same in a
    /// journal and in a result.
    pub fn compute_checksum(&self) -> u32 {
        let temperature = self.metadata.any_temperature();
        let temperature = temperature.filter(|value| !value.is_nan());
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.metadata.step.to_le_bytes());
        hasher.update(&temperature.unwrap_or_default().to_le_bytes());
        hasher.update(bytemuck::cast_slice(&self.position));
        hasher.update(bytemuck::cast_slice(&self.count));
        hasher.finalize()
    }
}
