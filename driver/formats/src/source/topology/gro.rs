//! The atom names in the first frame of a GRO file.

use std::path::Path;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::Particles;
use kohort_model::{Result, ensure};

use super::data::Topology;
use super::format::{Recognizer, TopologyFormat};
use crate::source::text;
use crate::source::traits::SegmentPosition;

pub(super) const FORMAT: TopologyFormat = TopologyFormat {
    name: "GRO",
    recognize: Recognizer::Text(has_count_line),
    read: |request| read_gro(request.path),
};

fn has_count_line(prefix: &str) -> bool {
    prefix
        .lines()
        .nth(1)
        .is_some_and(|count| count.trim().parse::<u64>().is_ok())
}

fn read_gro(path: &Path) -> Result<Topology> {
    let mut source = text::open(
        path,
        SegmentPosition::FirstOrLast,
        &InputConfig::default(),
        &ExecutionContext::single_rank(),
    )?;
    ensure!(
        source.description().format == FORMAT.name,
        "this is not a topology: its second line is a count, but it is not GRO"
    );
    let mut particles = Particles::default();
    let header = source.advance()?;
    ensure!(header.is_some(), "it is truncated");
    source.read(&[], &mut particles)?;
    let is_complete = source.is_complete()?;
    ensure!(is_complete, "it is truncated");
    Ok(Topology {
        kinds: particles.kind_table,
        atom_kinds: particles.kinds,
        ..Topology::default()
    })
}
