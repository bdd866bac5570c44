//! From frames of atoms to records of neurons: preprocessing, mapping and the session.

mod board_recording;
mod board_stream;
mod engine;
mod fields;
mod neuron_map;
mod pipeline;
mod preprocess;
mod session;

pub use board_recording::{BoardRecording, record_board_stream};
pub use engine::{StageTimer, find_recorded_winners};
pub use pipeline::Pipeline;
pub use preprocess::{LocalPartition, MassResolver, PreparedFrame, Preprocessor};
pub use session::{
    CoupledRun, Coupling, OutputLock, RecordSink, RunProgress, RunReport, RunTotals, Session,
    SessionOutput, SourceKind, TrajectoryRun,
};
