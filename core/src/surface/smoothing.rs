//! Laplacian and Taubin smoothing.

use super::geometry::{Vector, lerp, midpoint};
use super::ids::VertexId;
use super::memory::{SyncList, ThreadSafeMemory, collect_list};
use super::mesh::Mesh;
use crate::Error;

/// Taubin's λ and μ. The second step is negative and slightly larger, which cancels the shrinkage
/// of the first.
const TAUBIN_RATES: [f32; 2] = [0.5, -0.53];

/// Smooths a compact mesh by Taubin's method, which removes roughness without shrinking it.
pub(super) fn smooth_mesh<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    round_count: usize,
) -> Result<(), Error> {
    for _ in 0..round_count {
        for rate in TAUBIN_RATES {
            let positions: SyncList<M, Vector> = collect_list(
                mesh.real_vertices()
                    .map(|vertex| compute_smoothed_position(mesh, vertex, rate)),
            )?;
            for (vertex, &position) in mesh.vertices.iter_mut().zip(positions.iter()) {
                vertex.position = position;
            }
        }
    }
    Ok(())
}

/// Computes the position of a real vertex after it moves by `rate` times its offset to the mean of
/// its neighbours. For a boundary vertex, only the neighbours on the boundary count.
pub(super) fn compute_smoothed_position<M: ThreadSafeMemory>(
    mesh: &Mesh<M>,
    vertex: VertexId,
    rate: f32,
) -> Vector {
    let mean = match mesh.boundary_neighbours(vertex) {
        Some([previous, next]) => midpoint(mesh.position(previous), mesh.position(next)),
        None => mesh.one_ring_centroid(vertex),
    };
    lerp(mesh.position(vertex), mean, rate)
}
