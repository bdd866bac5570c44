//! Data derived from a result or a point cloud: summaries, tables of neurons, replayed atoms,
//! density surfaces, exports and reconstructed meshes.

mod batches;
pub mod colour;
mod column;
pub mod density;
mod error;
mod event_counts;
pub mod export;
mod file_info;
mod flow;
mod links;
pub mod replay;
mod run_summary;
mod statistics;
pub mod surface;
mod surface_method;
mod table;

pub use self::batches::map_frames_parallel;
pub use self::column::{Column, ColumnValues};
pub use self::error::AnalysisError;
pub use self::event_counts::EventCounts;
pub use self::file_info::{ContentKind, FileInfo};
pub use self::run_summary::RunSummary;
pub use self::statistics::compute_median;
pub use self::table::FrameTable;
