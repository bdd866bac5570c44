//! OFF, Geomview's Object File Format.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

use kohort_model::{Context, Result, ensure};

use super::items::{CloudItem, ItemVisitor, ReadOptions};
use super::text::{Words, for_each_line, parse_number, parse_point, reject_weight_column};

/// The numbers of items that remain to be read.
#[derive(Clone, Copy, Default, PartialEq)]
struct RemainingItems {
    point_count: u64,
    face_count: u64,
}

pub(super) fn read_items(
    file: BufReader<File>,
    options: &ReadOptions,
    visit: &mut ItemVisitor,
) -> Result<()> {
    reject_weight_column(options)?;
    let mut remaining: Option<RemainingItems> = None;
    for_each_line(file, |mut words| {
        match &mut remaining {
            None => remaining = parse_header_line(words, options)?,
            Some(remaining) if remaining.point_count > 0 => {
                remaining.point_count -= 1;
                visit(parse_point(&mut words)?)?;
            }
            Some(remaining) => {
                remaining.face_count -= 1;
                visit(CloudItem::Face(&parse_face(words)?))?;
            }
        }
        if remaining == Some(RemainingItems::default()) {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let RemainingItems {
        point_count,
        face_count,
    } = remaining.context("it has no OFF header")?;
    ensure!(
        point_count == 0,
        "the file is truncated {point_count} points before its end"
    );
    ensure!(
        face_count == 0,
        "the file is truncated {face_count} faces before its end"
    );
    Ok(())
}

/// Parses a line with the keyword, the counts or both. Returns `None` for the keyword alone.
fn parse_header_line(mut words: Words, options: &ReadOptions) -> Result<Option<RemainingItems>> {
    let first_word = words
        .next_if(|word| word.to_uppercase().contains("OFF"))
        .unwrap_or_default();
    let keyword = first_word.trim_end_matches(|character: char| character.is_ascii_digit());
    ensure!(
        !keyword.contains(['4', 'n']),
        "only three-dimensional OFF is read, not `{keyword}`"
    );
    // Some programs write no space between the keyword and the first count.
    let first_count = match &first_word[keyword.len()..] {
        "" => words.next(),
        digits => Some(digits),
    };
    if first_count.is_none() {
        return Ok(None);
    }
    let point_count = parse_number(first_count, "a count of points")?;
    let face_count = parse_number(words.next(), "a count of faces")?;
    Ok(Some(RemainingItems {
        point_count,
        face_count: if options.reads_faces { face_count } else { 0 },
    }))
}

fn parse_face(mut words: Words) -> Result<Vec<i64>> {
    let corner_count: u16 = parse_number(words.next(), "a count of corners")?;
    (0..corner_count)
        .map(|_| parse_number(words.next(), "an index"))
        .collect()
}
