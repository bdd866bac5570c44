//! k-nearest-neighbour queries on a static set of points.

use super::geometry::{Vector, sqrt, squared_distance, to_search_radius};
use super::ids::Id;
use super::memory::{SyncList, ThreadSafeMemory, create_list};
use crate::Error;
use crate::executor::Executor;
use crate::search::KdTree;

/// The number of neighbours stored per point. It covers about two rings of a triangulation.
pub(super) const NEIGHBOUR_COUNT: usize = 16;

/// The `K` nearest of the candidates inserted so far, in order of increasing distance.
#[derive(Clone, Copy, Debug)]
pub(super) struct NearestSet<I, const K: usize> {
    /// Unused entries are `I::NONE`.
    pub(super) ids: [I; K],
    pub(super) squared_distances: [f32; K],
}

impl<I: Id, const K: usize> NearestSet<I, K> {
    pub(super) const EMPTY: Self = Self {
        ids: [I::NONE; K],
        squared_distances: [f32::INFINITY; K],
    };

    /// Inserts a candidate if it is nearer than the farthest entry, which it then displaces.
    #[inline(always)]
    pub(super) fn insert(&mut self, id: I, squared_distance: f32) {
        if squared_distance < self.max_squared_distance() {
            let mut position = K - 1;
            while position > 0 && squared_distance < self.squared_distances[position - 1] {
                self.ids[position] = self.ids[position - 1];
                self.squared_distances[position] = self.squared_distances[position - 1];
                position -= 1;
            }
            self.ids[position] = id;
            self.squared_distances[position] = squared_distance;
        }
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = I> + use<'_, I, K> {
        self.ids.iter().copied().take_while(|id| id.is_some())
    }

    /// Returns the squared distance of the farthest entry, or infinity if the set is not full.
    #[inline(always)]
    pub(super) fn max_squared_distance(&self) -> f32 {
        self.squared_distances[K - 1]
    }
}

/// The nearest neighbours of one point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbourhood {
    point_indices: [u32; NEIGHBOUR_COUNT],
    /// The distance to the farthest neighbour.
    pub(super) radius: f32,
}

impl From<NearestSet<u32, NEIGHBOUR_COUNT>> for Neighbourhood {
    fn from(nearest: NearestSet<u32, NEIGHBOUR_COUNT>) -> Self {
        let squared_radius = nearest
            .squared_distances
            .into_iter()
            .rfind(|value| value.is_finite());
        Self {
            point_indices: nearest.ids,
            radius: sqrt(squared_radius.unwrap_or_default()),
        }
    }
}

impl Neighbourhood {
    /// Returns the indices of the neighbours, in order of increasing distance.
    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = u32> + use<'_> {
        self.point_indices
            .iter()
            .copied()
            .take_while(|index| index.is_some())
    }
}

/// Finds the neighbourhood of each of the points `0..point_count`.
pub(super) fn find_neighbourhoods<M: ThreadSafeMemory>(
    point_count: usize,
    position_of: &(impl Fn(usize) -> Vector + Sync),
    executor: &impl Executor,
) -> Result<SyncList<M, Neighbourhood>, Error> {
    let mut tree = KdTree::<f32, M>::default();
    tree.rebuild(point_count, position_of)?;
    let mut neighbourhoods: SyncList<M, Neighbourhood> =
        create_list(point_count, NearestSet::EMPTY.into())?;
    executor.for_each(&mut neighbourhoods, |index, neighbourhood| {
        let query = position_of(index);
        let mut nearest = NearestSet::EMPTY;
        tree.visit_leaves(query, None, &mut |leaf| {
            for &other in leaf {
                if other as usize != index {
                    nearest.insert(other, squared_distance(position_of(other as usize), query));
                }
            }
            to_search_radius(nearest.max_squared_distance())
        });
        *neighbourhood = nearest.into();
    });
    Ok(neighbourhoods)
}
