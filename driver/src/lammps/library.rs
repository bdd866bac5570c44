//! Finding and loading a LAMMPS library at run time, and the functions of its C interface.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use kohort_model::{Context, Result, ensure};
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};

pub(super) type Handle = *mut c_void;
pub(super) type Text = *const c_char;

const LIBRARY_NAMES: [&str; 2] = ["liblammps.so", "liblammps.so.0"];
const PROGRAM_NAMES: [&str; 3] = ["lmp", "lmp_mpi", "lmp_serial"];

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// A loaded library. It is never unloaded.
        pub struct Library {
            loaded: ManuallyDrop<unix::Library>,
            mpi: Option<*mut c_void>,
            $(pub(super) $name: unsafe extern "C-unwind" fn($($argument),*) $(-> $result)?,)*
        }

        impl Library {
            fn resolve_symbols(loaded: unix::Library) -> Result<Self> {
                let loaded = ManuallyDrop::new(loaded);
                let mpi = find_mpi_address(&loaded);
                // SAFETY: these are the signatures in `library.h`, and the library stays loaded.
                Ok(Self { $($name: *unsafe { loaded.get(concat!("lammps_", stringify!($name)).as_bytes()) }.map_err(kohort_model::Error::from_library)?,)* mpi, loaded })
            }
        }
    };
}

functions! {
    open_no_mpi(c_int, *const Text, *mut c_void) -> Handle;
    close(Handle);
    mpi_finalize();
    free(*mut c_void);
    version(Handle) -> c_int;
    file(Handle, Text);
    has_error(Handle) -> c_int;
    get_last_error_message(Handle, *mut c_char, c_int) -> c_int;
    has_id(Handle, Text, Text) -> c_int;
    id_count(Handle, Text) -> c_int;
    id_name(Handle, Text, c_int, *mut c_char, c_int) -> c_int;
    extract_setting(Handle, Text) -> c_int;
    extract_global(Handle, Text) -> *const c_void;
    extract_atom(Handle, Text) -> *const c_void;
    extract_variable(Handle, Text, Text) -> *mut c_void;
    extract_compute(Handle, Text, c_int, c_int) -> *const c_void;
    extract_fix(Handle, Text, c_int, c_int, c_int, c_int) -> *const c_void;
    force_timeout(Handle);
}

/// An address that tells apart the MPIs that libraries are linked to. Profilers replace only the
/// names without the P.
fn find_mpi_address(library: &unix::Library) -> Option<*mut c_void> {
    // SAFETY: the address is only compared.
    unsafe { library.get::<*mut c_void>(b"PMPI_Init") }
        .ok()
        .map(|symbol| *symbol)
}

impl Library {
    /// The named library, or else the one that belongs to the `lmp` on the path.
    fn locate(library_path: Option<&Path>) -> Option<PathBuf> {
        if let Some(path) = library_path {
            return std::path::absolute(path).ok();
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = std::env::split_paths(&path)
            .flat_map(|directory| PROGRAM_NAMES.map(|name| directory.join(name)));
        let program = programs.find_map(|program| program.canonicalize().ok())?;
        let directories =
            [".", "../lib", "../lib64"].map(|directory| program.with_file_name(directory));
        directories
            .iter()
            .flat_map(|directory| LIBRARY_NAMES.map(|name| directory.join(name)))
            .find(|path| path.exists())
    }

    /// Loads the named library; or else the one that belongs to the `lmp` on the path, or the
    /// system's.
    pub fn load(library_path: Option<&Path>) -> Result<Self> {
        let library = match Self::locate(library_path) {
            Some(path) => Self::open(&path)
                .with_context(|| format!("cannot load LAMMPS from {}", library_path.unwrap_or(&path).display())),
            None => LIBRARY_NAMES.iter().find_map(|name| Self::open(name.as_ref()).ok()).context(
                "cannot find liblammps.so; name it with --library. Debian has it in liblammps-dev, and a build of \
                 LAMMPS makes it with BUILD_SHARED_LIBS=yes",
            ),
        }?;
        // Its calls would go to the MPI that was loaded first, with the handles of another, and
        // crash.
        ensure!(
            library.mpi.is_none() || library.mpi == find_mpi_address(&unix::Library::this()),
            "this LAMMPS is linked to another MPI than kohort; build both with one mpicc, and name the library with \
             --library. Debian's LAMMPS uses Open MPI"
        );
        Ok(library)
    }

    /// If the library cannot be loaded, starts this program again with the library's directory
    /// searched first.
    ///
    /// A conda environment has newer versions of libraries that this process has already loaded
    /// from the system. This must come before MPI is started.
    pub fn restart_with_library_directory(library_path: Option<&Path>) {
        const SEARCH_PATH_VARIABLE: &str = "LD_LIBRARY_PATH";
        let Some(path) =
            Self::locate(library_path).filter(|path| path.exists() && Self::open(path).is_err())
        else {
            return;
        };
        let (directory, search_path) = (
            path.with_file_name(""),
            std::env::var_os(SEARCH_PATH_VARIABLE).unwrap_or_default(),
        );
        let existing_directories: Vec<_> = std::env::split_paths(&search_path)
            .filter(|other| !other.as_os_str().is_empty())
            .collect();
        if let (false, Ok(program)) = (
            existing_directories.first() == Some(&directory),
            std::env::current_exe(),
        ) && let Ok(search_path) =
            std::env::join_paths([directory].into_iter().chain(existing_directories))
        {
            // If this fails, loading the library again says what is wrong with it.
            let _ = Command::new(program)
                .args(std::env::args_os().skip(1))
                .env(SEARCH_PATH_VARIABLE, search_path)
                .exec();
        }
    }

    /// Returns the address of a symbol of the library or of its dependencies.
    pub(super) fn find_symbol(&self, name: &str) -> Option<*const ()> {
        // SAFETY: only the address is taken.
        unsafe { self.loaded.get::<*const ()>(name.as_bytes()) }
            .ok()
            .map(|symbol| *symbol)
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: loading runs the library's initializers, which is what the user asks for by
        // naming or installing it.
        Self::resolve_symbols(
            unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }
                .map_err(kohort_model::Error::from_library)?,
        )
    }
}
