//! Removal of self-intersections by local smoothing.

use super::ids::{FaceId, VertexId};
use super::locate::FaceTree;
use super::memory::{SyncList, ThreadSafeMemory, collect_list, retain_items};
use super::mesh::Mesh;
use super::smoothing::compute_smoothed_position;
use crate::executor::Executor;
use crate::{Error, List};

/// The maximum number of iterations. Some intersections cannot be removed by smoothing.
const MAX_ITERATIONS: usize = 20;

/// The fraction of its Laplacian by which a vertex moves per iteration. It is small,
/// so that a vertex moves little farther from the samples than necessary.
const SMOOTHING_RATE: f32 = 0.3;

/// The search is aborted if the number of intersecting faces exceeds this base plus the face count
/// over this divisor. Smoothing cannot repair such a mesh, and searching it takes quadratic time.
const MAX_INTERSECTING_BASE_COUNT: usize = 200;
const MAX_INTERSECTING_FACE_DIVISOR: usize = 20;

#[derive(Clone, Copy)]
struct SuspectFace {
    face: FaceId,
    is_intersecting: bool,
}

impl SuspectFace {
    #[inline]
    fn new(face: FaceId) -> Self {
        Self {
            face,
            is_intersecting: false,
        }
    }
}

/// Moves the corners of intersecting faces towards their neighbours, for `MAX_ITERATIONS` at most.
pub(super) fn remove_self_intersections<M: ThreadSafeMemory>(
    mesh: &mut Mesh<M>,
    executor: &impl Executor,
) -> Result<(), Error> {
    let max_intersecting_count =
        MAX_INTERSECTING_BASE_COUNT + mesh.face_id_count() / MAX_INTERSECTING_FACE_DIVISOR;
    let mut face_tree = FaceTree::new(mesh)?;
    let mut suspects: SyncList<M, SuspectFace> =
        collect_list(mesh.real_faces().map(SuspectFace::new))?;
    for _ in 0..MAX_ITERATIONS {
        executor.for_each(&mut suspects, |_, suspect| {
            suspect.is_intersecting = face_tree.intersects_other_face(mesh, suspect.face);
        });
        retain_items(&mut suspects, |suspect| suspect.is_intersecting);
        if suspects.len() > max_intersecting_count {
            break;
        }
        let mut corners: SyncList<M, VertexId> = collect_list(
            suspects
                .iter()
                .flat_map(|suspect| mesh.corners(suspect.face)),
        )?;
        corners.sort_unstable();
        suspects.clear();
        for duplicates in corners.chunk_by(|a, b| a == b) {
            let vertex = duplicates[0];
            let position = compute_smoothed_position(mesh, vertex, SMOOTHING_RATE);
            mesh.vertices[vertex].position = position;
            for half_edge in mesh.real_fan(vertex) {
                face_tree.update_corner(half_edge.face(), position);
                suspects.append(&[SuspectFace::new(half_edge.face())])?;
            }
        }
    }
    Ok(())
}
