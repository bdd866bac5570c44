//! A run from start to finish: its pipeline, its output, resuming, and its report.

mod alignment;
mod coupled_run;
mod coupling;
mod fingerprint;
mod history;
mod notes;
mod output;
mod report;
mod resume;
mod state;
mod trajectory_run;

pub use coupled_run::CoupledRun;
pub use coupling::Coupling;
pub use output::{OutputLock, RecordSink, SessionOutput};
pub use report::{RunReport, RunTotals};
pub use resume::SourceKind;
pub use state::Session;
pub use trajectory_run::{RunProgress, TrajectoryRun};
