//! The interface that a topology format implements.

use std::path::Path;

use kohort_model::Result;

use super::data::Topology;

/// An entry of the format registry.
pub(super) struct TopologyFormat {
    pub name: &'static str,
    pub recognize: Recognizer,
    pub read: fn(&TopologyRequest) -> Result<Topology>,
}

/// Tests whether the start of a file has a format.
pub(super) enum Recognizer {
    /// Receives the stored bytes.
    Binary(fn(&[u8]) -> bool),
    /// Receives the decompressed and decoded text.
    Text(fn(&str) -> bool),
}

pub(super) struct TopologyRequest<'a> {
    pub path: &'a Path,
    /// Whether the trajectory has atom types. If so, a file with a mass per type may omit its
    /// atoms.
    pub has_types: bool,
}
