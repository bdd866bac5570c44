//! The journal as a file: locking it, appending to it, and detecting changes by other processes.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kohort_model::{Context, Result, ensure};

use super::paths::derive_journal_path;
use crate::files::{Destination, Overwrite, resolves_to, sync_directory_entry};

/// Limits the frames that a power failure loses. A killed process loses none.
const SYNC_INTERVAL: Duration = Duration::from_secs(30);

/// The journal of one result, locked against other runs.
pub(super) struct JournalFile {
    /// As the user would give it, for messages.
    name: PathBuf,
    /// Absolute, since a simulation may change the working directory.
    path: PathBuf,
    file: File,
    /// The length after the last write of this run; `None` before the first.
    written_length: Option<u64>,
    last_sync: Instant,
}

impl JournalFile {
    /// Opens or creates the journal of `result`, and locks it. It must be none of the `inputs`.
    pub fn open(result: &Destination, inputs: &[PathBuf]) -> Result<Self> {
        let name = derive_journal_path(result.name());
        Destination::new(&name, inputs, Overwrite::Allow)?;
        let path = std::path::absolute(&name)?;
        // The journal is no more readable than the result that it will replace.
        let mode = result
            .get_previous_metadata()
            .map_or(0o666, |previous| previous.mode() & 0o666 | 0o600);
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(mode)
            .open(&path);
        let file = file.with_context(|| format!("cannot write {}", name.display()))?;
        // The lock is invalid if its last holder removed the file on finishing.
        ensure!(
            try_lock(&file) && resolves_to(&path, &file.metadata()?),
            "another run is writing {}",
            result.name().display()
        );
        Ok(Self {
            name,
            path,
            file,
            written_length: None,
            last_sync: Instant::now(),
        })
    }

    /// The path as the user would give it.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The open file, which outlives its name.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Whether this run has written a frame to it.
    pub fn is_written(&self) -> bool {
        self.written_length.is_some()
    }

    /// Whether the journal's name still resolves to this file.
    pub fn is_linked(&self) -> bool {
        self.file
            .metadata()
            .is_ok_and(|metadata| resolves_to(&self.path, &metadata))
    }

    /// Whether the journal still has its name, and is at least `written_length` long.
    pub fn is_intact(&self) -> bool {
        self.is_linked()
            && self
                .file
                .metadata()
                .is_ok_and(|metadata| Some(metadata.len()) >= self.written_length)
    }

    /// Writes `bytes` at `offset`. The first write truncates the file there, so a run without
    /// frames modifies nothing.
    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> Result<()> {
        let metadata = self.file.metadata()?;
        match self.written_length {
            Some(length) => ensure!(metadata.len() == length, "another process has modified it"),
            // Truncating a file to zero, even an empty one, makes ext4 flush it when it is closed.
            None if metadata.len() != offset => self.file.set_len(offset)?,
            None => {}
        }
        if metadata.nlink() == 0 {
            self.restore();
        }
        self.file.write_all_at(bytes, offset)?;
        self.written_length = Some(offset + bytes.len() as u64);
        if self.last_sync.elapsed() > SYNC_INTERVAL {
            self.sync()?;
        }
        Ok(())
    }

    /// Syncs the frames and the journal's directory entry to disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        self.last_sync = Instant::now();
        if self.is_linked() {
            sync_directory_entry(&self.path)
        } else {
            Ok(())
        }
    }

    /// Copies all bytes to `target`.
    pub fn copy_to(&self, target: &mut impl Write) -> io::Result<()> {
        let mut source = &self.file;
        source.rewind()?;
        io::copy(&mut source, target).map(drop)
    }

    /// Recreates a deleted journal if its name is unused; else the frames stay in the open file.
    pub fn restore(&mut self) {
        let mode = self
            .file
            .metadata()
            .map_or(0o600, |metadata| metadata.mode());
        let Ok(mut copy) = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&self.path)
        else {
            return;
        };
        if !try_lock(&copy) {
            return;
        }
        match self.copy_to(&mut copy) {
            Ok(()) => self.file = copy,
            Err(_) => drop(fs::remove_file(&self.path)),
        }
    }

    /// Removes the journal, unless its name now belongs to another file.
    pub fn remove(&self) -> Result<()> {
        if self.is_linked() {
            fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.name.display()))?;
        }
        Ok(())
    }
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        if self
            .file
            .metadata()
            .is_ok_and(|metadata| metadata.len() == 0)
        {
            // If it cannot be removed, an empty journal is equivalent to none.
            let _ = self.remove();
        }
        // Closing would not release the lock while a forked child of the simulation shares the
        // file.
        let _ = self.file.unlock();
    }
}

/// Returns false only if another process holds the lock.
///
/// File systems without locks fail in many ways: ENOSYS on Lustre, ENOLCK on NFS, 524 on Cray's
/// DVS.
fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}
