//! Smart Growing Cells, in batch rounds.
//!
//! 1. Cells split from coarse to fine until they are as small as the samples and the noise allow.
//! 2. An advancing front triangulates the cells, and the result is repaired.
//! 3. That reference surface is remeshed to the requested vertex count.
//! 4. The mesh is fitted to the samples, which also sharpens its creases.
//!
//! The topology therefore depends only on the samples, and not on the vertex count.

use super::algorithm::GrowthAlgorithm;
use super::cells::{
    MAX_SAMPLES_PER_CELL, SampleCell, cluster_by_deviation, cluster_samples,
    find_cell_neighbourhoods, settle_cells, split_cells,
};
use super::cloud_statistics::CloudStatistics;
use super::density::KernelDensity;
use super::extrude::extrude_thin_features;
use super::fit::fit_mesh;
use super::front::triangulate;
use super::geometry::sqrt;
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use super::moments::PrincipalComponents;
use super::network::{Network, NetworkNode};
use super::quality::MeshEvaluator;
use super::reference_surface::ReferenceSurface;
use super::remesh::{adjust_vertex_count, remesh};
use super::repair::repair_mesh;
use super::sample::Sample;
use super::self_intersections::remove_self_intersections;
use super::smoothing::smooth_mesh;
use crate::Error;
use crate::executor::Executor;

// Cells of a thin cloud.

/// The number of cells below which cells get fewer than `MAX_SAMPLES_PER_CELL` samples, so that a
/// small cloud keeps its detail.
const TARGET_CELL_COUNT: usize = 12_000;

/// The sample count up to which the shape of a cell cannot be measured.
const MAX_UNMEASURABLE_SAMPLE_COUNT: usize = 4;

/// The maximum length of a cell relative to a typical one. A longer cell probably spans a gap or
/// an undersampled region, and is split.
const MAX_CELL_LENGTH_RATIO: f32 = 3.0;

/// A cell with a greater thickness ratio is split, because it spans a crease or a thin wall.
const MAX_CELL_THICKNESS_RATIO: f32 = 0.3;

/// The extent of a cell, in standard deviations of the noise, up to which noise alone explains it.
const MIN_RESOLVED_DEVIATIONS: f32 = 2.0;

// Cells of a thick cloud. Sizes are standard deviations, relative to that of the noise.

/// The size of the cells that represent the samples in the density estimate. They are small
/// compared with its kernel.
const DENSITY_CELL_SIZE: f32 = 0.45;

/// The size of the cells that are triangulated after thinning. The noise hides finer detail.
const THINNED_CELL_SIZE: f32 = 0.7;

/// If the ridge has more cells, the noise is small for the shape and no envelope is tried.
const MAX_CELL_COUNT_FOR_ENVELOPE: usize = 4000;

/// The fraction of the samples outside each envelope that is tried: a tight and a loose one.
const ENVELOPE_EXCLUDED_FRACTIONS: [f32; 2] = [0.13, 0.04];

// The choice between the ridge and the envelopes. Penalties are added to the log-likelihood.

/// Gaussian noise explains a misfit of 0.5. A misfit above this value means that part of the shape
/// is missing, and the excess is penalized.
const MAX_EXPLAINED_MISFIT: f64 = 0.7;
const EXCESS_MISFIT_PENALTY: f64 = 2.0;

/// The penalty per component and per handle, which prefers the simpler topology. A boundary loop
/// counts twice.
const TOPOLOGY_PENALTY: f64 = 0.04;

/// The penalty per unit of the logarithm of the number of intersecting triangles.
const INTERSECTION_PENALTY: f64 = 0.15;

// Fitting.

/// The number of rounds of least-squares fitting for the finished mesh.
const FINAL_FIT_ROUNDS: usize = 8;

/// The number of denoising cycles for a thick cloud. Thinning loses the features that are no
/// thicker than the noise, and each cycle recovers part of them.
const THICK_CLOUD_DENOISING_CYCLES: usize = 10;

/// The number of rounds of fitting in each denoising cycle.
const DENOISING_FIT_ROUNDS: usize = 2;

/// The number of rounds of Taubin smoothing after each fit to noisy samples.
const SMOOTHING_ROUNDS: usize = 10;

/// The number of samples per vertex in all denoising cycles but the last. Subsampling saves time.
const DENOISING_SAMPLES_PER_VERTEX: usize = 50;

/// The minimum number of samples per vertex when denoising, so that the fit is overdetermined.
const MIN_DENOISING_SAMPLES_PER_VERTEX: usize = 3;

/// The lower bound on the stable vertex count, which preserves the overall shape in any noise.
const MIN_STABLE_VERTEX_COUNT: usize = 200;

/// The divisor of the stable vertex count for a mesh that is not smoothed after fitting.
const OVERFIT_SAFETY_FACTOR: usize = 3;

/// The samples per vertex that the decision to denoise a thin cloud assumes. With the requested
/// vertex count in its place, the reference surface would depend on that count.
const TYPICAL_SAMPLES_PER_VERTEX: usize = 10;

/// A repaired mesh whose vertices are anchored to the cells that it triangulates.
struct CellTriangulation<M: ThreadSafeMemory> {
    cells: SyncList<M, SampleCell>,
    mesh: Mesh<M>,
}

impl<M: ThreadSafeMemory> CellTriangulation<M> {
    fn from_cells(
        cells: SyncList<M, SampleCell>,
        max_hole_width: f32,
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let neighbourhoods = find_cell_neighbourhoods::<M>(&cells, executor)?;
        let mut mesh = triangulate(
            cells.iter().map(|cell| cell.centre.position),
            &neighbourhoods,
        )?;
        repair_mesh(&mut mesh, &neighbourhoods, max_hole_width)?;
        Ok(Self { cells, mesh })
    }

    /// Clusters and triangulates the points that result from thinning a thick cloud.
    fn from_thinned_points(
        mut points: SyncList<M, Sample>,
        noise: f32,
        max_hole_width: f32,
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let mut cells = cluster_by_deviation::<M>(&mut points, THINNED_CELL_SIZE * noise)?;
        settle_cells::<M>(&mut cells, &points, executor)?;
        Self::from_cells(cells, max_hole_width, executor)
    }
}

/// The working state of Smart Growing Cells.
pub(super) struct SgcState<'a, M: ThreadSafeMemory> {
    samples: &'a [Sample],
    statistics: CloudStatistics,
    cells: SyncList<M, SampleCell>,
    reference: ReferenceSurface<M>,
    /// `reference` has been fitted to noisy samples and smoothed.
    is_denoised: bool,
}

impl<'a, M: ThreadSafeMemory> SgcState<'a, M> {
    /// Builds the reference surface of `samples`, which are reordered. The nodes of `network`, if
    /// any, are the initial cells.
    pub(super) fn new(
        samples: &'a mut [Sample],
        max_hole_width: f32,
        network: &Network<M>,
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let coarse_cells = cluster_samples::<M>(samples, &network.nodes, executor)?;
        let statistics = CloudStatistics::estimate::<M>(samples, &coarse_cells, executor)?;
        if statistics.is_thick() {
            return Self::from_thick_cloud(samples, statistics, max_hole_width, executor);
        }
        let cells = refine_cells::<M>(samples, &coarse_cells, statistics, executor)?;
        let triangulation = CellTriangulation::from_cells(cells, max_hole_width, executor)?;
        let mut state = Self::from_triangulation(triangulation, samples, statistics)?;
        if state.would_overfit(samples.len() / TYPICAL_SAMPLES_PER_VERTEX) {
            state.denoise_reference(1, executor)?;
        }
        Ok(state)
    }

    fn from_triangulation(
        CellTriangulation { cells, mesh }: CellTriangulation<M>,
        samples: &'a [Sample],
        statistics: CloudStatistics,
    ) -> Result<Self, Error> {
        let reference = ReferenceSurface::new(mesh, samples.len(), |anchor| {
            cells[anchor.to_point_index()].centre.weight
        })?;
        Ok(Self {
            samples,
            statistics,
            cells,
            reference,
            is_denoised: false,
        })
    }

    /// Triangulates the density ridge of a thick cloud. If the noise is large for the shape, it
    /// also shrinks envelopes onto the cloud, and selects the surface with the highest likelihood.
    fn from_thick_cloud(
        samples: &'a mut [Sample],
        statistics: CloudStatistics,
        max_hole_width: f32,
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let noise = statistics.noise;
        let density_cells = cluster_by_deviation::<M>(samples, DENSITY_CELL_SIZE * noise)?;
        let density = KernelDensity::<M>::new(&density_cells, noise)?;
        let samples = &*samples;
        let triangulate_points = |points| {
            CellTriangulation::from_thinned_points(points, noise, max_hole_width, executor)
        };
        let create_denoised_state = |triangulation| -> Result<Self, Error> {
            let mut state = Self::from_triangulation(triangulation, samples, statistics)?;
            state.denoise_reference(THICK_CLOUD_DENOISING_CYCLES, executor)?;
            Ok(state)
        };

        let ridge = triangulate_points(density.project_onto_ridge(executor)?)?;
        let mut best_state = create_denoised_state(ridge)?;
        if best_state.cells.len() > MAX_CELL_COUNT_FOR_ENVELOPE {
            return Ok(best_state);
        }
        let mut min_cost = best_state.compute_negative_log_likelihood(executor)?;
        for excluded_fraction in ENVELOPE_EXCLUDED_FRACTIONS {
            if executor.is_interrupted() {
                break;
            }
            let mut envelope =
                triangulate_points(density.project_onto_envelope(excluded_fraction, executor)?)?;
            density.remove_cavity_components(&mut envelope.mesh)?;
            let state = create_denoised_state(envelope)?;
            let cost = state.compute_negative_log_likelihood(executor)?;
            if cost < min_cost {
                best_state = state;
                min_cost = cost;
            }
        }
        Ok(best_state)
    }

    pub(super) fn samples(&self) -> &'a [Sample] {
        self.samples
    }

    /// Computes the mean negative log-likelihood of a sample, for samples that are uniform on the
    /// reference surface with Gaussian noise, plus penalties for its topology and its defects.
    fn compute_negative_log_likelihood(&self, executor: &impl Executor) -> Result<f64, Error> {
        let evaluator = MeshEvaluator::new(self.reference.mesh())?;
        let quality = evaluator.compute_quality(executor)?;
        if quality.triangle_count == 0 {
            return Ok(f64::INFINITY);
        }
        let positions = self.samples.iter().map(|sample| sample.position);
        let squared_error = evaluator.sum_squared_distances(positions, executor)?;
        let variance = f64::from(self.statistics.noise * self.statistics.noise);
        let misfit = squared_error / (2.0 * variance * self.samples.len() as f64);

        let feature_count =
            quality.component_count + quality.genus + 2 * quality.boundary_loop_count;
        let penalty = EXCESS_MISFIT_PENALTY * (misfit - MAX_EXPLAINED_MISFIT).max(0.0)
            + TOPOLOGY_PENALTY * feature_count as f64
            + INTERSECTION_PENALTY * libm::log1p(quality.intersecting_triangle_count as f64);
        Ok(misfit + libm::log(self.reference.compute_area().into()) + penalty)
    }

    /// Computes the maximum vertex count that the noise allows if the fitted mesh is smoothed.
    fn compute_stable_vertex_count(&self) -> usize {
        self.statistics
            .max_stable_vertex_count(self.reference.compute_area())
    }

    /// Returns whether a mesh of `vertex_count` vertices would fit the noise, not the surface.
    fn would_overfit(&self, vertex_count: usize) -> bool {
        self.statistics.noise > 0.0
            && OVERFIT_SAFETY_FACTOR * vertex_count
                > self
                    .compute_stable_vertex_count()
                    .max(MIN_STABLE_VERTEX_COUNT)
    }

    /// Remeshes, fits and smooths the reference surface `cycle_count` times.
    fn denoise_reference(
        &mut self,
        cycle_count: usize,
        executor: &impl Executor,
    ) -> Result<(), Error> {
        let sample_count = self.samples.len();
        for cycle in 1..=cycle_count {
            let vertex_count = self
                .compute_stable_vertex_count()
                .min(sample_count / MIN_DENOISING_SAMPLES_PER_VERTEX)
                .max(MIN_STABLE_VERTEX_COUNT);
            let stride = if cycle < cycle_count {
                sample_count.div_ceil(DENOISING_SAMPLES_PER_VERTEX * vertex_count)
            } else {
                1
            };
            let subsample: M::Sample<Sample> =
                collect_list(self.samples.iter().step_by(stride).copied())?;
            let mut mesh = self.reference.to_anchored_mesh()?;
            remesh(&mut mesh, &self.reference, vertex_count, executor)?;
            fit_mesh(
                &mut mesh,
                &subsample,
                self.statistics,
                DENOISING_FIT_ROUNDS,
                executor,
            )?;
            remove_self_intersections(&mut mesh, executor)?;
            smooth_mesh(&mut mesh, SMOOTHING_ROUNDS)?;
            self.reference = ReferenceSurface::new(mesh, sample_count, |anchor| {
                self.reference.weight_at(anchor)
            })?;
        }
        self.is_denoised = true;
        Ok(())
    }
}

impl<M: ThreadSafeMemory> GrowthAlgorithm<M> for SgcState<'_, M> {
    fn grow_to(&mut self, vertex_count: usize, executor: &impl Executor) -> Result<Mesh<M>, Error> {
        let mut mesh = self.reference.to_anchored_mesh()?;
        remesh(&mut mesh, &self.reference, vertex_count, executor)?;
        if self.is_denoised && self.would_overfit(vertex_count) {
            smooth_mesh(&mut mesh, SMOOTHING_ROUNDS)?;
            remove_self_intersections(&mut mesh, executor)?;
        } else if !executor.is_interrupted() {
            fit_mesh(
                &mut mesh,
                self.samples,
                self.statistics,
                FINAL_FIT_ROUNDS,
                executor,
            )?;
            remove_self_intersections(&mut mesh, executor)?;
            let count_before_extrusion = mesh.count_real_vertices();
            extrude_thin_features(&mut mesh, &self.cells, self.statistics, executor)?;
            adjust_vertex_count(&mut mesh, &self.reference, count_before_extrusion)?;
            mesh.compact()?;
        }
        Ok(mesh)
    }

    fn into_network(self) -> Result<Network<M>, Error> {
        let nodes = self.cells.iter().map(|cell| NetworkNode {
            position: cell.centre.position,
            counter: cell.sample_count as f32,
        });
        Ok(Network {
            nodes: collect_list(nodes)?,
            ..Network::default()
        })
    }
}

/// Splits `coarse_cells` further where they have too many samples, are too long or are not planar,
/// and settles the result.
fn refine_cells<M: ThreadSafeMemory>(
    samples: &mut [Sample],
    coarse_cells: &[SampleCell],
    statistics: CloudStatistics,
    executor: &impl Executor,
) -> Result<SyncList<M, SampleCell>, Error> {
    let max_sample_count = (samples.len() / TARGET_CELL_COUNT).clamp(1, MAX_SAMPLES_PER_CELL);
    let typical_area =
        statistics.area_per_sample * max_sample_count.max(MAX_UNMEASURABLE_SAMPLE_COUNT) as f32;
    // The variance of a uniform square along either side is 1/12 of its area.
    let typical_length = sqrt(typical_area / 12.0);
    let resolution = MIN_RESOLVED_DEVIATIONS * statistics.noise;
    let should_split = |sample_count: usize, components: &PrincipalComponents| {
        let length = components.length();
        let is_too_long = length > MAX_CELL_LENGTH_RATIO * typical_length;
        let is_non_planar = sample_count > MAX_UNMEASURABLE_SAMPLE_COUNT
            && components.thickness()
                > (MAX_CELL_THICKNESS_RATIO * components.width()).max(resolution);
        length > resolution && (sample_count > max_sample_count || is_too_long || is_non_planar)
    };
    let mut cells = split_cells::<M>(samples, coarse_cells, should_split)?;
    settle_cells::<M>(&mut cells, samples, executor)?;
    Ok(cells)
}
