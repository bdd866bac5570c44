//! `kohort manual`

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use clap_mangen::Man;
use kohort_formats::files::{AtomicFile, Destination, Overwrite};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Context, Result};

use super::output::ExitStatus;

/// Write the man pages, one for each command
#[derive(Args)]
#[command(after_help = "Example:
  kohort manual ~/.local/share/man/man1")]
pub struct ManualCommand {
    /// The directory for the pages; it is created if it does not exist
    output_directory: PathBuf,

    /// Replace the pages that exist
    #[arg(long)]
    force: bool,
}

impl ManualCommand {
    pub fn execute(self, program: clap::Command, context: &ExecutionContext) -> Result<ExitStatus> {
        context
            .communicator
            .run_on_root(|| self.write_pages(program))?;
        Ok(ExitStatus::Success)
    }

    fn write_pages(&self, program: clap::Command) -> Result<()> {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        let source = program.render_version();
        let create_page =
            |command: &clap::Command| Man::new(command.clone()).source(source.trim_end());
        let pages: Vec<_> = program
            .get_subcommands()
            .chain([&program])
            .map(create_page)
            .collect();
        let overwrite = Overwrite::from_force_flag(self.force);
        let create_destination = |page: &Man| {
            Destination::new(
                &self.output_directory.join(page.get_filename()),
                &[],
                overwrite,
            )
        };

        fs::create_dir_all(&self.output_directory)
            .with_context(|| format!("cannot make {}", self.output_directory.display()))?;
        let destinations = pages
            .iter()
            .map(create_destination)
            .collect::<Result<Vec<_>>>()?;
        for (page, destination) in pages.iter().zip(&destinations) {
            let text = render_page(page)?;
            AtomicFile::write_and_commit(destination, |out| out.write_all(text.as_bytes()))?;
        }
        Ok(())
    }
}

/// Renders `page` as roff, without hyphenation or justification, which would split options and
/// examples.
fn render_page(page: &Man) -> Result<String> {
    let mut text = Vec::new();
    page.render(&mut text)?;
    Ok(String::from_utf8(text)?
        .replace(".SH NAME", ".nh\n.ad l\n.SH NAME")
        .replace(".SH EXTRA", ".SH NOTES"))
}
