//! Reading a result, finished or not.

use std::fs::File;
use std::path::Path;

use kohort_model::config::InputConfig;
use kohort_model::record::{Record, RunMetadata};
use kohort_model::{Checkpoint, Context, Result, bail, ensure};

use super::h5md_reader::H5mdReader;
use super::journal::{JournalHeader, JournalReader, is_journal};
use super::paths::{derive_journal_path, find_result_path};

const NO_FRAME_MESSAGE: &str = "the run has not finished a frame yet";

/// The file that holds a frame, and the frame's index in it.
enum FrameLocation<'a> {
    Finished(&'a H5mdReader, usize),
    Journal(&'a JournalReader, usize),
}

/// The frames of a finished result, of a journal, or of a journal and the result that it extends.
pub struct ResultReader {
    name: String,
    run_metadata: RunMetadata,
    finished: Option<H5mdReader>,
    /// The number of frames that come from `finished`.
    earlier_frame_count: usize,
    journal: Option<JournalReader>,
}

impl ResultReader {
    /// Opens the result or journal at `path`, or the journal of a result that does not exist yet.
    ///
    /// Returns `None` for a file that is neither.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let journal_path = derive_journal_path(path);
        let path = if !path.exists() && journal_path.exists() {
            &journal_path
        } else {
            path
        };
        Self::open_file(path).with_context(|| path.display().to_string())
    }

    fn open_file(path: &Path) -> Result<Option<Self>> {
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        let file = File::open(path)?;
        if is_journal(&file) {
            let open_earlier_result = || H5mdReader::open(&find_result_path(path)).ok().flatten();
            let reader = Self::from_journal(path, file, open_earlier_result)?;
            return reader.context(NO_FRAME_MESSAGE).map(Some);
        }
        Ok(H5mdReader::open(path)?.map(|finished| Self {
            name: path.display().to_string(),
            run_metadata: finished.run_metadata.clone(),
            earlier_frame_count: finished.frame_count(),
            finished: Some(finished),
            journal: None,
        }))
    }

    /// Like [`Self::open`], for a file that must be a result with at least one frame.
    pub fn open_with_frames(path: &Path) -> Result<Self> {
        let name = path.display();
        let reader = Self::open(path)?
            .with_context(|| format!("{name} is not a result; `kohort run` makes one"))?;
        if reader.frame_count() == 0 {
            match reader
                .describe_damage()
                .or(reader.describe_missing_frames())
            {
                Some(cause) => bail!("{cause}"),
                None => bail!("{name}: {NO_FRAME_MESSAGE}"),
            }
        }
        Ok(reader)
    }

    /// Reads the journal `file` at `path`. Returns `None` if it ends before its header does.
    ///
    /// If the journal extends a result, `open_earlier_result` supplies the candidate for that.
    pub(super) fn from_journal(
        path: &Path,
        file: File,
        open_earlier_result: impl FnOnce() -> Option<H5mdReader>,
    ) -> Result<Option<Self>> {
        let Some(journal) = JournalReader::open(file)? else {
            return Ok(None);
        };
        let header = &journal.header;
        let frame_count = header.earlier_frame_count as usize;
        let finished = if frame_count > 0 {
            open_earlier_result().filter(|result| extends_result(header, result))
        } else {
            None
        };
        let mut run_metadata = header.run_metadata.clone();
        // The first frame, with which the header is written, may not determine the dimension.
        if let Some(last_frame) = journal.frame_count().checked_sub(1) {
            run_metadata.dimension = journal.read_metadata(last_frame)?.input_state.dimension;
        }
        Ok(Some(Self {
            name: path.display().to_string(),
            run_metadata,
            earlier_frame_count: if finished.is_some() { frame_count } else { 0 },
            finished,
            journal: Some(journal),
        }))
    }

    /// The metadata of the run.
    pub fn run_metadata(&self) -> &RunMetadata {
        &self.run_metadata
    }

    /// Returns the `[input]` table of the run, with paths relative to the working directory.
    ///
    /// The stored paths are relative to the result, so that it can be moved with its input.
    pub fn input_config(&self) -> InputConfig {
        let mut input = self.run_metadata.config.input.clone();
        let directory = Path::new(&self.name).parent().unwrap_or(Path::new(""));
        for path in input.paths_mut() {
            *path = directory.join(&path);
        }
        input
    }

    /// The number of complete frames.
    pub fn frame_count(&self) -> usize {
        self.earlier_frame_count + self.journal.as_ref().map_or(0, JournalReader::frame_count)
    }

    /// Whether this is a finished result.
    pub fn is_finished(&self) -> bool {
        self.journal.is_none()
    }

    /// Returns a message if the frames end at a damaged one.
    pub fn describe_damage(&self) -> Option<String> {
        let is_damaged = self
            .journal
            .as_ref()
            .is_some_and(|journal| journal.is_damaged);
        is_damaged.then(|| {
            format!(
                "{}: frame {} is damaged: its checksum does not match",
                self.name,
                self.frame_count()
            )
        })
    }

    /// Returns a message if this is a journal without the result that it extends. Its own frames
    /// are then indexed from 0.
    pub fn describe_missing_frames(&self) -> Option<String> {
        let frame_count = self.journal.as_ref()?.header.earlier_frame_count;
        (frame_count > 0 && self.finished.is_none()).then(|| {
            let result = Path::new(&self.name).with_extension("");
            format!(
                "{} lacks its first {frame_count} frames, since {} has been deleted or replaced",
                self.name,
                result.display()
            )
        })
    }

    /// Returns a message if frames of this run, or of a later one, are not among these.
    pub fn describe_omissions(&self) -> Option<String> {
        let journal = derive_journal_path(Path::new(&self.name));
        let has_journal =
            self.is_finished() && journal.metadata().is_ok_and(|metadata| metadata.len() > 0);
        let describe_journal = || {
            format!(
                "{} holds an unfinished run, whose frames are not used",
                journal.display()
            )
        };
        self.describe_missing_frames()
            .or(has_journal.then(describe_journal))
    }

    /// Indexes the frames that a running job has appended.
    pub fn refresh(&mut self) -> Result<()> {
        self.journal.as_mut().map_or(Ok(()), JournalReader::refresh)
    }

    /// Reads the complete record of `frame`.
    pub fn read_record(&self, frame: usize) -> Result<Record> {
        let record = match self.locate_frame(frame)? {
            FrameLocation::Finished(result, index) => result.read_record(index),
            FrameLocation::Journal(journal, index) => journal.read_record(index),
        };
        record.with_context(|| self.format_location(frame))
    }

    /// Reads the record of `frame` without its per-neuron arrays, which is fast.
    pub fn read_metadata(&self, frame: usize) -> Result<Record> {
        let record = match self.locate_frame(frame)? {
            FrameLocation::Finished(result, index) => Ok(result.read_metadata(index)),
            FrameLocation::Journal(journal, index) => journal.read_metadata(index),
        };
        record.with_context(|| self.format_location(frame))
    }

    /// Reads the state from which the run continues; `None` if it has no frame.
    pub fn read_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some(last_index) = self.frame_count().checked_sub(1) else {
            return Ok(None);
        };
        let record = self.read_record(last_index)?;
        let frame_count = self.frame_count() as u64;
        Ok(Some(Checkpoint::from_record(
            &self.run_metadata,
            &record,
            frame_count,
        )))
    }

    fn locate_frame(&self, frame: usize) -> Result<FrameLocation<'_>> {
        ensure!(
            frame < self.frame_count(),
            "{} has only {} frames",
            self.name,
            self.frame_count()
        );
        match (&self.journal, &self.finished) {
            (Some(journal), _) if frame >= self.earlier_frame_count => Ok(FrameLocation::Journal(
                journal,
                frame - self.earlier_frame_count,
            )),
            (_, Some(result)) => Ok(FrameLocation::Finished(result, frame)),
            (_, None) => bail!("{}: the frame is missing", self.format_location(frame)),
        }
    }

    fn format_location(&self, frame: usize) -> String {
        format!("{}, frame {frame}", self.name)
    }

    /// Whether all frames of `result` are the first of these.
    pub(super) fn starts_with(&self, result: &H5mdReader) -> bool {
        let last_frame = result.frame_count().saturating_sub(1);
        let has_last_frame =
            |record: Record| result.compute_checksum(last_frame) == Some(record.compute_checksum());
        self.run_metadata.is_same_run(&result.run_metadata)
            && self.read_record(last_frame).is_ok_and(has_last_frame)
    }

    /// The number of frames that come from a finished result.
    pub fn earlier_frame_count(&self) -> usize {
        self.earlier_frame_count
    }

    /// Whether the run may replace an existing result, if this is a journal that records it.
    pub(super) fn is_forced(&self) -> Option<bool> {
        self.journal.as_ref()?.header.is_forced
    }

    /// Returns the finished result among these files.
    pub(super) fn into_finished(self) -> Option<H5mdReader> {
        self.finished
    }

    /// The offset at which the valid frames end, if this is a journal.
    pub(super) fn journal_end_offset(&self) -> Option<u64> {
        self.journal.as_ref().map(JournalReader::end_offset)
    }
}

/// Whether the journal with `header`, which has earlier frames, continues `result`.
fn extends_result(header: &JournalHeader, result: &H5mdReader) -> bool {
    if !result.run_metadata.is_same_run(&header.run_metadata) {
        return false;
    }
    let Some(checksum) = result.compute_checksum(header.earlier_frame_count as usize - 1) else {
        return false;
    };
    if let Some(expected_checksum) = header.earlier_checksum {
        return checksum == expected_checksum;
    }
    // Version 0.1.0 stored no checksum.
    let result_config = &result.run_metadata.config;
    let journal_config = &header.run_metadata.config;
    result_config.train == journal_config.train
        && result_config.track == journal_config.track
        && result_config.input.masses == journal_config.input.masses
}
