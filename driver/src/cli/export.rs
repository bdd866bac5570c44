//! `kohort export`

use std::path::PathBuf;

use clap::Args;
use kohort_analysis::density::DEFAULT_LEVEL;
use kohort_analysis::export::{ExportOptions, FrameSelection, RowKind, export_result};
use kohort_formats::files::Overwrite;
use kohort_model::Result;
use kohort_model::config::FrameSlice;
use kohort_model::execution::ExecutionContext;
use kohort_viewer::write_page;

use super::output::{ExitStatus, print_line};
use super::pool::ThreadPoolOptions;

/// Write a result as a web page, for ParaView or OVITO, as a table, or as a density surface
#[derive(Args)]
#[command(after_help = "Examples:
  kohort export melt.kohort.h5md melt.html
  kohort export melt.kohort.h5md melt.gsd --frames ::10 --color thermal_speed
  kohort export melt.kohort.h5md hot.extxyz --atoms --frame 40 --neurons 17,18")]
pub struct ExportCommand {
    /// A result or its journal
    result: PathBuf,

    /// Its extension is the format: .html .vtkhdf .gsd .extxyz .csv .h5md, or .ply for the density
    /// surface
    out: PathBuf,

    /// Which frames, as a Python slice [default: all; the last, for --atoms and .ply]
    #[arg(long, value_name = "START:STOP:STEP", allow_hyphen_values = true)]
    #[arg(value_parser = |text: &str| FrameSlice::try_from(text.to_owned()))]
    frames: Option<FrameSlice>,

    /// Just this frame, from 0; -1 is the last
    #[arg(
        long,
        value_name = "N",
        allow_negative_numbers = true,
        conflicts_with = "frames"
    )]
    frame: Option<i64>,

    /// Write the real atoms from the trajectory, each with the index of its neuron
    #[arg(long)]
    atoms: bool,

    /// Only these neurons, or with --atoms only their atoms
    #[arg(long, value_name = "INDEX,…", value_delimiter = ',')]
    neurons: Vec<u32>,

    /// The field that colours .gsd and .extxyz [default: temperature, if there is one]
    #[arg(long, alias = "colour", value_name = "FIELD")]
    color: Option<String>,

    /// The density at the surface, as a fraction of that around the typical atom
    #[arg(long, value_name = "PART", default_value_t = DEFAULT_LEVEL)]
    level: f64,

    /// Leave the density surfaces out of .html, which makes it smaller
    #[arg(long, conflicts_with = "level")]
    no_surface: bool,

    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    pool: ThreadPoolOptions,
}

impl ExportCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        if !context.communicator.is_root() {
            return Ok(ExitStatus::Success);
        }
        self.pool.start_global_pool()?;
        let report = export_result(&self.to_options(), context, write_page)?;
        let frames = match report.frame_indices[..] {
            [index] => format!("frame {index}"),
            _ => format!("{} frames", report.frame_indices.len()),
        };
        print_line(context, &format!("Wrote {} ({frames})", self.out.display()))?;
        Ok(ExitStatus::Success)
    }

    fn to_options(&self) -> ExportOptions {
        let single_frame = self.frame.map(FrameSelection::Index);
        ExportOptions {
            result_path: self.result.clone(),
            output_path: self.out.clone(),
            overwrite: Overwrite::from_force_flag(self.force),
            frames: single_frame.or(self.frames.map(FrameSelection::Slice)),
            row_kind: if self.atoms {
                RowKind::Atoms
            } else {
                RowKind::Neurons
            },
            neuron_indices: self.neurons.iter().copied().collect(),
            colour_field: self.color.clone(),
            surface_level: if self.no_surface {
                None
            } else {
                Some(self.level)
            },
        }
    }
}
