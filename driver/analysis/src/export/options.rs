//! The parameters and the outcome of an export.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kohort_formats::files::Overwrite;
use kohort_model::config::FrameSlice;

/// The parameters of [`export_result`](super::export_result).
#[derive(Clone, Debug)]
pub struct ExportOptions {
    /// A result or its journal.
    pub result_path: PathBuf,
    /// The file to write. Its extension selects the format.
    pub output_path: PathBuf,
    /// Whether an existing output is replaced.
    pub overwrite: Overwrite,
    /// The frames to export. The default is the last frame for atoms and for `.ply`, and otherwise
    /// all frames.
    pub frames: Option<FrameSelection>,
    /// Whether neurons or atoms are exported.
    pub row_kind: RowKind,
    /// The indices of the neurons to export, or whose atoms to export. An empty set selects all.
    pub neuron_indices: BTreeSet<u32>,
    /// The field that determines the colours of `.gsd` and `.extxyz`.
    pub colour_field: Option<String>,
    /// The level of the density surface. With `None`, `.html` has no surfaces and `.ply` uses the
    /// default level.
    pub surface_level: Option<f64>,
}

impl ExportOptions {
    pub(super) fn selects_all_neurons(&self) -> bool {
        self.row_kind == RowKind::Neurons && self.neuron_indices.is_empty()
    }
}

/// What the rows of an export represent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    /// The neurons of the result.
    Neurons,
    /// The atoms of the trajectory, each with its winner.
    Atoms,
}

/// A selection among the frames of a result.
#[derive(Clone, Copy, Debug)]
pub enum FrameSelection {
    /// One frame. A negative index counts from the end.
    Index(i64),
    /// A slice, as in Python.
    Slice(FrameSlice),
}

impl FrameSelection {
    /// Returns the selected indices below `frame_count`, in ascending order.
    pub(super) fn resolve_indices(self, frame_count: usize) -> Vec<usize> {
        match self {
            Self::Index(mut index) => {
                if index < 0 {
                    index += frame_count as i64;
                }
                match usize::try_from(index) {
                    Ok(index) if index < frame_count => vec![index],
                    _ => Vec::new(),
                }
            }
            Self::Slice(slice) => {
                let indices = slice.resolve_indices(frame_count as u64);
                indices.map(|index| index as usize).collect()
            }
        }
    }
}

/// The outcome of [`export_result`](super::export_result).
#[derive(Clone, Debug)]
pub struct ExportReport {
    /// The indices of the exported frames, in ascending order; at least one.
    pub frame_indices: Vec<usize>,
}
