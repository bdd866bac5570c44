//! Sorting the rows of a table by frame, in memory.

use kohort_model::{Result, ensure};

use super::frame_key::read_key;
use crate::source::text::fields::is_row;
use crate::source::text::layout::ColumnLayout;
use crate::source::text::line_span::LineSpan;
use crate::source::text::lines::LineReader;
use crate::source::text::row_limit::RowLimit;

/// Returns the remaining rows of `lines` in the order of the layout's key. Rows with equal keys
/// keep their order.
pub fn sort_rows(lines: &mut LineReader, layout: &ColumnLayout) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut rows = Vec::new();
    let mut row_limit = RowLimit::ALL;
    while let Some(block) = row_limit.read_block(lines, layout)? {
        let numbered = block
            .text
            .split_inclusive(|&byte| byte == b'\n')
            .zip(block.line..);
        for (row, line) in numbered.filter(|(row, _)| is_row(row)) {
            rows.push((
                read_key(layout, LineSpan { text: row, line })?,
                text.len()..text.len() + row.len(),
            ));
            text.extend_from_slice(row);
        }
    }
    ensure!(
        !lines.is_truncated(),
        "the table is truncated at line {}, within every frame",
        lines.position().line
    );
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut sorted = Vec::with_capacity(text.len());
    for (_, range) in rows {
        sorted.extend_from_slice(&text[range]);
    }
    Ok(sorted)
}
