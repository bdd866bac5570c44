//! The sizing field: the target edge length at each vertex.
//!
//! The squared error of a triangle is proportional to curvature² × length⁴. Its integral is minimal
//! for lengths that are proportional to the inverse cube root of the curvature.

use super::geometry::{Vector, sqrt};
use super::ids::VertexMap;
use super::memory::ThreadSafeMemory;
use super::mesh::Mesh;
use super::reference_surface::ReferenceSurface;
use super::triangle::UNIT_EQUILATERAL_AREA;
use crate::Error;
use crate::point::dot;

/// The lower bound on the area of a vertex, which prevents division by zero.
const MIN_VERTEX_AREA: f32 = 1e-30;

/// The number of samples per vertex that the densest region should keep. Triangles with fewer
/// samples cannot be fitted, and make creases jagged.
const MIN_SAMPLES_PER_VERTEX: f32 = 7.0;

/// The range of the factor by which curvature may raise or lower the vertex density from its mean.
/// The minimum keeps some adaptation on sparse clouds, and the maximum keeps the triangles regular.
const MIN_DENSITY_CONTRAST: f32 = 1.3;
const MAX_DENSITY_CONTRAST: f32 = 3.0;

/// The number of rounds of averaging, which grade the density between adjacent vertices.
const DENSITY_SMOOTHING_ROUNDS: usize = 2;

/// Sets the length scale of each vertex of a compact, anchored mesh to the edge length that yields
/// `target_count` vertices in total.
pub(super) fn assign_target_lengths<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    reference: &ReferenceSurface<M>,
    target_count: usize,
) -> Result<(), Error> {
    let mut field = DensityField::from_curvature(mesh)?;
    let contrast = reference.sample_count as f32 / (MIN_SAMPLES_PER_VERTEX * target_count as f32);
    field.limit_contrast(contrast.clamp(MIN_DENSITY_CONTRAST, MAX_DENSITY_CONTRAST));
    for vertex in field.densities.ids() {
        field.densities[vertex] *= reference.weight_at(mesh.vertices[vertex].anchor);
    }
    for _ in 0..DENSITY_SMOOTHING_ROUNDS {
        field.average_neighbours(mesh);
    }
    // A mesh has two triangles per vertex.
    let unit_squared_length =
        field.integrate_density() / (2.0 * UNIT_EQUILATERAL_AREA * target_count as f32);
    for (vertex, density) in mesh.vertices.iter_mut().zip(field.densities.iter()) {
        vertex.length_scale = sqrt(unit_squared_length / density);
    }
    Ok(())
}

/// The requested number of vertices per unit area at each real vertex, up to a constant factor.
struct DensityField<M: ThreadSafeMemory> {
    densities: VertexMap<M, f32>,
    /// One third of the area of the faces around each vertex.
    areas: VertexMap<M, f32>,
}

impl<M: ThreadSafeMemory> DensityField<M> {
    /// Creates a field that is proportional to the cube root of the squared curvature.
    fn from_curvature(mesh: &Mesh<M>) -> Result<Self, Error> {
        let normals = VertexMap::<M, Vector>::from_values(
            mesh.real_vertices()
                .map(|vertex| mesh.vertex_normal(vertex)),
        )?;
        let mut areas = VertexMap::<M, f32>::from_value(normals.len(), 0.0)?;
        let mut densities = VertexMap::<M, f32>::from_value(normals.len(), 0.0)?;
        for face in mesh.real_faces() {
            let corners = mesh.corners(face);
            let area = mesh.triangle(face).area();
            let [a, b, c] = corners.map(|corner| normals[corner]);
            // The variation of the normal over a face is proportional to curvature² × area.
            let normal_variation = (3.0 - dot(a, b) - dot(b, c) - dot(c, a)).max(0.0);
            for corner in corners {
                areas[corner] += area / 3.0;
                densities[corner] += normal_variation;
            }
        }
        for (density, area) in densities.iter_mut().zip(areas.iter()) {
            *density = libm::cbrtf(*density / area.max(MIN_VERTEX_AREA));
        }
        Ok(Self { densities, areas })
    }

    fn integrate_density(&self) -> f32 {
        let terms = self
            .densities
            .iter()
            .zip(self.areas.iter())
            .map(|(density, area)| f64::from(density * area));
        terms.sum::<f64>() as f32
    }

    /// Divides the densities by their mean, and clamps them to `1 / contrast..=contrast`.
    fn limit_contrast(&mut self, contrast: f32) {
        let total_area = self.areas.iter().map(|&area| f64::from(area)).sum::<f64>() as f32;
        let mean_density = self.integrate_density() / total_area;
        for density in self.densities.iter_mut() {
            let relative_density = if mean_density > 0.0 {
                *density / mean_density
            } else {
                1.0
            };
            *density = relative_density.clamp(contrast.recip(), contrast);
        }
    }

    /// Replaces each density, in place, by the mean over the vertex and its real neighbours.
    fn average_neighbours(&mut self, mesh: &Mesh<M>) {
        for vertex in self.densities.ids() {
            let mut sum = 0.0;
            let mut count = 0.0;
            for neighbour in mesh.one_ring(vertex) {
                // Ghosts follow the real vertices, so they have no entry.
                if let Some(density) = self.densities.get(neighbour) {
                    sum += density;
                    count += 1.0;
                }
            }
            self.densities[vertex] = (sum + self.densities[vertex]) / (count + 1.0);
        }
    }
}
