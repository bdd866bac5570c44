//! The figures of a run that has ended.

use std::path::PathBuf;
use std::time::Duration;

use kohort_model::execution::ExecutionContext;
use kohort_model::field_schema::SYSTEM_GRANULAR_TEMPERATURE_ELEMENT;
use kohort_model::units::Units;
use kohort_pipeline::RunReport;
use serde::{Serialize, Serializer};

use crate::event_counts::EventCounts;

/// The summary of a run. Its serialized keys are a documented interface.
///
/// The means and the times are those of the frames that this run mapped. A later frame is any of
/// those but the first.
#[derive(Clone, Debug, Serialize)]
pub struct RunSummary {
    /// The path of the result or its journal; empty without a file.
    #[serde(rename = "result")]
    pub result_path: String,
    /// The number of frames in the result, including those of a resumed run.
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The number of frames that this run mapped.
    #[serde(rename = "frames_mapped")]
    pub mapped_frame_count: u64,
    /// The atom count of the last frame.
    #[serde(rename = "atoms")]
    pub last_atom_count: u64,
    /// The minimum atom count of a mapped frame.
    #[serde(skip)]
    pub min_atom_count: u64,
    /// The maximum atom count of a mapped frame.
    #[serde(skip)]
    pub max_atom_count: u64,
    /// The number of neurons.
    #[serde(rename = "neurons")]
    pub neuron_count: usize,
    /// The number of neurons along each axis of the lattice.
    pub grid: [u32; 3],
    /// 2 or 3.
    #[serde(skip)]
    pub dimension: u8,
    /// The units.
    pub units: Units,
    /// A description of the masses.
    #[serde(rename = "masses")]
    pub mass_summary: String,
    /// A description of the degrees of freedom.
    #[serde(rename = "degrees_of_freedom")]
    pub dof_summary: String,
    /// Each missing requirement of a temperature.
    #[serde(rename = "missing")]
    pub missing_requirements: Vec<String>,
    /// The temperature of the last frame.
    pub system_temperature: Option<f64>,
    /// Replaces `system_temperature` for grains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_granular_temperature: Option<f64>,
    /// The unit of that.
    #[serde(skip)]
    pub granular_temperature_unit: Option<String>,
    /// The outliers and relocations; none if this run mapped no frame.
    #[serde(flatten)]
    pub event_counts: EventCounts,
    /// The mean of the frames' RMS distance from an atom to its neuron.
    pub mean_error: f64,
    /// The mean fraction of lost neurons.
    #[serde(rename = "mean_lost")]
    pub mean_lost_fraction: f64,
    /// The number of ranks.
    #[serde(rename = "ranks")]
    pub rank_count: usize,
    /// The number of threads on this rank.
    #[serde(rename = "threads")]
    pub thread_count: usize,
    /// The name of the vector instructions.
    #[serde(rename = "vectors")]
    pub simd_name: &'static str,
    /// The time spent on the first frame, which includes any training.
    pub first_frame_seconds: f64,
    /// The mean time spent on a later frame.
    pub later_frame_seconds: f64,
    /// The name of each stage, with its mean time in a later frame in seconds.
    #[serde(serialize_with = "serialize_as_map")]
    pub later_frame_stages: Vec<(&'static str, f64)>,
    /// The mean number of bytes that this rank passed to collectives in a later frame.
    pub later_frame_bytes_reduced: u64,
    /// The reason, if the run was stopped before the end of its input.
    #[serde(rename = "stopped")]
    pub stop_reason: Option<String>,
    /// The time spent converting the journal to the result.
    pub closing_seconds: f64,
    /// The older result that is not replaced because this run is incomplete.
    #[serde(skip)]
    pub old_result_path: Option<PathBuf>,
}

impl RunSummary {
    /// Summarizes the `report` of a run in `context`.
    pub fn new(report: &RunReport, context: &ExecutionContext) -> Self {
        let totals = &report.totals;
        let result_path = report.path.clone().unwrap_or_default();
        let last_atom_count = report.last_frame.atom_count;
        let (min_atom_count, max_atom_count) = totals
            .atom_count_range
            .unwrap_or((last_atom_count, last_atom_count));
        let mass_resolution = report.input_state.mass_resolution.clone();
        let mass_resolution = mass_resolution.unwrap_or_default();
        let later_frame_count = totals.frame_count.saturating_sub(1).max(1);
        let compute_mean_seconds = |total: Duration| total.as_secs_f64() / later_frame_count as f64;
        let stages = report.later_frame_times.stages();
        let run_metadata = &report.run_metadata;
        let event_counts = match totals.frame_count {
            0 => EventCounts::default(),
            _ => EventCounts::new(
                run_metadata,
                totals.max_outlier_count,
                totals.generation_sum,
            ),
        };
        Self {
            result_path: result_path.to_string_lossy().into(),
            frame_count: report.frame_count,
            mapped_frame_count: totals.frame_count,
            last_atom_count,
            min_atom_count,
            max_atom_count,
            neuron_count: run_metadata.neuron_count(),
            grid: run_metadata.grid,
            dimension: report.input_state.dimension.unwrap_or(3),
            units: run_metadata.units.clone(),
            mass_summary: mass_resolution.mass_summary,
            dof_summary: mass_resolution.dof_summary,
            missing_requirements: mass_resolution.missing_settings,
            system_temperature: report.last_frame.system_temperature,
            system_granular_temperature: report.last_frame.system_granular_temperature,
            granular_temperature_unit: run_metadata.unit(SYSTEM_GRANULAR_TEMPERATURE_ELEMENT),
            event_counts,
            mean_error: totals.mean_error(),
            mean_lost_fraction: totals.mean_lost_fraction(),
            rank_count: context.communicator.rank_count(),
            thread_count: context.thread_count(),
            simd_name: context.simd.name,
            first_frame_seconds: totals.first_frame_duration.as_secs_f64(),
            later_frame_seconds: compute_mean_seconds(report.later_frame_times.total()),
            later_frame_stages: stages
                .map(|(name, total)| (name, compute_mean_seconds(total)))
                .collect(),
            later_frame_bytes_reduced: report.later_frame_bytes / later_frame_count,
            stop_reason: report.stop_reason.clone(),
            closing_seconds: report.closing_duration.as_secs_f64(),
            old_result_path: report.old_result.clone(),
        }
    }
}

fn serialize_as_map<S: Serializer>(
    entries: &[(&str, f64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().copied())
}
