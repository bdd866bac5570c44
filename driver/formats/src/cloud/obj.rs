//! Wavefront OBJ.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

use kohort_model::Result;

use super::items::{CloudItem, ItemVisitor, ReadOptions};
use super::text::{for_each_line, parse_number, parse_point, reject_weight_column};

pub(super) fn read_items(
    file: BufReader<File>,
    options: &ReadOptions,
    visit: &mut ItemVisitor,
) -> Result<()> {
    reject_weight_column(options)?;
    let mut point_count = 0;
    for_each_line(file, |mut words| {
        match words.next() {
            Some("v" | "V") => {
                point_count += 1;
                visit(parse_point(&mut words)?)?;
            }
            Some("f" | "F") if options.reads_faces => {
                let corners: Vec<_> = words
                    .map(|word| parse_corner(word, point_count))
                    .collect::<Result<_>>()?;
                visit(CloudItem::Face(&corners))?;
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// Parses a corner of a face, such as `7/3/1`, and returns the zero-based index of its point. A
/// negative number counts back from `point_count`.
fn parse_corner(word: &str, point_count: i64) -> Result<i64> {
    let number: i64 = parse_number(word.split('/').next(), "an index")?;
    Ok(if number < 0 {
        point_count + number
    } else {
        number - 1
    })
}
