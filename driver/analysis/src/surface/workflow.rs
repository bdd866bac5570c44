//! The surface workflow, from the paths of a point cloud to committed output files.

use kohort_core::surface::{GrowthParameters, Mesh, MeshEvaluator, Network};
use kohort_formats::files::AtomicFile;
use kohort_formats::mesh::MeshData;
use kohort_model::execution::{ExecutionContext, StopReason};
use kohort_model::{Context, Heap, Result, usage};

use super::cloud::SampledCloud;
use super::executor::RayonExecutor;
use super::options::{OutputKind, SurfaceOptions};
use super::outputs::SurfaceOutputs;
use super::report::{EarlyStop, OutputStatistics, SurfaceReport};
use super::state::SurfaceState;
use crate::error::AnalysisError;
use crate::surface_method::SurfaceMethod;

/// Grows a mesh over a point cloud and writes it, on the threads of the calling rank.
///
/// `before_growth` is called once the points are read. From then on, `context.cancellation` ends
/// the growth early and saves the network.
pub fn reconstruct_surface(
    options: &SurfaceOptions,
    context: &ExecutionContext,
    before_growth: impl FnOnce() -> Result<()>,
) -> Result<SurfaceReport> {
    let saved_state = options
        .resume_path
        .as_deref()
        .map(SurfaceState::read)
        .transpose()?;
    let method = resolve_method(options.method, saved_state.as_ref())?;
    let growth_method = options.create_growth_method(method)?;
    let mut outputs = SurfaceOutputs::from_options(options)?;

    let mut cloud = SampledCloud::read(&options.input, options.sample_capacity(), options.seed)?;
    let coordinates = cloud.coordinates;
    let normalize_length = |length: f64| (length / coordinates.unit_length()) as f32;
    let parameters = GrowthParameters {
        method: growth_method,
        vertex_count: options.resolve_vertex_count(cloud.point_count as usize),
        target_error: options.target_error.map(normalize_length),
        max_hole_width: options.max_hole_width.map(normalize_length),
        seed: options.seed,
    };
    let mut network = match saved_state {
        Some(state) => state.into_network(&coordinates)?,
        None => Network::default(),
    };
    before_growth()?;
    let executor = RayonExecutor {
        cancellation: context.cancellation.clone(),
    };
    let mesh = network
        .grow(&mut cloud.samples, &parameters, &executor)
        .with_context(|| options.input.format_paths())?;
    let stop_reason = context.cancellation.stop_reason();

    let graph_statistics = OutputStatistics::Graph {
        node_count: network.nodes.len(),
        link_count: network.links.len(),
    };
    let state = SurfaceState {
        method,
        coordinates,
        network,
    };
    let early_stop = write_outputs(options, &mut outputs, state, &mesh, stop_reason)?;

    let mut point_count = cloud.point_count;
    let statistics = match options.output_kind {
        OutputKind::Graph => graph_statistics,
        OutputKind::Mesh => {
            // A stopped run must exit promptly, so it does not read the input again.
            let input = stop_reason.is_none().then_some(&options.input);
            if input.is_none() && !cloud.is_complete {
                point_count = cloud.samples.len() as u64;
            }
            let evaluator = MeshEvaluator::new(&mesh)?;
            OutputStatistics::Mesh {
                quality: evaluator.compute_quality(&executor)?,
                fit: cloud.measure_fit(&evaluator, input)?,
            }
        }
    };
    Ok(SurfaceReport {
        method,
        point_count,
        target_vertex_count: parameters.vertex_count,
        output_path: outputs.mesh_path,
        state_path: outputs.state.map(|state| state.name().into()),
        statistics,
        early_stop,
    })
}

fn resolve_method(
    requested_method: Option<SurfaceMethod>,
    saved_state: Option<&SurfaceState>,
) -> Result<SurfaceMethod> {
    let saved_method = saved_state.map(|state| state.method);
    let method = requested_method.or(saved_method).unwrap_or_default();
    if let Some(saved_method) = saved_method
        && saved_method != method
    {
        return Err(usage!(
            "the saved network was grown by {saved_method}, so {method} cannot continue from it"
        ));
    }
    Ok(method)
}

/// Writes the state, if it is requested or the run was stopped, and then the mesh or the graph.
fn write_outputs(
    options: &SurfaceOptions,
    outputs: &mut SurfaceOutputs,
    state: SurfaceState,
    mesh: &Mesh<Heap>,
    stop_reason: Option<StopReason>,
) -> Result<Option<EarlyStop>> {
    let data = create_mesh_data(options, &state, mesh)?;
    if stop_reason.is_some() && outputs.state.is_none() {
        outputs.state = Some(outputs.find_default_state(options)?);
    }
    if let Some(destination) = &outputs.state {
        AtomicFile::write_and_commit(destination, |writer| state.write(writer))?;
    }
    let kept_existing_output = stop_reason.is_some() && outputs.mesh.path().exists();
    if !kept_existing_output {
        AtomicFile::write_and_commit(&outputs.mesh, |writer| {
            data.write(outputs.mesh_format, writer)
        })?;
    }
    Ok(stop_reason.map(|reason| EarlyStop {
        reason,
        kept_existing_output,
    }))
}

/// Converts the graph of `state`, or `mesh`, to input coordinates.
fn create_mesh_data(
    options: &SurfaceOptions,
    state: &SurfaceState,
    mesh: &Mesh<Heap>,
) -> Result<MeshData> {
    let denormalize = |position| state.coordinates.denormalize_point(position);
    let mut data = MeshData::default();
    match options.output_kind {
        OutputKind::Graph => {
            data.positions.extend(
                state
                    .network
                    .nodes
                    .iter()
                    .map(|node| denormalize(node.position)),
            );
            data.edges
                .extend(state.network.links.iter().map(|link| link.node_indices));
        }
        OutputKind::Mesh => {
            data.positions.extend(mesh.positions().map(denormalize));
            data.triangles.extend(mesh.triangles());
            if data.triangles.is_empty() {
                return Err(AnalysisError::EmptyMesh).context(options.input.format_paths());
            }
        }
    }
    Ok(data)
}
