//! Fitting the initial lattice to a sample of atoms.

use core::array::from_fn;

use crate::cell::Cell;
use crate::lattice::Lattice;
use crate::memory::Memory;
use crate::neuron::NeuronState;
use crate::number::{Number, Wide};
use crate::scalar::{Scalar, narrow, widen};
use crate::sort::select_nth;
use crate::vector::{Point, add, create_unit_vector, magnitude, scale, sub};

/// The number of bins in the density histogram along a periodic edge.
const BIN_COUNT: usize = 32;
/// A bin with under a quarter of the mean density is part of a gap.
const GAP_DENSITY_DIVISOR: usize = 4;
/// A gap of at most this number of bins is only the space between layers of atoms.
const MAX_LAYER_GAP_BINS: usize = BIN_COUNT / 8;
/// The robust extent ignores 1/20 of the sample at each end.
const OUTLIER_DIVISOR: usize = 20;
/// The lattice axes follow x, y and z unless that makes the squared cell diagonal larger by this
/// factor, as it does for 8×8×1 neurons on a sheet across x.
const AXIS_PERMUTATION_THRESHOLD_PERCENT: i64 = 150;

/// A division of the sample into parts of equal count along one axis.
#[derive(Clone, Copy)]
struct Division {
    axis: usize,
    part_count: usize,
}

/// Translates atoms by cell edges so that the cell's faces lie in the widest gaps, and so split no
/// cluster.
pub(crate) fn unwrap_clusters<S: Scalar>(sample: &mut [Point<S>], cell: &Cell<S>) {
    for axis in cell.periodic_axes() {
        let find_bin = |point| {
            let fractional = cell.to_fractional(widen(point))[axis];
            (fractional * S::Wide::from_integer(BIN_COUNT as i64)).to_int() as usize
        };
        let mut histogram = [0; BIN_COUNT];
        for &point in sample.iter() {
            histogram[find_bin(point).min(BIN_COUNT - 1)] += 1;
        }
        let Some(gap_bin) = find_interior_gap(&histogram, sample.len()) else {
            continue;
        };
        let edge = cell.combine_edges(create_unit_vector(axis));
        for point in sample.iter_mut() {
            if find_bin(*point) < gap_bin {
                *point = narrow(add(widen(*point), edge));
            }
        }
    }
}

/// Returns the middle bin of the widest gap in a periodic `histogram`, or `None` if that gap is
/// narrow or already touches a face of the cell.
fn find_interior_gap(histogram: &[usize; BIN_COUNT], atom_count: usize) -> Option<usize> {
    let is_sparse =
        |bin: &usize| histogram[bin % BIN_COUNT] * GAP_DENSITY_DIVISOR * BIN_COUNT < atom_count;
    let measure_gap = |start: usize| (start..start + BIN_COUNT).take_while(is_sparse).count();
    let start = (0..BIN_COUNT).max_by_key(|&start| measure_gap(start))?;
    let width = measure_gap(start);
    let is_interior = start > 0 && start + width < BIN_COUNT;
    if is_interior && width > MAX_LAYER_GAP_BINS {
        Some(start + width / 2)
    } else {
        None
    }
}

/// Computes the extent of the middle 90% of `sample` on each axis. `sample` must not be empty, and
/// is reordered.
pub(crate) fn compute_robust_extent<S: Scalar, M: Memory>(
    sample: &mut [Point<S>],
) -> Point<S::Wide> {
    let low_index = sample.len() / OUTLIER_DIVISOR;
    let high_index = sample.len() - 1 - low_index;
    from_fn(|axis| {
        let high = select_nth::<S, M>(sample, high_index, axis);
        let low = select_nth::<S, M>(sample, low_index, axis);
        high.widen() - low.widen()
    })
}

/// Divides `sample` into slabs, rows and boxes of equal count, and puts one neuron in each box.
pub(crate) fn initialize_lattice<S: Scalar, M: Memory>(
    lattice: &Lattice,
    neurons: &mut [NeuronState<S>],
    sample: &mut [Point<S>],
) {
    let axes = choose_axes::<S>(lattice, compute_robust_extent::<S, M>(sample));
    let divisions: [_; 3] = from_fn(|index| Division {
        axis: axes[index],
        part_count: lattice.grid()[index] as usize,
    });
    divide_sample::<S, M>(neurons, sample, divisions[0], &divisions[1..]);
}

/// Returns the spatial axis that each axis of `lattice` follows.
fn choose_axes<S: Scalar>(lattice: &Lattice, extent: Point<S::Wide>) -> [usize; 3] {
    let max_side = magnitude(extent).max(S::MIN_DIVISOR.widen());
    let compute_cost = |axes: [usize; 3]| {
        lattice.compute_squared_cell_diagonal(axes.map(|axis| extent[axis] / max_side))
    };
    let threshold = S::Wide::from_percent(AXIS_PERMUTATION_THRESHOLD_PERCENT);
    let mut best_axes = [0, 1, 2];
    for &axes in &[[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        if compute_cost(axes) * threshold < compute_cost(best_axes) {
            best_axes = axes;
        }
    }
    best_axes
}

/// Divides `neurons` and `atoms` by `division`, and each part by the `remaining` divisions.
fn divide_sample<S: Scalar, M: Memory>(
    neurons: &mut [NeuronState<S>],
    atoms: &mut [Point<S>],
    division: Division,
    remaining: &[Division],
) {
    let Division { axis, part_count } = division;
    if atoms.len() == 1 || neurons.len() == 1 {
        neurons.fill(NeuronState::from_position(compute_centroid(atoms)));
    } else if part_count == 1
        && let [next, remaining @ ..] = remaining
    {
        divide_sample::<S, M>(neurons, atoms, *next, remaining);
    } else {
        let lower = Division {
            axis,
            part_count: part_count / 2,
        };
        let upper = Division {
            axis,
            part_count: part_count - lower.part_count,
        };
        let atom_split =
            ((atoms.len() as u64 * lower.part_count as u64 / part_count as u64) as usize).max(1);
        let neuron_split = neurons.len() / part_count * lower.part_count;
        select_nth::<S, M>(atoms, atom_split, axis);
        let (lower_atoms, upper_atoms) = atoms.split_at_mut(atom_split);
        let (lower_neurons, upper_neurons) = neurons.split_at_mut(neuron_split);
        divide_sample::<S, M>(lower_neurons, lower_atoms, lower, remaining);
        divide_sample::<S, M>(upper_neurons, upper_atoms, upper, remaining);
    }
}

fn compute_centroid<S: Scalar>(atoms: &[Point<S>]) -> Point<S> {
    let first = widen(atoms[0]);
    let weight = S::Wide::from_ratio(1, atoms.len() as i64);
    let mut centroid = first;
    for &atom in atoms {
        centroid = add(centroid, scale(sub(widen(atom), first), weight));
    }
    narrow(centroid)
}
