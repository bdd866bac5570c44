//! The origin of text: a file, a compressed file or a pipe, any of which may still be growing.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kohort_model::communicator::Communicator;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, bail, ensure};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::lines::{ByteSource, EndOfInput, LineReader};
use super::prefetch::PrefetchReader;
use super::stream::{ByteStream, MAGIC_BYTES, decode_stream, needs_decoder};
use super::timeout::IdleTimeout;
use crate::source::root_only::RootOnlySource;

/// How the text of a file can be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AccessMode {
    /// At any offset, and therefore by all ranks.
    Seekable,
    /// Sequentially, through a decoder.
    Encoded,
    /// Sequentially and only once.
    Pipe,
}

/// What a file is read as.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadPurpose {
    Trajectory,
    /// A point cloud, in which coordinates may be missing.
    Cloud,
}

/// A text file and the options for reading it.
pub struct TextInput {
    pub path: PathBuf,
    pub access_mode: AccessMode,
    /// Set if the file is followed.
    pub follow_timeout: Option<IdleTimeout>,
    /// Whether a compressed file is decoded on a background thread. A live stream always is.
    pub prefetches: bool,
    pub purpose: ReadPurpose,
    /// Text that is read instead of the file.
    replacement: Option<Rc<[u8]>>,
    /// The context of all ranks, although only the root rank reads a stream.
    job_context: ExecutionContext,
    /// The number of bytes that the decoder of the first reader has consumed.
    consumed_bytes: OnceCell<Arc<AtomicU64>>,
}

impl TextInput {
    /// Inspects `path` without consuming data from a pipe, and waits for a followed file to appear.
    /// Collective.
    pub fn new(
        path: &Path,
        follow_timeout: Option<IdleTimeout>,
        context: &ExecutionContext,
    ) -> Result<Self> {
        if let Some(timeout) = follow_timeout {
            let has_data = || {
                Ok(path
                    .metadata()
                    .is_ok_and(|file| !file.is_file() || file.len() >= MAGIC_BYTES))
            };
            let has_started = timeout.wait_until(context, has_data)?;
            ensure!(
                has_started,
                "nothing was written to the file within `input.idle_timeout`, or before the run \
                 was stopped"
            );
        }
        Ok(Self {
            path: path.into(),
            access_mode: context
                .communicator
                .run_on_root(|| detect_access_mode(path))?,
            follow_timeout,
            prefetches: false,
            purpose: ReadPurpose::Trajectory,
            replacement: None,
            job_context: context.clone(),
            consumed_bytes: OnceCell::new(),
        })
    }

    /// Makes [`Self::open_lines`] return `text` as a stream.
    pub fn replace_text(&mut self, text: Vec<u8>) {
        self.replacement = Some(text.into());
    }

    /// Returns whether the text is still being written, so that reading ahead could block.
    pub fn is_live(&self) -> bool {
        self.follow_timeout.is_some() || self.access_mode == AccessMode::Pipe
    }

    /// Opens a reader. All ranks of `context` see the same lines, even if the file grows.
    /// Collective.
    pub fn open_lines(&self, context: &ExecutionContext) -> Result<LineReader> {
        let communicator = &context.communicator;
        let simd_level = self.job_context.simd.level;
        if let Some(text) = &self.replacement {
            let source = ByteSource::Stream(Box::new(Cursor::new(Rc::clone(text))), None);
            return Ok(LineReader::new(source, EndOfInput::Final, simd_level));
        }
        let source = if self.access_mode == AccessMode::Seekable {
            let file = communicator.propagate_error(File::open(&self.path).map_err(Into::into))?;
            let len = get_min_file_len(&file, communicator)?;
            ByteSource::File(Rc::new(file), len)
        } else {
            let cancellation = self
                .is_live()
                .then(|| self.job_context.cancellation.clone());
            ByteSource::Stream(self.open_stream()?, cancellation)
        };
        let end_of_input = match self.follow_timeout {
            Some(_) => EndOfInput::Followed,
            None => EndOfInput::Final,
        };
        Ok(LineReader::new(source, end_of_input, simd_level))
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read>> {
        // A blocking open of a pipe would wait for its writer and ignore signals.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let stream = ByteStream {
            file: rustix::fs::open(&self.path, flags, Mode::empty())?.into(),
            is_pipe: self.access_mode == AccessMode::Pipe,
            follow_timeout: self.follow_timeout,
            cancellation: self.job_context.cancellation.clone(),
            consumed_bytes: Arc::default(),
            has_ended: false,
        };
        self.consumed_bytes
            .get_or_init(|| Arc::clone(&stream.consumed_bytes));
        let is_live = self.is_live();
        if !is_live && !self.prefetches {
            return decode_stream(stream);
        }
        let job_context = self.job_context.clone();
        let on_idle = move || {
            if is_live {
                RootOnlySource::send_idle_signal(&job_context);
            }
        };
        Ok(Box::new(PrefetchReader::start(
            || decode_stream(stream),
            on_idle,
        )?))
    }

    /// Waits for a followed, seekable file to grow. Returns whether `lines` was extended.
    /// Collective.
    pub fn wait_for_growth(
        &self,
        lines: &mut LineReader,
        context: &ExecutionContext,
    ) -> Result<bool> {
        let Some(timeout) = self.follow_timeout else {
            return Ok(false);
        };
        let Some((file, known_len)) = lines.file() else {
            return Ok(false);
        };
        let has_grown = timeout.wait_until(context, || {
            let len = file.metadata()?.len();
            ensure!(
                len >= known_len,
                "the followed file shrank from {known_len} to {len} bytes; was it overwritten?"
            );
            Ok(len > known_len)
        })?;
        if has_grown {
            lines.set_file_len(get_min_file_len(file, &context.communicator)?);
        }
        Ok(has_grown)
    }

    /// Returns the fraction of the file that `lines` has consumed.
    pub fn compute_progress(&self, lines: &LineReader) -> Option<f64> {
        if self.is_live() {
            return None;
        }
        let (consumed_bytes, len) = match lines.file() {
            Some((_, len)) => (lines.position().offset, len),
            None => (
                self.consumed_bytes.get()?.load(Relaxed),
                self.path.metadata().ok()?.len(),
            ),
        };
        Some((consumed_bytes as f64 / len.max(1) as f64).min(1.0))
    }
}

/// Returns the minimum over the ranks of the length of `file`. Collective.
fn get_min_file_len(file: &File, communicator: &Communicator) -> Result<u64> {
    let metadata = communicator.propagate_error(file.metadata().map_err(Into::into))?;
    let mut negated_len = [-(metadata.len() as i64)];
    communicator.all_reduce_max(&mut negated_len);
    Ok(negated_len[0].unsigned_abs())
}

fn detect_access_mode(path: &Path) -> Result<AccessMode> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        bail!("this is a directory; name its files with a pattern such as `dump.*`");
    }
    Ok(if !metadata.is_file() {
        AccessMode::Pipe
    } else if needs_decoder(File::open(path)?)? {
        AccessMode::Encoded
    } else {
        AccessMode::Seekable
    })
}
