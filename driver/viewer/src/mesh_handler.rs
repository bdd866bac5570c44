//! The routes of a mesh, whose points are coloured by their distance from it.

use std::path::{Path, PathBuf};

use kohort_analysis::surface::{CloudInput, NormalizedCoordinates, SampledCloud};
use kohort_analysis::{Column, ColumnValues, FrameTable};
use kohort_core::point::Bounds;
use kohort_core::surface::{Mesh, MeshEvaluator};
use kohort_formats::mesh::MeshData;
use kohort_model::execution::SimdLevel;
use kohort_model::frame::create_rectangular_edges;
use kohort_model::record::{CellGeometry, FrameMetadata};
use kohort_model::{Context, Heap, Result, ensure};
use serde_json::json;

use crate::packet::PacketBuilder;
use crate::responses::{RunStatus, add_colour_maps, encode_mesh, encode_status, encode_table};
use crate::route::{Route, RouteHandler};

const DISTANCE_COLUMN: &str = "distance";
/// A smaller sample would not determine the normalized coordinates reliably.
const MIN_SAMPLE_CAPACITY: usize = 1000;

/// Serves a mesh and a sample of its points, as a run of one frame.
pub struct MeshHandler {
    run_packet: Vec<u8>,
    frame_packet: Vec<u8>,
    surface_packet: Vec<u8>,
}

impl MeshHandler {
    /// Reads a mesh, and samples up to `max_point_count` points from `point_paths`, or from the
    /// mesh's vertices if there are no such paths.
    pub fn open(
        path: &Path,
        point_paths: &[PathBuf],
        simd: SimdLevel,
        max_point_count: usize,
    ) -> Result<Self> {
        let data = MeshData::read(path)?;
        ensure!(
            !data.triangles.is_empty(),
            "{}: the file has no faces; name the mesh first",
            path.display()
        );
        let mut input = CloudInput {
            paths: point_paths.into(),
            ..CloudInput::default()
        };
        input.read_options.simd = simd;
        if input.paths.is_empty() {
            input.paths.push(path.into());
        }
        let cloud = SampledCloud::read(&input, max_point_count.max(MIN_SAMPLE_CAPACITY), 0)?;
        let mesh = normalize_mesh(&data, &cloud.coordinates).with_context(|| path.display())?;
        let bounds = Bounds::from_points(data.positions.iter().copied());
        let table = create_distance_table(&cloud, &mesh, bounds)?;
        let shift = bounds.low;
        let point_radius =
            0.5 * cloud.coordinates.unit_length() / (table.row_count() as f64).sqrt();
        Ok(Self {
            run_packet: encode_mesh_run(path, shift),
            frame_packet: encode_table(&table, shift, Some(point_radius)),
            surface_packet: encode_mesh(&data.positions, &data.triangles, &[], shift),
        })
    }
}

impl RouteHandler for MeshHandler {
    fn handle_route(&self, route: &Route) -> Result<Option<Vec<u8>>> {
        Ok(match (route.name, route.frame_index) {
            ("status", None) => Some(encode_status(&RunStatus {
                frame_count: 1,
                zoom_unavailable_reason: Some("this is a mesh".into()),
                ..RunStatus::default()
            })),
            ("run", None) => Some(self.run_packet.clone()),
            ("frame", Some(0)) => Some(self.frame_packet.clone()),
            ("surface", Some(0)) => Some(self.surface_packet.clone()),
            _ => None,
        })
    }
}

fn normalize_mesh(data: &MeshData, coordinates: &NormalizedCoordinates) -> Result<Mesh<Heap>> {
    let positions = data
        .positions
        .iter()
        .map(|&position| coordinates.normalize_point(position))
        .collect::<Option<Vec<_>>>()
        .context("a vertex is not finite, or lies too far from the points")?;
    Ok(Mesh::from_triangles(positions, &data.triangles)?)
}

fn create_distance_table(
    cloud: &SampledCloud,
    mesh: &Mesh<Heap>,
    bounds: Bounds<f64>,
) -> Result<FrameTable> {
    let evaluator = MeshEvaluator::new(mesh)?;
    let mut positions = Vec::new();
    let mut distances = Vec::new();
    for sample in &cloud.samples {
        let distance = f64::from(evaluator.compute_distance(sample.position));
        distances.push((cloud.coordinates.unit_length() * distance) as f32);
        positions.push(cloud.coordinates.denormalize_point(sample.position));
    }
    Ok(FrameTable {
        metadata: FrameMetadata {
            atom_count: cloud.samples.len() as u64,
            geometry: CellGeometry {
                origin: bounds.low,
                edges: create_rectangular_edges(bounds.extent()),
                periodic: [false; 3],
            },
            ..FrameMetadata::default()
        },
        positions,
        columns: vec![Column::new(
            DISTANCE_COLUMN,
            None,
            1,
            ColumnValues::Real(distances),
        )],
        ..FrameTable::default()
    })
}

fn encode_mesh_run(path: &Path, shift: [f64; 3]) -> Vec<u8> {
    let mut packet = PacketBuilder::default();
    let header = json!({
        "name": path.file_name().unwrap_or_default().to_string_lossy(),
        "isMesh": true,
        "shift": shift,
        "flat": false,
        "units": { "length": null, "time": null },
        "plot": { "name": "", "unit": null },
        "fields": [],
        "bestField": DISTANCE_COLUMN,
        "colourMaps": add_colour_maps(&mut packet),
        "level": 1,
        "timeline": [{ "frame": 0, "step": 0, "time": null, "temperature": null }],
    });
    packet.finish(&header)
}
