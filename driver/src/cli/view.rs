//! `kohort view`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, value_parser};
use kohort_formats::mesh::MeshFormat;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, usage};
use kohort_viewer::{MeshHandler, ResultHandler, RouteHandler, Server};

use super::advice::format_error;
use super::formatting::quote_shell_word;
use super::output::{ExitStatus, print_line};
use super::pool::ThreadPoolOptions;

/// Look at a result in a browser, zoom into it down to the atoms, and follow its run
#[derive(Args)]
pub struct ViewCommand {
    /// A result or its journal; or a mesh (.ply, .obj, .off)
    result: PathBuf,

    /// The points to show with a mesh
    points: Vec<PathBuf>,

    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// A zoom shows the atoms themselves once it holds at most N
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    #[arg(value_parser = value_parser!(u32).range(..=10_000_000))]
    max_atoms: u32,

    #[command(flatten)]
    pool: ThreadPoolOptions,
}

impl ViewCommand {
    pub fn execute(self, context: &ExecutionContext) -> Result<ExitStatus> {
        if !context.communicator.is_root() {
            return Ok(ExitStatus::Success);
        }
        self.pool.start_global_pool()?;
        let handler = self.open_handler(context)?;
        let server = Server::bind(self.port.unwrap_or(0))?;
        print_line(context, &format_instructions(&server))?;
        server.serve(handler)?;
        Ok(ExitStatus::Success)
    }

    fn open_handler(&self, context: &ExecutionContext) -> Result<Arc<dyn RouteHandler>> {
        let max_atom_count = self.max_atoms as usize;
        if MeshFormat::from_path(&self.result).is_ok() {
            let handler =
                MeshHandler::open(&self.result, &self.points, context.simd, max_atom_count)?;
            return Ok(Arc::new(handler));
        }
        if let Some(path) = self.points.first() {
            return Err(usage!(
                "only a mesh is shown with further files, such as {}",
                path.display()
            ));
        }
        let handler =
            ResultHandler::open(&self.result, context.simd, max_atom_count, format_error)?;
        if let Some(reason) = handler.zoom_unavailable_reason() {
            context.warn(format!("no zoom, since {reason}"));
        }
        Ok(Arc::new(handler))
    }
}

fn format_instructions(server: &Server) -> String {
    let port = server.port();
    let host = quote_shell_word(&rustix::system::uname().nodename().to_string_lossy());
    format!(
        "Open {}\n\
         From another machine, first run: ssh -N -L {port}:127.0.0.1:{port} {host}\n\
         Ctrl-C stops the server.",
        server.url()
    )
}
