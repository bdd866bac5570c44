//! The points in one frame of a trajectory or a table.

use std::path::Path;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{Particles, SourceDescription};
use kohort_model::{Context, Error, Result, ensure};

use super::items::{CloudItem, DEFAULT_WEIGHT, ItemVisitor, ReadOptions, find_column};
use crate::files::get_lowercase_extension;
use crate::source::{TABLE_FORMAT, TrajectoryReader, open_cloud};

pub(super) fn read_points(
    path: &Path,
    options: &ReadOptions,
    visit: &mut ItemVisitor,
) -> Result<()> {
    let mut reader = open_at_frame(path, options)?;
    let columns = select_columns(reader.description(), options).with_context(|| path.display())?;
    // The blocks of a PTS file are the scans of one scene.
    let max_frame_count = if get_lowercase_extension(path) == "pts" {
        u64::MAX
    } else {
        1
    };
    let mut particles = Particles::default();
    while reader.selected_count() < max_frame_count {
        let header = reader.read_frame(reader.selected_count(), &columns, &mut particles)?;
        if header.is_none() {
            break;
        }
        let weights = particles.columns.first();
        for index in 0..particles.len() {
            let weight = weights.map_or(DEFAULT_WEIGHT, |weights| weights[index]);
            visit(CloudItem::Point(particles.positions.get(index), weight))
                .with_context(|| format!("{}: point {}", reader.location(), index + 1))?;
        }
    }
    ensure!(
        reader.selected_count() > 0,
        "{}: it has no frame {}",
        path.display(),
        options.frame
    );
    Ok(())
}

/// Opens a reader of the frames from `options.frame` on.
fn open_at_frame(path: &Path, options: &ReadOptions) -> Result<TrajectoryReader> {
    let frames = format!("{}:", options.frame)
        .try_into()
        .map_err(Error::InvalidData)?;
    let input = InputConfig {
        frames: Some(frames),
        ..InputConfig::default()
    };
    let mut context = ExecutionContext::single_rank();
    context.simd = options.simd;
    TrajectoryReader::new(|| open_cloud(path, &context), &input, &context)
}

/// Returns the columns to request from the source: the weight column, if there is one.
fn select_columns(description: &SourceDescription, options: &ReadOptions) -> Result<Vec<String>> {
    let mut columns = Vec::new();
    if let Some(name) = &options.weight_column {
        let column = find_column(name, description.columns.iter().map(String::as_str))?;
        columns.push(column.to_owned());
    }
    check_third_coordinate(description, columns.len())?;
    Ok(columns)
}

/// Fails for a table without z in which a column other than x, y and the weights could be the third
/// coordinate.
fn check_third_coordinate(description: &SourceDescription, weight_count: usize) -> Result<()> {
    let SourceDescription {
        format,
        dimension,
        columns,
        ..
    } = description;
    ensure!(
        format != TABLE_FORMAT || *dimension != Some(2) || columns.len() <= 2 + weight_count,
        "none of the columns {} is named z; rename the third coordinate, or add a column `z` \
         of zeros",
        columns.join(", ")
    );
    Ok(())
}
