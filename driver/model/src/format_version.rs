//! The format version of journals and results.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::invalid_data;

/// Determines which fields a run has, and how they are defined. A run keeps its first version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub enum FormatVersion {
    /// Temperatures about each neuron's mean flow. Boards compute these.
    V1 = 1,
    /// Temperatures about the linear flow, second moments, densities, stress and outliers.
    V2 = 2,
}

impl FormatVersion {
    /// The version of a new run.
    pub const LATEST: Self = Self::V2;

    /// The version of metadata that states none.
    pub(crate) fn unstated() -> Self {
        Self::V1
    }
}

impl TryFrom<u32> for FormatVersion {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self> {
        match number {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(invalid_data!(
                "it has format version {number}, but this kohort reads 1 to {}",
                u32::from(Self::LATEST)
            )),
        }
    }
}

impl From<FormatVersion> for u32 {
    fn from(version: FormatVersion) -> Self {
        version as Self
    }
}
