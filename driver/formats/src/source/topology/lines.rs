//! Reading a topology line by line.

use std::path::Path;

use kohort_model::{Result, ensure};

use crate::source::text;

/// The lines of a text file, the last of which may lack its newline.
pub(super) struct TopologyLines {
    lines: text::LineReader,
    line: String,
    /// The number of the latest line, from 1.
    line_number: u64,
}

impl TopologyLines {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            lines: text::open_lines(path)?,
            line: String::new(),
            line_number: 0,
        })
    }

    /// Returns the first block of text, without consuming it.
    pub fn peek_prefix(&mut self) -> Result<String> {
        self.lines.fill_buffer()?;
        Ok(String::from_utf8_lossy(self.lines.buffered()).into())
    }

    pub fn format_location(&self) -> String {
        format!("line {}", self.line_number)
    }

    /// Reads the next line, without trailing white space.
    pub fn read_line(&mut self) -> Result<Option<&str>> {
        self.line.clear();
        let line = match self.lines.read_line()? {
            Some(line) => line,
            None => {
                ensure!(!self.lines.is_truncated(), "it is truncated");
                let remaining_bytes = self.lines.buffered().len();
                if remaining_bytes == 0 {
                    return Ok(None);
                }
                self.lines.consume(remaining_bytes, 1)
            }
        };
        self.line.push_str(&String::from_utf8_lossy(line.text));
        self.line_number += 1;
        Ok(Some(self.line.trim_end()))
    }
}
