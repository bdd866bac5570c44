//! Reviving: moving lost and redundant neurons to where the error is largest.

use core::cmp::Ordering;

use crate::bounds::Bounds;
use crate::error::Error;
use crate::memory::{List, Memory};
use crate::neuron::{NeuronState, count_atoms};
use crate::number::{Number, Wide, compute_fraction};
use crate::sampler::KeyedRng;
use crate::scalar::{Scalar, narrow, widen};
use crate::search::KdTree;
use crate::sort::sort_by;
use crate::vector::{add, dot, magnitude, scale, sub};

/// A lower bound on the cost of removing a neuron, relative to its own error. The cost is typically
/// 200% or more, so most neurons need no search for their nearest neighbour.
const MIN_REMOVAL_COST_PERCENT: i64 = 150;
/// A neuron can be split only if its spread exceeds this multiple of the rounding tolerance.
const MIN_SPREAD_TOLERANCES: i64 = 4;
/// The length of a random split direction is at least 1/64, so that it can be divided by.
const MIN_DIRECTION_LENGTH_DIVISOR: i64 = 64;
/// If all atoms coincide, lost neurons are scattered over 1/8 of the magnitude of their position.
const SCATTER_SIDE_DIVISOR: i64 = 8;

/// A neuron that could be removed or split. Candidates are ordered by ascending cost.
#[derive(Clone, Copy)]
struct ReviveCandidate<T> {
    /// For a removal, the increase of the mean squared error if the neuron's atoms go to
    /// `merge_target`. For a split, the neuron's own error, negated.
    cost: T,
    neuron: u32,
    /// The nearest neighbour; or `neuron` itself, if that is lost or is to be split.
    merge_target: u32,
}

type CandidateList<S, M> = <M as Memory>::BoundedList<ReviveCandidate<<S as Scalar>::Wide>>;

impl<T: Number> ReviveCandidate<T> {
    #[inline(never)]
    fn compare_cost(&self, other: &Self) -> Ordering {
        self.cost
            .partial_cmp(&other.cost)
            .unwrap_or(Ordering::Equal)
            .then(self.neuron.cmp(&other.neuron))
    }

    /// Inserts the candidate into `list`. A full list keeps the candidates with the lowest cost.
    fn insert_into<L: List<Self>>(self, list: &mut L) -> Result<(), Error> {
        if list.len() < L::CAPACITY {
            return list.append(&[self]);
        }
        if let Some(worst) = list.iter_mut().max_by(|a, b| a.compare_cost(b))
            && self.compare_cost(worst).is_lt()
        {
            *worst = self;
        }
        Ok(())
    }
}

/// Splits the neurons with the largest errors, and returns the number of splits.
///
/// The new halves are the lost neurons, and those whose removal costs less than `max_cost_ratio`
/// times the error of the neuron to be split. `bounds` is the bounding box of the atoms.
/// `on_relocation` receives the index of each neuron that leaves its atoms.
#[inline(never)]
pub(crate) fn revive_neurons<S: Scalar, M: Memory>(
    neurons: &mut [NeuronState<S>],
    max_cost_ratio: S::Wide,
    bounds: &Bounds<S>,
    rng: &mut KeyedRng,
    mut on_relocation: impl FnMut(usize),
) -> Result<usize, Error> {
    let atom_count = count_atoms(neurons);
    let Some(max_cost) = find_max_removal_cost(neurons, atom_count, max_cost_ratio) else {
        return Ok(0);
    };
    let mut removals = CandidateList::<S, M>::default();
    find_removal_candidates::<S, M>(neurons, atom_count, max_cost, &mut removals)?;
    if removals.is_empty() {
        return Ok(0);
    }
    let mut splits = CandidateList::<S, M>::default();
    find_split_candidates::<S, M>(neurons, atom_count, &mut splits)?;

    let mut is_modified = M::PerNeuron::default();
    is_modified.resize(neurons.len(), false)?;
    let mut remaining_splits = &splits[..];
    let mut split_count = 0;
    for removal in removals.iter() {
        let removed = removal.neuron as usize;
        let merge_target = removal.merge_target as usize;
        if is_modified[removed] || is_modified[merge_target] {
            continue;
        }
        let is_unavailable =
            |neuron: usize| is_modified[neuron] || neuron == removed || neuron == merge_target;
        while let [split, rest @ ..] = remaining_splits
            && is_unavailable(split.neuron as usize)
        {
            remaining_splits = rest;
        }
        let is_lost = removed == merge_target;
        if let Some(split) = remaining_splits.first()
            && (is_lost || removal.cost < -split.cost * max_cost_ratio)
        {
            merge_neuron(neurons, removed, merge_target);
            split_neuron(neurons, split.neuron as usize, removed, bounds, rng);
            is_modified[removed] = true;
            is_modified[merge_target] = true;
            is_modified[split.neuron as usize] = true;
            split_count += 1;
        } else if is_lost {
            // It must not coincide with another neuron, where every atom would be a tie.
            neurons[removed].position = rng.next_point(&to_non_degenerate_bounds(bounds));
        } else {
            break;
        }
        on_relocation(removed);
    }
    Ok(split_count)
}

/// Returns whether the atoms of `neuron` lie farther apart than rounding errors.
pub(crate) fn can_split<S: Scalar>(neuron: &NeuronState<S>) -> bool {
    neuron.count > 1
        && neuron.spread
            > S::rounding_tolerance(magnitude(neuron.position))
                * S::from_integer(MIN_SPREAD_TOLERANCES)
}

/// Returns the highest removal cost that any split could justify, or `None` if no neuron can be
/// removed for less.
fn find_max_removal_cost<S: Scalar>(
    neurons: &[NeuronState<S>],
    atom_count: u64,
    max_cost_ratio: S::Wide,
) -> Option<S::Wide> {
    let mut min_error = neurons.first()?.compute_error(atom_count);
    let mut max_error = min_error;
    for neuron in &neurons[1..] {
        let error = neuron.compute_error(atom_count);
        min_error = min_error.min(error);
        max_error = max_error.max(error);
    }
    let max_cost = max_error * max_cost_ratio;
    if min_error > S::Wide::ZERO && !may_cost_less(min_error, max_cost) {
        None
    } else {
        Some(max_cost)
    }
}

/// Returns whether removing a neuron with `error` could cost less than `max_cost`.
fn may_cost_less<T: Number>(error: T, max_cost: T) -> bool {
    error * T::from_percent(MIN_REMOVAL_COST_PERCENT) < max_cost
}

/// Lists the lost neurons and those that cost less than `max_cost` to remove, by ascending cost.
fn find_removal_candidates<S: Scalar, M: Memory>(
    neurons: &[NeuronState<S>],
    atom_count: u64,
    max_cost: S::Wide,
    candidates: &mut CandidateList<S, M>,
) -> Result<(), Error> {
    let mut tree = KdTree::<S, M>::default();
    let mut is_tree_built = false;
    for (index, state) in neurons.iter().enumerate() {
        let neuron = index as u32;
        if state.count == 0 {
            ReviveCandidate {
                cost: S::Wide::ZERO,
                neuron,
                merge_target: neuron,
            }
            .insert_into(candidates)?;
            continue;
        }
        if !may_cost_less(state.compute_error(atom_count), max_cost) {
            continue;
        }
        if !M::OPTIMIZE_FOR_SIZE && !is_tree_built {
            tree.rebuild(neurons.len(), &|other| neurons[other].position)?;
            is_tree_built = true;
        }
        let Some((merge_target, squared_distance)) = find_nearest_neighbour(neurons, index, &tree)
        else {
            continue;
        };
        let target_count = neurons[merge_target].count;
        let reduced_weight = compute_fraction::<S::Wide>(state.count, atom_count)
            * compute_fraction(target_count, state.count + target_count);
        let distance = S::to_distance(squared_distance);
        let cost = reduced_weight * distance * distance;
        if cost < max_cost {
            ReviveCandidate {
                cost,
                neuron,
                merge_target: merge_target as u32,
            }
            .insert_into(candidates)?;
        }
    }
    sort_by::<M, _>(candidates, ReviveCandidate::compare_cost);
    Ok(())
}

/// Finds the neuron nearest to the one at `index` that is not lost, and its squared distance.
///
/// `tree` indexes `neurons`. It is not used if `M` optimizes for size.
fn find_nearest_neighbour<S: Scalar, M: Memory>(
    neurons: &[NeuronState<S>],
    index: usize,
    tree: &KdTree<S, M>,
) -> Option<(usize, S::SquaredDistance)> {
    let query = neurons[index].position;
    let get_position = |other: usize| {
        let neuron = &neurons[other];
        if other != index && neuron.count > 0 {
            Some(neuron.position)
        } else {
            None
        }
    };
    if !M::OPTIMIZE_FOR_SIZE {
        return tree.find_nearest(query, &get_position);
    }
    let mut nearest = None;
    for other in 0..neurons.len() {
        let Some(position) = get_position(other) else {
            continue;
        };
        let squared_distance = S::squared_distance(position, query);
        if nearest.is_none_or(|(_, min_squared_distance)| squared_distance < min_squared_distance) {
            nearest = Some((other, squared_distance));
        }
    }
    nearest
}

/// Lists the neurons that can be split, by descending error.
fn find_split_candidates<S: Scalar, M: Memory>(
    neurons: &[NeuronState<S>],
    atom_count: u64,
    candidates: &mut CandidateList<S, M>,
) -> Result<(), Error> {
    for (index, state) in neurons.iter().enumerate() {
        if can_split(state) {
            let neuron = index as u32;
            let cost = -state.compute_error(atom_count);
            ReviveCandidate {
                cost,
                neuron,
                merge_target: neuron,
            }
            .insert_into(candidates)?;
        }
    }
    sort_by::<M, _>(candidates, ReviveCandidate::compare_cost);
    Ok(())
}

/// Moves the neuron `target` to the centroid of its own atoms and those of `removed`.
fn merge_neuron<S: Scalar>(neurons: &mut [NeuronState<S>], removed: usize, target: usize) {
    let NeuronState {
        position, count, ..
    } = neurons[removed];
    let fraction = S::narrow(compute_fraction(count, count + neurons[target].count));
    neurons[target].move_toward(position, fraction);
}

/// Puts the neurons `original` and `added` a third of the spread to each side of `original`, within
/// the plane or line that `bounds` spans.
fn split_neuron<S: Scalar>(
    neurons: &mut [NeuronState<S>],
    original: usize,
    added: usize,
    bounds: &Bounds<S>,
    rng: &mut KeyedRng,
) {
    let high = bounds
        .extent()
        .map(|extent| if extent > S::ZERO { S::ONE } else { S::ZERO });
    let low = high.map(|component| -component);
    let direction = widen(rng.next_point(&Bounds { low, high }));
    let length = dot(direction, direction)
        .sqrt()
        .max(S::Wide::from_ratio(1, MIN_DIRECTION_LENGTH_DIVISOR));
    let centre = widen(neurons[original].position);
    let step = scale(
        direction,
        neurons[original].spread.widen() / (length + length + length),
    );
    neurons[original].position = narrow(sub(centre, step));
    neurons[added].position = narrow(add(centre, step));
}

/// Returns `bounds`, or a small square beside it if it is a single point.
fn to_non_degenerate_bounds<S: Scalar>(bounds: &Bounds<S>) -> Bounds<S> {
    if bounds.low != bounds.high {
        return *bounds;
    }
    let max_coordinate = bounds.magnitude();
    let side = if max_coordinate > S::MIN_DIVISOR {
        max_coordinate / S::from_integer(SCATTER_SIDE_DIVISOR)
    } else {
        S::ONE
    };
    bounds.expand_to(add(bounds.low, [side, side, S::ZERO]))
}
