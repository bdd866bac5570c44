//! Dividing the atoms of a binary file among the ranks.

use std::path::Path;

use kohort_model::Result;
use kohort_model::communicator::Communicator;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};

use super::format::FrameReader;
use crate::source::traits::Source;

/// Adapts a [`FrameReader`] to a [`Source`] in which each rank reads an equal range of atoms.
pub(super) struct PartitionedSource {
    reader: Box<dyn FrameReader>,
    file_name: String,
    communicator: Communicator,
    /// The number of atoms in the current frame.
    atom_count: u64,
}

impl PartitionedSource {
    pub fn new(reader: Box<dyn FrameReader>, path: &Path, communicator: &Communicator) -> Self {
        Self {
            reader,
            file_name: path.display().to_string(),
            communicator: communicator.clone(),
            atom_count: 0,
        }
    }
}

impl Source for PartitionedSource {
    fn description(&self) -> &SourceDescription {
        self.reader.description()
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let header = self.reader.advance()?;
        if let Some(header) = &header {
            self.atom_count = header.atom_count;
        }
        Ok(header)
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        let atoms = self
            .communicator
            .local_slice_range(self.atom_count as usize);
        self.reader.read(atoms, columns, particles)
    }

    fn name(&self) -> String {
        self.file_name.clone()
    }

    fn progress(&self) -> Option<f64> {
        self.reader.progress()
    }
}
