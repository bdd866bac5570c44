//! Detecting several frames in a table that has no recognised frame column.

use kohort_model::{Result, bail};

use super::names::{ColumnNames, IDS};
use super::sample::RowSample;
use crate::source::text::fields::{is_row, quote};
use crate::source::text::layout::ColumnLayout;
use crate::source::text::lines::LineReader;

const ADVICE: &str = "number the frames in a column named `frame`";
/// Shorter blocks of rows are molecules rather than frames.
const MIN_BLOCK_ROWS: u64 = 8;
/// A column that shows no second frame within this many rows is not checked further, since the
/// check is serial.
const MAX_CHECKED_ROWS: u64 = 1 << 16;
/// Parts of the names of columns by which the points of one frame are often sorted.
const GROUP_WORDS: &str = "type kind species class label group cluster mol res chain layer ring \
                           line row scan source body object region material phase mass radius \
                           diameter size charge";

/// The signs of further frames to look for.
#[derive(Default)]
pub struct FrameCheck {
    /// The column of ids, if the first rows have different ones.
    id: Option<usize>,
    /// Unused columns that are constant in the first rows.
    candidates: Vec<usize>,
}

/// The lengths of the blocks into which rows fall.
#[derive(Clone, Default)]
struct BlockLengths {
    lengths: Vec<u64>,
    current_len: u64,
}

impl BlockLengths {
    fn end_block(&mut self) {
        if self.current_len > 0 {
            self.lengths.push(std::mem::take(&mut self.current_len));
        }
    }

    /// The number of blocks, if they could be frames: of equal length, or at least three of similar
    /// length.
    fn count_frames(&mut self) -> Option<usize> {
        self.end_block();
        let min = *self.lengths.iter().min()?;
        let max = *self.lengths.iter().max()?;
        let count = self.lengths.len();
        (min >= MIN_BLOCK_ROWS && (count > 1 && min == max || count > 2 && max <= 2 * min))
            .then_some(count)
    }
}

/// A column whose values have not decreased so far.
struct Candidate {
    column: usize,
    value: f64,
    blocks: BlockLengths,
}

impl Candidate {
    /// Counts a row, and returns whether the column can still number frames.
    fn add_row(&mut self, value: Option<f64>) -> bool {
        let Some(value) = value.filter(|&value| value >= self.value) else {
            return false;
        };
        if value > self.value {
            self.blocks.end_block();
        }
        self.value = value;
        self.blocks.current_len += 1;
        self.blocks
            .lengths
            .last()
            .map_or(self.blocks.current_len < MAX_CHECKED_ROWS, |&len| {
                len >= MIN_BLOCK_ROWS
            })
    }
}

impl FrameCheck {
    pub fn new(names: &ColumnNames, layout: &ColumnLayout, sample: &RowSample) -> Self {
        let has_distinct_start = |&id: &usize| {
            let ids: Vec<_> = sample.fields(id).take(MIN_BLOCK_ROWS as usize).collect();
            ids.iter()
                .enumerate()
                .all(|(index, id)| !ids[..index].contains(id))
        };
        let is_candidate = |&column: &usize| {
            let is_used =
                layout.position.contains(&Some(column)) || layout.velocity.contains(&Some(column));
            !is_used && !names.has_word(column, GROUP_WORDS) && sample.starts_constant(column)
        };
        let candidates = (0..layout.names.len()).filter(is_candidate).collect();
        Self {
            id: names.find(IDS).filter(has_distinct_start),
            candidates,
        }
    }

    /// Whether there is a column to look at.
    pub fn has_columns_to_check(&self) -> bool {
        self.id.is_some() || !self.candidates.is_empty()
    }

    /// Fails if the next `row_count` rows of `lines`, which take `line_count` lines, look like
    /// several frames.
    pub fn check_rows(
        &self,
        mut lines: LineReader,
        layout: &ColumnLayout,
        row_count: u64,
        line_count: u64,
    ) -> Result<()> {
        let create_candidate = |&column| Candidate {
            column,
            value: f64::NEG_INFINITY,
            blocks: BlockLengths::default(),
        };
        let mut candidates: Vec<_> = self.candidates.iter().map(create_candidate).collect();
        let mut separated = BlockLengths::default();
        let mut first_separator = None;
        let mut first_id = None;
        let mut row_index = 0;
        while row_index < row_count {
            let id = if row_index < MAX_CHECKED_ROWS {
                self.id
            } else {
                None
            };
            if id.is_none() && candidates.is_empty() && line_count == row_count {
                return Ok(());
            }
            lines.terminate_last_row(|_| true);
            let Some(line) = lines.read_line()? else {
                break;
            };
            if !is_row(line.text) {
                first_separator.get_or_insert(line.line);
                separated.end_block();
                continue;
            }
            if let Some(field) = id.and_then(|id| layout.separator.split_fields(line.text).nth(id))
            {
                if first_id.as_deref() == Some(field) {
                    bail!(
                        "line {}: the id {} occurs a second time; {ADVICE}",
                        line.line,
                        quote(field)
                    );
                }
                first_id.get_or_insert_with(|| field.to_vec());
            }
            candidates.retain_mut(|candidate| {
                candidate.add_row(layout.parse_column(line.text, Some(candidate.column)))
            });
            separated.current_len += 1;
            row_index += 1;
        }
        if let Some((count, line)) = separated.count_frames().zip(first_separator) {
            bail!(
                "line {line}: blank or comment lines divide the rows into {count} blocks that \
                 could be frames; {ADVICE}, or start each with a comment such as `# frame 0`, or \
                 remove those lines"
            );
        }
        for Candidate {
            column, mut blocks, ..
        } in candidates
        {
            // Two halves after the coordinates are most often two types.
            let min_count = if Some(column) < layout.position[0] {
                2
            } else {
                3
            };
            if let Some(count) = blocks.count_frames().filter(|&count| count >= min_count) {
                bail!(
                    "the column `{}` divides the rows into {count} blocks that could be frames; \
                     name it `frame` if they are, and `group` if they are not",
                    layout.names[column]
                );
            }
        }
        Ok(())
    }
}
