//! VTKHDF 2.0: temporal poly data, with a vertex for each row and a line for each link.

use std::path::Path;

use bytemuck::Pod;
use hdf5::types::FixedAscii;
use hdf5::{Extent, Group, H5Type};
use kohort_model::{Error, Result};

use super::appender::DatasetAppender;
use super::columns::{ColumnSchema, sanitize_column_names};
use super::tables::TableSource;
use crate::column::ColumnValues;
use crate::table::FrameTable;

const ROWS_PER_CHUNK: usize = 4096;

pub(super) fn write_tables(source: &TableSource, path: &Path) -> Result<()> {
    let file = hdf5::File::with_options()
        .with_fapl(|access| access.file_locking(false))
        .create(path)?;
    write_root_group(source, file.create_group("VTKHDF")?)?;
    file.flush()?;
    Ok(file.close()?)
}

fn write_root_group(source: &TableSource, root: Group) -> Result<()> {
    root.new_attr_builder()
        .with_data(&[2_i64, 0])
        .create("Version")?;
    let data_type = FixedAscii::<8>::from_ascii("PolyData").map_err(Error::from_library)?;
    root.new_attr::<FixedAscii<8>>()
        .create("Type")?
        .write_scalar(&data_type)?;
    let (_, times) = source.timeline.clock()?;
    root.create_group("Steps")?
        .new_attr::<i64>()
        .create("NSteps")?
        .write_scalar(&(times.len() as i64))?;

    let mut writer = PolyDataWriter {
        root,
        appender: DatasetAppender::default(),
    };
    writer.append_rows("Steps/Values", 1, &times)?;
    let mut schema = ColumnSchema::default();
    for table in source.read_tables()? {
        let table = table?.with_tensor_components();
        schema.validate_table(&table)?;
        writer.write_step(&table)?;
    }
    writer.appender.finish()
}

struct PolyDataWriter {
    root: Group,
    appender: DatasetAppender,
}

impl PolyDataWriter {
    fn write_step(&mut self, table: &FrameTable) -> Result<()> {
        let part_index = self.append_rows("NumberOfPoints", 1, &[table.row_count() as i64])?;
        self.append_rows("Steps/PartOffsets", 1, &[part_index])?;
        self.append_rows("Steps/NumberOfParts", 1, &[1_i64])?;
        self.write_points(table)?;
        self.write_cells(table, part_index)
    }

    fn write_points(&mut self, table: &FrameTable) -> Result<()> {
        let point_offset = self.append_rows("Points", 3, table.positions.as_flattened())?;
        self.append_rows("Steps/PointOffsets", 1, &[point_offset])?;
        for (column, name) in table.columns.iter().zip(sanitize_column_names(table, &[])) {
            let path = format!("PointData/{name}");
            let offset = match &column.values {
                ColumnValues::Integer(values) => self.append_rows(&path, column.width, values)?,
                ColumnValues::Real(values) => self.append_rows(&path, column.width, values)?,
            };
            self.append_rows(&format!("Steps/PointDataOffsets/{name}"), 1, &[offset])?;
        }
        Ok(())
    }

    fn write_cells(&mut self, table: &FrameTable, part_index: i64) -> Result<()> {
        let vertex_ids = (0..table.row_count() as i64).collect();
        let line_ids = table
            .links
            .as_flattened()
            .iter()
            .map(|&row| i64::from(row))
            .collect();
        // The format prescribes this order of the offsets.
        let topologies: [(&str, Vec<i64>, i64); 4] = [
            ("Vertices", vertex_ids, 1),
            ("Lines", line_ids, 2),
            ("Polygons", Vec::new(), 1),
            ("Strips", Vec::new(), 1),
        ];
        let mut cell_offsets = Vec::new();
        let mut id_offsets = Vec::new();
        for (topology, point_ids, points_per_cell) in topologies {
            let mut append_values =
                |name, values: &[i64]| self.append_rows(&format!("{topology}/{name}"), 1, values);
            let cell_count = point_ids.len() as i64 / points_per_cell;
            append_values("NumberOfCells", &[cell_count])?;
            append_values("NumberOfConnectivityIds", &[point_ids.len() as i64])?;
            id_offsets.push(append_values("Connectivity", &point_ids)?);
            let offsets: Vec<_> = (0..=cell_count)
                .map(|cell| cell * points_per_cell)
                .collect();
            // Each earlier part has one more offset than it has cells.
            cell_offsets.push(append_values("Offsets", &offsets)? - part_index);
        }
        self.append_rows("Steps/CellOffsets", cell_offsets.len(), &cell_offsets)?;
        self.append_rows("Steps/ConnectivityIdOffsets", id_offsets.len(), &id_offsets)?;
        Ok(())
    }

    /// Appends rows of `width` values to the dataset at `path`, which is created on first use, and
    /// returns its previous number of rows.
    fn append_rows<T: H5Type + Pod>(
        &mut self,
        path: &str,
        width: usize,
        values: &[T],
    ) -> Result<i64> {
        let create_dataset = || {
            let mut chunk_shape = vec![ROWS_PER_CHUNK];
            let mut extents = vec![Extent::resizable(0)];
            if width != 1 {
                chunk_shape.push(width);
                extents.push(Extent::from(width));
            }
            let builder = self.root.new_dataset::<T>().chunk(chunk_shape);
            Ok(builder.shape(extents).create(path)?)
        };
        Ok(self.appender.append_rows(path, values, create_dataset)? as i64)
    }
}
