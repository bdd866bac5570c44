//! The entry point of growth: validation, the choice of algorithm, and the stopping criterion.

use super::algorithm::GrowthAlgorithm;
use super::cells::cluster_samples;
use super::gcs::GcsState;
use super::geometry::{Vector, length};
use super::gng::GngState;
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use super::network::Network;
use super::parameters::{GcsParameters, GngParameters, GrowthMethod, GrowthParameters};
use super::quality::MeshEvaluator;
use super::sample::{Sample, deduplicate_samples, subsample_positions};
use super::sgc::SgcState;
use crate::Error;
use crate::executor::Executor;
use crate::lattice_init::compute_robust_extent;

/// The default `max_hole_width` is the cloud's diagonal divided by this value.
const DEFAULT_HOLE_WIDTH_DIVISOR: f32 = 50.0;

/// The maximum number of samples from which the cloud's diagonal is estimated.
const DIAGONAL_SAMPLE_COUNT: usize = 1024;

/// The exclusive upper bound on a saved counter, which leaves `f32` range for the scale of decay.
const MAX_SAVED_COUNTER: f32 = 1e20;

/// The vertex count at which the error is first compared with `target_error`.
const FIRST_STAGE_VERTEX_COUNT: usize = 100;

/// The limits on the ratio of the vertex counts of consecutive stages. The minimum bounds the
/// number of stages, and the maximum bounds the overshoot.
const MIN_STAGE_GROWTH_FACTOR: f64 = 1.1;
const MAX_STAGE_GROWTH_FACTOR: f64 = 3.0;

impl<M: ThreadSafeMemory> Network<M> {
    /// Grows the network over `samples`, which are reordered, and returns its mesh.
    ///
    /// The mesh is empty if the samples do not lie on a surface.
    pub fn grow(
        &mut self,
        samples: &mut [Sample],
        parameters: &GrowthParameters,
        executor: &impl Executor,
    ) -> Result<Mesh<M>, Error> {
        validate_parameters(parameters)?;
        validate_samples(samples)?;
        self.validate_nodes()?;
        let samples = deduplicate_samples(samples);
        if samples.len() < GrowthParameters::MIN_VERTEX_COUNT {
            return Err(Error::Setting(
                "a surface needs at least four different points",
            ));
        }
        let max_hole_width = match parameters.max_hole_width {
            Some(width) => width,
            None => estimate_diagonal::<M>(samples)? / DEFAULT_HOLE_WIDTH_DIVISOR,
        };
        match parameters.method {
            GrowthMethod::Sgc => {
                let state = SgcState::new(samples, max_hole_width, self, executor)?;
                self.run_stages(state.samples(), state, parameters, executor)
            }
            GrowthMethod::Gcs(gcs_parameters) => {
                // Only the reordering is used: the final fit is faster on spatially sorted samples.
                cluster_samples::<M>(samples, &[], executor)?;
                let state = GcsState::new(gcs_parameters, samples, parameters.seed, self)?;
                self.run_stages(samples, state, parameters, executor)
            }
            GrowthMethod::Gng(gng_parameters) => {
                let state = GngState::new(
                    gng_parameters,
                    samples,
                    parameters.seed,
                    max_hole_width,
                    self,
                )?;
                self.run_stages(samples, state, parameters, executor)
            }
        }
    }

    fn validate_nodes(&self) -> Result<(), Error> {
        if !self
            .nodes
            .iter()
            .all(|node| is_valid_position(node.position))
        {
            return Err(Error::Setting(
                "the coordinates of a saved node must be in -1e6..=1e6",
            ));
        }
        if !self
            .nodes
            .iter()
            .all(|node| (0.0..MAX_SAVED_COUNTER).contains(&node.counter))
        {
            return Err(Error::Setting(
                "the counter of a saved node must be in 0..1e20",
            ));
        }
        Ok(())
    }

    /// Grows to `vertex_count` in one stage, or in several stages until `target_error` is reached.
    /// Then stores the algorithm's state in `self`.
    fn run_stages(
        &mut self,
        samples: &[Sample],
        mut algorithm: impl GrowthAlgorithm<M>,
        parameters: &GrowthParameters,
        executor: &impl Executor,
    ) -> Result<Mesh<M>, Error> {
        let mut vertex_count = match parameters.target_error {
            Some(_) => FIRST_STAGE_VERTEX_COUNT.min(parameters.vertex_count),
            None => parameters.vertex_count,
        };
        loop {
            let mesh = algorithm.grow_to(vertex_count, executor)?;
            match plan_next_stage(&mesh, samples, vertex_count, parameters, executor)? {
                Some(next_vertex_count) => vertex_count = next_vertex_count,
                None => {
                    *self = algorithm.into_network()?;
                    return Ok(mesh);
                }
            }
        }
    }
}

/// Returns the vertex count of the stage that follows the one with `vertex_count`, which produced
/// `mesh`, or `None` if growth is complete.
fn plan_next_stage<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    samples: &[Sample],
    vertex_count: usize,
    parameters: &GrowthParameters,
    executor: &impl Executor,
) -> Result<Option<usize>, Error> {
    let Some(target_error) = parameters.target_error else {
        return Ok(None);
    };
    if vertex_count >= parameters.vertex_count || executor.is_interrupted() {
        return Ok(None);
    }
    let positions = samples.iter().map(|sample| sample.position);
    let squared_error = MeshEvaluator::new(mesh)?.sum_squared_distances(positions, executor)?;
    let error_ratio = libm::sqrt(squared_error / samples.len() as f64) / f64::from(target_error);
    // The ratio is NaN if both errors are zero or both are infinite, which meets the target.
    if error_ratio <= 1.0 || error_ratio.is_nan() {
        return Ok(None);
    }
    // On a smooth surface, the error is inversely proportional to the vertex count.
    let growth_factor = error_ratio.clamp(MIN_STAGE_GROWTH_FACTOR, MAX_STAGE_GROWTH_FACTOR);
    let next_vertex_count = (vertex_count as f64 * growth_factor) as usize;
    Ok(Some(next_vertex_count.min(parameters.vertex_count)))
}

fn validate_parameters(parameters: &GrowthParameters) -> Result<(), Error> {
    if parameters.vertex_count < GrowthParameters::MIN_VERTEX_COUNT {
        return Err(Error::Setting("the vertex count must be at least 4"));
    }
    match parameters.method {
        GrowthMethod::Gcs(GcsParameters { lambda: 0, .. })
        | GrowthMethod::Gng(GngParameters { lambda: 0, .. }) => {
            Err(Error::Setting("lambda must be at least 1, got 0"))
        }
        _ => Ok(()),
    }
}

fn validate_samples(samples: &[Sample]) -> Result<(), Error> {
    for sample in samples {
        if !is_valid_position(sample.position) {
            return Err(Error::Setting(
                "the coordinates of a sample must be in -1e6..=1e6",
            ));
        }
        if !Sample::WEIGHT_RANGE.contains(&sample.weight) {
            return Err(Error::Setting(
                "the weight of a sample must be in 0.001..=1000",
            ));
        }
    }
    Ok(())
}

#[inline]
fn is_valid_position(position: Vector) -> bool {
    position
        .iter()
        .all(|coordinate| coordinate.abs() <= Sample::MAX_COORDINATE)
}

/// Estimates the diagonal of the box that contains the central 90% of the samples on each axis,
/// which outliers do not enlarge.
fn estimate_diagonal<M: ThreadSafeMemory>(samples: &[Sample]) -> Result<f32, Error> {
    let mut positions: SyncList<M, Vector> =
        collect_list(subsample_positions(samples, DIAGONAL_SAMPLE_COUNT))?;
    let extent = compute_robust_extent::<f32, M>(&mut positions);
    Ok(length(extent.map(|side| side as f32)))
}
