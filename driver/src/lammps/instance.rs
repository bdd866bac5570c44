//! Starting and closing LAMMPS, and letting it read a deck.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{CString, OsString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use kohort_model::execution::ExecutionContext;
use kohort_model::{Context, Result, ensure};

use super::hooks::{self, Observer};
use super::library::{Library, Text};
use super::methods::Methods;
use super::simulation::Simulation;
use crate::logging::write_stderr_line;

/// The release whose class layouts are the oldest that `objects` declares.
const MIN_VERSION: c_int = 20210929;

/// A LAMMPS instance on all ranks of the job.
pub struct Lammps {
    simulation: Simulation,
    /// Whether LAMMPS started MPI, and so must end it.
    owns_mpi: bool,
}

impl Lammps {
    /// Starts LAMMPS with its own command-line options. Collective.
    pub fn open(
        library: Library,
        options: &[OsString],
        context: &ExecutionContext,
    ) -> Result<Self> {
        let library = &*Box::leak(Box::new(library));
        let words = std::iter::once(CString::new("kohort"))
            .chain(options.iter().map(|option| CString::new(option.as_bytes())));
        // LAMMPS may keep pointers to these.
        let words: Vec<Text> = words
            .map(|word| word.map(|word| word.into_raw().cast_const()))
            .collect::<Result<_, _>>()?;
        let count = words.len() as c_int;
        let words = [words, vec![null()]].concat().leak();
        // SAFETY: `words` holds `count` strings. Despite its name, this uses `MPI_COMM_WORLD`,
        // whatever MPI it has.
        let handle = unsafe { (library.open_no_mpi)(count, words.as_ptr(), null_mut()) };
        ensure!(!handle.is_null(), "LAMMPS refused its options");

        // SAFETY: the handle is open.
        let version = unsafe { (library.version)(handle) };
        ensure!(
            version >= MIN_VERSION,
            "LAMMPS version {version} is not supported; the minimum is {MIN_VERSION}"
        );
        let describe_unsupported = || format!("LAMMPS version {version} is not supported");
        let methods = Box::leak(Box::new(
            Methods::find(library, version).with_context(describe_unsupported)?,
        ));
        // SAFETY: the handle is open until `self` is dropped, and `methods` are of its library.
        let simulation = unsafe { Simulation::new(library, methods, handle) };
        let lammps = Self {
            simulation,
            owns_mpi: !context.communicator.uses_mpi(),
        };

        let ranks = lammps.simulation.get_setting(c"world_size");
        ensure!(
            ranks as usize == context.communicator.rank_count(),
            "LAMMPS has {ranks} of the {} ranks: it needs the same MPI as kohort, and no -partition",
            context.communicator.rank_count()
        );
        ensure!(
            lammps.simulation.get_setting(c"bigint") == 8,
            "this LAMMPS was built with LAMMPS_SMALLSMALL, which is not supported"
        );
        lammps
            .simulation
            .check_layout()
            .with_context(describe_unsupported)?;
        hooks::install_hooks(library).with_context(describe_unsupported)?;
        Ok(lammps)
    }

    /// Lets LAMMPS read a deck, and reports its progress to `observer`. Collective.
    ///
    /// This does not return after `quit`, or after an error in a build without exceptions: LAMMPS
    /// then ends the process, after [`Observer::finish_at_exit`].
    pub fn run_deck(&mut self, deck: &Path, observer: &mut dyn Observer) -> Result<()> {
        hooks::run_observed(
            &mut self.simulation,
            &CString::new(deck.as_os_str().as_bytes())?,
            observer,
        );
        let Some(error) = self.simulation.take_error() else {
            return Ok(());
        };
        if error.is_on_one_rank && self.simulation.get_setting(c"world_size") > 1 {
            // The other ranks are waiting inside LAMMPS. Only the launcher can end them.
            write_stderr_line(format_args!("error: LAMMPS failed: {}", error.message));
            std::process::exit(1);
        }
        kohort_model::bail!("{}: LAMMPS failed: {}", deck.display(), error.message)
    }
}

impl Drop for Lammps {
    fn drop(&mut self) {
        let library = self.simulation.library;
        // SAFETY: the handle is open, and is not used again. A null stream means all streams.
        unsafe {
            (library.close)(self.simulation.handle);
            // The summary must follow the output of LAMMPS, also in a pipe.
            libc::fflush(null_mut());
            if self.owns_mpi {
                (library.mpi_finalize)();
            }
        }
    }
}
