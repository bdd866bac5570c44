//! How a dataset is stored, and which parts of it were written.

use std::ops::Range;
use std::sync::OnceLock;

use hdf5::Dataset;
use hdf5::dataset::Layout;
use kohort_model::{Result, bail, ensure};

use super::raw_chunks::{LARGE_CHUNK_BYTES, query_location, query_stored_bytes, read_raw_chunk};
use super::time_axis::{ChunkOrigin, TimeAxis};
use super::virtual_sources::check_sources;

/// The maximum compression of any filter.
const MAX_ATOMS_PER_BYTE: u64 = 4096;

/// The storage of a dataset. Its shapes count frames, atoms and components.
pub(crate) struct ArrayStorage {
    pub(super) dataset: Dataset,
    pub(super) time_axis: TimeAxis,
    pub(super) shape: [usize; 3],
    /// `None` unless the dataset is chunked.
    pub(super) chunk_shape: Option<[usize; 3]>,
    pub(super) value_bytes: usize,
    layout: Layout,
    is_filtered: bool,
    /// Computed on demand, since the library visits every chunk for it.
    stored_bytes: OnceLock<u64>,
}

impl ArrayStorage {
    pub(super) fn new(dataset: Dataset, time_axis: TimeAxis) -> Result<Self> {
        let Some(shape) = time_axis.expand_shape(&dataset.shape()) else {
            bail!("{} has the shape {:?}", dataset.name(), dataset.shape())
        };
        check_sources(&dataset)?;
        let chunk_shape = dataset
            .chunk()
            .and_then(|chunk_shape| time_axis.expand_shape(&chunk_shape))
            .filter(|chunk_shape| !chunk_shape.contains(&0));
        Ok(Self {
            time_axis,
            shape,
            chunk_shape,
            value_bytes: dataset.dtype()?.size(),
            layout: dataset.layout(),
            is_filtered: !dataset.filters().is_empty(),
            stored_bytes: OnceLock::new(),
            dataset,
        })
    }

    /// Rejects an atom count that the stored bytes cannot account for. Call it before allocating
    /// memory for the atoms.
    pub fn check_atom_count(&self) -> Result<()> {
        let atom_count = self.shape[1] as u64;
        let stored_bytes = self.stored_bytes();
        let max_atom_count = stored_bytes.saturating_mul(MAX_ATOMS_PER_BYTE);
        ensure!(
            self.layout == Layout::Virtual || atom_count <= max_atom_count,
            "it claims {atom_count} atoms, but {} holds {stored_bytes} bytes",
            self.dataset.name()
        );
        Ok(())
    }

    /// Fails if one of `atoms` was never written in `frame`, unless `is_padding` is true for it.
    pub fn check_written(
        &self,
        frame: usize,
        atoms: Range<usize>,
        is_padding: impl Fn(usize) -> bool,
    ) -> Result<()> {
        for atom in self
            .find_unwritten_ranges(frame, atoms)
            .into_iter()
            .flatten()
        {
            ensure!(
                is_padding(atom),
                "{} was never written for atom {atom}",
                self.dataset.name()
            );
        }
        Ok(())
    }

    /// Returns the ranges of `atoms` whose chunks were never written in `frame`. They are read as
    /// the fill value.
    pub fn find_unwritten_ranges(&self, frame: usize, atoms: Range<usize>) -> Vec<Range<usize>> {
        if atoms.is_empty() {
            return Vec::new();
        }
        if self.layout == Layout::Contiguous && self.stored_bytes() == 0 {
            return vec![atoms];
        }
        let [chunk_frames, chunk_atoms, chunk_components] = match self.chunk_shape {
            Some(chunk_shape) if !self.has_complete_size(chunk_shape) => chunk_shape,
            _ => return Vec::new(),
        };
        let first_frame = frame - frame % chunk_frames;
        let mut ranges = Vec::new();
        for first_atom in (atoms.start - atoms.start % chunk_atoms..atoms.end).step_by(chunk_atoms)
        {
            let is_written = (0..self.shape[2])
                .step_by(chunk_components)
                .all(|component| self.has_chunk([first_frame, first_atom, component]));
            if !is_written {
                ranges.push(first_atom.max(atoms.start)..(first_atom + chunk_atoms).min(atoms.end));
            }
        }
        ranges
    }

    fn stored_bytes(&self) -> u64 {
        *self
            .stored_bytes
            .get_or_init(|| self.dataset.storage_size())
    }

    /// Whether the stored size proves that every chunk was written.
    fn has_complete_size(&self, chunk_shape: [usize; 3]) -> bool {
        let complete_bytes = (0..3)
            .map(|axis| {
                self.shape[axis]
                    .div_ceil(chunk_shape[axis])
                    .saturating_mul(chunk_shape[axis])
            })
            .fold(self.value_bytes, usize::saturating_mul);
        !self.is_filtered && complete_bytes as u64 == self.stored_bytes()
    }

    /// Whether the chunk at `origin` was written.
    fn has_chunk(&self, origin: ChunkOrigin) -> bool {
        let coordinates = self.time_axis.to_chunk_coordinates(origin);
        let Some(stored_bytes) = query_stored_bytes(&self.dataset, coordinates) else {
            return false;
        };
        if self.is_filtered {
            true
        } else if stored_bytes > LARGE_CHUNK_BYTES as u64 {
            query_location(&self.dataset, coordinates).is_some()
        } else {
            read_raw_chunk(&self.dataset, coordinates, LARGE_CHUNK_BYTES).is_some()
        }
    }
}
