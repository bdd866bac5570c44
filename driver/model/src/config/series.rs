//! `input.series` and `input.order`, which say how several files form one trajectory.

use serde::{Deserialize, Serialize};

/// How files with the same steps are related.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileRelation {
    /// A later file repeats steps of an earlier one; each step is read once.
    Restarts,
    /// Each file has its own step counter; every frame is read.
    Stages,
    /// Dumps that start at the same step hold different atoms of the same frames.
    Parts,
}

/// The order in which files are read, regardless of their steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileOrder {
    /// As `input.path` lists them; the matches of a pattern in alphabetical order.
    Listed,
    /// By the integers in their names.
    Natural,
}
