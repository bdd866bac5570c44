//! The core's passes over a frame, on all threads and ranks.

mod backend;
mod cell_table_builder;
mod cpu_backend;
mod executor;
mod field_passes;
mod pass_io;
mod passes;
mod stages;
mod winners;
mod worker_pool;

pub(crate) use cpu_backend::CpuBackend;
pub(crate) use field_passes::{FrameFieldPasses, PropertyControls};
pub(crate) use pass_io::PropertyReduction;
pub(crate) use passes::FramePasses;
pub(crate) use stages::Stage;
pub use stages::StageTimer;
pub use winners::find_recorded_winners;
