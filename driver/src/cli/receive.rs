//! `kohort receive`

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use clap::Args;
use kohort_formats::result::{ExistingOutputPolicy, ResultWriter, derive_result_path};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Context, Result};
use kohort_pipeline::record_board_stream;

use super::output::{ExitStatus, print_line};

/// Turn the neurons that a board sends into a result
#[derive(Args)]
#[command(after_help = "Examples:
  kohort receive board.log
  stty -F /dev/ttyACM0 115200 raw && kohort receive /dev/ttyACM0 -o board.kohort.h5md")]
pub struct ReceiveCommand {
    /// A saved stream, a serial port, or - for standard input
    stream: PathBuf,

    /// The result [default: beside a saved stream; otherwise board.kohort.h5md]
    #[arg(short, long, value_name = "RESULT")]
    output: Option<PathBuf>,

    /// Replace the result if it exists
    #[arg(long)]
    force: bool,
}

impl ReceiveCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        let summary = context
            .communicator
            .run_on_root(|| self.receive_frames(context))?;
        print_line(context, &summary)?;
        Ok(ExitStatus::Success)
    }

    /// Writes the result, and returns its summary.
    fn receive_frames(&self, context: &ExecutionContext) -> Result<String> {
        let (input_name, input) = self.open_stream()?;
        let result_path = self.resolve_result_path();
        let policy = if self.force {
            ExistingOutputPolicy::Replace
        } else {
            ExistingOutputPolicy::ErrorIfExists
        };
        let protected_paths = std::slice::from_ref(&self.stream);
        let (writer, _) = ResultWriter::open(&result_path, protected_paths, policy)?;
        let recording = record_board_stream(input, &input_name, writer, context)?;
        Ok(format!(
            "{} frames of {} neurons are in {}",
            recording.frame_count,
            recording.run_metadata.neuron_count(),
            result_path.display()
        ))
    }

    /// Returns the stream's name for messages, and its reader.
    fn open_stream(&self) -> Result<(String, Box<dyn BufRead>)> {
        if self.stream == Path::new("-") {
            return Ok(("standard input".into(), Box::new(std::io::stdin().lock())));
        }
        let name = self.stream.display().to_string();
        let file = File::open(&self.stream).with_context(|| format!("cannot read {name}"))?;
        Ok((name, Box::new(BufReader::new(file))))
    }

    fn resolve_result_path(&self) -> PathBuf {
        match &self.output {
            Some(path) => path.clone(),
            None if self.stream.is_file() => derive_result_path(&self.stream),
            None => derive_result_path(Path::new("board")),
        }
    }
}
