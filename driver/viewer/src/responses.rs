//! The packets that describe a result. `types.js` defines their structure.

use kohort_analysis::colour::{
    compute_frame_range, compute_global_range, sample_colour_maps, select_default_column,
};
use kohort_analysis::density::DensitySurface;
use kohort_analysis::export::PageContent;
use kohort_analysis::{Column, ColumnValues, FrameTable, compute_median};
use kohort_core::point::sub;
use kohort_formats::result::ResultReader;
use kohort_model::Result;
use kohort_model::field_schema::{
    FieldId, POSITION_ELEMENT, SYSTEM_GRANULAR_TEMPERATURE_ELEMENT, SYSTEM_TEMPERATURE_ELEMENT,
};
use kohort_model::record::{Record, RunMetadata};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::packet::PacketBuilder;

/// The radius of an outlier over the median radius of the neurons. It is an atom's true size beside
/// neurons of 64 atoms, and stays visible beside larger ones.
const OUTLIER_RADIUS_RATIO: f64 = 0.25;

/// The state that may change while the page is open.
#[derive(Default)]
pub(crate) struct RunStatus {
    /// Increases when another run replaces the result.
    pub generation: u32,
    pub frame_count: usize,
    pub is_growing: bool,
    pub zoom_unavailable_reason: Option<String>,
    pub warning: Option<String>,
}

pub(crate) fn encode_status(status: &RunStatus) -> Vec<u8> {
    PacketBuilder::default().finish(&json!({
        "edition": status.generation,
        "frames": status.frame_count,
        "growing": status.is_growing,
        "noZoom": status.zoom_unavailable_reason,
        "note": status.warning,
    }))
}

/// Encodes what all frames have in common, and their timeline from `timeline_offset` on.
pub(crate) fn encode_run(content: &PageContent, timeline_offset: usize) -> Result<Vec<u8>> {
    let reader = content.reader;
    let run_metadata = reader.run_metadata();
    let samples = FrameTable::sample_frames(reader, content.frame_indices)?;
    let last_frame = reader.read_metadata(reader.frame_count().saturating_sub(1))?;
    let timeline = (content.frame_indices.iter().skip(timeline_offset))
        .map(|&frame_index| describe_timeline_entry(reader, frame_index))
        .collect::<Result<Vec<_>>>()?;
    let is_granular = |table: &FrameTable| table.metadata.system_granular_temperature.is_some();
    let plotted_element = if samples.iter().any(is_granular) {
        SYSTEM_GRANULAR_TEMPERATURE_ELEMENT
    } else {
        SYSTEM_TEMPERATURE_ELEMENT
    };
    let mut packet = PacketBuilder::default();
    let header = json!({
        "name": content.title,
        "shift": run_metadata.shift,
        "flat": last_frame.input_state.dimension == Some(2),
        "units": {
            "length": run_metadata.unit(POSITION_ELEMENT),
            "time": run_metadata.units.time,
        },
        "plot": { "name": plotted_element, "unit": run_metadata.unit(plotted_element) },
        "fields": describe_fields(&samples),
        "bestField": samples.last().map(select_default_column),
        "colourMaps": add_colour_maps(&mut packet),
        "level": content.surface_level,
        "timeline": timeline,
    });
    Ok(packet.finish(&header))
}

fn describe_timeline_entry(reader: &ResultReader, frame_index: usize) -> Result<Value> {
    let metadata = reader.read_metadata(frame_index)?.metadata;
    Ok(json!({
        "frame": frame_index,
        "step": metadata.step,
        "time": metadata.time,
        "temperature": metadata.any_temperature(),
    }))
}

/// Describes each column that any of `samples` has, with its range over all of them.
fn describe_fields(samples: &[FrameTable]) -> Vec<Value> {
    let mut names = Vec::new();
    let mut fields = Vec::new();
    for column in samples.iter().flat_map(|table| &table.columns) {
        if !names.contains(&&column.name) {
            names.push(&column.name);
            fields.push(describe_column(
                column,
                compute_global_range(samples, &column.name),
            ));
        }
    }
    fields
}

fn describe_column(column: &Column, range: Option<[f64; 2]>) -> Value {
    json!({
        "name": column.name,
        "unit": column.unit,
        "width": column.width,
        "isTensorComponent": column.is_tensor_component,
        "range": range,
    })
}

/// Appends the colours of each colour map, and returns its name and array reference.
pub(crate) fn add_colour_maps(packet: &mut PacketBuilder) -> Vec<Value> {
    let mut maps = Vec::new();
    for (name, colours) in sample_colour_maps() {
        maps.push(json!([name, packet.add_array(colours.as_flattened())]));
    }
    maps
}

/// Encodes the neurons of `record`, with their links and its outliers.
pub(crate) fn encode_neurons(
    run_metadata: &RunMetadata,
    frame_index: usize,
    record: &Record,
    shift: [f64; 3],
) -> Result<Vec<u8>> {
    let neurons = FrameTable::from_neurons(run_metadata, frame_index, record)
        .with_tensor_components()
        .with_links(run_metadata, record)?;
    let mut packet = PacketBuilder::default();
    let mut header = add_table(&mut packet, &neurons, shift, None);
    let outliers = FrameTable::from_outliers(run_metadata, frame_index, record);
    if outliers.row_count() > 0 {
        let radius = compute_outlier_radius(record);
        header["outliers"] = add_table(&mut packet, &outliers, shift, Some(radius));
    }
    Ok(packet.finish(&header))
}

/// Computes the radius with which the outliers of `record` are drawn.
fn compute_outlier_radius(record: &Record) -> f64 {
    let radii = record.field(FieldId::Radius.name()).unwrap_or_default();
    let radii = radii.iter().map(|&radius| f64::from(radius));
    let median_radius = compute_median(radii.filter(|&radius| radius > 0.0));
    OUTLIER_RADIUS_RATIO * median_radius.unwrap_or_default()
}

/// Encodes the rows of `table`. Atoms have no radius column, and are drawn with `atom_radius`.
pub(crate) fn encode_table(
    table: &FrameTable,
    shift: [f64; 3],
    atom_radius: Option<f64>,
) -> Vec<u8> {
    let mut packet = PacketBuilder::default();
    let header = add_table(&mut packet, table, shift, atom_radius);
    packet.finish(&header)
}

/// Appends the arrays of `table`, and returns its description.
fn add_table(
    packet: &mut PacketBuilder,
    table: &FrameTable,
    shift: [f64; 3],
    atom_radius: Option<f64>,
) -> Value {
    let ranges: Vec<_> = table
        .columns
        .par_iter()
        .map(|column| compute_frame_range(table, column))
        .collect();
    let mut columns = Vec::new();
    for (column, range) in table.columns.iter().zip(ranges) {
        let mut description = describe_column(column, range);
        description["values"] = match &column.values {
            ColumnValues::Integer(values) => {
                let values: Vec<_> = values.iter().map(|&value| value as f64).collect();
                packet.add_array(&values)
            }
            ColumnValues::Real(values) => packet.add_array(values),
        };
        columns.push(description);
    }
    let cell = table.metadata.geometry;
    json!({
        "atoms": table.metadata.atom_count,
        "atomRadius": atom_radius,
        "cell": {
            "origin": sub(cell.origin, shift),
            "edges": cell.edges,
            "periodic": cell.periodic,
        },
        "position": packet.add_points(&table.positions, shift),
        "columns": columns,
        "links": packet.add_array(table.links.as_flattened()),
        "kinds": table.kind_names,
    })
}

pub(crate) fn encode_density_surface(
    record: &Record,
    shift: [f64; 3],
    level: f64,
) -> Result<Vec<u8>> {
    let surface = DensitySurface::from_record(record, level)?;
    Ok(encode_mesh(
        &surface.vertices,
        &surface.triangles,
        &surface.vertex_neurons,
        shift,
    ))
}

/// Encodes a mesh. Unless `vertex_rows` is empty, each vertex has the colour of its table row.
pub(crate) fn encode_mesh(
    vertices: &[[f64; 3]],
    triangles: &[[u32; 3]],
    vertex_rows: &[u32],
    shift: [f64; 3],
) -> Vec<u8> {
    let mut packet = PacketBuilder::default();
    let header = json!({
        "vertices": packet.add_points(vertices, shift),
        "triangles": packet.add_array(triangles.as_flattened()),
        "rows": packet.add_array(vertex_rows),
    });
    packet.finish(&header)
}
