//! Safe output. Every command names a [`Destination`], and writes it through an [`AtomicFile`].

mod atomic_file;
mod destination;
mod paths;

pub use atomic_file::{AtomicFile, remove_temporary_files_before};
pub use destination::{Destination, Overwrite};
pub use paths::{append_suffix, find_unused_path, get_lowercase_extension, make_stored_path};
pub(crate) use paths::{get_directory, resolves_to, sync_directory_entry};
