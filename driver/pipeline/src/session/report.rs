//! The statistics of a run.

use std::path::PathBuf;
use std::time::Duration;

use kohort_model::record::{FrameMetadata, InputState, Record, RunMetadata};

use crate::engine::StageTimer;

/// A run that has ended.
pub struct RunReport {
    /// The file that holds the frames: the result, or its journal. `None` for a sink without a
    /// file.
    pub path: Option<PathBuf>,
    /// The older result that is not replaced because this run is incomplete.
    pub old_result: Option<PathBuf>,
    /// The metadata of the run.
    pub run_metadata: RunMetadata,
    /// The metadata of the last frame.
    pub last_frame: FrameMetadata,
    /// The input state after the last frame.
    pub input_state: InputState,
    /// The number of frames in the result, including those of a resumed run.
    pub frame_count: u64,
    /// The totals over the frames that this run mapped.
    pub totals: RunTotals,
    /// The time spent on those frames, except the first.
    pub later_frame_times: StageTimer,
    /// The bytes that this rank passed to collectives for those frames, except the first.
    pub later_frame_bytes: u64,
    /// The time spent converting the journal to the result.
    pub closing_duration: Duration,
    /// The reason, if the run was stopped before the end of its input.
    pub stop_reason: Option<String>,
}

/// Running totals over the mapped frames.
#[derive(Default)]
pub struct RunTotals {
    /// The number of mapped frames.
    pub frame_count: u64,
    /// The minimum and the maximum atom count of a frame.
    pub atom_count_range: Option<(u64, u64)>,
    /// The maximum number of outliers in a frame.
    pub max_outlier_count: u64,
    /// [`Record::sum_generations`] of the last frame.
    pub generation_sum: Option<u64>,
    /// The time spent on the first frame, which includes any training.
    pub first_frame_duration: Duration,
    /// The bytes that this rank had passed to collectives by the end of the first frame.
    pub(super) first_frame_bytes: u64,
    error_sum: f64,
    lost_fraction_sum: f64,
}

impl RunTotals {
    /// Adds a frame. After the first one, moves the time out of `stage_timer`.
    pub(super) fn add_frame(
        &mut self,
        record: &Record,
        stage_timer: &mut StageTimer,
        sent_bytes: u64,
    ) {
        if self.frame_count == 0 {
            self.first_frame_duration = std::mem::take(stage_timer).total();
            self.first_frame_bytes = sent_bytes;
        }
        self.frame_count += 1;
        let atom_count = record.metadata.atom_count;
        let (min, max) = self.atom_count_range.unwrap_or((atom_count, atom_count));
        self.atom_count_range = Some((min.min(atom_count), max.max(atom_count)));
        self.max_outlier_count = self.max_outlier_count.max(record.metadata.outlier_count);
        self.generation_sum = record.sum_generations();
        self.error_sum += record.metadata.error;
        let lost_count = record.count.iter().filter(|&&count| count == 0).count();
        self.lost_fraction_sum += lost_count as f64 / record.count.len() as f64;
    }

    /// The RMS distance from an atom to its neuron, averaged over the frames.
    pub fn mean_error(&self) -> f64 {
        self.error_sum / self.frame_count.max(1) as f64
    }

    /// The fraction of lost neurons, averaged over the frames.
    pub fn mean_lost_fraction(&self) -> f64 {
        self.lost_fraction_sum / self.frame_count.max(1) as f64
    }
}
