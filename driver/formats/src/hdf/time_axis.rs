//! Converting between a dataset's own axes and frames × atoms × components.

/// The first frame, atom and component of a chunk.
pub(super) type ChunkOrigin = [usize; 3];

/// Whether the first axis of a dataset is time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TimeAxis {
    Present,
    Absent,
}

impl TimeAxis {
    /// Converts `shape` to counts of frames, atoms and components; `None` if it has too few or too
    /// many axes.
    pub(super) fn expand_shape(self, shape: &[usize]) -> Option<[usize; 3]> {
        match (self, shape) {
            (Self::Present, &[frames, atoms, components]) => Some([frames, atoms, components]),
            (Self::Present, &[frames, atoms]) => Some([frames, atoms, 1]),
            (Self::Absent, &[atoms, components]) => Some([1, atoms, components]),
            (Self::Absent, &[atoms]) => Some([1, atoms, 1]),
            _ => None,
        }
    }

    /// Converts `origin` to the dataset's own axes. The library reads only as many of the
    /// coordinates as the dataset has axes.
    pub(super) fn to_chunk_coordinates(self, origin: ChunkOrigin) -> [u64; 3] {
        let [frame, atom, component] = origin.map(|index| index as u64);
        match self {
            Self::Present => [frame, atom, component],
            Self::Absent => [atom, component, 0],
        }
    }
}
