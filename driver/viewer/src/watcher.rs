//! Tracking of a result while runs extend, finish or replace it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kohort_formats::result::{ResultReader, derive_journal_path};
use kohort_model::{Context, Result};

/// The identity and the size of a file when it was last read.
struct FileSnapshot {
    inode: u64,
    size_bytes: u64,
}

/// The latest frames under the path of a result.
pub(crate) struct ResultWatcher {
    /// The path of the result, even if only its journal exists.
    result_path: PathBuf,
    /// The result's modification time at opening, if the user named the journal. That result does
    /// not replace the journal even if it is newer, since copying files reorders their times.
    ignored_result_time: Option<SystemTime>,
    snapshot: FileSnapshot,
    pub reader: ResultReader,
    /// Increases each time that the existing frames are replaced.
    pub generation: u32,
}

impl ResultWatcher {
    /// Opens a result or its journal.
    pub fn open(path: &Path) -> Result<Self> {
        let stem_path = path.with_extension("");
        let is_journal = derive_journal_path(&stem_path) == path;
        let ignored_result_time = if is_journal {
            get_modification_time(&stem_path)
        } else {
            None
        };
        let (snapshot, reader) = if is_journal {
            open_file(path)?
        } else {
            open_file(&find_newest_file(path, None)).or_else(|_| open_file(path))?
        };
        Ok(Self {
            result_path: if is_journal { stem_path } else { path.into() },
            ignored_result_time,
            snapshot,
            reader,
            generation: 0,
        })
    }

    /// The name of the result, without its directory.
    pub fn file_name(&self) -> String {
        self.result_path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }

    /// Loads the changes since the last call. If the file is unreadable, the frames are kept.
    pub fn refresh(&mut self) -> Result<()> {
        let path = find_newest_file(&self.result_path, self.ignored_result_time);
        let Ok(metadata) = path.metadata() else {
            return Ok(());
        };
        if metadata.ino() == self.snapshot.inode && metadata.len() >= self.snapshot.size_bytes {
            if metadata.len() == self.snapshot.size_bytes {
                return Ok(());
            }
            self.snapshot.size_bytes = metadata.len();
            self.reader.refresh()?;
            // A journal that another run has overwritten appears damaged until it is reopened.
            if self.reader.describe_damage().is_none() {
                return Ok(());
            }
        }
        if let Ok((snapshot, reader)) = open_file(&path) {
            if !self.is_continued_by(&reader) {
                self.generation += 1;
            }
            self.snapshot = snapshot;
            self.reader = reader;
        }
        Ok(())
    }

    /// Whether `other` has the first and the last of the current frames.
    fn is_continued_by(&self, other: &ResultReader) -> bool {
        let read_last_frame = |reader: &ResultReader| {
            let record = reader.read_record(self.reader.frame_count() - 1).ok()?;
            Some((record.metadata.step, record.count))
        };
        other.run_metadata().first_digest == self.reader.run_metadata().first_digest
            && read_last_frame(other) == read_last_frame(&self.reader)
    }
}

/// Returns the path of the journal if it is newer than the result, and otherwise `result_path`.
/// A result whose modification time is `ignored_time` counts as older than any journal.
fn find_newest_file(result_path: &Path, ignored_time: Option<SystemTime>) -> PathBuf {
    let journal_path = derive_journal_path(result_path);
    let result_time = get_modification_time(result_path).filter(|&time| Some(time) != ignored_time);
    if get_modification_time(&journal_path) > result_time {
        journal_path
    } else {
        result_path.into()
    }
}

fn get_modification_time(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn open_file(path: &Path) -> Result<(FileSnapshot, ResultReader)> {
    let metadata = path.metadata().with_context(|| path.display())?;
    let snapshot = FileSnapshot {
        inode: metadata.ino(),
        size_bytes: metadata.len(),
    };
    Ok((snapshot, ResultReader::open_with_frames(path)?))
}
