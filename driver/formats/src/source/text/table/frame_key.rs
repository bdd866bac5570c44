//! Finding the column that divides a table into frames.

use std::collections::HashMap;

use kohort_model::{Context, Result};

use super::names::{ColumnNames, IDS};
use super::sample::RowSample;
use crate::source::text::layout::ColumnLayout;
use crate::source::text::line_span::LineSpan;

const TIMES: &str = "time t timestamp simtime simulationtime elapsed elapsedtime positiont post";
/// Counters that usually number frames, but may also be a property of each point.
const OTHER_COUNTERS: &str = "snapshot snap iteration iter cycle timepoint";

/// The columns that describe a frame.
pub struct FrameColumns {
    /// What the rows of one frame have in common.
    pub key: Option<usize>,
    pub step: Option<usize>,
    pub time: Option<usize>,
    /// Whether the rows of a frame are scattered, as in a table that is sorted by particle.
    pub is_interleaved: bool,
}

impl FrameColumns {
    pub fn find(names: &ColumnNames, layout: &ColumnLayout, sample: &RowSample) -> Self {
        let is_numeric = |column: &usize| !layout.text_columns.contains(column);
        let step = names.find_counter("step timestep tstep").filter(is_numeric);
        let frame = names.find_counter("frame").filter(is_numeric);
        let time = names.find(TIMES).filter(is_numeric);
        let id = names.find(IDS);

        let repeats_id = |key: usize| id.is_some_and(|id| has_tracks(sample, id, key));
        // A time that each point has for itself, as in a scan, makes no frames.
        let is_key = |&key: &usize| {
            sample.starts_constant(key) || repeats_id(key) || has_repeats(&sample.values(key))
        };
        let counter = frame.or(step);
        let other_counter = names
            .find_counter(OTHER_COUNTERS)
            .filter(is_numeric)
            .filter(is_key);
        let key = counter.or(time.filter(is_key)).or(other_counter);
        let is_interleaved = key.is_some_and(|key| {
            let values = sample.values(key);
            let is_scattered = 2 * values.chunk_by(|a, b| a == b).count() > values.len();
            is_scattered && (repeats_id(key) || counter.is_some() && !values.is_sorted())
        });
        Self {
            key,
            step: step.or(frame).or(other_counter),
            time: key.and(time),
            is_interleaved,
        }
    }
}

/// Parses the key column of `row`.
pub fn read_key(layout: &ColumnLayout, row: LineSpan) -> Result<f64> {
    let name = &layout.names[layout.key.context("the table has no frame column")?];
    layout
        .parse_key(row.text)
        .ok_or_else(|| row.unexpected_line_error(&format!("a number for `{name}`")))
}

/// Whether an `id` occurs with several values of `key`, and a `key` with several ids unless the
/// sample has only one id.
fn has_tracks(sample: &RowSample, id: usize, key: usize) -> bool {
    let has_several = |group: usize, member: usize| {
        let mut first_members = HashMap::new();
        let mut pairs = sample.fields(group).zip(sample.fields(member));
        pairs.any(|(group, member)| *first_members.entry(group).or_insert(member) != member)
    };
    let has_one_id = sample
        .fields(id)
        .zip(sample.fields(id).skip(1))
        .all(|(a, b)| a == b);
    has_several(id, key) && (has_one_id || has_several(key, id))
}

/// Whether `values` ascend in groups of several rows, or ascend and then start again from the
/// first.
fn has_repeats(values: &[f64]) -> bool {
    /// A laser pulse has up to two or three returns with one time, but most have a single one.
    const MIN_MEAN_GROUP_LEN: usize = 3;
    /// A column `t` that alternates between two values is a type.
    const MIN_CYCLE_LEN: usize = 3;
    let group_count = values.chunk_by(|a, b| a == b).count();
    let cycle_len = values.chunk_by(|a, b| a < b).next().map_or(0, <[f64]>::len);
    let is_grouped =
        group_count > 1 && values.is_sorted() && values.len() >= MIN_MEAN_GROUP_LEN * group_count;
    let is_cyclic = cycle_len >= MIN_CYCLE_LEN
        && values.get(cycle_len..2 * cycle_len) == Some(&values[..cycle_len]);
    is_grouped || is_cyclic
}
