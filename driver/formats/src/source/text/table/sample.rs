//! The first rows of a table, from which the roles of its columns are inferred.

use crate::source::text::fields::{Separator, is_row, parse_number};

/// With fewer rows, a pattern in a column is as likely to be chance.
const MIN_PATTERN_ROWS: usize = 3;

/// The candidate separators, by priority: a comma may be a decimal mark, and white space may pad
/// any other separator.
pub const SEPARATORS: [Separator; 5] = [
    Separator::Delimiter(b';'),
    Separator::Delimiter(b'\t'),
    Separator::Delimiter(b'|'),
    Separator::Delimiter(b','),
    Separator::Whitespace,
];

/// Returns whether `field` is a number with either decimal mark.
pub fn is_number(field: &[u8]) -> bool {
    parse_number(field, false)
        .or_else(|| parse_number(field, true))
        .is_some()
}

/// The fields of the rows among some lines.
pub struct RowSample<'a> {
    rows: Vec<Vec<&'a [u8]>>,
}

impl<'a> RowSample<'a> {
    pub fn new(lines: &[&'a [u8]], separator: Separator) -> Self {
        let rows = lines
            .iter()
            .filter(|line| is_row(line))
            .map(|row| separator.split_fields(row).collect());
        Self {
            rows: rows.collect(),
        }
    }

    /// The number of fields in the first row.
    pub fn column_count(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    /// The fields of `column`, in the rows that have as many fields as the first.
    pub fn fields(&self, column: usize) -> impl Iterator<Item = &'a [u8]> {
        let rows = self
            .rows
            .iter()
            .filter(|row| row.len() == self.column_count());
        rows.filter_map(move |row| row.get(column).copied())
    }

    /// The finite numbers in `column`.
    pub fn values(&self, column: usize) -> Vec<f64> {
        let numbers = self
            .fields(column)
            .filter_map(|field| parse_number(field, false).or_else(|| parse_number(field, true)));
        numbers.filter(|value| value.is_finite()).collect()
    }

    /// Whether every number in `column` is an integer.
    pub fn is_integer(&self, column: usize) -> bool {
        self.values(column).iter().all(|value| value.fract() == 0.0)
    }

    /// Whether there are enough rows to show a pattern.
    pub fn can_show_pattern(&self) -> bool {
        self.rows.len() >= MIN_PATTERN_ROWS
    }

    /// Whether `column` counts up by one.
    pub fn is_row_number(&self, column: usize) -> bool {
        self.is_integer(column) && get_common_difference(&self.values(column)) == Some(1.0)
    }

    /// The number of rows at the start that have the same value in `column`.
    pub fn count_leading_equal(&self, column: usize) -> usize {
        self.values(column)
            .chunk_by(|a, b| a == b)
            .next()
            .map_or(0, <[f64]>::len)
    }

    /// Whether the first rows have the same value in `column`.
    pub fn starts_constant(&self, column: usize) -> bool {
        self.count_leading_equal(column) >= MIN_PATTERN_ROWS
    }
}

/// The difference between consecutive `values`, if it is constant to the precision with which text
/// is usually written.
pub fn get_common_difference(values: &[f64]) -> Option<f64> {
    const RELATIVE_TOLERANCE: f64 = 0.02;
    let [first, second, _, ..] = *values else {
        return None;
    };
    let difference = second - first;
    let is_common = |pair: &[f64]| {
        (pair[1] - pair[0] - difference).abs() <= RELATIVE_TOLERANCE * difference.abs()
    };
    values.windows(2).all(is_common).then_some(difference)
}
