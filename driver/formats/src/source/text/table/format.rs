//! Detection of a table and its division into frames.

use kohort_model::frame::{FrameHeader, MotionData};
use kohort_model::units::Units;
use kohort_model::{Result, bail};

use super::frame_key::{FrameColumns, read_key};
use super::merged_frames::FrameCheck;
use super::names::{ColumnNames, VELOCITIES};
use super::sample::{RowSample, is_number};
use super::{header, unnamed};
use crate::source::text::fields::{Separator, is_count, is_row, to_integer};
use crate::source::text::format::{TextFormat, TextHeader};
use crate::source::text::frame_marker::FrameMarker;
use crate::source::text::input::ReadPurpose;
use crate::source::text::layout::{ColumnLayout, LabelRole};
use crate::source::text::lines::LineReader;
use crate::source::text::row_limit::RowLimit;

/// The name of the format, as a source describes it.
pub const TABLE_FORMAT: &str = "point table";

pub struct TableFormat {
    layout: ColumnLayout,
    motion: MotionData,
    columns: FrameColumns,
    framing: Framing,
    check: FrameCheck,
}

/// What divides the rows into frames.
enum Framing {
    /// The layout's key column, with its value in the previous frame.
    Key(Option<f64>),
    /// A line with the number of rows before each frame, as in PTS.
    Counts,
    /// Comments, if anything; with the one that starts the next frame.
    Markers(FrameMarker),
}

impl TableFormat {
    /// The table that these lines start, if they do, and the index of the line at which its first
    /// frame starts.
    pub fn detect(head: &[&[u8]], purpose: ReadPurpose) -> Result<Option<(Self, usize)>> {
        let detected = header::find_named_layout(head).map_or_else(
            || unnamed::find_unnamed_layout(head),
            |detected| Ok(Some(detected)),
        )?;
        let Some((mut layout, first)) = detected else {
            return Ok(None);
        };
        let rows: Vec<_> = head[first..]
            .iter()
            .copied()
            .filter(|line| is_row(line))
            .collect();
        let separator = layout.separator;
        let names = ColumnNames::new(&layout.names);
        layout.position = names.find_position();
        names.check_position(layout.position)?;
        layout.allows_missing_points = purpose == ReadPurpose::Cloud;
        layout.velocity = names.find_vector(VELOCITIES);
        layout.mass = names.find("mass masses");
        let labels = [
            ("type particletype", LabelRole::Type),
            ("element species", LabelRole::Element),
        ];
        layout.labels = labels
            .iter()
            .filter_map(|&(candidates, label)| Some((names.find(candidates)?, label)))
            .collect();

        layout.has_decimal_comma = detect_decimal_comma(&layout, &rows);
        let fields = rows
            .first()
            .into_iter()
            .flat_map(|row| separator.split_fields(row))
            .enumerate();
        layout.text_columns = fields
            .filter(|(_, field)| !matches!(*field, b"" | b"NA") && !is_number(field))
            .map(|x| x.0)
            .collect();

        layout.may_have_summary_row = !layout.text_columns.contains(&0);

        let sample = RowSample::new(&rows, separator);
        let columns = FrameColumns::find(&names, &layout, &sample);
        layout.key = columns.key;
        let (framing, start) = detect_framing(&layout, &head[..first]);
        let check = FrameCheck::new(&names, &layout, &sample);
        let is_flat = rows
            .iter()
            .all(|row| layout.parse_column(row, layout.position[2]) == Some(0.0));
        let motion = layout.resolve_velocity_columns(is_flat);
        Ok(Some((
            Self {
                layout,
                motion,
                columns,
                framing,
                check,
            },
            start,
        )))
    }
}

/// Returns whether the numbers in `rows` have a decimal comma. The coordinates take precedence.
fn detect_decimal_comma(layout: &ColumnLayout, rows: &[&[u8]]) -> bool {
    let separator = layout.separator;
    let position_has_mark = |mark| {
        let is_marked = |(column, field): (_, &[u8])| {
            layout.position.contains(&Some(column)) && field.contains(&mark)
        };
        rows.iter()
            .any(|row| separator.split_fields(row).enumerate().any(is_marked))
    };
    let any_number_has_comma = || {
        rows.iter()
            .flat_map(|row| separator.split_fields(row))
            .any(|field| field.contains(&b',') && is_number(field))
    };
    separator != Separator::Delimiter(b',')
        && !position_has_mark(b'.')
        && (position_has_mark(b',') || any_number_has_comma())
}

/// Returns the framing and the index of the first frame's first line, given the `preamble` before
/// the first row.
fn detect_framing(layout: &ColumnLayout, preamble: &[&[u8]]) -> (Framing, usize) {
    if layout.key.is_some() {
        return (Framing::Key(None), preamble.len());
    }
    if let Some(index) = preamble.iter().rposition(|line| is_row(line))
        && is_count(preamble[index])
    {
        return (Framing::Counts, index);
    }
    let marker = preamble
        .iter()
        .rev()
        .find_map(|line| FrameMarker::parse(line));
    (Framing::Markers(marker.unwrap_or_default()), preamble.len())
}

impl TextFormat for TableFormat {
    fn name(&self) -> &'static str {
        TABLE_FORMAT
    }

    fn is_streamable(&self) -> bool {
        false
    }

    fn interleaved_layout(&self) -> Option<&ColumnLayout> {
        self.columns.is_interleaved.then_some(&self.layout)
    }

    fn read_header(&mut self, lines: &mut LineReader) -> Result<Option<TextHeader>> {
        let layout = self.layout.clone();
        let mut header = FrameHeader {
            motion: self.motion,
            ..FrameHeader::default()
        };
        if let Framing::Counts = self.framing {
            let Some(count) = lines
                .read_row()?
                .map(|row| row.parse_atom_count())
                .transpose()?
            else {
                return Ok(None);
            };
            return Ok(Some(TextHeader {
                header,
                layout,
                row_limit: RowLimit::with_row_count(count),
                units: Units::default(),
            }));
        }
        lines.peek_row()?;
        lines.terminate_last_row(|row| layout.key.is_none() || layout.is_complete(row));
        let is_unfinished = !lines.buffered().contains(&b'\n');
        let Some(row) = lines.peek_row()? else {
            return Ok(None);
        };
        if is_unfinished {
            return Ok(None);
        }
        let mut row_limit = RowLimit::UNTIL_MARKER;
        if let (Framing::Key(previous_key), Some(column)) = (&mut self.framing, layout.key) {
            let key = read_key(&layout, row)?;
            let previous = previous_key.replace(key);
            if let Some(previous) = previous
                && previous > key
            {
                let name = &layout.names[column];
                bail!(
                    "line {}: `{name}` falls from {previous} to {key}; sort the rows by it",
                    row.line
                );
            }
            row_limit = RowLimit::with_key(key);
            header.step = layout
                .parse_column(row.text, self.columns.step)
                .and_then(to_integer);
            header.time = layout.parse_column(row.text, self.columns.time);
        } else if let Framing::Markers(marker) = self.framing {
            header.step = marker.step;
            header.time = marker.time;
        }
        Ok(Some(TextHeader {
            header,
            layout,
            row_limit,
            units: Units::default(),
        }))
    }

    fn read_trailer(&mut self, lines: &mut LineReader, header: &mut FrameHeader) -> Result<bool> {
        match &mut self.framing {
            Framing::Key(_) => {}
            Framing::Counts => {
                if let Some(row) = lines.peek_row()?.filter(|row| !is_count(row.text)) {
                    bail!(
                        "line {}: there are more rows than the {} that their count states",
                        row.line,
                        header.atom_count
                    );
                }
            }
            Framing::Markers(next) => {
                *next = FrameMarker::default();
                while let Some(comment) = lines.read_comment()? {
                    let marker = FrameMarker::parse(comment.text).unwrap_or_default();
                    next.step = marker.step.or(next.step);
                    next.time = marker.time.or(next.time);
                }
            }
        }
        Ok(true)
    }

    fn check_first_frame(
        &self,
        open_rows: &dyn Fn() -> Result<LineReader>,
        row_count: u64,
        line_count: u64,
    ) -> Result<()> {
        if matches!(self.framing, Framing::Key(_))
            || line_count == row_count && !self.check.has_columns_to_check()
        {
            return Ok(());
        }
        self.check
            .check_rows(open_rows()?, &self.layout, row_count, line_count)
    }
}
