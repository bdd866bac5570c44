//! The functions that open a run, map its frames and close it.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kohort_formats::result::ExistingOutputPolicy;
use kohort_model::communicator::Communicator;
use kohort_model::config::{Config, ConfigLoader};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, usage};
use kohort_pipeline::CoupledRun;

use super::frame::{ExtraArrays, KohortArray, KohortExtension, KohortFrame};
use super::status::run_ffi_call;
use super::strings::borrow_c_string;
use crate::logging::install_logger;

/// The `communicator` of a program that does not use MPI.
pub const KOHORT_NO_MPI: c_int = -1;

/// A flag: replace the result if it exists, once the run is closed without a failure.
pub const KOHORT_FORCE: c_int = 1;
/// A flag: extend the result if it exists, with the frames after its own. Another simulation's
/// frames are an error.
pub const KOHORT_RESUME: c_int = 2;

/// A run in progress.
pub struct KohortRun(CoupledRun);

/// Starts a run, and stores it in `*run`; or null, on failure. Collective.
///
/// `config` is the path of a TOML configuration, or null. `settings` has further `KEY=VALUE` lines,
/// as for `--set`, or is null. `communicator` is a Fortran handle, as `MPI_Comm_c2f` returns, or
/// `KOHORT_NO_MPI`. `flags` is 0, `KOHORT_FORCE` or `KOHORT_RESUME`. Relative paths are resolved by
/// this call.
///
/// # Safety
///
/// The strings are null-terminated, and `run` is writable. All calls for one run come from one
/// thread, which may use MPI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kohort_open(
    config: *const c_char,
    settings: *const c_char,
    communicator: c_int,
    flags: c_int,
    run: *mut *mut KohortRun,
) -> c_int {
    run_ffi_call(|| {
        // SAFETY: by this function's contract.
        let config_path = match unsafe { borrow_c_string(config) } {
            None | Some([]) => None,
            Some(bytes) => Some(Path::new(OsStr::from_bytes(bytes))),
        };
        // SAFETY: by this function's contract.
        let settings = unsafe { borrow_c_string(settings) }.unwrap_or_default();
        let settings = String::from_utf8_lossy(settings);
        // SAFETY: by this function's contract.
        let mut output = unsafe { run.as_mut() };
        if let Some(output) = &mut output {
            **output = std::ptr::null_mut();
        }

        let communicator = match communicator {
            KOHORT_NO_MPI => Communicator::single_rank(),
            handle => Communicator::from_fortran_handle(handle)?,
        };
        let output = output.ok_or_else(|| usage!("the argument `run` is null"));
        let output = communicator.propagate_error(output)?;
        let opened_run = open_run(communicator, config_path, &settings, flags)?;
        *output = Box::into_raw(Box::new(KohortRun(opened_run)));
        Ok(())
    })
}

/// Maps a frame. Every rank gets the same status. After a failure, each later call fails at once.
/// Collective.
///
/// # Safety
///
/// `run` is from `kohort_open`, and each array of the frame has `atoms` values. They are only read,
/// during this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kohort_map(run: *mut KohortRun, frame: *const KohortFrame) -> c_int {
    // SAFETY: by this function's contract.
    unsafe { kohort_map_with_dof(run, frame, std::ptr::null()) }
}

/// As `kohort_map`, for a system with constraints or held atoms. Collective.
///
/// `dof` has each atom's degrees of freedom, or `KOHORT_HELD_DOF`; null means none, as for
/// `kohort_map`. Divide each constraint among the atoms of its own molecule, so that their sum is
/// the molecule's: 6 for rigid water.
///
/// # Safety
///
/// As for `kohort_map`, and `dof` is null or has `atoms` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kohort_map_with_dof(
    run: *mut KohortRun,
    frame: *const KohortFrame,
    dof: *const KohortArray,
) -> c_int {
    // SAFETY: by this function's contract.
    unsafe { map_frame(run, frame, ExtraArrays::Dof(dof.as_ref())) }
}

/// As `kohort_map`, with any of degrees of freedom, identifiers and a per-atom virial. Collective.
///
/// An array that one rank passes is needed on each rank with atoms. A null `extension` has none.
///
/// # Safety
///
/// As for `kohort_map`, and each array of `extension` is null or has `atoms` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kohort_map_extended(
    run: *mut KohortRun,
    frame: *const KohortFrame,
    extension: *const KohortExtension,
) -> c_int {
    // SAFETY: by this function's contract.
    let extension = unsafe { extension.as_ref() };
    let extra_arrays = extension.map_or(ExtraArrays::Dof(None), ExtraArrays::Extension);
    // SAFETY: by this function's contract.
    unsafe { map_frame(run, frame, extra_arrays) }
}

/// Maps a frame for each of the functions above.
///
/// # Safety
///
/// As for `kohort_map`, and each of the `extra_arrays` is null or has `atoms` values.
unsafe fn map_frame(
    run: *mut KohortRun,
    frame: *const KohortFrame,
    extra_arrays: ExtraArrays,
) -> c_int {
    run_ffi_call(|| {
        // SAFETY: by this function's contract.
        let KohortRun(run) = unsafe { run.as_mut() }.ok_or_else(|| usage!("the run is null"))?;
        // SAFETY: by this function's contract.
        let view = match unsafe { frame.as_ref() } {
            // SAFETY: by this function's contract.
            Some(frame) => unsafe { frame.to_view(extra_arrays, run.column_names()) },
            None => Err(usage!("the frame is null")),
        };
        run.try_map_frame(view)?;
        Ok(())
    })
}

/// Writes the result, with the frames before any failure, and frees the run. Call it before
/// `MPI_Finalize`. Collective.
///
/// # Safety
///
/// `run` is null, or is from `kohort_open` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kohort_close(run: *mut KohortRun) -> c_int {
    run_ffi_call(|| {
        if run.is_null() {
            return Ok(());
        }
        // SAFETY: by this function's contract.
        let KohortRun(run) = *unsafe { Box::from_raw(run) };
        if run.communicator().is_finalized() {
            // Even freeing its communicator would abort the program now.
            std::mem::forget(run);
            return Err(usage!("MPI was finalized first").context("the frames stay in the journal"));
        }
        run.close()?;
        Ok(())
    })
}

/// Opens a run with the configuration and the flags of the root, so that the ranks cannot disagree.
fn open_run(
    communicator: Communicator,
    config_path: Option<&Path>,
    settings: &str,
    flags: c_int,
) -> Result<CoupledRun> {
    let (config, flags) =
        communicator.run_on_root(|| Ok((load_config(config_path, settings)?, flags)))?;
    let policy = match flags {
        0 => ExistingOutputPolicy::ErrorIfExists,
        KOHORT_FORCE => ExistingOutputPolicy::Replace,
        KOHORT_RESUME => ExistingOutputPolicy::Resume,
        _ => {
            return Err(usage!(
                "the flags must be 0, KOHORT_FORCE or KOHORT_RESUME, got {flags}"
            ));
        }
    };
    install_logger();
    let context = ExecutionContext::from_environment(communicator)?;
    let protected_paths = config_path.map(PathBuf::from);
    CoupledRun::open(&context, config, protected_paths.as_slice(), policy)
}

fn load_config(path: Option<&Path>, settings: &str) -> Result<Config> {
    let mut loader = match path {
        Some(path) => ConfigLoader::from_file(path)?,
        None => ConfigLoader::default(),
    };
    for setting in settings.lines().filter(|line| !line.trim().is_empty()) {
        loader.apply_setting(setting)?;
    }
    loader.finish()
}
