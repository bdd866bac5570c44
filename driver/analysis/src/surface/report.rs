//! The outcome of a surface reconstruction.

use std::path::PathBuf;

use kohort_core::surface::MeshQuality;
use kohort_model::execution::StopReason;

use super::cloud::FitStatistics;
use crate::surface_method::SurfaceMethod;

/// The outcome of [`reconstruct_surface`](super::reconstruct_surface).
#[derive(Clone, Debug)]
pub struct SurfaceReport {
    /// The algorithm that was used.
    pub method: SurfaceMethod,
    /// The number of input points; after an early stop of a mesh, of those that were measured.
    pub point_count: u64,
    /// The vertex count at which growth was to end.
    pub target_vertex_count: usize,
    /// The output file.
    pub output_path: PathBuf,
    /// The state file, if one was written. An early stop always writes one.
    pub state_path: Option<PathBuf>,
    /// The size and quality of the output.
    pub statistics: OutputStatistics,
    /// Present if growth was cancelled.
    pub early_stop: Option<EarlyStop>,
}

/// The size and quality of a mesh or a graph.
#[derive(Clone, Copy, Debug)]
pub enum OutputStatistics {
    /// The statistics of a mesh.
    Mesh {
        /// Its size, topology and regularity.
        quality: MeshQuality,
        /// Its distance from the points.
        fit: FitStatistics,
    },
    /// The size of a graph.
    Graph {
        /// The number of nodes.
        node_count: usize,
        /// The number of links.
        link_count: usize,
    },
}

/// The cancellation of a reconstruction.
#[derive(Clone, Copy, Debug)]
pub struct EarlyStop {
    /// The cause.
    pub reason: StopReason,
    /// Whether an existing output file was kept instead of the incomplete mesh.
    pub kept_existing_output: bool,
}
