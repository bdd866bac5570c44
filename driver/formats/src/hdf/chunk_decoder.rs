//! Extracting byte ranges from a filtered chunk. It is decoded as a stream, since one chunk can
//! contain many frames.

use std::io::{BufRead, BufReader};

use flate2::bufread::ZlibDecoder;
use kohort_model::{Context, Result, ensure};

use super::lzf::LzfDecoder;

/// The maximum number of bytes that are decoded at once.
pub(super) const DECODE_BUFFER_BYTES: usize = 1 << 16;
const DAMAGED_CHUNK_MESSAGE: &str = "a compressed chunk is damaged";

/// The compression of a chunk.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    None,
    Deflate,
    Lzf,
}

/// Opens a stream of a chunk's stored bytes, at their start.
pub(super) type StreamFactory<'a> = Box<dyn Fn() -> Box<dyn BufRead + 'a> + 'a>;

/// A buffer for the bytes at `offset` in a decoded chunk.
pub(super) struct ChunkSlice<'a> {
    pub offset: usize,
    pub buffer: &'a mut [u8],
}

/// A cursor in the decoded bytes of a chunk.
pub(super) struct ChunkDecoder<'a> {
    open_stream: StreamFactory<'a>,
    codec: Codec,
    /// The shuffle filter stores the first bytes of all values in one plane, then the second bytes,
    /// and so on. An unshuffled chunk has one plane.
    plane_count: usize,
    decoded_bytes: usize,
    stream: Box<dyn BufRead + 'a>,
    /// The number of bytes consumed from `stream`.
    position: usize,
}

impl<'a> ChunkDecoder<'a> {
    pub fn new(
        open_stream: StreamFactory<'a>,
        codec: Codec,
        plane_count: usize,
        decoded_bytes: usize,
    ) -> Self {
        Self {
            stream: decompress_stream(open_stream(), codec, decoded_bytes),
            open_stream,
            codec,
            plane_count,
            decoded_bytes,
            position: 0,
        }
    }

    /// Whether each call of [`Self::read_slices`] decompresses the entire chunk.
    pub fn is_shuffled(&self) -> bool {
        self.plane_count > 1
    }

    /// Fills `slices`. Each offset that is lower than the previous one restarts the decompression.
    pub fn read_slices(&mut self, slices: &mut [ChunkSlice]) -> Result<()> {
        let plane_count = self.plane_count;
        let plane_bytes = self.decoded_bytes / plane_count;
        for plane in 0..plane_count {
            for ChunkSlice { offset, buffer } in &mut *slices {
                self.seek(plane * plane_bytes + *offset / plane_count)?;
                self.visit_bytes(buffer.len() / plane_count, |start, bytes| {
                    if plane_count == 1 {
                        buffer[start..][..bytes.len()].copy_from_slice(bytes);
                        return;
                    }
                    let values = buffer[start * plane_count..].chunks_exact_mut(plane_count);
                    for (value, &byte) in values.zip(bytes) {
                        value[plane] = byte;
                    }
                })?;
            }
        }
        Ok(())
    }

    /// Decodes the remaining bytes, since the chunk's checksum is at its end.
    pub fn finish(mut self) -> Result<()> {
        self.seek(self.decoded_bytes)?;
        let excess_bytes = self.stream.fill_buf().context(DAMAGED_CHUNK_MESSAGE)?;
        ensure!(
            excess_bytes.is_empty(),
            "{DAMAGED_CHUNK_MESSAGE}: it is too long"
        );
        Ok(())
    }

    fn seek(&mut self, position: usize) -> Result<()> {
        if position < self.position {
            self.stream = decompress_stream((self.open_stream)(), self.codec, self.decoded_bytes);
            self.position = 0;
        }
        self.visit_bytes(position - self.position, |_, _| ())
    }

    /// Passes the next `byte_count` bytes to `visit` in blocks, each with its offset among them.
    fn visit_bytes(
        &mut self,
        byte_count: usize,
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let mut offset = 0;
        while offset < byte_count {
            let bytes = self.stream.fill_buf().context(DAMAGED_CHUNK_MESSAGE)?;
            ensure!(
                !bytes.is_empty(),
                "{DAMAGED_CHUNK_MESSAGE}: it is too short"
            );
            let block_bytes = bytes.len().min(byte_count - offset);
            visit(offset, &bytes[..block_bytes]);
            self.stream.consume(block_bytes);
            offset += block_bytes;
        }
        self.position += byte_count;
        Ok(())
    }
}

fn decompress_stream<'a>(
    stream: Box<dyn BufRead + 'a>,
    codec: Codec,
    decoded_bytes: usize,
) -> Box<dyn BufRead + 'a> {
    match codec {
        Codec::None => stream,
        Codec::Deflate => {
            let capacity = DECODE_BUFFER_BYTES.min(decoded_bytes);
            Box::new(BufReader::with_capacity(capacity, ZlibDecoder::new(stream)))
        }
        Codec::Lzf => Box::new(LzfDecoder::new(stream)),
    }
}
