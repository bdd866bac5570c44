//! `kohort completions`

use clap::Args;
use clap_complete::Shell;
use kohort_model::Result;
use kohort_model::execution::ExecutionContext;

use super::output::{ExitStatus, print_line};

/// Print the script with which a shell completes commands and options
#[derive(Args)]
#[command(after_help = "Examples:
  source <(kohort completions bash)
  kohort completions fish > ~/.config/fish/completions/kohort.fish")]
pub struct CompletionsCommand {
    /// The shell
    shell: Shell,
}

impl CompletionsCommand {
    pub fn execute(
        self,
        mut program: clap::Command,
        context: &ExecutionContext,
    ) -> Result<ExitStatus> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "kohort", &mut script);
        print_line(context, String::from_utf8(script)?.trim_end())?;
        Ok(ExitStatus::Success)
    }
}
