//! The outcome of resolving masses and degrees of freedom.

use serde::{Deserialize, Serialize};

use crate::frame::AtomKind;

/// The masses and degrees of freedom that the first frame with atoms determines for the entire run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MassResolution {
    /// The only kind of atom in a run in reduced units, which has mass 1.
    #[serde(rename = "lone")]
    pub unit_mass_kind: Option<AtomKind>,
    /// Whether every atom's mass was known.
    #[serde(rename = "weighed")]
    pub has_masses: bool,
    /// A description of the masses in use.
    #[serde(rename = "masses")]
    pub mass_summary: String,
    /// A description of the degrees of freedom in use.
    #[serde(rename = "freedoms")]
    pub dof_summary: String,
    /// Each missing requirement of a temperature, with the setting that provides it.
    #[serde(rename = "missing")]
    pub missing_settings: Vec<String>,
    /// Whether the input's constraints and held atoms apply; false if version 0.1.0 began the run.
    #[serde(default)]
    pub uses_constraints: bool,
    /// Whether the particles are grains, far heavier than any molecule. They have a granular
    /// temperature instead of one in kelvin.
    #[serde(default)]
    pub is_granular: bool,
}
