//! Formatting of table rows as lines of text.

use std::io::Write;

use kohort_model::Result;
use rayon::prelude::*;

use crate::column::{Column, ColumnValues};

const ROWS_PER_TASK: usize = 1 << 10;
/// The number of rows whose text is in memory at the same time.
const ROWS_PER_BUFFER: usize = 1 << 16;

/// The syntax of a row in a text format.
pub(super) struct LineSyntax {
    pub separator: u8,
    pub nan_text: &'static str,
}

/// Appends fields to a line. Each number has the shortest representation that round-trips.
pub(super) struct LineBuilder<'a> {
    buffer: &'a mut Vec<u8>,
    syntax: &'a LineSyntax,
}

impl LineBuilder<'_> {
    #[inline]
    pub fn push_text(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
        self.buffer.push(self.syntax.separator);
    }

    /// Appends the coordinates, without the digits that widening from `f32` would add.
    pub fn push_position(&mut self, position: [f64; 3]) {
        for coordinate in position {
            if f64::from(coordinate as f32) == coordinate {
                self.push_real(coordinate as f32);
            } else {
                self.push_text(zmij::Buffer::new().format(coordinate));
            }
        }
    }

    pub fn push_values(&mut self, column: &Column, row: usize) {
        match &column.values {
            ColumnValues::Integer(values) => {
                self.push_text(itoa::Buffer::new().format(values[row]))
            }
            ColumnValues::Real(values) => {
                for &value in &values[row * column.width..][..column.width] {
                    self.push_real(value);
                }
            }
        }
    }

    #[inline]
    fn push_real(&mut self, value: f32) {
        if value.is_nan() {
            self.push_text(self.syntax.nan_text);
        } else {
            self.push_text(zmij::Buffer::new().format(value));
        }
    }
}

/// Writes one line for each row, which `format_row` formats on all threads.
pub(super) fn write_lines(
    row_count: usize,
    syntax: &LineSyntax,
    writer: &mut impl Write,
    format_row: impl Fn(&mut LineBuilder, usize) + Sync,
) -> Result<()> {
    let format_chunk = |first_row: usize| {
        let mut buffer = Vec::new();
        for row in first_row..row_count.min(first_row + ROWS_PER_TASK) {
            let mut line = LineBuilder {
                buffer: &mut buffer,
                syntax,
            };
            format_row(&mut line, row);
            // The newline replaces the last separator.
            buffer.pop();
            buffer.push(b'\n');
        }
        buffer
    };
    for first_row in (0..row_count).step_by(ROWS_PER_BUFFER) {
        let chunks: Vec<_> = (first_row..row_count.min(first_row + ROWS_PER_BUFFER))
            .into_par_iter()
            .step_by(ROWS_PER_TASK)
            .map(format_chunk)
            .collect();
        for chunk in chunks {
            writer.write_all(&chunk)?;
        }
    }
    Ok(())
}
