//! Surface reconstruction from point clouds: sampling the points, growing a network, and writing
//! its mesh and its state.
//!
//! The networks themselves are in [`kohort_core::surface`].

mod cloud;
mod coordinates;
mod executor;
mod options;
mod outputs;
mod report;
mod state;
mod workflow;

pub use self::cloud::{CloudInput, DetailRegion, FitStatistics, SampledCloud};
pub use self::coordinates::NormalizedCoordinates;
pub use self::options::{OutputKind, SurfaceOptions};
pub use self::report::{EarlyStop, OutputStatistics, SurfaceReport};
pub use self::workflow::reconstruct_surface;
pub use crate::surface_method::{MethodParameter, SurfaceMethod};
