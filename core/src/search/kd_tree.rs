//! A k-d tree whose bounding boxes grow as its points move.

use core::ops::Range;

use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::scalar::Scalar;
use crate::vector::Point;

/// The maximum number of points in a leaf. Leaves are at least half full, so there are fewer nodes
/// than points.
const MAX_LEAF_SIZE: usize = 8;
/// The tree is balanced and has 32-bit indices.
const MAX_DEPTH: usize = u32::BITS as usize;

/// An index over points that move between queries. It stays exact however far they move, and only
/// gets slower.
///
/// The caller owns the points, and supplies a function from index to position.
pub struct KdTree<S: Scalar, M: Memory> {
    /// The indices of the points. Each node owns a range, and its children own the halves.
    point_indices: M::PerNeuron<u32>,
    /// The leaf node of each point.
    point_leaves: M::PerNeuron<u32>,
    /// The bounding box of each node. Node `n` has the children `2n + 1` and `2n + 2`.
    node_bounds: M::PerNeuron<Bounds<S>>,
}

/// A node that a search has yet to visit.
#[derive(Clone, Copy, Default)]
struct PendingNode<D> {
    /// The squared distance from the query to the node's bounding box.
    squared_distance: D,
    node: u32,
    /// The node's range of `point_indices`.
    start: u32,
    end: u32,
}

impl<S: Scalar, M: Memory> Default for KdTree<S, M> {
    fn default() -> Self {
        Self {
            point_indices: Default::default(),
            point_leaves: Default::default(),
            node_bounds: Default::default(),
        }
    }
}

impl<S: Scalar, M: Memory> KdTree<S, M> {
    /// Indexes the points `0..point_count` at their current positions.
    pub fn rebuild(
        &mut self,
        point_count: usize,
        get_position: &impl Fn(usize) -> Point<S>,
    ) -> Result<(), Error> {
        let leaf_count = point_count.div_ceil(MAX_LEAF_SIZE).next_power_of_two();
        self.point_indices.resize(point_count, 0)?;
        self.point_leaves.resize(point_count, 0)?;
        self.node_bounds
            .resize(2 * leaf_count - 1, Bounds::default())?;
        for (entry, index) in self.point_indices.iter_mut().zip(0..) {
            *entry = index;
        }
        self.build_node(0, 0..point_count, get_position);
        Ok(())
    }

    /// Records that the point at `index` has moved to `position`.
    #[inline]
    pub fn update_point(&mut self, index: usize, position: Point<S>) {
        let mut node = self.point_leaves[index] as usize;
        while !self.node_bounds[node].contains(position) {
            self.node_bounds[node] = self.node_bounds[node].expand_to(position);
            node = node.saturating_sub(1) / 2;
        }
    }

    /// Calls [`KdTreeView::find_nearest`].
    pub fn find_nearest(
        &self,
        query: Point<S>,
        get_position: &impl Fn(usize) -> Option<Point<S>>,
    ) -> Option<(usize, S::SquaredDistance)> {
        self.as_view().find_nearest(query, get_position)
    }

    /// Calls [`KdTreeView::visit_leaves`].
    #[inline]
    pub fn visit_leaves(
        &self,
        query: Point<S>,
        squared_radius: Option<S::SquaredDistance>,
        visit: &mut impl FnMut(&[u32]) -> Option<S::SquaredDistance>,
    ) {
        self.as_view().visit_leaves(query, squared_radius, visit);
    }

    /// Returns a view for searching, which threads can share.
    #[inline]
    pub fn as_view(&self) -> KdTreeView<'_, S> {
        KdTreeView {
            point_indices: &self.point_indices,
            node_bounds: &self.node_bounds,
        }
    }

    /// Builds the subtree of `node`, which owns `range` of the point indices.
    fn build_node(
        &mut self,
        node: usize,
        range: Range<usize>,
        get_position: &impl Fn(usize) -> Point<S>,
    ) {
        let indices = &mut self.point_indices[range.clone()];
        self.node_bounds[node] =
            Bounds::from_points(indices.iter().map(|&index| get_position(index as usize)));
        if indices.len() <= MAX_LEAF_SIZE {
            for &index in indices.iter() {
                self.point_leaves[index as usize] = node as u32;
            }
            return;
        }
        let extent = self.node_bounds[node].extent();
        let axis = (0..3)
            .max_by_key(|&axis| extent[axis].to_sort_key())
            .unwrap_or_default();
        let lower_count = indices.len() / 2;
        indices.select_nth_unstable_by_key(lower_count, |&index| {
            (get_position(index as usize)[axis].to_sort_key(), index)
        });
        let middle = range.start + lower_count;
        self.build_node(2 * node + 1, range.start..middle, get_position);
        self.build_node(2 * node + 2, middle..range.end, get_position);
    }
}

/// A read-only view of a [`KdTree`].
#[derive(Clone, Copy)]
pub struct KdTreeView<'a, S> {
    point_indices: &'a [u32],
    node_bounds: &'a [Bounds<S>],
}

impl<S: Scalar> KdTreeView<'_, S> {
    /// Returns the index of the point nearest to `query`, and its squared distance. Points for
    /// which `get_position` returns `None` are skipped.
    pub fn find_nearest(
        &self,
        query: Point<S>,
        get_position: &impl Fn(usize) -> Option<Point<S>>,
    ) -> Option<(usize, S::SquaredDistance)> {
        let measure_point = |&index: &u32| {
            Some((
                S::squared_distance(get_position(index as usize)?, query),
                index,
            ))
        };
        let mut nearest = None;
        self.visit_leaves(query, None, &mut |indices| {
            nearest = indices
                .iter()
                .filter_map(measure_point)
                .chain(nearest)
                .min();
            nearest.map(|(squared_distance, _)| squared_distance)
        });
        nearest.map(|(squared_distance, index)| (index as usize, squared_distance))
    }

    /// Calls `visit` with the point indices of each leaf within the search radius of `query`,
    /// nearer leaves first.
    ///
    /// A `squared_radius` of `None` is unlimited. Each call of `visit` returns its new value.
    #[inline]
    pub fn visit_leaves(
        &self,
        query: Point<S>,
        mut squared_radius: Option<S::SquaredDistance>,
        visit: &mut impl FnMut(&[u32]) -> Option<S::SquaredDistance>,
    ) {
        // Rounding is monotonic, so no point in a box is computed to be nearer than the box.
        let measure_node = |node: u32, start, end| {
            let squared_distance =
                S::squared_distance(self.node_bounds[node as usize].clamp(query), query);
            PendingNode {
                squared_distance,
                node,
                start,
                end,
            }
        };
        let mut stack = [PendingNode::default(); MAX_DEPTH];
        let mut stack_len = 0;
        let mut current = PendingNode {
            end: self.point_indices.len() as u32,
            ..PendingNode::default()
        };
        loop {
            let PendingNode {
                squared_distance,
                node,
                start,
                end,
            } = current;
            if squared_radius.is_none_or(|limit| squared_distance <= limit) {
                if end - start > MAX_LEAF_SIZE as u32 {
                    let middle = start + (end - start) / 2;
                    let lower = measure_node(2 * node + 1, start, middle);
                    let upper = measure_node(2 * node + 2, middle, end);
                    let is_upper_nearer = upper.squared_distance < lower.squared_distance;
                    current = if is_upper_nearer { upper } else { lower };
                    let farther = if is_upper_nearer { lower } else { upper };
                    stack[stack_len] = farther;
                    stack_len += usize::from(
                        squared_radius.is_none_or(|limit| farther.squared_distance <= limit),
                    );
                    continue;
                }
                squared_radius = visit(&self.point_indices[start as usize..end as usize]);
            }
            if stack_len == 0 {
                return;
            }
            stack_len -= 1;
            current = stack[stack_len];
        }
    }
}
