//! Thinning a noisy cloud by projection onto the ridge or onto an isosurface of its density.

use super::cells::SampleCell;
use super::geometry::{
    Vector, add_scaled, distance, length, normalize, squared_distance, to_search_radius,
};
use super::ids::ComponentMap;
use super::memory::{SyncList, ThreadSafeMemory, collect_list, retain_items};
use super::mesh::Mesh;
use super::moments::PointMoments;
use super::sample::Sample;
use crate::Error;
use crate::executor::Executor;
use crate::point::{dot, sub};
use crate::search::KdTree;

/// The radius of the kernel in standard deviations of the noise. It spans the cloud's thickness.
const KERNEL_RADIUS_DEVIATIONS: f32 = 3.5;

/// The squared radius of the triweight kernel in three dimensions, over its variance on one axis.
const SQUARED_RADIUS_PER_VARIANCE: f32 = 11.0;

/// The number of iterations of a projection. Each is a range query for every cell.
const PROJECTION_ITERATIONS: usize = 5;

/// A point that moves farther than this, in standard deviations of the noise, is discarded: cells
/// nearer to the surface already cover it.
const MAX_DISPLACEMENT_DEVIATIONS: f32 = 1.5;

/// Above this thickness ratio the density is almost isotropic, so it has no ridge.
const MAX_RIDGE_THICKNESS_RATIO: f32 = 0.9;

/// The limit on a Newton step in standard deviations of the noise. The step diverges where the
/// gradient vanishes.
const MAX_NEWTON_STEP_DEVIATIONS: f32 = 0.5;

/// Newton's method has converged when its step is below this, in standard deviations of the noise.
const NEWTON_TOLERANCE_DEVIATIONS: f32 = 0.1;

/// The result of one iteration of a projection.
struct ProjectionStep {
    position: Vector,
    is_on_surface: bool,
}

/// A kernel density estimate of the samples, computed from small cells.
pub(super) struct KernelDensity<'a, M: ThreadSafeMemory> {
    cells: &'a [SampleCell],
    /// The standard deviation of the samples from their surface.
    noise: f32,
    tree: KdTree<f32, M>,
}

impl<'a, M: ThreadSafeMemory> KernelDensity<'a, M> {
    pub(super) fn new(cells: &'a [SampleCell], noise: f32) -> Result<Self, Error> {
        let mut tree = KdTree::default();
        tree.rebuild(cells.len(), &|index| cells[index].centre.position)?;
        Ok(Self { cells, noise, tree })
    }

    /// Returns points on the sheets of maximum density, by mean shift along the local normal.
    pub(super) fn project_onto_ridge(
        &self,
        executor: &impl Executor,
    ) -> Result<SyncList<M, Sample>, Error> {
        self.project_cells(executor, |position| {
            let components = self.compute_moments(position).to_principal_components();
            let normal = components.normal();
            ProjectionStep {
                position: add_scaled(
                    position,
                    normal,
                    dot(sub(components.mean, position), normal),
                ),
                is_on_surface: components.thickness_ratio() <= MAX_RIDGE_THICKNESS_RATIO,
            }
        })
    }

    /// Returns points on the *envelope*, the isosurface that excludes `excluded_fraction` of the
    /// samples, by Newton's method. It also exists where the noise has merged the two sides of a
    /// shape and left no ridge.
    pub(super) fn project_onto_envelope(
        &self,
        excluded_fraction: f32,
        executor: &impl Executor,
    ) -> Result<SyncList<M, Sample>, Error> {
        let isovalue = self.find_density_quantile(excluded_fraction, executor)?;
        let variance = self.squared_kernel_radius() / SQUARED_RADIUS_PER_VARIANCE;
        let max_step = MAX_NEWTON_STEP_DEVIATIONS * self.noise;
        self.project_cells(executor, |position| {
            let moments = self.compute_moments(position);
            // The gradient of the log density is the mean shift divided by the kernel's variance.
            let mean_shift = sub(moments.to_principal_components().mean, position);
            let step =
                libm::logf(isovalue / moments.total_weight()) * variance / length(mean_shift);
            ProjectionStep {
                position: add_scaled(
                    position,
                    normalize(mean_shift),
                    step.max(-max_step).min(max_step),
                ),
                is_on_surface: step.abs() < NEWTON_TOLERANCE_DEVIATIONS * self.noise,
            }
        })
    }

    /// Removes from a compact mesh of the envelope the components that line a cavity: those on
    /// which the density increases outwards.
    pub(super) fn remove_cavity_components(&self, mesh: &mut Mesh<M>) -> Result<(), Error> {
        let components = mesh.label_components()?;
        let mut outward_shifts =
            ComponentMap::<M, f32>::from_value(components.component_count(), 0.0)?;
        for vertex in mesh.real_vertices() {
            let position = mesh.position(vertex);
            let mean_shift = sub(
                self.compute_moments(position)
                    .to_principal_components()
                    .mean,
                position,
            );
            outward_shifts[components.by_vertex[vertex]] +=
                dot(mean_shift, mesh.vertex_normal(vertex));
        }
        mesh.remove_components(&components, |component| outward_shifts[component] > 0.0)?;
        mesh.compact()
    }

    fn squared_kernel_radius(&self) -> f32 {
        let radius = KERNEL_RADIUS_DEVIATIONS * self.noise;
        radius * radius
    }

    /// Computes the kernel-weighted moments around `position`. Their total weight is the density.
    fn compute_moments(&self, position: Vector) -> PointMoments {
        let squared_radius = self.squared_kernel_radius();
        let mut moments = PointMoments::with_origin(position);
        self.tree
            .visit_leaves(position, to_search_radius(squared_radius), &mut |leaf| {
                for &index in leaf {
                    let cell = &self.cells[index as usize];
                    let falloff = (1.0
                        - squared_distance(cell.centre.position, position) / squared_radius)
                        .max(0.0);
                    moments.add_point(
                        cell.centre.position,
                        cell.sample_count as f32 * falloff * falloff * falloff,
                    );
                }
                to_search_radius(squared_radius)
            });
        moments
    }

    /// Finds the density below which `fraction` of the samples lie.
    fn find_density_quantile(&self, fraction: f32, executor: &impl Executor) -> Result<f32, Error> {
        #[derive(Clone, Copy)]
        struct CellDensity {
            density: f32,
            sample_count: u32,
        }

        let mut densities: SyncList<M, CellDensity> =
            collect_list(self.cells.iter().map(|cell| CellDensity {
                density: 0.0,
                sample_count: cell.sample_count,
            }))?;
        executor.for_each(&mut densities, |index, entry| {
            entry.density = self
                .compute_moments(self.cells[index].centre.position)
                .total_weight();
        });
        densities.sort_unstable_by_key(|entry| entry.density.to_bits());
        let total_count: u32 = densities.iter().map(|entry| entry.sample_count).sum();
        let quantile_count = (fraction * total_count as f32) as u32;
        let mut cumulative_count = 0;
        for entry in densities.iter() {
            cumulative_count += entry.sample_count;
            if cumulative_count > quantile_count {
                return Ok(entry.density);
            }
        }
        // There are no samples, so any positive value is valid.
        Ok(1.0)
    }

    /// Iterates `compute_step` from the centre of each cell. Returns the points that end on the
    /// surface, within `MAX_DISPLACEMENT_DEVIATIONS` of their start.
    fn project_cells(
        &self,
        executor: &impl Executor,
        compute_step: impl Fn(Vector) -> ProjectionStep + Sync,
    ) -> Result<SyncList<M, Sample>, Error> {
        let mut points: SyncList<M, Sample> =
            collect_list(self.cells.iter().map(|cell| cell.centre))?;
        executor.for_each(&mut points, |_, point| {
            let mut step = ProjectionStep {
                position: point.position,
                is_on_surface: false,
            };
            for _ in 0..PROJECTION_ITERATIONS {
                step = compute_step(step.position);
            }
            let displacement = distance(step.position, point.position);
            point.position = step.position;
            if !step.is_on_surface || displacement > MAX_DISPLACEMENT_DEVIATIONS * self.noise {
                // Valid weights are positive, so zero marks the point for removal.
                point.weight = 0.0;
            }
        });
        retain_items(&mut points, |point| point.weight > 0.0);
        Ok(points)
    }
}
