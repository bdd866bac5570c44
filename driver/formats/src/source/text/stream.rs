//! Sequential reading and decoding of compressed files and pipes.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use encoding_rs_io::DecodeReaderBytesBuilder;
use kohort_model::execution::CancellationToken;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::timeout::{IdleTimeout, compute_backoff_interval};
use crate::source::root_only::POLL_INTERVAL;

/// The length of the prefix that identifies the compression or encoding.
pub const MAGIC_BYTES: u64 = 4;

type Decompressor = fn(Box<dyn Read>) -> io::Result<Box<dyn Read>>;

/// Returns whether `file` is compressed or in UTF-16.
pub fn needs_decoder(mut file: File) -> io::Result<bool> {
    let magic = read_magic(&mut file)?;
    let is_utf16 = matches!(magic[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    Ok(is_utf16 || find_decompressor(&magic).is_some())
}

/// Decompresses `stream` and converts it to UTF-8.
pub fn decode_stream(mut stream: ByteStream) -> io::Result<Box<dyn Read>> {
    let magic = read_magic(&mut stream)?;
    let decompress = find_decompressor(&magic).unwrap_or(Ok);
    let text = decompress(Box::new(Cursor::new(magic).chain(stream)))?;
    let decoder = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(text);
    Ok(Box::new(decoder))
}

fn read_magic(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    reader.take(MAGIC_BYTES).read_to_end(&mut magic)?;
    Ok(magic)
}

fn find_decompressor(magic: &[u8]) -> Option<Decompressor> {
    Some(match magic {
        [0x1f, 0x8b, ..] => |stream| Ok(Box::new(flate2::read::MultiGzDecoder::new(stream))),
        [b'B', b'Z', b'h', b'1'..=b'9'] => {
            |stream| Ok(Box::new(bzip2::read::MultiBzDecoder::new(stream)))
        }
        // The second pattern is a skippable frame, with which parallel compressors start.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            |stream| Ok(Box::new(zstd::Decoder::new(stream)?))
        }
        _ => return None,
    })
}

/// The raw bytes of a file or pipe. A read blocks while more data can arrive.
pub struct ByteStream {
    /// Opened in non-blocking mode.
    pub file: File,
    pub is_pipe: bool,
    /// Set if the file is followed.
    pub follow_timeout: Option<IdleTimeout>,
    pub cancellation: CancellationToken,
    /// Shared with the consumer, which reports it as progress.
    pub consumed_bytes: Arc<AtomicU64>,
    pub has_ended: bool,
}

impl ByteStream {
    /// Sleeps for one interval of a wait that began at `start_time`. Returns whether a writer
    /// closed the pipe without writing.
    fn poll_for_hangup(&self, start_time: Instant) -> io::Result<bool> {
        let mut descriptors = [PollFd::new(&self.file, PollFlags::IN)];
        let interval = if self.is_pipe {
            POLL_INTERVAL
        } else {
            compute_backoff_interval(start_time)
        };
        let timeout = Timespec::try_from(interval).map_err(io::Error::other)?;
        let polled_count = usize::from(self.is_pipe);
        match poll(&mut descriptors[..polled_count], Some(&timeout)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(descriptors[0].revents() == PollFlags::HUP),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns whether the stream is live and its consumer has been dropped.
    fn is_disconnected(&self) -> bool {
        (self.is_pipe || self.follow_timeout.is_some())
            && Arc::strong_count(&self.consumed_bytes) == 1
    }
}

impl Read for ByteStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start_time = Instant::now();
        let consumed_bytes = self.consumed_bytes.load(Relaxed);
        while !self.has_ended && !buffer.is_empty() {
            let is_closed = match self.file.read(buffer) {
                // A pipe also reads as empty before its writer has opened it.
                Ok(0) if self.is_pipe => consumed_bytes > 0,
                Ok(0) if self.file.metadata()?.len() < consumed_bytes => {
                    return Err(io::Error::other(
                        "the file has become shorter; was it overwritten?",
                    ));
                }
                Ok(0) => self.follow_timeout.is_none(),
                Ok(len) => {
                    self.consumed_bytes.fetch_add(len as u64, Relaxed);
                    return Ok(len);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    false
                }
                Err(error) => return Err(error),
            };
            let timeout = self.follow_timeout.unwrap_or_default();
            let should_stop =
                self.is_disconnected() || timeout.is_expired(start_time, &self.cancellation);
            self.has_ended = is_closed || should_stop || self.poll_for_hangup(start_time)?;
        }
        Ok(0)
    }
}
