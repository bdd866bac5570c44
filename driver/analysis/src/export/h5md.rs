//! A generic H5MD trajectory, for atoms or for a subset of a result.

use std::path::Path;

use bytemuck::Pod;
use hdf5::H5Type;
use kohort_formats::hdf::h5md::{H5mdWriter, PARTICLES, filter_mdanalysis_unit, write_frames};
use kohort_formats::result::{OutlierDatasets, write_periodicity};
use kohort_model::field_schema::{BOX_ELEMENT, POSITION_ELEMENT, find_field};
use kohort_model::{Result, ensure};

use super::appender::DatasetAppender;
use super::columns::{ColumnSchema, sanitize_column_names};
use super::tables::TableSource;
use crate::column::ColumnValues;
use crate::table::FrameTable;

const RESERVED_NAMES: [&str; 2] = [POSITION_ELEMENT, BOX_ELEMENT];

pub(super) fn write_tables(source: &TableSource, path: &Path) -> Result<()> {
    let (steps, times) = source.timeline.clock()?;
    let run_metadata = source.run_metadata();
    let time_unit = run_metadata.units.time.as_deref();
    let file = H5mdWriter::create(path, source.read_periodicity()?, &steps, &times, time_unit)?;
    write_periodicity(&file, &source.timeline.periodic)?;
    if source.has_outliers() {
        write_outliers(source, &file)?;
    }

    let mut writer = ElementWriter {
        file: &file,
        appender: DatasetAppender::default(),
        length_unit: filter_mdanalysis_unit(run_metadata.units.length.as_deref()),
    };
    let mut schema = ColumnSchema::default();
    let mut first_row_count = None;
    for (index, table) in source.read_tables()?.enumerate() {
        let table = table?;
        schema.validate_table(&table)?;
        let expected_row_count = *first_row_count.get_or_insert(table.row_count());
        ensure!(
            table.row_count() == expected_row_count,
            "frame {} has {} atoms, but the first frame has {expected_row_count}, and .h5md needs \
             a constant number; use .extxyz or .gsd",
            table.frame_index,
            table.row_count()
        );
        writer.write_frame(&table)?;
        if index == 0 {
            writer.link_observables(&table)?;
        }
    }
    writer.appender.finish()?;
    file.close()
}

fn write_outliers(source: &TableSource, file: &H5mdWriter) -> Result<()> {
    let max_count = source.timeline.max_outlier_count;
    let datasets = OutlierDatasets::create(file, source.run_metadata(), max_count)?;
    let mut total_counts = Vec::new();
    let mut stored_counts = Vec::new();
    for (index, frame) in source.read_outliers().enumerate() {
        let (total_count, outliers) = frame?;
        datasets.write_outliers(index, &outliers)?;
        total_counts.push(total_count);
        stored_counts.push(outliers.id.len() as u64);
    }
    write_frames(&datasets.total_count, 0, &total_counts)?;
    write_frames(&datasets.stored_count, 0, &stored_counts)
}

/// Writes the time-dependent elements of the particle group.
struct ElementWriter<'a> {
    file: &'a H5mdWriter,
    appender: DatasetAppender,
    length_unit: Option<&'a str>,
}

impl ElementWriter<'_> {
    fn write_frame(&mut self, table: &FrameTable) -> Result<()> {
        let row_count = table.row_count();
        let cell = table.metadata.geometry;
        let positions = table.positions.as_flattened();
        self.append_frame(
            POSITION_ELEMENT,
            &[row_count, 3],
            self.length_unit,
            positions,
        )?;
        self.append_frame(
            "box/edges",
            &[3, 3],
            self.length_unit,
            cell.edges.as_flattened(),
        )?;
        self.append_frame("box/origin", &[3], self.length_unit, &cell.origin)?;
        let names = sanitize_column_names(table, &RESERVED_NAMES);
        for (column, name) in table.columns.iter().zip(names) {
            let shape = &[&[row_count], column.shape().dimensions()].concat();
            let mut unit = column.unit.as_deref();
            if find_field(&name).is_some_and(|field| field.has_parsed_unit) {
                unit = filter_mdanalysis_unit(unit);
            }
            match &column.values {
                ColumnValues::Integer(values) => self.append_frame(&name, shape, unit, values)?,
                ColumnValues::Real(values) => self.append_frame(&name, shape, unit, values)?,
            }
        }
        Ok(())
    }

    /// Links the scalar columns into `observables`, from which MDAnalysis reads them.
    fn link_observables(&self, table: &FrameTable) -> Result<()> {
        let names = sanitize_column_names(table, &RESERVED_NAMES);
        let observables = self.file.require_group("observables")?;
        for (column, name) in table.columns.iter().zip(names) {
            if column.width == 1 && !observables.link_exists(&name) {
                observables.link_hard(&format!("/{PARTICLES}/{name}"), &name)?;
            }
        }
        Ok(())
    }

    /// Appends one frame to the element `name`, which is created on first use.
    fn append_frame<T: H5Type + Pod>(
        &mut self,
        name: &str,
        shape: &[usize],
        unit: Option<&str>,
        values: &[T],
    ) -> Result<()> {
        let create_dataset = || {
            self.file
                .create_element::<T>(&format!("{PARTICLES}/{name}"), shape, unit)
        };
        self.appender.append_rows(name, values, create_dataset)?;
        Ok(())
    }
}
