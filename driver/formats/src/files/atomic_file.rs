//! A file that is written under a temporary name, and renamed once it is complete and on disk.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use kohort_model::{Context, Error, Remedy, Result};
use tempfile::{Builder, NamedTempFile};

use super::destination::{Destination, Overwrite};
use super::paths::{MAX_NAME_BYTES, get_directory, shorten_name, sync_directory_entry};

/// The temporary file of `NAME` is `NAME.kohort-XXXXXX.draft`.
const INFIX: &str = ".kohort-";
const RANDOM_LENGTH: usize = 6;
const SUFFIX: &str = ".draft";

/// The existing temporary files of this process.
static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_temporary_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY_PATHS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

/// Removes all temporary files of this process, and calls `terminate` before another can be created
/// or committed.
pub fn remove_temporary_files_before(terminate: impl FnOnce()) {
    let paths = lock_temporary_paths();
    for path in paths.iter() {
        let _ = fs::remove_file(path);
    }
    terminate();
}

/// Keeps a path in [`TEMPORARY_PATHS`].
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        lock_temporary_paths().retain(|path| *path != self.0);
    }
}

/// An output that is being written. It is removed unless it is committed.
pub struct AtomicFile {
    file: NamedTempFile,
    destination: Destination,
    _registration: Registration,
}

impl AtomicFile {
    /// Creates an empty temporary file, and removes those that killed processes left for the same
    /// `destination`.
    pub fn new(destination: &Destination) -> Result<Self> {
        let directory = get_directory(destination.path());
        let max_bytes = MAX_NAME_BYTES - INFIX.len() - RANDOM_LENGTH - SUFFIX.len();
        let mut prefix = shorten_name(
            destination.path().file_name().unwrap_or_default(),
            max_bytes,
        );
        prefix.push(INFIX);
        remove_stale_files(directory, &prefix);

        // A replacement is private until it inherits the old mode. The umask applies to a new file.
        let mode = if destination.get_previous_metadata().is_some() {
            0o600
        } else {
            0o666
        };
        let mut paths = lock_temporary_paths();
        let file = Builder::new()
            .prefix(&prefix)
            .rand_bytes(RANDOM_LENGTH)
            .suffix(SUFFIX)
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)
            .with_context(|| format!("cannot write {}", destination.name().display()))?;
        paths.push(file.path().into());
        Ok(Self {
            _registration: Registration(file.path().into()),
            file,
            destination: destination.clone(),
        })
    }

    /// Writes a complete file through a buffer.
    pub fn write_and_commit(
        destination: &Destination,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<()> {
        let temporary = Self::new(destination)?;
        let mut writer = BufWriter::new(temporary.file.as_file());
        write(&mut writer)
            .and_then(|()| writer.flush())
            .with_context(|| format!("cannot write {}", destination.name().display()))?;
        drop(writer);
        temporary.commit()
    }

    /// The path of the temporary file.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The final location.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Syncs the file to disk, and renames it to its destination.
    pub fn commit(self) -> Result<()> {
        let destination = self.destination.clone();
        self.commit_to(&destination)
    }

    /// Commits to another `destination` in the same directory.
    pub fn commit_to(self, destination: &Destination) -> Result<()> {
        if self.try_commit(destination)?.is_some() {
            let description = format!(
                "{} was created by another process in the meantime, and is left as it is",
                destination.name().display()
            );
            return Err(Error::output_conflict(description, Remedy::Replace));
        }
        Ok(())
    }

    /// Like [`Self::commit_to`], but returns `self` if a file exists that may not be replaced.
    pub fn try_commit(self, destination: &Destination) -> Result<Option<Self>> {
        self.rename_durably(destination)
            .with_context(|| format!("cannot write {}", destination.name().display()))
    }

    fn rename_durably(self, destination: &Destination) -> io::Result<Option<Self>> {
        self.inherit_attributes(destination);
        self.file.as_file().sync_all()?;
        let target = destination.path();
        let paths = lock_temporary_paths();
        let outcome = match destination.overwrite() {
            Overwrite::Allow => self.file.persist(target),
            Overwrite::Deny => match self.file.persist_noclobber(target) {
                // Some FUSE and shared file systems have neither an exclusive rename nor hard
                // links.
                Err(failure) if target.symlink_metadata().is_err() => failure.file.persist(target),
                outcome => outcome,
            },
        };
        drop(paths);
        match outcome {
            Ok(_) => sync_directory_entry(target).map(|()| None),
            Err(failure)
                if destination.overwrite() == Overwrite::Deny
                    && target.symlink_metadata().is_ok() =>
            {
                Ok(Some(Self {
                    file: failure.file,
                    ..self
                }))
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// Copies the previous file's group, owner and mode, as far as permissions allow.
    fn inherit_attributes(&self, destination: &Destination) {
        if let Some(previous) = destination.get_previous_metadata() {
            let file = self.file.as_file();
            let _ = fchown(file, None, Some(previous.gid()));
            let _ = fchown(file, Some(previous.uid()), None);
            let _ = file.set_permissions(previous.permissions());
        }
    }
}

/// Removes the temporary files whose names start with `prefix`. A process that is still writing one
/// then fails to commit it.
fn remove_stale_files(directory: &Path, prefix: &OsStr) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let rest = name
            .as_encoded_bytes()
            .strip_prefix(prefix.as_encoded_bytes());
        if rest.and_then(|rest| rest.get(RANDOM_LENGTH..)) == Some(SUFFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
