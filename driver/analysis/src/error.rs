//! The errors that an option causes or resolves.

use kohort_core::Point;
use kohort_model::{Error, ErrorKind};

use crate::surface_method::{MethodParameter, SurfaceMethod};

/// An error to which a front end can add its own name of an option; see [`Error::downcast_ref`].
#[derive(Clone, Debug, thiserror::Error)]
pub enum AnalysisError {
    /// Atoms or some neurons are selected for a format that holds all neurons.
    #[error("a selection of atoms or neurons needs one of .extxyz .gsd .vtkhdf .csv .h5md")]
    UnsupportedRowSelection,
    /// Several frames are selected for a density surface.
    #[error("a .ply file holds one frame, but {frame_count} are selected")]
    MultipleFrames {
        /// The number of selected frames.
        frame_count: usize,
    },
    /// A density surface has no triangles.
    #[error("the density of frame {frame_index} is below level {level} everywhere")]
    EmptyDensitySurface {
        /// The index of the frame in the result.
        frame_index: usize,
        /// The requested level.
        level: f64,
    },
    /// The atoms of a result were never in a file.
    #[error("the result has no trajectory file")]
    MissingTrajectory,
    /// The file to continue from is of another kind.
    #[error("the file is not a saved surface state")]
    InvalidStateSignature,
    /// A parameter is set that the growth algorithm does not have.
    #[error("{parameter} is for the method {}, not {method}", parameter.format_supported_methods())]
    UnsupportedParameter {
        /// The parameter.
        parameter: MethodParameter,
        /// The selected algorithm.
        method: SurfaceMethod,
    },
    /// A reconstructed mesh has no triangles.
    #[error(
        "no surface was found in these points; they may lie along a line, fill a volume or be too \
         few"
    )]
    EmptyMesh,
    /// A detail region contains no point.
    #[error("no point lies in the detail region from {low:?} to {high:?}")]
    EmptyDetailRegion {
        /// The region's minimum corner.
        low: Point<f64>,
        /// The region's maximum corner.
        high: Point<f64>,
    },
}

impl From<AnalysisError> for Error {
    fn from(error: AnalysisError) -> Self {
        let kind = match error {
            AnalysisError::UnsupportedRowSelection
            | AnalysisError::MultipleFrames { .. }
            | AnalysisError::UnsupportedParameter { .. } => ErrorKind::Usage,
            AnalysisError::EmptyDensitySurface { .. }
            | AnalysisError::MissingTrajectory
            | AnalysisError::InvalidStateSignature
            | AnalysisError::EmptyMesh
            | AnalysisError::EmptyDetailRegion { .. } => ErrorKind::InvalidData,
        };
        Self::from_typed(kind, error)
    }
}
