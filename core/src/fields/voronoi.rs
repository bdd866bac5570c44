//! The Voronoi cell of a neuron's site, near its atoms.

use core::array::from_fn;

use super::matrix::WideVector;
use super::polytope::{HalfSpace, Polytope};
use crate::bounds::Bounds;
use crate::cell::Cell;
use crate::error::Error;
use crate::scalar::{narrow, widen};
use crate::search::KdTreeView;
use crate::vector::{Point, add, dot, sub};

/// The number of near sites that are sorted. Cutting with the nearest first saves most cuts.
const MAX_SORTED_SITE_COUNT: usize = 64;
/// The maximum number of cell lengths to a periodic image that shares a face. It is 1 unless the
/// cell is tilted by more than half an edge.
const MAX_TRANSLATION: f64 = 3.0;

/// The sites of all neurons, indexed for neighbour searches.
#[derive(Clone, Copy)]
pub(super) struct SiteIndex<'a> {
    /// The primary image of each neuron, which lies in `cell`.
    sites: &'a [Point<f32>],
    tree: KdTreeView<'a, f32>,
    cell: &'a Cell<f32>,
    inverse_heights: WideVector,
}

impl<'a> SiteIndex<'a> {
    pub fn new(sites: &'a [Point<f32>], tree: KdTreeView<'a, f32>, cell: &'a Cell<f32>) -> Self {
        Self {
            sites,
            tree,
            cell,
            inverse_heights: cell.compute_inverse_heights(),
        }
    }

    /// Sets `polytope` to the part of the Voronoi cell of `neuron` that lies in `bounds`. Both are
    /// relative to its site. The normal of each half-space is the offset to the neighbour's site,
    /// and the label is its index.
    ///
    /// `expected_radius` estimates the distance to the farthest neighbour.
    pub fn compute_cell(
        &self,
        neuron: usize,
        bounds: &Bounds<f64>,
        expected_radius: f64,
        polytope: &mut Polytope,
    ) -> Result<(), Error> {
        polytope.reset(bounds);
        let mut near_sites = heapless::Vec::<HalfSpace, MAX_SORTED_SITE_COUNT>::new();
        let near_limit = 0.5 * expected_radius * expected_radius;
        let mut is_complete = true;
        self.visit_neighbours(neuron, near_limit, |half_space| {
            is_complete &= near_sites.push(half_space).is_ok();
            near_limit
        });
        near_sites
            .sort_unstable_by_key(|half_space| (half_space.limit.to_bits(), half_space.label));
        // A site cuts nothing if it is over twice as far as the farthest vertex.
        let get_max_limit = |polytope: &Polytope| 2.0 * polytope.squared_radius();
        for &half_space in &near_sites {
            if half_space.limit > get_max_limit(polytope) {
                break;
            }
            polytope.clip(half_space)?;
        }

        let mut outcome = Ok(());
        if !is_complete || get_max_limit(polytope) > near_limit {
            self.visit_neighbours(neuron, get_max_limit(polytope), |half_space| {
                if outcome.is_ok() && (!is_complete || half_space.limit > near_limit) {
                    outcome = polytope.clip(half_space);
                }
                get_max_limit(polytope)
            });
        }
        outcome
    }

    /// Computes the distance from the site of `neuron` to the nearest other site, up to `radius`.
    pub fn find_nearest_distance(&self, neuron: usize, radius: f64) -> f64 {
        let mut min_limit = 0.5 * radius * radius;
        self.visit_neighbours(neuron, min_limit, |half_space| {
            min_limit = half_space.limit;
            min_limit
        });
        libm::sqrt(2.0 * min_limit)
    }

    /// Calls `visit` with the bisector between `neuron` and each other site or periodic image,
    /// whose limit, half the squared distance, is at most `max_limit`. Each call returns the new
    /// `max_limit`.
    fn visit_neighbours(
        &self,
        neuron: usize,
        mut max_limit: f64,
        mut visit: impl FnMut(HalfSpace) -> f64,
    ) {
        let site = widen(self.sites[neuron]);
        let fractional = self.cell.to_fractional(site);
        let mut visit_translation = |translation: [i32; 3], max_limit: &mut f64| {
            let query = sub(site, self.cell.combine_edges(translation.map(f64::from)));
            let to_squared_radius = |limit: f64| Some((2.0 * limit as f32).to_bits());
            self.tree
                .visit_leaves(narrow(query), to_squared_radius(*max_limit), &mut |leaf| {
                    for &label in leaf {
                        let normal = sub(widen(self.sites[label as usize]), query);
                        let limit = 0.5 * dot(normal, normal);
                        if limit > 0.0 && limit <= *max_limit {
                            *max_limit = visit(HalfSpace {
                                normal,
                                limit,
                                label,
                            });
                        }
                    }
                    to_squared_radius(*max_limit)
                });
        };
        visit_translation([0; 3], &mut max_limit);

        let radius = libm::sqrt(2.0 * max_limit);
        let margins: WideVector = from_fn(|axis| radius * self.inverse_heights[axis]);
        let count_translations = |fractional: WideVector| -> [i32; 3] {
            from_fn(|axis| {
                let coordinate = fractional[axis].clamp(-MAX_TRANSLATION, MAX_TRANSLATION);
                let is_periodic = self.cell.periodic()[axis];
                crate::Wide::floor(coordinate) as i32 * i32::from(is_periodic)
            })
        };
        let low = count_translations(sub(fractional, margins));
        let high = count_translations(add(fractional, margins));
        for i in low[0]..=high[0] {
            for j in low[1]..=high[1] {
                for k in low[2]..=high[2] {
                    if [i, j, k] != [0; 3] {
                        visit_translation([i, j, k], &mut max_limit);
                    }
                }
            }
        }
    }
}
