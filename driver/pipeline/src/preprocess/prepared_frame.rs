//! The result of preprocessing a frame.

use kohort_core::Cell;
use kohort_model::record::CellGeometry;

/// The properties of a prepared frame. All but `first_index` are the same on every rank.
pub struct PreparedFrame {
    /// The cell in the input's coordinates, if the input has one.
    pub geometry: Option<CellGeometry>,
    /// The cell in shifted coordinates.
    pub cell: Cell<f32>,
    /// 2 or 3, once a frame has determined it.
    pub dimension: Option<u8>,
    /// Whether the atoms have velocities.
    pub has_velocities: bool,
    /// The number of selected atoms.
    pub atom_count: u64,
    /// The fraction of all atoms that is selected.
    pub selected_fraction: f64,
    /// The index of this rank's first atom among the selected atoms.
    pub first_index: u64,
    /// The checksum of the frame as it was read.
    pub digest: u32,
}
