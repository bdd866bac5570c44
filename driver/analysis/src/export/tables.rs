//! The sequence of tables that an export writes.

use kohort_formats::result::{ResultReader, Timeline};
use kohort_model::execution::SimdLevel;
use kohort_model::record::{Field, Outliers, Record, RunMetadata};
use kohort_model::{FormatVersion, Result, usage};

use super::options::{ExportOptions, RowKind};
use crate::batches::map_frames_parallel;
use crate::colour::{compute_global_range, map_colours, select_default_column};
use crate::column::{ColumnValues, NEURON_COLUMN, gather_rows};
use crate::replay::{TrajectoryReplay, find_replay_input};
use crate::table::FrameTable;

const COLOUR_COLUMN: &str = "color";

/// Produces one table for each selected frame. Tables of neurons all have the same columns.
pub(super) struct TableSource<'a> {
    reader: &'a ResultReader,
    options: &'a ExportOptions,
    frame_indices: &'a [usize],
    simd: SimdLevel,
    pub timeline: Timeline,
    includes_lost_neurons: bool,
    includes_links: bool,
    colour_scale: Option<ColourScale>,
}

/// The field and the range from which [`COLOUR_COLUMN`] is computed.
struct ColourScale {
    field_name: String,
    range: [f64; 2],
}

impl<'a> TableSource<'a> {
    pub fn new(
        reader: &'a ResultReader,
        options: &'a ExportOptions,
        frame_indices: &'a [usize],
        simd: SimdLevel,
    ) -> Result<Self> {
        let neuron_count = reader.run_metadata().neuron_count();
        if let Some(&max_index) = options.neuron_indices.last()
            && max_index as usize >= neuron_count
        {
            return Err(usage!(
                "there is no neuron {max_index}; the result has neurons 0 to {}",
                neuron_count - 1
            ));
        }
        Ok(Self {
            reader,
            options,
            frame_indices,
            simd,
            timeline: reader.timeline(frame_indices.iter().copied())?,
            includes_lost_neurons: true,
            includes_links: false,
            colour_scale: None,
        })
    }

    /// Omits lost neurons, which a visualization program would otherwise draw.
    pub fn without_lost_neurons(mut self) -> Self {
        self.includes_lost_neurons = false;
        self
    }

    /// Adds the links between neurons.
    pub fn with_links(mut self) -> Self {
        self.includes_links = true;
        self
    }

    /// Adds [`COLOUR_COLUMN`] as the last column. An atom has the colour of its winner.
    pub fn with_colours(mut self) -> Result<Self> {
        let samples = FrameTable::sample_frames(self.reader, self.frame_indices)?;
        let default_name = samples.last().map(select_default_column);
        let requested_name = self.options.colour_field.as_deref();
        let field_name = requested_name.or(default_name).unwrap_or_default();
        let first_index = self.frame_indices[0];
        let mut first_record = self.reader.read_record(first_index)?;
        first_record.fields = self.complete_fields(&first_record);
        let columns = FrameTable::from_neurons(self.run_metadata(), first_index, &first_record)
            .with_tensor_components()
            .columns;
        let available_names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        if !available_names.contains(&field_name) {
            return Err(usage!(
                "the result has no field `{field_name}`; it has {}",
                available_names.join(", ")
            ));
        }
        self.colour_scale = Some(ColourScale {
            field_name: field_name.into(),
            range: compute_global_range(&samples, field_name).unwrap_or_default(),
        });
        Ok(self)
    }

    pub fn run_metadata(&self) -> &'a RunMetadata {
        self.reader.run_metadata()
    }

    /// Reads which axes are periodic in the first selected frame.
    pub fn read_periodicity(&self) -> Result<[bool; 3]> {
        let first_frame = self.reader.read_metadata(self.frame_indices[0])?;
        Ok(first_frame.metadata.geometry.periodic)
    }

    /// Returns the tables, in the order of the frames.
    pub fn read_tables(&self) -> Result<Box<dyn Iterator<Item = Result<FrameTable>> + '_>> {
        if self.options.row_kind == RowKind::Neurons {
            let create_table = |frame_index, record| self.create_table(frame_index, record, None);
            let tables = map_frames_parallel(self.reader, self.frame_indices, create_table);
            return Ok(Box::new(tables));
        }
        let input = find_replay_input(self.reader)?;
        let mut replay = TrajectoryReplay::open(self.run_metadata(), input, self.simd)?;
        Ok(Box::new(self.frame_indices.iter().map(
            move |&frame_index| {
                let record = self.reader.read_record(frame_index)?;
                self.create_table(frame_index, record, Some(&mut replay))
            },
        )))
    }

    /// Whether the rows are neurons of a result that has outliers beside them.
    pub fn has_outliers(&self) -> bool {
        self.options.row_kind == RowKind::Neurons
            && self.run_metadata().format_version > FormatVersion::V1
    }

    /// Returns for each frame its total number of outliers, and the stored ones of the selected
    /// neurons.
    pub fn read_outliers(&self) -> impl Iterator<Item = Result<(u64, Outliers)>> {
        self.frame_indices.iter().map(|&frame_index| {
            let mut record = self.reader.read_metadata(frame_index)?;
            if record.metadata.stored_outlier_count > 0 {
                record = self.reader.read_record(frame_index)?;
            }
            let outliers = self.select_outliers(&record.outliers);
            Ok((record.metadata.outlier_count, outliers))
        })
    }

    fn select_outliers(&self, outliers: &Outliers) -> Outliers {
        let neurons = &self.options.neuron_indices;
        let rows: Vec<_> = (0..outliers.neuron.len())
            .filter(|&row| neurons.is_empty() || neurons.contains(&outliers.neuron[row]))
            .collect();
        Outliers {
            position: gather_rows(&outliers.position, &rows, 1),
            velocity: gather_rows(&outliers.velocity, &rows, 1),
            mass: gather_rows(&outliers.mass, &rows, 1),
            id: gather_rows(&outliers.id, &rows, 1),
            neuron: gather_rows(&outliers.neuron, &rows, 1),
        }
    }

    fn create_table(
        &self,
        frame_index: usize,
        mut record: Record,
        replay: Option<&mut TrajectoryReplay>,
    ) -> Result<FrameTable> {
        record.fields = self.complete_fields(&record);
        let neuron_table = FrameTable::from_neurons(self.run_metadata(), frame_index, &record);
        let neuron_colours = self.colour_scale.as_ref().map(|scale| {
            let table = neuron_table.clone().with_tensor_components();
            map_colours(&table, &scale.field_name, scale.range)
        });
        let mut table = match replay {
            Some(replay) => {
                let atoms = replay.select_atoms(frame_index, &record, None)?;
                replay.create_atom_table(atoms, &record)?
            }
            None if self.includes_links => neuron_table.with_links(self.run_metadata(), &record)?,
            None => neuron_table,
        };
        if !self.includes_lost_neurons {
            table.retain_by_neuron(|neuron| record.count[neuron] > 0);
        }
        let selected_neurons = &self.options.neuron_indices;
        if !selected_neurons.is_empty() {
            table.retain_by_neuron(|neuron| selected_neurons.contains(&(neuron as u32)));
        }
        if let Some(neuron_colours) = neuron_colours {
            add_colour_column(&mut table, &neuron_colours);
        }
        Ok(table)
    }

    /// Returns every field of the timeline, filled with NaN if `record` lacks it.
    fn complete_fields(&self, record: &Record) -> Vec<Field> {
        let create_field = |&(ref name, width): &(String, usize)| Field {
            name: name.clone(),
            width,
            values: match record.field(name) {
                Some(values) => values.to_vec(),
                None => vec![f32::NAN; width * record.count.len()],
            },
        };
        self.timeline.fields.iter().map(create_field).collect()
    }
}

fn add_colour_column(table: &mut FrameTable, neuron_colours: &[[f32; 3]]) {
    let Some(neurons) = table.column(NEURON_COLUMN) else {
        return;
    };
    let colours: Vec<_> = (0..table.row_count())
        .map(|row| neuron_colours[neurons.scalar_value(row) as usize])
        .collect();
    table.add_column(
        COLOUR_COLUMN,
        None,
        3,
        ColumnValues::Real(colours.into_flattened()),
    );
}
