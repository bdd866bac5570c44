//! Reading of a stream on a background thread, so that it is decompressed or drained while earlier
//! text is parsed and mapped.

use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};

use crate::source::root_only::POLL_INTERVAL;

/// The maximum number of bytes that are prefetched.
const MAX_PREFETCH_BYTES: usize = 1 << 22;
/// The maximum size of one read.
const READ_CHUNK_BYTES: usize = 1 << 18;

/// The consuming end of a prefetched stream. Dropping it stops the background thread.
pub struct PrefetchReader<F> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    /// Acknowledges the length of each received chunk. A channel bounded by the number of chunks
    /// would prefetch little from a pipe, whose reads are short.
    received_lengths: Sender<usize>,
    current_chunk: Cursor<Vec<u8>>,
    on_idle: F,
}

impl<F: FnMut()> PrefetchReader<F> {
    /// Starts to read the stream that `open_stream` returns. A blocked read calls `on_idle` every
    /// [`POLL_INTERVAL`].
    pub fn start<R: Read>(
        open_stream: impl FnOnce() -> io::Result<R> + Send + 'static,
        on_idle: F,
    ) -> io::Result<Self> {
        let (chunk_sender, chunks) = channel();
        let (received_lengths, length_receiver) = channel();
        std::thread::Builder::new()
            .name("prefetch".into())
            .spawn(move || {
                let prefetch = || send_chunks(open_stream()?, &chunk_sender, &length_receiver);
                let result = catch_unwind(AssertUnwindSafe(prefetch))
                    .unwrap_or_else(|_| Err(io::Error::other("the decoder failed")));
                if let Err(error) = result {
                    // Sending fails only if the reader has been dropped.
                    let _ = chunk_sender.send(Err(error));
                }
            })?;
        Ok(Self {
            chunks,
            received_lengths,
            current_chunk: Cursor::default(),
            on_idle,
        })
    }
}

/// Sends `stream` in chunks until it ends or the reader is dropped.
fn send_chunks(
    mut stream: impl Read,
    chunks: &Sender<io::Result<Vec<u8>>>,
    received_lengths: &Receiver<usize>,
) -> io::Result<()> {
    let mut buffer = vec![0; READ_CHUNK_BYTES];
    let mut pending_bytes = 0;
    loop {
        let len = stream.read(&mut buffer)?;
        pending_bytes += len;
        while pending_bytes > MAX_PREFETCH_BYTES {
            let Ok(received_len) = received_lengths.recv() else {
                return Ok(());
            };
            pending_bytes -= received_len;
        }
        if len == 0 || chunks.send(Ok(buffer[..len].to_vec())).is_err() {
            return Ok(());
        }
    }
}

impl<F: FnMut()> Read for PrefetchReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current_chunk.position() == self.current_chunk.get_ref().len() as u64 {
            match self.chunks.recv_timeout(POLL_INTERVAL) {
                Ok(chunk) => {
                    let chunk = chunk?;
                    // Sending fails only if the stream has ended.
                    let _ = self.received_lengths.send(chunk.len());
                    self.current_chunk = Cursor::new(chunk);
                }
                Err(RecvTimeoutError::Timeout) => (self.on_idle)(),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
        self.current_chunk.read(buffer)
    }
}
