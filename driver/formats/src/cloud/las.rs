//! LAS and LAZ, the formats of laser surveys.

use std::fs::File;
use std::io::BufReader;

use kohort_model::{Context, Error, Result, ensure};
use las::raw::point::Flags;
use las::{PointData, PointDataBuilder, Reader};

use super::items::{CloudItem, DEFAULT_WEIGHT, ItemVisitor, ReadOptions, find_column};

const POINTS_PER_BLOCK: u64 = 1 << 14;
const WEIGHT_COLUMNS: [&str; 2] = ["intensity", "user_data"];
/// A record's flags follow three coordinates of four bytes, and an intensity of two.
const FLAGS_OFFSET: usize = 14;

/// Calls `visit` with each point that is not withheld, which LAS defines as deleted.
pub(super) fn read_points(
    file: BufReader<File>,
    options: &ReadOptions,
    visit: &mut ItemVisitor,
) -> Result<()> {
    let weight_column = match &options.weight_column {
        Some(name) => Some(find_column(name, WEIGHT_COLUMNS.into_iter())?),
        None => None,
    };
    let mut reader = Reader::new(file)
        .map_err(Error::from_library)
        .context("its LAS header is not valid")?;
    let point_count = reader.header().number_of_points();
    let mut read_count = 0;
    let mut block = PointDataBuilder::new().for_header(reader.header()).build();
    while read_count < point_count {
        let describe_damage = || {
            format!("the file is truncated or damaged after {read_count} of {point_count} points")
        };
        let block_point_count = reader
            .fill_points(POINTS_PER_BLOCK, &mut block)
            .map_err(Error::from_library)
            .with_context(describe_damage)?;
        ensure!(block_point_count > 0, "{}", describe_damage());
        visit_block(&block, weight_column, visit)?;
        read_count += block_point_count;
    }
    Ok(())
}

fn visit_block(
    block: &PointData,
    weight_column: Option<&str>,
    visit: &mut ItemVisitor,
) -> Result<()> {
    let weights: Box<dyn Iterator<Item = f32>> = match weight_column {
        Some("intensity") => Box::new(block.intensity().map(f32::from)),
        Some(_) => Box::new(block.user_data().map(f32::from)),
        None => Box::new(std::iter::repeat(DEFAULT_WEIGHT)),
    };
    let positions = block
        .x()
        .zip(block.y())
        .zip(block.z())
        .map(|((x, y), z)| [x, y, z]);
    for ((position, weight), flags) in positions.zip(weights).zip(decode_flags(block)) {
        if !flags.is_withheld() {
            visit(CloudItem::Point(position, weight))?;
        }
    }
    Ok(())
}

/// Iterates over the flags of each point in `block`.
fn decode_flags(block: &PointData) -> impl Iterator<Item = Flags> {
    let is_extended = block.format().is_extended;
    let records = block.raw_bytes().chunks_exact(block.record_len());
    records.map(move |record| {
        let bytes = &record[FLAGS_OFFSET..];
        if is_extended {
            Flags::ThreeByte(bytes[0], bytes[1], bytes[2])
        } else {
            Flags::TwoByte(bytes[0], bytes[1])
        }
    })
}
