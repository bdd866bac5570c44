//! Writing the journal of a run, and converting it to the result. Only the root rank does this.

use std::path::{Path, PathBuf};

use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Context, Error, ErrorKind, Remedy, Result, bail, ensure, invalid_data};

use super::h5md_reader::H5mdReader;
use super::h5md_writer::write_finished;
use super::journal::{JournalHeader, encode_header, encode_record};
use super::journal_file::JournalFile;
use super::reader::ResultReader;
use crate::files::{AtomicFile, Destination, Overwrite, find_unused_path};

/// How to handle an existing result or journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExistingOutputPolicy {
    /// Return an error.
    ErrorIfExists,
    /// Start again. The old result stays until the new one is complete.
    Replace,
    /// Continue the stored run.
    Resume,
}

/// Whether a run reached the end of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The run mapped its entire input.
    Complete,
    /// The run was stopped or failed, so its frames do not replace another run's.
    Incomplete,
}

/// The file in which a run that has ended left its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The result.
    Result,
    /// The journal, beside the old result that the run will replace once it is complete.
    Journal,
}

/// The result of a run in progress, and its journal.
pub struct ResultWriter {
    /// Has the user's [`Overwrite`] rule. A file with only frames of this run is replaced under
    /// both.
    destination: Destination,
    journal: JournalFile,
    /// The offset of the next frame; `None` until the journal has its header.
    end_offset: Option<u64>,
    /// The number of frames that are kept from a finished result.
    earlier_frame_count: u64,
    earlier_checksum: Option<u32>,
    /// That result, held open in case it is deleted or replaced.
    earlier_result: Option<H5mdReader>,
    buffer: Vec<u8>,
}

impl ResultWriter {
    /// Locks the result at `path`, and returns the stored run if `policy` resumes one.
    pub fn open(
        path: &Path,
        inputs: &[PathBuf],
        policy: ExistingOutputPolicy,
    ) -> Result<(Self, Option<ResultReader>)> {
        let destination = Destination::new(path, inputs, Overwrite::Allow)?;
        let mut writer = Self {
            journal: JournalFile::open(&destination, inputs)?,
            destination,
            end_offset: None,
            earlier_frame_count: 0,
            earlier_checksum: None,
            earlier_result: None,
            buffer: Vec::new(),
        };
        let stored = match policy {
            ExistingOutputPolicy::ErrorIfExists => {
                if writer.journal.file().metadata()?.len() > 0 {
                    let description = format!(
                        "{} holds an unfinished run",
                        writer.journal.name().display()
                    );
                    return Err(Error::output_conflict(description, Remedy::ResumeOrReplace));
                }
                writer.destination = Destination::new(path, inputs, Overwrite::Deny)?;
                None
            }
            ExistingOutputPolicy::Replace => None,
            ExistingOutputPolicy::Resume => writer.open_earlier_run()?,
        };
        Ok((writer, stored))
    }

    /// Opens the journal, or else the result, and adopts the [`Overwrite`] rule of the stored run.
    fn open_earlier_run(&mut self) -> Result<Option<ResultReader>> {
        self.destination = self.destination.with_overwrite(Overwrite::Deny);
        let name = self.destination.name().to_owned();
        let Some(stored) = self.read_journal()? else {
            if !name.exists() {
                return Ok(None);
            }
            return match ResultReader::open(&name)? {
                None => bail!(
                    "{} is not a result, so it cannot be resumed",
                    name.display()
                ),
                stored => Ok(stored),
            };
        };
        if let Some(cause) = stored.describe_missing_frames() {
            let description = format!("cannot resume: {cause}; restore that result to continue");
            return Err(Error::output_conflict(description, Remedy::Restart));
        }
        // Version 0.1.0 did not record the rule, but only `Allow` left a new journal beside a
        // result.
        let was_forced =
            || stored.earlier_frame_count() == 0 && self.open_current_result().is_some();
        if stored.is_forced().unwrap_or_else(was_forced) {
            self.destination = self.destination.with_overwrite(Overwrite::Allow);
        } else if self.has_foreign_file(&stored) {
            let description = format!(
                "cannot resume: {} is not part of the run in {}; move one of them away to continue",
                name.display(),
                self.journal.name().display()
            );
            return Err(Error::output_conflict(description, Remedy::Restart));
        }
        Ok(Some(stored))
    }

    fn read_journal(&mut self) -> Result<Option<ResultReader>> {
        let Self {
            journal,
            destination,
            earlier_result,
            ..
        } = self;
        // The library caches its reads, so a file that was overwritten in place must be reopened.
        let earlier_result = earlier_result.take().filter(H5mdReader::is_unmodified);
        let open_earlier_result =
            || earlier_result.or_else(|| H5mdReader::open(destination.path()).ok().flatten());
        ResultReader::from_journal(
            journal.name(),
            journal.file().try_clone()?,
            open_earlier_result,
        )
        .with_context(|| journal.name().display().to_string())
    }

    fn open_current_result(&self) -> Option<H5mdReader> {
        H5mdReader::open(self.destination.path()).ok().flatten()
    }

    /// Whether a file at the destination holds anything but the first frames of `stored`.
    fn has_foreign_file(&self, stored: &ResultReader) -> bool {
        self.destination.path().exists() && !self.has_superseded_result(stored)
    }

    /// Whether the destination is a result whose frames are the first frames of `stored`.
    fn has_superseded_result(&self, stored: &ResultReader) -> bool {
        self.open_current_result()
            .is_some_and(|result| stored.starts_with(&result))
    }

    /// Positions the journal after the frames of `stored`, which [`Self::open`] returned.
    pub fn prepare_append(&mut self, stored: ResultReader) -> Result<()> {
        self.end_offset = stored.journal_end_offset();
        if stored.is_finished()
            && let Some(last_frame) = stored.frame_count().checked_sub(1)
        {
            self.earlier_frame_count = stored.frame_count() as u64;
            self.earlier_checksum = Some(stored.read_record(last_frame)?.compute_checksum());
        }
        self.earlier_result = stored.into_finished();
        Ok(())
    }

    /// Copies the journal to an unused path, and returns that path.
    pub fn back_up(&self) -> Result<PathBuf> {
        let path = find_unused_path(self.journal.path(), |number| format!(".damaged{number}"));
        AtomicFile::write_and_commit(&Destination::new(&path, &[], Overwrite::Deny)?, |copy| {
            self.journal.copy_to(copy)
        })?;
        Ok(self
            .journal
            .name()
            .with_file_name(path.file_name().unwrap_or_default()))
    }

    /// Appends `record` to the journal.
    pub fn append(&mut self, run_metadata: &RunMetadata, record: &Record) -> Result<()> {
        self.buffer.clear();
        if self.end_offset.is_none() {
            self.buffer = encode_header(&JournalHeader {
                run_metadata: run_metadata.clone(),
                earlier_frame_count: self.earlier_frame_count,
                earlier_checksum: self.earlier_checksum,
                is_forced: Some(self.destination.overwrite() == Overwrite::Allow),
            })?;
        }
        encode_record(record, &mut self.buffer)?;
        let offset = self.end_offset.unwrap_or_default();
        let outcome = self.journal.write_at(&self.buffer, offset);
        outcome.with_context(|| format!("cannot write {}", self.journal.name().display()))?;
        self.end_offset = Some(offset + self.buffer.len() as u64);
        Ok(())
    }

    /// Adds the journal's path to a fatal `error`, if this run has stored frames there.
    pub fn add_error_context(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Usage
            || !self.journal.is_written()
            || !self.journal.is_intact()
        {
            return error;
        }
        invalid_data!(
            "{error}\n  The frames before it are in {}.",
            self.journal.name().display()
        )
    }

    /// Converts the journal to the result. If the journal has no frame, the result is not modified.
    pub fn finish(mut self, run_metadata: &RunMetadata, completion: Completion) -> Result<Storage> {
        self.journal.restore();
        let stored = self.read_journal()?;
        self.check_journal(stored.as_ref())?;
        let Some(stored) = stored.filter(|stored| stored.frame_count() > 0) else {
            self.journal.remove()?;
            return Ok(Storage::Result);
        };
        let is_forced = self.destination.overwrite() == Overwrite::Allow;
        let journal_has_all_frames = self.journal.is_linked() && stored.earlier_frame_count() == 0;
        if is_forced
            && completion == Completion::Incomplete
            && journal_has_all_frames
            && self.has_foreign_file(&stored)
        {
            self.journal
                .sync()
                .with_context(|| format!("cannot write {}", self.journal.name().display()))?;
            return Ok(Storage::Journal);
        }

        let temporary = self.write_temporary_result(&stored, run_metadata)?;
        let may_replace =
            is_forced && completion == Completion::Complete || self.has_superseded_result(&stored);
        let overwrite = if may_replace {
            Overwrite::Allow
        } else {
            Overwrite::Deny
        };
        let Some(temporary) = temporary.try_commit(&self.destination.with_overwrite(overwrite))?
        else {
            self.journal.remove()?;
            return Ok(Storage::Result);
        };

        let name = self.destination.name().display();
        let conflict = format!("{name} is now another file, which is left as it is");
        if journal_has_all_frames {
            let journal_name = self.journal.name().display();
            let description =
                format!("{conflict}; all frames are in {journal_name}. Move that file away");
            return Err(Error::output_conflict(description, Remedy::Resume));
        }
        let recovery_path = self.commit_to_recovery_path(temporary)?;
        bail!("{conflict}; all frames are in {}", recovery_path.display())
    }

    fn write_temporary_result(
        &self,
        stored: &ResultReader,
        run_metadata: &RunMetadata,
    ) -> Result<AtomicFile> {
        let describe_failure = || {
            format!(
                "cannot write {} (all frames are safe in {})",
                self.destination.name().display(),
                self.journal.name().display()
            )
        };
        let temporary = AtomicFile::new(&self.destination).with_context(describe_failure)?;
        write_finished(stored, run_metadata, temporary.path()).with_context(describe_failure)?;
        Ok(temporary)
    }

    /// Commits the result to an unused path, when the open files are the only copy of some frames.
    fn commit_to_recovery_path(&self, temporary: AtomicFile) -> Result<PathBuf> {
        let path = find_unused_path(self.destination.path(), |number| {
            format!(".recovered{number}.h5md")
        });
        temporary.commit_to(&Destination::new(&path, &[], Overwrite::Deny)?)?;
        self.journal.remove()?;
        Ok(path)
    }

    /// Checks that `stored`, as read back from the journal, has all frames that this run appended.
    fn check_journal(&self, stored: Option<&ResultReader>) -> Result<()> {
        if let Some(cause) = stored.and_then(ResultReader::describe_missing_frames) {
            bail!(
                "cannot write {}: {cause}",
                self.destination.name().display()
            );
        }
        if self.journal.is_written() {
            if let Some(damage) = stored.and_then(ResultReader::describe_damage) {
                bail!("{damage}");
            }
            let is_intact = stored.and_then(ResultReader::journal_end_offset) == self.end_offset;
            ensure!(
                is_intact,
                "another process has modified {}",
                self.journal.name().display()
            );
        }
        Ok(())
    }

    /// Removes the journal, if this run has written to it.
    pub fn discard(self) -> Result<()> {
        if self.journal.is_written() {
            self.journal.remove()
        } else {
            Ok(())
        }
    }
}
