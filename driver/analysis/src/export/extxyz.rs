//! Extended XYZ, with the column names that OVITO recognizes.

use std::io::Write;

use kohort_model::Result;

use super::columns::sanitize_column_names;
use super::tables::TableSource;
use super::text::{LineSyntax, write_lines};
use crate::column::VELOCITY_COLUMN;
use crate::table::FrameTable;

const SYNTAX: LineSyntax = LineSyntax {
    separator: b' ',
    nan_text: "nan",
};
/// The species of a row that has no kind.
const DEFAULT_SPECIES: &str = "X";
const VELOCITY_PROPERTY: &str = "velo";

pub(super) fn write_tables(source: &TableSource, writer: &mut impl Write) -> Result<()> {
    for table in source.read_tables()? {
        write_frame(&table?.with_tensor_components(), writer)?;
    }
    Ok(())
}

fn write_frame(table: &FrameTable, writer: &mut impl Write) -> Result<()> {
    writeln!(
        writer,
        "{}\n{}",
        table.row_count(),
        format_comment_line(table)
    )?;
    let species_names: Vec<_> = table
        .kind_names
        .iter()
        .map(|name| name.replace(char::is_whitespace, "_"))
        .collect();
    write_lines(table.row_count(), &SYNTAX, writer, |line, row| {
        match table
            .kind_index(row)
            .and_then(|kind| species_names.get(kind))
        {
            Some(name) if !name.is_empty() => line.push_text(name),
            _ => line.push_text(DEFAULT_SPECIES),
        }
        line.push_position(table.positions[row]);
        for column in &table.columns {
            line.push_values(column, row);
        }
    })
}

fn format_comment_line(table: &FrameTable) -> String {
    let cell = &table.metadata.geometry;
    let periodicity = cell
        .periodic
        .map(|is_periodic| if is_periodic { "T" } else { "F" });
    let mut line = format!(
        "Lattice=\"{}\" Origin=\"{}\" pbc=\"{}\" Properties={} frame={} step={}",
        format_numbers(cell.edges.as_flattened()),
        format_numbers(&cell.origin),
        periodicity.join(" "),
        format_properties(table),
        table.frame_index,
        table.metadata.step,
    );
    if let Some(time) = table.metadata.time {
        line += &format!(" time={time:?}");
    }
    line
}

fn format_properties(table: &FrameTable) -> String {
    let mut properties = String::from("species:S:1:pos:R:3");
    let names = sanitize_column_names(table, &["species", "pos", VELOCITY_PROPERTY]);
    for (name, column) in names.iter().zip(&table.columns) {
        let name = if name == VELOCITY_COLUMN {
            VELOCITY_PROPERTY
        } else {
            name
        };
        let type_code = if column.is_integer() { 'I' } else { 'R' };
        properties += &format!(":{name}:{type_code}:{}", column.width);
    }
    properties
}

fn format_numbers(numbers: &[f64]) -> String {
    let fields: Vec<_> = numbers.iter().map(|number| format!("{number:?}")).collect();
    fields.join(" ")
}
