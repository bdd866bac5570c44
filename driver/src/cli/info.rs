//! `kohort info`

use std::path::PathBuf;

use clap::Args;
use kohort_analysis::{ContentKind, FileInfo};
use kohort_formats::result::ResultReader;
use kohort_formats::source::is_pattern;
use kohort_model::execution::ExecutionContext;
use kohort_model::field_schema::FieldId;
use kohort_model::record::CellGeometry;
use kohort_model::{Error, Result};

use super::formatting::{TextTable, format_count_range, format_lattice, format_number};
use super::options::{ConfigOptions, is_config_path};
use super::output::{ExitStatus, print_line};

/// Show what a trajectory or a result holds, and what a temperature still needs
#[derive(Args)]
pub struct InfoCommand {
    /// A result or its journal; or a trajectory's files, a configuration, or both
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    config_options: ConfigOptions,
}

impl InfoCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        if !context.communicator.is_root() {
            return Ok(ExitStatus::Success);
        }
        let info = self.inspect_files(&context.to_single_rank())?;
        let text = if self.json {
            serde_json::to_string_pretty(&info)?
        } else {
            format!("{}\n{}", self.files[0].display(), format_info(&info))
        };
        print_line(context, &text)?;
        match info.damage {
            Some(damage) => Err(Error::InvalidData(damage)),
            None => Ok(ExitStatus::Success),
        }
    }

    fn inspect_files(&self, context: &ExecutionContext) -> Result<FileInfo> {
        if let [path] = &self.files[..]
            && !is_config_path(path)
            && !is_pattern(path)
            && let Some(reader) = ResultReader::open(path)?
        {
            if let Some(omissions) = reader.describe_omissions() {
                context.warn(omissions);
            }
            return FileInfo::from_result(&reader);
        }
        let config = self.config_options.load_with_inputs(&self.files, None)?;
        FileInfo::from_trajectory(&config.input, context)
    }
}

fn format_info(info: &FileInfo) -> String {
    let mut table = TextTable::default();
    table.add_row("format", &info.format);
    let mut frames = info.frame_count.to_string();
    if let (Some(first_step), Some(last_step)) = (info.first_step, info.last_step) {
        frames += &format!(", steps {first_step} to {last_step}");
    }
    table.add_row("frames", frames);
    let atoms = format_count_range(info.min_atom_count, info.max_atom_count);
    table.add_row("atoms", format!("{atoms}, in {}D", info.dimension));
    if let Some(grid) = info.grid {
        table.add_row("neurons", format_lattice(grid));
    }
    table.add_event_rows(&info.event_counts);
    match &info.cell {
        Some(cell) => add_cell_rows(&mut table, cell),
        None => table.add_row("cell", "none"),
    }
    table.add_row("columns", info.columns.join(", "));
    table.add_row("units", info.units.to_string());
    table.add_row("masses", &info.mass_summary);
    table.add_row("degrees of freedom", &info.dof_summary);
    add_temperature_rows(&mut table, info);
    table.format_rows()
}

fn add_cell_rows(table: &mut TextTable, cell: &CellGeometry) {
    let format_vector = |vector: [f64; 3]| format!("({})", vector.map(format_number).join(", "));
    let edges = cell.edges.map(format_vector).join(" ");
    let origin = format_vector(cell.origin);
    table.add_row("cell", format!("{edges} from {origin}"));
    let periodic_axes: Vec<_> = (0..3)
        .filter(|&axis| cell.periodic[axis])
        .map(|axis| ["x", "y", "z"][axis])
        .collect();
    if periodic_axes.is_empty() {
        table.add_row("periodic", "no");
    } else {
        table.add_row("periodic", periodic_axes.join(", "));
    }
}

fn add_temperature_rows(table: &mut TextTable, info: &FileInfo) {
    if !info.missing_requirements.is_empty() {
        for requirement in &info.missing_requirements {
            table.add_row("no temperature", requirement);
        }
    } else if info.kind == ContentKind::Trajectory {
        let frame_count = info.velocity_frame_count;
        let text = format!("known, in {frame_count} frames with velocities");
        table.add_row("temperature", text);
    } else if info
        .columns
        .iter()
        .any(|name| name == FieldId::GranularTemperature.name())
    {
        table.add_row("temperature", "granular");
    } else {
        table.add_row("temperature", "known");
    }
}
