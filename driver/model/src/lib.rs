//! The types that all layers of Kohort share: frames, records, units, configuration, errors and
//! the communicator.

mod array_view;
mod checkpoint;
pub mod communicator;
pub mod config;
mod constraints;
pub mod elements;
mod error;
pub mod execution;
pub mod field_schema;
mod format_version;
pub mod frame;
mod frame_view;
mod heap;
mod links;
mod mass_resolution;
mod precomputed_statistics;
pub mod record;
mod spelling;
pub mod unit_labels;
pub mod units;

pub use self::array_view::{ArrayView, ElementType};
pub use self::checkpoint::Checkpoint;
pub use self::constraints::{
    DistanceConstraint, compute_constrained_dof, compute_rotational_mobility, invert_inertia,
};
pub use self::error::{Context, Error, ErrorKind, Remedy, Result};
pub use self::format_version::FormatVersion;
pub use self::frame_view::{FrameLayout, FrameView};
pub use self::heap::{Heap, HugePages, allocate_with_capacity};
pub use self::mass_resolution::MassResolution;
pub use self::precomputed_statistics::{ChunkStatistics, PrecomputedStatistics, slice_chunk};
pub use self::spelling::find_closest_match;
