//! CSV, with one row for each neuron or atom of each frame.

use std::io::Write;

use kohort_model::Result;
use kohort_model::field_schema::POSITION_ELEMENT;
use kohort_model::record::RunMetadata;

use super::columns::ColumnSchema;
use super::tables::TableSource;
use super::text::{LineSyntax, write_lines};
use crate::column::{KIND_COLUMN, deduplicate_names};
use crate::table::FrameTable;

const SYNTAX: LineSyntax = LineSyntax {
    separator: b',',
    nan_text: "",
};

pub(super) fn write_tables(source: &TableSource, writer: &mut impl Write) -> Result<()> {
    let mut schema = ColumnSchema::default();
    for (index, table) in source.read_tables()?.enumerate() {
        let table = table?.with_tensor_components();
        if index == 0 {
            writeln!(writer, "{}", format_header(&table, source.run_metadata()))?;
        }
        schema.validate_table(&table)?;
        write_rows(&table, writer)?;
    }
    Ok(())
}

fn write_rows(table: &FrameTable, writer: &mut impl Write) -> Result<()> {
    let time = table
        .metadata
        .time
        .map(|time| format!("{time:?}"))
        .unwrap_or_default();
    let prefix = format!("{},{},{time}", table.frame_index, table.metadata.step);
    let kind_names: Vec<_> = table
        .kind_names
        .iter()
        .map(|name| quote_field(&escape_formula(name)))
        .collect();
    write_lines(table.row_count(), &SYNTAX, writer, |line, row| {
        line.push_text(&prefix);
        line.push_position(table.positions[row]);
        for column in &table.columns {
            if column.name == KIND_COLUMN
                && let Some(name) = table.kind_index(row).and_then(|kind| kind_names.get(kind))
            {
                line.push_text(name);
            } else {
                line.push_values(column, row);
            }
        }
    })
}

fn format_header(table: &FrameTable, run_metadata: &RunMetadata) -> String {
    let mut labels = vec![
        format_label("frame", None),
        format_label("step", None),
        format_label("time", run_metadata.units.time.as_deref()),
    ];
    labels.extend(
        ["x", "y", "z"]
            .map(|axis| format_label(axis, run_metadata.unit(POSITION_ELEMENT).as_deref())),
    );
    for column in &table.columns {
        for name in column.list_component_names() {
            labels.push(format_label(&name, column.unit.as_deref()));
        }
    }
    let fields: Vec<_> = deduplicate_names(labels)
        .iter()
        .map(|label| quote_field(label))
        .collect();
    fields.join(",")
}

fn format_label(name: &str, unit: Option<&str>) -> String {
    match unit {
        Some(unit) => escape_formula(&format!("{name} [{unit}]")),
        None => escape_formula(name),
    }
}

/// Quotes `text` if it contains a separator, a quote or a line break.
fn quote_field(text: &str) -> String {
    if text.contains([',', '"', '\r', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.into()
    }
}

/// Prevents a spreadsheet from evaluating `text` as a formula.
fn escape_formula(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
