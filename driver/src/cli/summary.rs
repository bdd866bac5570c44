//! Printing the closing summary of a run.

use kohort_analysis::RunSummary;
use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_pipeline::RunReport;

use super::formatting::{
    TextTable, format_count, format_count_range, format_duration, format_lattice, format_number,
    quote_shell_word,
};
use super::options::RunOptions;
use super::output::{ExitStatus, print_line};

/// A stage that takes a smaller fraction of a frame's time is not listed.
const MIN_LISTED_STAGE_FRACTION: f64 = 0.005;

/// Prints the outcome of the run in `context`, and returns its exit status. There is no `report` if
/// it stopped before its first frame.
pub fn print_outcome(
    report: Option<RunReport>,
    options: &RunOptions,
    context: &ExecutionContext,
) -> Result<ExitStatus> {
    let Some(report) = report else {
        context.warn("stopped before the first frame");
        return Ok(ExitStatus::Stopped);
    };
    let summary = RunSummary::new(&report, context);
    let text = if options.json {
        serde_json::to_string_pretty(&summary)?
    } else {
        format_summary(&summary)
    };
    print_line(context, &text)?;
    Ok(match summary.stop_reason {
        Some(_) => ExitStatus::Stopped,
        None => ExitStatus::Success,
    })
}

fn format_summary(summary: &RunSummary) -> String {
    let mut table = TextTable::default();
    add_count_rows(&mut table, summary);
    add_physics_rows(&mut table, summary);
    add_performance_rows(&mut table, summary);
    if let Some(reason) = &summary.stop_reason {
        let text = format!("by {reason}; pass --resume to go on");
        table.add_row("stopped early", text);
    }
    if let Some(path) = &summary.old_result_path {
        let text = format!("{} stays until this run is complete", path.display());
        table.add_row("old result", text);
    }
    format!(
        "Wrote {}\n{}\nNext: kohort view {}",
        summary.result_path,
        table.format_rows(),
        quote_shell_word(&summary.result_path)
    )
}

fn add_count_rows(table: &mut TextTable, summary: &RunSummary) {
    let mut frames = summary.frame_count.to_string();
    if summary.mapped_frame_count < summary.frame_count {
        frames += &format!(", of which {} new", summary.mapped_frame_count);
    }
    table.add_row("frames", frames);
    let atoms = format_count_range(summary.min_atom_count, summary.max_atom_count);
    table.add_row("atoms", atoms);
    let lattice = format_lattice(summary.grid);
    let lost_percent = 100.0 * summary.mean_lost_fraction;
    let neurons = format!("{lattice}, {lost_percent:.2}% lost on average");
    table.add_row("neurons", neurons);
    table.add_event_rows(&summary.event_counts);
}

fn add_physics_rows(table: &mut TextTable, summary: &RunSummary) {
    let units = &summary.units;
    table.add_row("units", units.to_string());
    table.add_row("masses", &summary.mass_summary);
    let dof = format!("{}, in {}D", summary.dof_summary, summary.dimension);
    table.add_row("degrees of freedom", dof);
    for requirement in &summary.missing_requirements {
        table.add_row("no temperature", requirement);
    }
    if let Some(temperature) = summary.system_temperature {
        let temperature = format_quantity(temperature, units.temperature_label());
        table.add_row("temperature", format!("{temperature} in the last frame"));
    }
    if let Some(temperature) = summary.system_granular_temperature {
        let unit = summary.granular_temperature_unit.as_deref();
        let temperature = format_quantity(temperature, unit);
        table.add_row(
            "temperature",
            format!("granular, {temperature} in the last frame"),
        );
    }
    if summary.mapped_frame_count > 0 {
        let error = format_quantity(summary.mean_error, units.length.as_deref());
        let text = format!("{error} from an atom to its neuron (RMS, mean over frames)");
        table.add_row("error", text);
    }
}

fn add_performance_rows(table: &mut TextTable, summary: &RunSummary) {
    if summary.mapped_frame_count > 0 {
        let ranks = format_count(summary.rank_count, "rank");
        let threads = format_count(summary.thread_count, "thread");
        let resources = format!("{ranks} × {threads}, {}", summary.simd_name);
        table.add_row("computed on", resources);
        table.add_row("first frame", format_duration(summary.first_frame_seconds));
    }
    if summary.mapped_frame_count > 1 {
        let total_seconds = summary.later_frame_seconds;
        let stages: Vec<_> = summary
            .later_frame_stages
            .iter()
            .filter(|&&(_, seconds)| seconds >= MIN_LISTED_STAGE_FRACTION * total_seconds)
            .map(|&(name, seconds)| format!("{name} {}", format_duration(seconds)))
            .collect();
        let text = format!("{}: {}", format_duration(total_seconds), stages.join(", "));
        table.add_row("each later frame", text);
    }
}

fn format_quantity(value: f64, unit: Option<&str>) -> String {
    let text = format!("{} {}", format_number(value), unit.unwrap_or_default());
    text.trim_end().into()
}
