//! Kohort reduces each frame of a particle simulation to neurons that follow the matter and carry
//! its count, flow and temperature.
//!
//! [`TrajectoryRun`] maps the files of a trajectory, [`CoupledRun`] maps the arrays of a running
//! simulation, and [`ResultReader`] reads what either has written. Warnings go to the `log` crate.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use kohort::{
//!     ArrayView, Communicator, ConfigLoader, CoupledRun, ExecutionContext, ExistingOutputPolicy,
//!     FrameView, ResultReader, TrajectoryRun,
//! };
//!
//! # fn main() -> kohort::Result<()> {
//! let context = ExecutionContext::from_environment(Communicator::single_rank())?;
//! let policy = ExistingOutputPolicy::ErrorIfExists;
//!
//! // Map a trajectory.
//! let mut loader = ConfigLoader::default();
//! loader.apply_setting("input.path=melt.dump")?;
//! loader.apply_setting("input.units=lj")?;
//! let config = loader.finish()?;
//! let result_path = Path::new("melt.kohort.h5md");
//! if let Some(run) = TrajectoryRun::open(&context, &config, result_path, &[], policy)? {
//!     run.map_frames(|progress| println!("frame {}", progress.frame_count))?;
//! }
//!
//! // Couple a simulation.
//! let mut loader = ConfigLoader::default();
//! loader.apply_setting("output.path=gas.kohort.h5md")?;
//! let mut run = CoupledRun::open(&context, loader.finish()?, &[], policy)?;
//! let mut positions = vec![[0.0_f64, 0.0, 0.0], [1.0, 2.0, 3.0]];
//! for step in 0..10 {
//!     positions[0][2] += 0.1;
//!     run.map_frame(&FrameView {
//!         step,
//!         atom_count: positions.len(),
//!         positions: ArrayView::from_vectors(&positions),
//!         ..FrameView::default()
//!     })?;
//! }
//! run.close()?;
//!
//! // Read a result.
//! let reader = ResultReader::open_with_frames(result_path)?;
//! let record = reader.read_record(reader.frame_count() - 1)?;
//! println!("{:?}", record.field("temperature"));
//! # Ok(())
//! # }
//! ```

mod capi;
mod logging;

pub use kohort_formats::result::{ExistingOutputPolicy, ResultReader};
pub use kohort_model::communicator::Communicator;
pub use kohort_model::config::{Config, ConfigLoader};
pub use kohort_model::execution::ExecutionContext;
pub use kohort_model::frame::{HELD_DOF, InputCell};
pub use kohort_model::record::{CellGeometry, Field, FrameMetadata, Record, RunMetadata};
pub use kohort_model::{ArrayView, ElementType, Error, ErrorKind, FrameView, Remedy, Result};
pub use kohort_pipeline::{CoupledRun, RunProgress, RunReport, TrajectoryRun};
