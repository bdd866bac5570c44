//! A frame of neurons or of atoms, as rows with named columns.

use kohort_formats::result::ResultReader;
use kohort_model::Result;
use kohort_model::field_schema::{FieldId, StoredType};
use kohort_model::record::{Field, FrameMetadata, Record, RunMetadata};
use rayon::prelude::*;

use crate::column::{
    COUNT_COLUMN, Column, ColumnValues, ID_COLUMN, KIND_COLUMN, MASS_COLUMN, NEURON_COLUMN,
    VELOCITY_COLUMN,
};
use crate::flow::derive_flow_columns;
use crate::links::find_visible_links;

/// The number of frames from which the value ranges of a run are estimated.
const MAX_SAMPLED_FRAMES: usize = 9;

/// The neurons or the atoms of one frame.
#[derive(Clone, Debug, Default)]
pub struct FrameTable {
    /// The index of the frame in the result.
    pub frame_index: usize,
    /// The step, time and cell of the frame.
    pub metadata: FrameMetadata,
    /// The position of each row.
    pub positions: Vec<[f64; 3]>,
    /// The other quantities. The column `neuron` has a neuron's own index, or an atom's winner.
    pub columns: Vec<Column>,
    /// The pairs of rows to connect with a line.
    pub links: Vec<[u32; 2]>,
    /// The names that the column `kind` indexes; empty unless the rows are atoms with kinds.
    pub kind_names: Vec<String>,
}

impl FrameTable {
    /// Creates the table of all neurons of `record`, including lost ones, without links.
    pub fn from_neurons(run_metadata: &RunMetadata, frame_index: usize, record: &Record) -> Self {
        let mut table = Self {
            frame_index,
            metadata: record.metadata.clone(),
            positions: record.position.clone(),
            ..Self::default()
        };
        table.add_integer_column(NEURON_COLUMN, 0..record.count.len() as i64);
        table.add_integer_column(COUNT_COLUMN, record.count.iter().map(|&count| count as i64));
        for field in &record.fields {
            table.add_field(run_metadata, record, field);
        }
        table
    }

    /// Creates the table of the stored outliers of `record`.
    pub fn from_outliers(run_metadata: &RunMetadata, frame_index: usize, record: &Record) -> Self {
        let outliers = &record.outliers;
        let mut table = Self {
            frame_index,
            metadata: FrameMetadata {
                atom_count: outliers.position.len() as u64,
                ..record.metadata.clone()
            },
            positions: outliers.position.clone(),
            ..Self::default()
        };
        table.add_integer_column(ID_COLUMN, outliers.id.iter().copied());
        let neurons = outliers.neuron.iter().map(|&neuron| neuron.into());
        table.add_integer_column(NEURON_COLUMN, neurons);
        for (name, width, values) in [
            (VELOCITY_COLUMN, 3, outliers.velocity.as_flattened()),
            (MASS_COLUMN, 1, &outliers.mass),
        ] {
            let values = ColumnValues::Real(values.to_vec());
            table.add_column(name, run_metadata.unit(name).as_deref(), width, values);
        }
        table
    }

    /// Replaces each tensor with a scalar column for each component, since programs disagree on
    /// their order. A property that has a component's name keeps it.
    pub fn with_tensor_components(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if let Some(mut components) = self.columns[index].split_tensor() {
                for component in &mut components {
                    component.name = self.find_unused_name(&component.name);
                }
                self.columns.splice(index..=index, components);
            }
        }
        self
    }

    /// Adds the visible links to the table that [`Self::from_neurons`] created from `record`.
    pub fn with_links(self, run_metadata: &RunMetadata, record: &Record) -> Result<Self> {
        let links = find_visible_links(&run_metadata.lattice()?, record)?;
        Ok(Self { links, ..self })
    }

    /// Reads the neurons of an evenly spaced sample of `frame_indices`, with tensors by component.
    pub fn sample_frames(reader: &ResultReader, frame_indices: &[usize]) -> Result<Vec<Self>> {
        let sample_count = frame_indices.len().min(MAX_SAMPLED_FRAMES);
        let read_sample = |sample_index: usize| {
            let offset = sample_index * (frame_indices.len() - 1) / (sample_count - 1).max(1);
            let frame_index = frame_indices[offset];
            let record = reader.read_record(frame_index)?;
            let table = Self::from_neurons(reader.run_metadata(), frame_index, &record);
            Ok(table.with_tensor_components())
        };
        (0..sample_count).into_par_iter().map(read_sample).collect()
    }

    /// The number of neurons or atoms.
    pub fn row_count(&self) -> usize {
        self.positions.len()
    }

    /// Appends a column. Underscores are appended to a `name` that is already in use.
    pub(crate) fn add_column(
        &mut self,
        name: &str,
        unit: Option<&str>,
        width: usize,
        values: ColumnValues,
    ) {
        let name = self.find_unused_name(name);
        self.columns.push(Column::new(&name, unit, width, values));
    }

    fn find_unused_name(&self, name: &str) -> String {
        let mut name = name.to_owned();
        while self.column(&name).is_some() {
            name.push('_');
        }
        name
    }

    /// Appends `field` of `record`, and the columns that are derived from it.
    fn add_field(&mut self, run_metadata: &RunMetadata, record: &Record, field: &Field) {
        let descriptor = run_metadata.find_descriptor(&field.name);
        let unit = run_metadata.unit(&field.name);
        let values = match descriptor.map(|descriptor| descriptor.stored_type) {
            Some(StoredType::Integer) => {
                ColumnValues::from_integers(field.values.iter().map(|&value| value as i64))
            }
            _ => ColumnValues::Real(field.values.clone()),
        };
        self.add_column(&field.name, unit.as_deref(), field.width, values);

        if descriptor.is_some_and(|descriptor| descriptor.id == FieldId::VelocityGradient) {
            let dimension = record.input_state.dimension.unwrap_or(3).into();
            for column in derive_flow_columns(&field.values, unit.as_deref(), dimension) {
                // A property with the same name replaces it.
                if record.field(&column.name).is_none() {
                    self.columns.push(column);
                }
            }
        }
    }

    /// Appends a column of counts or indices.
    pub(crate) fn add_integer_column(&mut self, name: &str, values: impl Iterator<Item = i64>) {
        self.add_column(name, None, 1, ColumnValues::from_integers(values));
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Keeps the rows whose neuron index satisfies `predicate`, and the links between them.
    pub(crate) fn retain_by_neuron(&mut self, predicate: impl Fn(usize) -> bool) {
        let Some(neurons) = self.column(NEURON_COLUMN) else {
            return;
        };
        let rows: Vec<_> = (0..self.row_count())
            .filter(|&row| predicate(neurons.scalar_value(row) as usize))
            .collect();
        if rows.len() == self.row_count() {
            return;
        }
        let mut new_rows = vec![None; self.row_count()];
        for (new_row, &old_row) in (0..).zip(&rows) {
            new_rows[old_row] = Some(new_row);
        }
        let remap_link = |&[a, b]: &[u32; 2]| Some([new_rows[a as usize]?, new_rows[b as usize]?]);
        self.links = self.links.iter().filter_map(remap_link).collect();
        self.positions = rows.iter().map(|&row| self.positions[row]).collect();
        for column in &mut self.columns {
            column.select_rows(&rows);
        }
    }

    /// Returns the index into [`Self::kind_names`] of `row`, if it is an atom with a kind.
    pub(crate) fn kind_index(&self, row: usize) -> Option<usize> {
        if self.kind_names.is_empty() {
            return None;
        }
        Some(self.column(KIND_COLUMN)?.scalar_value(row) as usize)
    }
}
