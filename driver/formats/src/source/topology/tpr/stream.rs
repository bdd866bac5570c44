//! The primitive values of a GROMACS run input file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use kohort_model::{Context, Result};

/// The size of an integer, and the unit to which XDR pads smaller values.
pub const INT_BYTES: u64 = 4;

/// A big-endian reader that checks each length against the file's before it allocates.
pub struct TprStream {
    reader: BufReader<File>,
    pub remaining_bytes: u64,
    /// The size of a float: 4 or 8.
    pub real_bytes: u64,
    /// Whether small integers and strings are stored with XDR's padding.
    pub is_padded: bool,
}

impl TprStream {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let remaining_bytes = file.metadata()?.len();
        Ok(Self {
            reader: BufReader::new(file),
            remaining_bytes,
            real_bytes: 0,
            is_padded: true,
        })
    }

    /// The stored size of an integer of `byte_count` bytes.
    pub fn stored_size(&self, byte_count: u64) -> u64 {
        if self.is_padded {
            INT_BYTES
        } else {
            byte_count
        }
    }

    pub fn skip(&mut self, byte_count: u64) -> Result<()> {
        self.consume(byte_count)?;
        Ok(self.reader.seek_relative(byte_count as i64)?)
    }

    pub fn skip_ints(&mut self, count: u64) -> Result<()> {
        self.skip(count * INT_BYTES)
    }

    pub fn skip_reals(&mut self, count: u64) -> Result<()> {
        self.skip(count * self.real_bytes)
    }

    /// Skips a count and that many items.
    pub fn skip_list(&mut self, item_bytes: u64) -> Result<()> {
        let count = self.read_int()?;
        self.skip(count * item_bytes)
    }

    pub fn read_unsigned(&mut self, byte_count: u64) -> Result<u64> {
        self.consume(byte_count)?;
        let mut bytes = [0; 8];
        self.reader
            .read_exact(&mut bytes[8 - byte_count as usize..])?;
        Ok(u64::from_be_bytes(bytes))
    }

    pub fn read_byte(&mut self) -> Result<u64> {
        self.read_unsigned(self.stored_size(1))
    }

    pub fn read_int(&mut self) -> Result<u64> {
        self.read_unsigned(INT_BYTES)
    }

    pub fn read_ints<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut values = [0; N];
        for value in &mut values {
            *value = self.read_int()?;
        }
        Ok(values)
    }

    /// Reads a count and that many integers.
    pub fn read_int_list(&mut self) -> Result<Vec<u32>> {
        let count = self.read_int()?;
        (0..count).map(|_| Ok(self.read_int()? as u32)).collect()
    }

    pub fn read_real(&mut self) -> Result<f64> {
        let bits = self.read_unsigned(self.real_bytes)?;
        Ok(if self.real_bytes == 4 {
            f32::from_bits(bits as u32).into()
        } else {
            f64::from_bits(bits)
        })
    }

    pub fn read_string(&mut self) -> Result<String> {
        if self.is_padded {
            // XDR stores the length twice.
            self.skip_ints(1)?;
        }
        let length = self.read_unsigned(self.stored_size(8))?;
        self.consume(length)?;
        let mut bytes = vec![0; length as usize];
        self.reader.read_exact(&mut bytes)?;
        if self.is_padded {
            self.skip(length.next_multiple_of(INT_BYTES) - length)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Subtracts `byte_count` from the remaining bytes, or fails if the file is truncated.
    fn consume(&mut self, byte_count: u64) -> Result<()> {
        self.remaining_bytes = self
            .remaining_bytes
            .checked_sub(byte_count)
            .context("it ends too soon")?;
        Ok(())
    }
}
