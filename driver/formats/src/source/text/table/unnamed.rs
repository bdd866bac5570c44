//! Tables without column names. One is accepted only if its rows can be nothing but points.

use kohort_model::{Result, bail, ensure};

use super::sample::{RowSample, SEPARATORS, get_common_difference, is_number};
use crate::source::text::fields::{Separator, is_count, is_row, quote};
use crate::source::text::layout::ColumnLayout;

const ADVICE: &str = "start the table with a line that names its columns, such as `id,x,y,z`";
/// More lines of text before the numbers are the header of some other format.
const MAX_TITLE_LINES: usize = 3;
/// A position, a normal, a colour and several scalars. A wider row is a matrix, or holds several
/// points.
const MAX_COLUMNS: usize = 16;
/// Words in a comment above the rows which show that the first columns are not coordinates.
const OTHER_QUANTITIES: [&str; 9] = [
    "t", "time", "step", "timestep", "frame", "id", "index", "type", "chunk",
];

/// How to split a row that starts with coordinates, and its number of fields.
pub fn find_leading_numbers(line: &[u8]) -> Option<(Separator, usize)> {
    SEPARATORS.iter().find_map(|&separator| {
        let fields: Vec<_> = separator.split_fields(line).collect();
        let count = fields.iter().rposition(|field| !field.is_empty())? + 1;
        (count >= 2 && fields[..count.min(3)].iter().all(|field| is_number(field)))
            .then_some((separator, count))
    })
}

/// The layout of a table whose rows just start with x, y and z, and the index of its first row.
pub fn find_unnamed_layout(head: &[&[u8]]) -> Result<Option<(ColumnLayout, usize)>> {
    if let Some(table) = find_numbered_header(head)? {
        return Ok(Some(table));
    }
    let Some((first, (separator, count))) = head
        .iter()
        .enumerate()
        .find_map(|(index, row)| Some((index, find_leading_numbers(row)?)))
    else {
        return Ok(None);
    };
    // Damaged rows at the top must not pass for titles.
    let is_damaged = |line: &[u8]| {
        separator.split_fields(line).count() >= count
            && 2 * separator
                .split_fields(line)
                .filter(|field| is_number(field))
                .count()
                >= count
    };
    let first = head[..first]
        .iter()
        .position(|line| is_row(line) && is_damaged(line))
        .unwrap_or(first);
    check_titles(&head[..first], separator, count)?;
    check_columns(
        &RowSample::new(&head[first..], separator),
        0,
        count,
        first + 1,
    )?;
    Ok(Some((create_layout(separator, 0, count), first)))
}

/// The layout of `count` columns that start with x, y and z, after `offset` others.
fn create_layout(separator: Separator, offset: usize, count: usize) -> ColumnLayout {
    let name = |column: usize| {
        ["x", "y", "z"]
            .get(column)
            .map_or_else(|| format!("column{}", column + 1), |&axis| axis.into())
    };
    let names = std::iter::repeat_n(String::new(), offset).chain((0..count).map(name));
    ColumnLayout {
        names: names.collect(),
        separator,
        ..ColumnLayout::default()
    }
}

/// The table under a header that only numbers the columns: pandas writes `0,1,2`, and R `V1,V2,V3`.
/// Either may put a row label before the values.
fn find_numbered_header(head: &[&[u8]]) -> Result<Option<(ColumnLayout, usize)>> {
    let Some(index) = head.iter().position(|line| is_row(line)) else {
        return Ok(None);
    };
    let Some((separator, count)) = SEPARATORS
        .iter()
        .find_map(|&separator| Some((separator, count_numbered(head[index], separator)?)))
    else {
        return Ok(None);
    };
    let sample = RowSample::new(&head[index + 1..], separator);
    let Some(offset @ 0..=1) = sample.column_count().checked_sub(count) else {
        return Ok(None);
    };
    let could_be_row = offset == 0 && separator.split_fields(head[index]).all(is_number);
    if could_be_row && (0..count).all(|column| sample.is_integer(column)) {
        bail!(
            "line {}: {} could be a point or a header; {ADVICE}",
            index + 1,
            quote(head[index])
        );
    }
    check_columns(&sample, offset, count, index + 2)?;
    Ok(Some((create_layout(separator, offset, count), index + 1)))
}

/// The number of fields in `line` after an optional empty one, if they are 0, 1, 2… or a prefix and
/// consecutive numbers.
fn count_numbered(line: &[u8], separator: Separator) -> Option<usize> {
    let mut names: Vec<_> = separator
        .split_fields(line)
        .map(String::from_utf8_lossy)
        .collect();
    if names.first()?.is_empty() {
        names.remove(0);
    }
    let (prefix, start) = match names.first()?.strip_suffix('0') {
        Some(prefix) => (prefix, 0),
        None => (
            names[0]
                .strip_suffix('1')
                .filter(|prefix| !prefix.is_empty())?,
            1,
        ),
    };
    let is_generic =
        ["", "v", "x", "var", "col", "column", "column_"].contains(&prefix.to_lowercase().as_str());
    let is_consecutive = names
        .iter()
        .zip(start..)
        .all(|(name, number)| *name == format!("{prefix}{number}"));
    (is_generic && is_consecutive && names.len() > 1).then_some(names.len())
}

/// Fails unless the `lines` before the first row are comments, a short title, or a count of the
/// rows.
fn check_titles(lines: &[&[u8]], separator: Separator, column_count: usize) -> Result<()> {
    let mut titles: Vec<_> = lines
        .iter()
        .zip(1..)
        .filter(|(line, _)| is_row(line))
        .collect();
    titles.pop_if(|(line, _)| is_count(line));
    let is_title = |line: &[u8]| !Separator::Whitespace.split_fields(line).all(is_number);
    if let Some((line, number)) = titles
        .iter()
        .find(|(line, _)| !is_title(line))
        .or(titles.get(MAX_TITLE_LINES))
    {
        bail!(
            "line {number}: {} is the header of an unknown format; for a table of points, {ADVICE}",
            quote(line)
        );
    }
    if let Some((line, number)) = titles.last() {
        let word_count = separator
            .split_fields(line)
            .filter(|field| !field.is_empty())
            .count();
        ensure!(
            word_count != column_count,
            "line {number}: there are no columns x and y in {}; {ADVICE}",
            quote(line)
        );
    }
    let mut texts = lines
        .iter()
        .zip(1..)
        .filter(|(line, _)| line.iter().any(u8::is_ascii_alphabetic));
    if let Some((line, number)) = texts.by_ref().last() {
        let text = String::from_utf8_lossy(line).to_lowercase();
        let words: Vec<_> = text
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|x| !x.is_empty())
            .collect();
        let names_columns = words.len() > 1 && !words.iter().any(|word| is_number(word.as_bytes()));
        let is_other = names_columns && OTHER_QUANTITIES.contains(&words[0]);
        ensure!(
            !is_other,
            "line {number}: there are no columns x and y in {}; {ADVICE}",
            quote(line)
        );
    }
    Ok(())
}

/// Fails if the first of the `count` columns from `offset` on looks like an id, a frame or a time
/// rather than x.
fn check_columns(sample: &RowSample, offset: usize, count: usize, line: usize) -> Result<()> {
    ensure!(
        count <= MAX_COLUMNS,
        "line {line}: {count} unnamed columns are too many for one point; {ADVICE}"
    );
    let is_integer: Vec<_> = (offset..offset + count)
        .map(|column| sample.is_integer(column))
        .collect();
    let is_bounded_by_one = |column| {
        sample
            .values(offset + column)
            .iter()
            .all(|value| value.abs() <= 1.0)
    };
    let is_doubtful = match is_integer[..] {
        [true, false, false] => sample.can_show_pattern(),
        // Integer coordinates may be followed by a normal or a colour.
        [true, true, true, false, false, false, ..] => !(3..6).all(is_bounded_by_one),
        [true, true, true, _, ..] => sample.is_row_number(offset),
        [true, _, _, false, ..] => true,
        [true, _, _, true, ..] => is_integer[4..].contains(&false),
        [false, _, _, false, ..] => is_time(sample, offset),
        _ => false,
    };
    ensure!(
        !is_doubtful,
        "line {line}: the first column could be x, or an id, a frame or a time; {ADVICE}"
    );
    Ok(())
}

/// Whether `column` advances evenly or stays constant, while the next does not advance evenly as on
/// a grid.
fn is_time(sample: &RowSample, column: usize) -> bool {
    let next_values = sample.values(column + 1);
    let leading_count = sample.count_leading_equal(column).min(next_values.len());
    let is_grid = get_common_difference(&next_values[..leading_count]).is_some();
    !is_grid
        && (sample.starts_constant(column)
            || get_common_difference(&sample.values(column)).is_some())
}
