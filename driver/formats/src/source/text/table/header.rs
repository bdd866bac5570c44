//! Finding the line that names a table's columns.

use super::names::ColumnNames;
use super::sample::{RowSample, SEPARATORS, is_number};
use super::unnamed::find_leading_numbers;
use crate::source::text::fields::{Separator, is_count, is_row};
use crate::source::text::layout::ColumnLayout;

/// The layout that a line gives, if it names the columns x and y.
fn parse_header_line(line: &[u8], separator: Separator) -> Option<ColumnLayout> {
    let start = line.iter().position(|byte| !b"#%/ ".contains(byte))?;
    let mut names: Vec<String> = separator
        .split_fields(&line[start..])
        .map(|name| String::from_utf8_lossy(name).into())
        .collect();
    if separator == Separator::Whitespace {
        // As in `# columns: x [m] y [m]`.
        names.drain(
            ..names
                .iter()
                .rposition(|name| name.ends_with(':'))
                .map_or(0, |last| last + 1),
        );
        names.retain(|name| !name.starts_with(['(', '[']));
    }
    (names.len() > 1 && ColumnNames::new(&names).find_position()[0].is_some()).then(|| {
        ColumnLayout {
            names,
            separator,
            ..ColumnLayout::default()
        }
    })
}

/// The layout of a table that names its columns, and the index of its first row.
pub fn find_named_layout(head: &[&[u8]]) -> Option<(ColumnLayout, usize)> {
    // Every name of the first coordinate has one of these letters: `x`, `pos0`, `east`.
    let may_name = |line: &[u8]| line.iter().any(|byte| b"xXpPtT".contains(byte));
    let mut layouts = Vec::<ColumnLayout>::new();
    let mut is_comment = false;
    for (index, line) in head.iter().enumerate() {
        let candidates: Vec<_> = if may_name(line) {
            SEPARATORS
                .iter()
                .filter_map(|&separator| parse_header_line(line, separator))
                .collect()
        } else {
            Vec::new()
        };
        let has_numbers =
            |layout: &ColumnLayout| layout.separator.split_fields(line).any(is_number);
        if !candidates.is_empty() {
            layouts = candidates;
            is_comment = !is_row(line);
        } else if is_row(line) && !is_count(line) && layouts.iter().any(has_numbers) {
            let fitting = layouts
                .iter()
                .find(|layout| layout.separator.split_fields(line).count() == layout.names.len());
            let indexed = || {
                layouts
                    .iter()
                    .find_map(|layout| add_index_column(layout, &head[index..]))
            };
            // A comment may mention x and y without naming columns.
            let first = || {
                if is_comment {
                    None
                } else {
                    layouts.first().cloned()
                }
            };
            return Some((fitting.cloned().or_else(indexed).or_else(first)?, index));
        } else if layouts.is_empty()
            && find_leading_numbers(line).is_some_and(|(_, count)| count > 2)
        {
            return None;
        }
    }
    if is_comment {
        return None;
    }
    let layout = layouts.into_iter().next()?;
    let after_titles = head
        .iter()
        .rposition(|line| parse_header_line(line, layout.separator).is_some())?
        + 1;
    Some((layout, after_titles))
}

/// The layout with an unnamed first column, if the rows start with a row number that the header
/// omits, as R's do.
fn add_index_column(layout: &ColumnLayout, lines: &[&[u8]]) -> Option<ColumnLayout> {
    let sample = RowSample::new(lines, layout.separator);
    let has_index = sample.column_count() == layout.names.len() + 1 && sample.is_row_number(0);
    has_index.then(|| ColumnLayout {
        names: [&[String::new()], &layout.names[..]].concat(),
        ..layout.clone()
    })
}
