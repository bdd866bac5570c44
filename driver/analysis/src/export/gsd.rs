//! GSD with HOOMD's schema.

use std::io::{Seek, Write};

use kohort_core::point::{add, cross, dot, narrow, scale, sub, widen};
use kohort_model::Result;
use kohort_model::field_schema::FieldShape;
use kohort_model::record::CellGeometry;

use super::columns::sanitize_column_names;
use super::gsd_file::GsdWriter;
use super::tables::TableSource;
use crate::column::{
    Column, ColumnValues, KIND_COLUMN, MASS_COLUMN, RADIUS_COLUMN, VELOCITY_COLUMN,
};
use crate::table::FrameTable;

/// Writes the tables of `source`, whose last column must hold the colours.
pub(super) fn write_tables(source: &TableSource, writer: &mut (impl Write + Seek)) -> Result<()> {
    let mut file = GsdWriter::new(writer)?;
    let (steps, times) = source.timeline.clock()?;
    for ((table, step), time) in source.read_tables()?.zip(steps).zip(times) {
        let mut table = table?;
        let hoomd_box = HoomdBox::from_cell(&table.metadata.geometry);
        if let Some((_colours, columns)) = table.columns.split_last_mut() {
            for column in columns {
                hoomd_box.rotate_column(column);
            }
        }
        let table = table.with_tensor_components();
        file.write_chunk("configuration/step", 1, &[step.max(0) as u64])?;
        file.write_chunk("log/time", 1, &[time])?;
        file.write_chunk(
            "configuration/box",
            1,
            &hoomd_box.parameters.map(|x| x as f32),
        )?;
        file.write_chunk("log/centre", 1, &hoomd_box.centre)?;
        write_positions(&mut file, &table, &hoomd_box)?;
        write_columns(&mut file, &table)?;
        write_bonds(&mut file, &table.links)?;
        file.end_frame();
    }
    file.finish()
}

fn write_positions(
    file: &mut GsdWriter<impl Write + Seek>,
    table: &FrameTable,
    hoomd_box: &HoomdBox,
) -> Result<()> {
    file.write_chunk("particles/N", 1, &[u32::try_from(table.row_count())?])?;
    let positions: Vec<_> = table
        .positions
        .iter()
        .map(|&position| hoomd_box.rotate_vector(sub(position, hoomd_box.centre)))
        .collect();
    file.write_chunk("particles/position", 3, positions.as_flattened())
}

/// Writes each column to its chunk of the schema, or else under `log/particles`.
fn write_columns(file: &mut GsdWriter<impl Write + Seek>, table: &FrameTable) -> Result<()> {
    let names = sanitize_column_names(table, &["Color"]);
    let colour_index = table.columns.len() - 1;
    for (index, (column, name)) in table.columns.iter().zip(names).enumerate() {
        let log_name = format!("log/particles/{name}");
        match (column.name.as_str(), &column.values) {
            (_, ColumnValues::Real(colours)) if index == colour_index => {
                file.write_chunk("log/particles/Color", 3, colours)?;
            }
            (RADIUS_COLUMN, ColumnValues::Real(radii)) => {
                let diameters: Vec<_> = radii.iter().map(|radius| 2.0 * radius).collect();
                file.write_chunk("particles/diameter", 1, &diameters)?;
            }
            (VELOCITY_COLUMN, ColumnValues::Real(velocities)) => {
                file.write_chunk("particles/velocity", 3, velocities)?;
            }
            (MASS_COLUMN, ColumnValues::Real(masses)) => {
                file.write_chunk("particles/mass", 1, masses)?
            }
            (KIND_COLUMN, ColumnValues::Integer(kinds)) => {
                let type_ids: Vec<_> = kinds.iter().map(|&kind| kind as u32).collect();
                file.write_strings("particles/types", &table.kind_names)?;
                file.write_chunk("particles/typeid", 1, &type_ids)?;
            }
            (_, ColumnValues::Integer(values)) => {
                file.write_chunk(&log_name, column.width, values)?
            }
            (_, ColumnValues::Real(values)) => file.write_chunk(&log_name, column.width, values)?,
        }
    }
    Ok(())
}

fn write_bonds(file: &mut GsdWriter<impl Write + Seek>, links: &[[u32; 2]]) -> Result<()> {
    file.write_chunk("bonds/N", 1, &[links.len() as u32])?;
    file.write_strings("bonds/types", &["link".into()])?;
    file.write_chunk("bonds/typeid", 1, &vec![0_u32; links.len()])?;
    file.write_chunk("bonds/group", 2, links.as_flattened())
}

/// A cell in HOOMD's convention: centred on the origin, with its first edge along x and its second
/// in the xy plane.
struct HoomdBox {
    centre: [f64; 3],
    axes: [[f64; 3]; 3],
    /// Lx, Ly, Lz and the tilt factors xy, xz and yz.
    parameters: [f64; 6],
}

impl HoomdBox {
    fn from_cell(cell: &CellGeometry) -> Self {
        let [a, b, c] = cell.edges;
        let x = normalize_vector(a).unwrap_or([1.0, 0.0, 0.0]);
        let z = normalize_vector(cross(a, b)).unwrap_or([0.0, 0.0, 1.0]);
        let y = cross(z, x);
        // The box must be right-handed, and a reversed edge spans the same lattice.
        let third_edge = scale(c, dot(c, z).signum());
        let [lx, ly, lz] = [dot(a, x), dot(b, y), dot(third_edge, z)]
            .map(|length| if length > 0.0 { length } else { 1.0 });
        let xy = dot(b, x) / ly;
        let xz = dot(third_edge, x) / lz;
        let yz = dot(third_edge, y) / lz;
        Self {
            centre: add(cell.origin, scale(add(add(a, b), c), 0.5)),
            axes: [x, y, z],
            parameters: [lx, ly, lz, xy, xz, yz],
        }
    }

    fn rotate_vector(&self, vector: [f64; 3]) -> [f32; 3] {
        narrow(self.axes.map(|axis| dot(axis, vector)))
    }

    fn rotate_matrix(&self, rows: [[f32; 3]; 3]) -> [[f32; 3]; 3] {
        let apply_matrix = |axis| rows.map(|row| dot(widen(row), axis));
        let columns = self.axes.map(|axis| self.rotate_vector(apply_matrix(axis)));
        [0, 1, 2].map(|row| columns.map(|column| column[row]))
    }

    /// Expresses the vectors or tensors of `column` in the axes of the box.
    fn rotate_column(&self, column: &mut Column) {
        let shape = column.shape();
        let ColumnValues::Real(values) = &mut column.values else {
            return;
        };
        match shape {
            FieldShape::Scalar => {}
            FieldShape::Vector => {
                for vector in values.as_chunks_mut().0 {
                    *vector = self.rotate_vector(widen(*vector));
                }
            }
            FieldShape::SymmetricTensor => {
                for tensor in values.as_chunks_mut().0 {
                    let [xx, yy, zz, xy, xz, yz] = *tensor;
                    let [x, y, z] = self.rotate_matrix([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]);
                    *tensor = [x[0], y[1], z[2], x[1], x[2], y[2]];
                }
            }
            FieldShape::Matrix => {
                for rows in values.as_chunks_mut().0.as_chunks_mut().0 {
                    *rows = self.rotate_matrix(*rows);
                }
            }
        }
    }
}

/// Returns the unit vector along `vector`, unless that is zero.
fn normalize_vector(vector: [f64; 3]) -> Option<[f64; 3]> {
    match dot(vector, vector).sqrt() {
        0.0 => None,
        length => Some(scale(vector, 1.0 / length)),
    }
}
