//! GROMACS's GRO files, of one frame or several.

use kohort_model::Result;
use kohort_model::frame::FrameHeader;
use kohort_model::units::Units;
use memchr::memchr_iter;

use super::comment_metadata::CommentMetadata;
use super::fields::{Separator, is_count, is_row, parse_number};
use super::format::{TextFormat, TextHeader};
use super::layout::{ColumnLayout, LabelRole};
use super::lines::LineReader;
use super::row_limit::RowLimit;
use crate::source::cells::create_periodic_cell;

const COLUMN_NAMES: [&str; 10] = [
    "resid", "resname", "name", "id", "x", "y", "z", "vx", "vy", "vz",
];
/// The bytes before the first coordinate.
const LABEL_BYTES: usize = 20;

#[derive(Default)]
pub struct GroFormat {
    /// The numbers in the last frame's box.
    box_value_count: usize,
}

/// Whether these lines start a GRO file: a title, a count, and an atom in fixed columns.
pub fn matches_head(head: &[&[u8]]) -> bool {
    let rows: Vec<_> = head.iter().filter(|line| is_row(line)).take(3).collect();
    rows.windows(2)
        .any(|pair| is_count(pair[0]) && infer_layout(pair[1]).is_some())
}

/// Infers the layout from an atom's `row`. As in GROMACS, the decimal points give the field widths.
fn infer_layout(row: &[u8]) -> Option<ColumnLayout> {
    let points: Vec<_> = memchr_iter(b'.', row.get(LABEL_BYTES..)?).take(3).collect();
    let [first, second, third] = points[..] else {
        return None;
    };
    let separator = Separator::FixedWidth(second - first);
    let fields: Vec<_> = separator
        .split_fields(row)
        .take(COLUMN_NAMES.len())
        .collect();
    let is_number = |field: &&[u8]| parse_number(field, false).is_some();
    let has_labels = !row[..LABEL_BYTES].contains(&b'.') && !fields.get(2)?.is_empty();
    if third - second != second - first || !has_labels || !fields.get(4..7)?.iter().all(is_number) {
        return None;
    }
    let has_velocities = fields.get(7).is_some_and(|field| !field.is_empty());
    Some(ColumnLayout {
        names: COLUMN_NAMES[..if has_velocities { 10 } else { 7 }]
            .iter()
            .map(|&name| name.into())
            .collect(),
        separator,
        position: [4, 5, 6].map(Some),
        velocity: [7, 8, 9].map(|column| has_velocities.then_some(column)),
        labels: vec![(2, LabelRole::Name)],
        text_columns: vec![1],
        ..ColumnLayout::default()
    })
}

impl TextFormat for GroFormat {
    fn name(&self) -> &'static str {
        "GRO"
    }

    fn is_streamable(&self) -> bool {
        false
    }

    fn read_header(&mut self, lines: &mut LineReader) -> Result<Option<TextHeader>> {
        let Some(first) = lines.read_row()? else {
            return Ok(None);
        };
        let title = first.to_trimmed_string().into_owned();
        let first_as_count = is_count(first.text).then(|| first.parse_atom_count());
        let Some(second_is_count) = lines.peek_row()?.map(|row| is_count(row.text)) else {
            return Ok(None);
        };
        let atom_count = match first_as_count {
            // The title was blank.
            Some(atom_count) if !second_is_count => atom_count?,
            _ => match lines.read_row()? {
                Some(row) => row.parse_atom_count()?,
                None => return Ok(None),
            },
        };
        let Some(row) = lines.peek_row()? else {
            return Ok(None);
        };
        let mut layout = match infer_layout(row.text) {
            Some(layout) => layout,
            None if atom_count == 0 => ColumnLayout::default(),
            None => {
                return lines.read_line()?.map_or(Ok(None), |row| {
                    Err(row.unexpected_line_error("an atom in GRO's fixed columns"))
                });
            }
        };
        let metadata = CommentMetadata::new(&title);
        let step = metadata.parse_step(&["step"]);
        let time = metadata.parse_number(&["t"]);
        let motion = layout.resolve_velocity_columns(false);
        let header = FrameHeader {
            step,
            time,
            atom_count,
            cell: None,
            motion,
        };
        Ok(Some(TextHeader {
            header,
            layout,
            row_limit: RowLimit::with_row_count(atom_count),
            units: Units::from_molecular_labels("nm", "ps"),
        }))
    }

    fn read_trailer(&mut self, lines: &mut LineReader, header: &mut FrameHeader) -> Result<bool> {
        lines.peek_row()?;
        lines.terminate_last_row(|row| {
            let value_count = Separator::Whitespace.split_fields(row).count();
            matches!(value_count, 3 | 9) && value_count >= self.box_value_count
        });
        let Some(row) = lines.read_line()? else {
            return Ok(false);
        };
        let mut numbers = row.parse_numbers(&[3, 9], "the box")?;
        self.box_value_count = numbers.len();
        numbers.resize(9, 0.0);
        let edges = [[0, 3, 4], [5, 1, 6], [7, 8, 2]].map(|edge| edge.map(|index| numbers[index]));
        header.cell = create_periodic_cell(edges);
        Ok(true)
    }
}
