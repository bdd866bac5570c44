//! LZF as a stream. The libraries for it decode only complete buffers.

use std::io::{self, BufRead, Read};

/// The number of compressed bytes that are read at once.
const INPUT_BYTES: usize = 1 << 16;
/// Decoding pauses once the output buffer has this size.
const MAX_OUTPUT_BYTES: usize = 4 * INPUT_BYTES;
/// The maximum distance of a back reference.
const WINDOW_BYTES: usize = 1 << 13;
/// The maximum size of an item: a control byte and 32 literals.
const MAX_ITEM_BYTES: usize = 33;
/// The length code, in the high three bits of a control byte, of a run of literals.
const LITERAL_CODE: usize = 0;
/// The length code of a back reference whose length continues in the next byte.
const LONG_REFERENCE_CODE: usize = 7;

/// A reader that decompresses another.
pub(super) struct LzfDecoder<R> {
    reader: R,
    /// The compressed bytes that are not decoded yet.
    input: Vec<u8>,
    /// The window, followed by the bytes that were decoded last.
    output: Vec<u8>,
    /// The offset in `output` of the next byte to return.
    output_offset: usize,
}

impl<R: Read> LzfDecoder<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            input: Vec::new(),
            output: Vec::new(),
            output_offset: 0,
        }
    }

    /// Discards the output before the window, and decodes the next block.
    fn decode_block(&mut self) -> io::Result<()> {
        self.output
            .drain(..self.output.len().saturating_sub(WINDOW_BYTES));
        self.output_offset = self.output.len();

        let requested_bytes = INPUT_BYTES - self.input.len();
        let mut limited_reader = self.reader.by_ref().take(requested_bytes as u64);
        let read_bytes = limited_reader.read_to_end(&mut self.input)?;
        // Before the end of the stream, the last item in the buffer may be incomplete.
        let min_input_bytes = if read_bytes < requested_bytes {
            1
        } else {
            MAX_ITEM_BYTES
        };

        let mut input = &self.input[..];
        while self.output.len() < MAX_OUTPUT_BYTES && input.len() >= min_input_bytes {
            input = decode_item(input, &mut self.output).ok_or(io::ErrorKind::InvalidData)?;
        }
        self.input.drain(..self.input.len() - input.len());
        Ok(())
    }
}

/// Appends a run of literals or a back reference to `output`, and returns the remaining input.
#[inline]
fn decode_item<'a>(input: &'a [u8], output: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (&control, mut input) = input.split_first()?;
    let control = usize::from(control);
    let length_code = control >> 5;
    if length_code == LITERAL_CODE {
        let (literals, remaining_input) = input.split_at_checked(control + 1)?;
        output.extend_from_slice(literals);
        return Some(remaining_input);
    }
    let mut length = length_code + 2;
    if length_code == LONG_REFERENCE_CODE {
        length += usize::from(*input.split_off_first()?);
    }
    let low_distance_bits = usize::from(*input.split_off_first()?);
    let distance = ((control & 0b1_1111) << 8) + low_distance_bits + 1;
    let start = output.len().checked_sub(distance)?;
    let end = output.len() + length;
    // A reference may overlap its own output, which it then repeats.
    while output.len() < end {
        output.extend_from_within(start..output.len().min(start + end - output.len()));
    }
    Some(input)
}

impl<R: Read> BufRead for LzfDecoder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.output_offset == self.output.len() {
            self.decode_block()?;
        }
        Ok(&self.output[self.output_offset..])
    }

    fn consume(&mut self, byte_count: usize) {
        self.output_offset += byte_count;
    }
}

impl<R: Read> Read for LzfDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.fill_buf()?.read(buffer)?;
        self.consume(byte_count);
        Ok(byte_count)
    }
}
