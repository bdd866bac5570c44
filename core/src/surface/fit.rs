//! Least-squares fitting of a mesh to its samples.
//!
//! Each round projects every sample onto the mesh and accumulates its residual on that face. The
//! vertices then move to reduce the residuals: freely along the normal, and tangentially against a
//! spring that keeps the triangles regular. At a crease, the residuals overcome the spring and pull
//! vertices and edges onto it.

use core::iter::successors;

use super::cloud_statistics::CloudStatistics;
use super::geometry::{Vector, add_scaled, length, normalize};
use super::ids::{FaceId, FaceMap, HalfEdgeId, Id, VertexId, VertexMap, id_range};
use super::locate::{FaceTree, SurfacePoint};
use super::memory::{ThreadSafeMemory, create_list};
use super::mesh::Mesh;
use super::moments::SymmetricMatrix;
use super::relaxation::{
    BoundaryMotion, TangentialStep, compute_tangential_relaxation, would_fold,
};
use super::sample::Sample;
use super::triangle::Triangle;
use super::valence::compute_valence_cost_change;
use crate::Error;
use crate::executor::Executor;
use crate::point::{add, cross, dot, scale, sub};

/// The number of Gauss-Seidel sweeps per round. The projections are stale after that.
const SWEEP_COUNT: usize = 2;

/// The two terms of the distance at which a sample has half weight, in edge lengths and in standard
/// deviations of the noise. A farther sample is an outlier or belongs to another face.
const INLIER_RADIUS_EDGE_LENGTHS: f32 = 0.6;
const INLIER_RADIUS_DEVIATIONS: f32 = 4.0;

/// The cost of sliding a vertex by one edge length, in mean errors per vertex. With that unit, the
/// balance between fit and regularity is independent of the mesh size.
const SPRING_COST: f32 = 30.0;

/// The stiffness of the spring per sample, which keeps it from vanishing with the error.
const MIN_SPRING_STIFFNESS: f32 = 0.005;

/// The stiffness, in samples, with which a vertex follows the displacement of its neighbours along
/// the normal. This moves the vertices that have no samples.
const MEMBRANE_STIFFNESS: f32 = 0.1;

/// The additional membrane stiffness per sample when the noise equals the edge length.
const NOISE_MEMBRANE_STIFFNESS: f32 = 10.0;

/// The fraction of its neighbours' mean displacement that a vertex follows. It is below 1, so that
/// a region without samples has a unique solution.
const MEMBRANE_COUPLING: f32 = 0.99;

/// The maximum step of a vertex in edge lengths. The linearized residuals are valid only nearby.
const MAX_STEP_EDGE_LENGTHS: f32 = 0.25;

/// The step, in edge lengths, below which the test for folds is skipped to save time.
const MIN_TESTED_STEP_EDGE_LENGTHS: f32 = 0.05;

/// The error reduction that a flip must achieve, in mean errors per vertex: a minimum, plus a cost
/// per unit of lost triangle quality, plus a cost per unit of valence cost.
const MIN_FLIP_GAIN: f32 = 0.3;
const FLIP_QUALITY_COST: f32 = 2.0;
const FLIP_VALENCE_COST: f32 = 0.5;

/// The further reduction that a flip must achieve, in variances of the noise, so that flips do not
/// fit the noise.
const FLIP_NOISE_COST: f32 = 10.0;

/// A flip may create a crease with up to about 127° between the normals. A sharper one is a fold.
const MIN_CREASE_COSINE: f32 = -0.6;

/// Fits a compact mesh, whose length scales are its edge lengths, to `samples`.
pub(super) fn fit_mesh<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    samples: &[Sample],
    statistics: CloudStatistics,
    round_count: usize,
    executor: &impl Executor,
) -> Result<(), Error> {
    if mesh.vertices.is_empty() {
        return Ok(());
    }
    let mut fit = LeastSquaresFit::new(mesh, samples, statistics.noise, executor)?;
    for round in 0..round_count {
        if executor.is_interrupted() {
            break;
        }
        let is_first_round = round == 0;
        let is_last_round = round == round_count - 1;
        if !is_first_round {
            fit.update_projections(executor);
        }
        fit.accumulate_residuals()?;
        if !is_first_round && !is_last_round {
            fit.flip_edges()?;
        }
        fit.move_vertices()?;
    }
    Ok(())
}

/// The normal equations of one face: weighted sums over its samples, each of which has barycentric
/// coordinates `b` and a height `h` above the face.
///
/// A ghost face represents a wall perpendicular to the surface along its boundary edge, and
/// accumulates the samples that lie beyond that edge.
#[derive(Clone, Copy, Default)]
struct FaceResiduals {
    normal: Vector,
    /// Σ b bᵀ
    stiffness: [[f32; 3]; 3],
    /// Σ b h
    force: [f32; 3],
    /// Σ h²
    squared_error: f32,
}

impl FaceResiduals {
    #[inline]
    fn add_sample(&mut self, barycentric: [f32; 3], offset: Vector, weight: f32) {
        let height = dot(offset, self.normal);
        for (row, coordinate) in self.stiffness.iter_mut().zip(barycentric) {
            *row = add_scaled(*row, barycentric, weight * coordinate);
        }
        self.force = add_scaled(self.force, barycentric, weight * height);
        self.squared_error += weight * height * height;
    }
}

/// The samples that project onto each face, as linked lists of sample indices.
struct FaceSampleLists<M: ThreadSafeMemory> {
    first_by_face: FaceMap<M, u32>,
    next_by_sample: M::Sample<u32>,
}

impl<M: ThreadSafeMemory> FaceSampleLists<M> {
    fn new(projections: &[SurfacePoint], face_count: usize) -> Result<Self, Error> {
        let mut first_by_face = FaceMap::<M, u32>::from_value(face_count, u32::NONE)?;
        let mut next_by_sample: M::Sample<u32> = create_list(projections.len(), u32::NONE)?;
        for (index, (projection, next)) in projections
            .iter()
            .zip(next_by_sample.iter_mut())
            .enumerate()
        {
            *next = first_by_face[projection.face];
            first_by_face[projection.face] = index as u32;
        }
        Ok(Self {
            first_by_face,
            next_by_sample,
        })
    }

    fn sample_indices(&self, faces: [FaceId; 2]) -> impl Iterator<Item = usize> {
        let traverse_list = |face| {
            successors(Some(self.first_by_face[face]), |index| {
                self.next_by_sample.get(index.index()).copied()
            })
        };
        faces
            .into_iter()
            .flat_map(traverse_list)
            .filter(|index| index.is_some())
            .map(Id::index)
    }
}

/// A flip that would not fold the mesh.
struct FlipCandidate {
    new_triangles: [Triangle; 2],
    /// The reduction in squared error that the flip must exceed.
    cost: f32,
}

struct LeastSquaresFit<'a, M: ThreadSafeMemory> {
    mesh: &'a mut Mesh<M>,
    samples: &'a [Sample],
    /// The standard deviation of the samples from their surface.
    noise: f32,
    /// The closest point of the mesh to each sample.
    projections: M::Sample<SurfacePoint>,
    residuals: FaceMap<M, FaceResiduals>,
    /// The total squared error of the samples, divided by the number of vertices.
    error_per_vertex: f32,
}

impl<'a, M: ThreadSafeMemory> LeastSquaresFit<'a, M> {
    fn new(
        mesh: &'a mut Mesh<M>,
        samples: &'a [Sample],
        noise: f32,
        executor: &impl Executor,
    ) -> Result<Self, Error> {
        let mut projections: M::Sample<SurfacePoint> =
            create_list(samples.len(), SurfacePoint::NOT_FOUND)?;
        FaceTree::new(mesh)?.find_closest_points(
            mesh,
            &mut projections,
            |index| samples[index].position,
            executor,
        );
        Ok(Self {
            mesh,
            samples,
            noise,
            projections,
            residuals: FaceMap::default(),
            error_per_vertex: 0.0,
        })
    }

    fn update_projections(&mut self, executor: &impl Executor) {
        let mesh = &*self.mesh;
        let samples = self.samples;
        executor.for_each(&mut self.projections, |index, projection| {
            *projection = mesh.walk_to_closest_point(projection.face, samples[index].position);
        });
    }

    /// Returns the weight of a sample, which falls from 1 to 0 around the inlier radius.
    #[inline]
    fn robust_weight(&self, projection: &SurfacePoint) -> f32 {
        let edge_length = self.mesh.vertices[self.mesh.first_corner(projection.face)].length_scale;
        let inlier_radius =
            INLIER_RADIUS_EDGE_LENGTHS * edge_length + INLIER_RADIUS_DEVIATIONS * self.noise;
        let squared_ratio = projection.squared_distance / (inlier_radius * inlier_radius);
        (1.0 + squared_ratio * squared_ratio * squared_ratio).recip()
    }

    fn accumulate_residuals(&mut self) -> Result<(), Error> {
        self.residuals
            .refill(self.mesh.face_id_count(), FaceResiduals::default())?;
        for face in self.mesh.real_faces() {
            self.residuals[face].normal = self.mesh.triangle(face).normal();
        }
        for sample_index in 0..self.samples.len() {
            self.accumulate_sample(sample_index);
        }
        let total_error: f64 = self
            .residuals
            .iter()
            .map(|residuals| f64::from(residuals.squared_error))
            .sum();
        self.error_per_vertex = total_error as f32 / self.mesh.vertices.len() as f32;
        Ok(())
    }

    /// Adds a sample to its face, and to the ghost face if it lies beyond a boundary edge.
    #[inline(always)]
    fn accumulate_sample(&mut self, sample_index: usize) {
        let mesh = &*self.mesh;
        let projection = &self.projections[sample_index];
        let closest_position = mesh
            .triangle(projection.face)
            .point_at(projection.barycentric);
        let offset = sub(self.samples[sample_index].position, closest_position);
        let weight = self.robust_weight(projection);
        self.residuals[projection.face].add_sample(projection.barycentric, offset, weight);

        let Some(half_edge) = projection.containing_half_edge() else {
            return;
        };
        let twin = mesh.twin(half_edge);
        if mesh.is_ghost(mesh.apex(twin)) {
            let edge_vector = sub(
                mesh.position(mesh.target(half_edge)),
                mesh.position(mesh.origin(half_edge)),
            );
            let origin_coordinate = projection.barycentric[half_edge.corner()];
            let mut barycentric = [0.0; 3];
            barycentric[twin.corner()] = 1.0 - origin_coordinate;
            barycentric[twin.next().corner()] = origin_coordinate;
            let wall_normal = normalize(cross(edge_vector, self.residuals[projection.face].normal));
            let wall = &mut self.residuals[twin.face()];
            wall.normal = wall_normal;
            wall.add_sample(barycentric, offset, weight);
        }
    }

    /// Moves the vertices by `SWEEP_COUNT` Gauss-Seidel sweeps.
    fn move_vertices(&mut self) -> Result<(), Error> {
        let vertex_count = self.mesh.count_real_vertices();
        let samples_per_vertex = self.samples.len() as f32 / vertex_count as f32;
        // The displacement of each vertex since the residuals were accumulated.
        let mut displacements =
            VertexMap::<M, Vector>::from_value(self.mesh.vertices.len(), [0.0; 3])?;
        for _ in 0..SWEEP_COUNT {
            for vertex in id_range::<VertexId>(vertex_count) {
                let edge_length = self.mesh.vertices[vertex].length_scale;
                let full_step = self.solve_vertex_step(vertex, &displacements, samples_per_vertex);
                let step = scale(
                    full_step,
                    (MAX_STEP_EDGE_LENGTHS * edge_length / length(full_step)).min(1.0),
                );
                let new_position = add(self.mesh.position(vertex), step);
                let is_small_step = length(step) < MIN_TESTED_STEP_EDGE_LENGTHS * edge_length;
                if is_small_step || !would_fold(self.mesh, vertex, new_position, None) {
                    self.mesh.vertices[vertex].position = new_position;
                    displacements[vertex] = add(displacements[vertex], step);
                }
            }
        }
        Ok(())
    }

    /// Solves for the step of `vertex` that balances the residuals, the spring and the membrane.
    #[inline]
    fn solve_vertex_step(
        &self,
        vertex: VertexId,
        displacements: &VertexMap<M, Vector>,
        samples_per_vertex: f32,
    ) -> Vector {
        let mesh = &*self.mesh;
        let edge_length = mesh.vertices[vertex].length_scale;
        let squared_edge_length = edge_length * edge_length;
        let spring_stiffness = SPRING_COST * self.error_per_vertex / squared_edge_length
            + MIN_SPRING_STIFFNESS * samples_per_vertex;
        let relative_variance = self.noise * self.noise / squared_edge_length;
        let membrane_stiffness =
            MEMBRANE_STIFFNESS + NOISE_MEMBRANE_STIFFNESS * relative_variance * samples_per_vertex;

        // The spring acts in the tangent plane, and the membrane along the normal.
        let TangentialStep {
            displacement: relaxation,
            normal,
        } = compute_tangential_relaxation(mesh, vertex, BoundaryMotion::Straighten);
        let mut stiffness = SymmetricMatrix::from_diagonal(spring_stiffness.into());
        stiffness.add_outer_product(
            normal.map(f64::from),
            (membrane_stiffness - spring_stiffness).into(),
        );
        let mut force = scale(relaxation, spring_stiffness);
        let mut neighbour_displacement_sum = [0.0; 3];
        for half_edge in mesh.fan(vertex) {
            let residuals = &self.residuals[half_edge.face()];
            let corner = half_edge.corner();
            let heights = mesh
                .corners(half_edge.face())
                .map(|other| dot(displacements[other], residuals.normal));
            let remaining_force =
                residuals.force[corner] - dot(residuals.stiffness[corner], heights);
            force = add_scaled(force, residuals.normal, remaining_force);
            stiffness.add_outer_product(
                residuals.normal.map(f64::from),
                residuals.stiffness[corner][corner].into(),
            );
            neighbour_displacement_sum = add(
                neighbour_displacement_sum,
                displacements[mesh.target(half_edge)],
            );
        }
        let membrane_target = scale(
            neighbour_displacement_sum,
            MEMBRANE_COUPLING / mesh.valence(vertex) as f32,
        );
        let membrane_offset = dot(sub(membrane_target, displacements[vertex]), normal);
        stiffness.solve(add_scaled(
            force,
            normal,
            membrane_stiffness * membrane_offset,
        ))
    }

    /// Flips each edge for which the reduction in error exceeds the cost of the worse triangles.
    fn flip_edges(&mut self) -> Result<(), Error> {
        let sample_lists = FaceSampleLists::<M>::new(&self.projections, self.mesh.face_id_count())?;
        // A flip invalidates the sample lists of its faces, so each face is flipped at most once.
        let mut is_flipped = FaceMap::<M, bool>::from_value(self.mesh.face_id_count(), false)?;
        for half_edge in self.mesh.half_edge_ids() {
            let faces = [half_edge.face(), self.mesh.twin(half_edge).face()];
            let squared_error =
                self.residuals[faces[0]].squared_error + self.residuals[faces[1]].squared_error;
            if squared_error <= self.error_per_vertex
                || !self.mesh.represents_real_edge(half_edge)
                || faces
                    .iter()
                    .any(|&face| is_flipped[face] || !self.mesh.is_real_face(face))
            {
                continue;
            }
            // The error is an upper bound on the gain, and is much cheaper to test.
            let Some(flip) = self
                .evaluate_flip(half_edge)
                .filter(|flip| flip.cost < squared_error)
            else {
                continue;
            };
            let gain =
                self.compute_flip_gain(flip.new_triangles, sample_lists.sample_indices(faces));
            if gain <= flip.cost || !self.mesh.can_flip_edge(half_edge) {
                continue;
            }
            self.mesh.flip_edge(half_edge);
            self.reaccumulate_faces(faces, sample_lists.sample_indices(faces));
            for face in faces {
                is_flipped[face] = true;
            }
        }
        Ok(())
    }

    /// Returns the triangles and the cost of flipping `half_edge`, or `None` if they would fold.
    fn evaluate_flip(&self, half_edge: HalfEdgeId) -> Option<FlipCandidate> {
        let quad = self.mesh.edge_quad(half_edge);
        let old_triangles = self.mesh.triangles_before_flip(quad);
        let new_triangles = self.mesh.triangles_after_flip(quad);

        let old_normal = add(old_triangles[0].normal(), old_triangles[1].normal());
        let [left_normal, right_normal] = new_triangles.map(Triangle::normal);
        let is_valid = dot(left_normal, old_normal) > 0.0
            && dot(right_normal, old_normal) > 0.0
            && dot(left_normal, right_normal) > MIN_CREASE_COSINE;
        if !is_valid {
            return None;
        }
        let sum_qualities = |[left, right]: [Triangle; 2]| left.quality() + right.quality();
        let quality_loss = sum_qualities(old_triangles) - sum_qualities(new_triangles);
        let valence_cost_change = compute_valence_cost_change(self.mesh, quad) as f32;
        let shape_cost = FLIP_QUALITY_COST * quality_loss + FLIP_VALENCE_COST * valence_cost_change;
        let noise_cost = FLIP_NOISE_COST * self.noise * self.noise;
        let cost = (MIN_FLIP_GAIN + shape_cost.max(0.0)) * self.error_per_vertex + noise_cost;
        Some(FlipCandidate {
            new_triangles,
            cost,
        })
    }

    /// Computes the reduction in the squared error of the given samples on the new triangles.
    fn compute_flip_gain(
        &self,
        [left, right]: [Triangle; 2],
        sample_indices: impl Iterator<Item = usize>,
    ) -> f32 {
        let gains = sample_indices.map(|index| {
            let projection = &self.projections[index];
            let position = self.samples[index].position;
            let left_error = left.find_closest_point(position).squared_distance;
            let right_error = right.find_closest_point(position).squared_distance;
            self.robust_weight(projection)
                * (projection.squared_distance - left_error.min(right_error))
        });
        gains.sum()
    }

    /// Projects the given samples onto two flipped faces, and recomputes the residuals of those.
    fn reaccumulate_faces(
        &mut self,
        faces: [FaceId; 2],
        sample_indices: impl Iterator<Item = usize>,
    ) {
        for face in faces {
            let normal = self.mesh.triangle(face).normal();
            self.residuals[face] = FaceResiduals {
                normal,
                ..FaceResiduals::default()
            };
        }
        for index in sample_indices {
            let [left, right] = faces.map(|face| {
                self.mesh
                    .project_onto_face(face, self.samples[index].position)
            });
            self.projections[index] = if left.squared_distance <= right.squared_distance {
                left
            } else {
                right
            };
            self.accumulate_sample(index);
        }
    }
}
