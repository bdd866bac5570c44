//! Borrowed lines with their line number, and the parsing of header lines.

use std::borrow::Cow;

use kohort_model::frame::check_atom_count;
use kohort_model::{Context, Error, Result, invalid_data};

use super::fields::{Separator, parse_number, quote};

/// One line without its newline, or several lines with their newlines.
#[derive(Clone, Copy)]
pub struct LineSpan<'a> {
    pub text: &'a [u8],
    /// The number of the first line.
    pub line: u64,
}

impl<'a> LineSpan<'a> {
    /// Returns the text without surrounding white space.
    pub fn to_trimmed_string(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.text.trim_ascii())
    }

    /// Creates the error for a line that does not contain what is `expected`.
    pub fn unexpected_line_error(self, expected: &str) -> Error {
        invalid_data!(
            "line {}: expected {expected}, found {}",
            self.line,
            quote(self.text)
        )
    }

    /// Parses a line of finite numbers, whose count must be in `allowed_counts`.
    pub fn parse_numbers(self, allowed_counts: &[usize], expected: &str) -> Result<Vec<f64>> {
        let parse_finite = |field| parse_number(field, false).filter(|number| number.is_finite());
        let numbers: Option<Vec<_>> = Separator::Whitespace
            .split_fields(self.text)
            .map(parse_finite)
            .collect();
        numbers
            .filter(|numbers| allowed_counts.contains(&numbers.len()))
            .ok_or_else(|| self.unexpected_line_error(expected))
    }

    /// Parses a line that declares the number of atoms.
    pub fn parse_atom_count(self) -> Result<u64> {
        let atom_count = self
            .to_trimmed_string()
            .parse()
            .map_err(|_| self.unexpected_line_error("the number of atoms"))?;
        check_atom_count(atom_count).with_context(|| format!("line {}", self.line))
    }
}
