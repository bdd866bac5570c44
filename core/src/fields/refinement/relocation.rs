//! Splitting the cells with the largest errors, with the most dispensable neurons.

use super::cell_model::{FieldModel, PerChannel, Tessellation};
use super::objective::{Objective, compute_distance_error};
use crate::error::Error;
use crate::fields::matrix::{Matrix, WideVector};
use crate::memory::{List, Memory};
use crate::vector::{dot, scale};

/// The noise that a split adds, relative to the noise in the cell's means.
const SPLIT_NOISE_RATIO: f64 = 1.3;
/// The weight in the cost of a removal of the cell's contrast with its neighbours. A thin layer of
/// a front has little error of its own, but is not dispensable.
const CONTRAST_WEIGHT: f64 = 0.08;
/// The cost of any relocation, relative to a cell's mean share of the objective. It keeps small
/// cells from being exchanged for each other.
const RELOCATION_COST: f64 = 0.04;
/// The halves of a split lie at least and at most this number of standard deviations from its
/// plane.
const SPLIT_DEVIATIONS: [f64; 2] = [0.5, 2.0];
/// The weight of the neighbours' gradients in the direction of a split. A cell on a ridge has no
/// gradient of its own, and should be split along the ridge.
const SPLIT_NEIGHBOUR_WEIGHT: f64 = 1.5;
/// The weight of position in that direction.
const SPLIT_DISTANCE_WEIGHT: f64 = 0.5;
/// The number of times that a matrix is squared to find its dominant eigenvector.
const SQUARING_COUNT: usize = 6;
/// At most this fraction of the neurons is relocated in one iteration.
const MAX_RELOCATED_FRACTION: f64 = 0.08;
/// The neighbours across this number of a removed cell's largest faces take its atoms, so they stay
/// as they are in that iteration.
const RECEIVING_FACE_COUNT: usize = 4;

/// What splitting a cell would gain, and what removing it would cost.
#[derive(Clone, Copy, Default)]
pub(super) struct CellAppraisal {
    split_gain: f64,
    removal_cost: f64,
    /// The sites of the two halves, relative to the cell's site. The first is nearer to that.
    pub halves: [WideVector; 2],
}

impl CellAppraisal {
    /// Appraises `neuron`, which has `errors`. A cell should have at least `min_atom_count` atoms.
    pub fn new(
        model: &FieldModel,
        objective: &Objective,
        neuron: usize,
        errors: &PerChannel<f64>,
        min_atom_count: f64,
    ) -> Self {
        let cell = &model.tessellation().cells[neuron];
        let atom_count = cell.matter.atom_count;
        if atom_count == 0.0 {
            return Self::default();
        }
        let error = objective.sum_weighted(|index| errors[index])
            + objective.distance_weight * compute_distance_error(cell);
        let mut appraisal = Self::default();
        if atom_count >= 2.0 * min_atom_count
            && let Some(halves) = find_halves(model, objective, neuron)
        {
            let variance = objective.sum_weighted(|index| cell.estimates[index].compute_variance());
            appraisal.split_gain = error - SPLIT_NOISE_RATIO * atom_count * variance;
            appraisal.halves = halves;
        }
        appraisal.removal_cost = match compute_contrast(model, objective, neuron) {
            Some(contrast) => error + CONTRAST_WEIGHT * atom_count * contrast,
            // The atoms of an isolated fragment would go to a neuron of other matter.
            None if atom_count >= min_atom_count => f64::INFINITY,
            None => error,
        };
        // A few atoms give no temperature, so their neuron is worth less.
        let fullness = (atom_count / min_atom_count).min(1.0);
        let weight = objective.compute_density_weight(cell, model.tessellation().dimension);
        appraisal.split_gain *= weight;
        appraisal.removal_cost *= weight * fullness * fullness;
        appraisal.removal_cost += RELOCATION_COST / model.tessellation().cells.len() as f64;
        appraisal
    }
}

/// Computes the mean weighted squared difference between `neuron` and its neighbours, if it has
/// any.
fn compute_contrast(model: &FieldModel, objective: &Objective, neuron: usize) -> Option<f64> {
    let mut contrast = 0.0;
    let mut total_weight = 0.0;
    for face in model.tessellation().iter_faces(neuron) {
        let differences = model.cells.estimate_differences(neuron, face.neighbour);
        let weight = face.relative_area / face.site_distance;
        contrast +=
            weight * objective.sum_weighted(|index| differences[index] * differences[index]);
        total_weight += weight;
    }
    (total_weight > 0.0).then(|| contrast / total_weight)
}

/// Finds the sites that split `neuron` through its centroid, across the direction with the largest
/// error. That aligns the new face with a front.
fn find_halves(
    model: &FieldModel,
    objective: &Objective,
    neuron: usize,
) -> Option<[WideVector; 2]> {
    let matter = &model.tessellation().cells[neuron].matter;
    let metric = compute_split_metric(model, objective, neuron);
    let normal = find_dominant_eigenvector(metric * matter.covariance)?;
    let deviation = libm::sqrt(matter.covariance.compute_quadratic_form(normal));
    if deviation.is_nan() || deviation == 0.0 {
        return None;
    }
    // The site stays if it can, since its other faces are well placed.
    let plane_offset = dot(matter.centroid, normal);
    let [min_distance, max_distance] = SPLIT_DEVIATIONS.map(|count| count * deviation);
    let distance = plane_offset
        .abs()
        .clamp(min_distance, max_distance)
        .copysign(plane_offset);
    Some([plane_offset - distance, plane_offset + distance].map(|offset| scale(normal, offset)))
}

/// Computes the matrix whose quadratic form is the error of an offset within `neuron`.
fn compute_split_metric(model: &FieldModel, objective: &Objective, neuron: usize) -> Matrix {
    let compute_structure_tensor = |neuron: usize| {
        let mut tensor = Matrix::default();
        for (&gradient, weight) in model.gradients[neuron]
            .iter()
            .zip(objective.channel_weights)
        {
            tensor += Matrix::from_outer_product(gradient, scale(gradient, weight));
        }
        tensor
    };
    let faces = || model.tessellation().iter_faces(neuron);
    let area: f64 = faces().map(|face| face.relative_area).sum();
    let mut metric = Matrix::from_diagonal(SPLIT_DISTANCE_WEIGHT * objective.distance_weight)
        + compute_structure_tensor(neuron);
    for face in faces() {
        let weight = SPLIT_NEIGHBOUR_WEIGHT * face.relative_area / area;
        metric += compute_structure_tensor(face.neighbour) * weight;
    }
    metric
}

/// Finds the unit eigenvector of the largest eigenvalue of `matrix`, which has no negative ones.
fn find_dominant_eigenvector(mut matrix: Matrix) -> Option<WideVector> {
    for _ in 0..SQUARING_COUNT {
        matrix = matrix * (1.0 / matrix.compute_trace());
        matrix = matrix * matrix;
    }
    let columns = matrix.transpose().0.into_iter();
    let longest = columns.max_by(|&a, &b| dot(a, a).total_cmp(&dot(b, b)))?;
    let length = libm::sqrt(dot(longest, longest));
    (length > 0.0 && length.is_finite()).then(|| scale(longest, 1.0 / length))
}

/// Pairs the cells that gain most from a split with those that cost least to remove, while the gain
/// exceeds `min_gain_ratio` times the cost. Calls `relocate` with the split and the removed neuron
/// of each pair, and returns the net gain.
pub(super) fn select_relocations<M: Memory>(
    tessellation: &Tessellation,
    appraisals: &[CellAppraisal],
    min_gain_ratio: f64,
    mut relocate: impl FnMut(usize, usize),
) -> Result<f64, Error> {
    let neuron_count = appraisals.len();
    let splits = sort_neurons::<M>(neuron_count, |neuron| -appraisals[neuron].split_gain)?;
    let removals = sort_neurons::<M>(neuron_count, |neuron| appraisals[neuron].removal_cost)?;
    let mut is_modified = M::PerNeuron::default();
    is_modified.refill(neuron_count, false)?;
    let mut removals = removals.iter().map(|&(_, neuron)| neuron);
    let mut remaining_count = MAX_RELOCATED_FRACTION * neuron_count as f64;
    let mut net_gain = 0.0;
    for &(_, split) in splits.iter() {
        if is_modified[split] {
            continue;
        }
        let Some(removed) = removals.find(|&neuron| !is_modified[neuron] && neuron != split) else {
            break;
        };
        let gain = appraisals[split].split_gain;
        let cost = appraisals[removed].removal_cost;
        let is_lost = tessellation.cells[removed].matter.atom_count == 0.0;
        if gain <= min_gain_ratio * cost || (remaining_count <= 0.0 && !is_lost) {
            break;
        }
        relocate(split, removed);
        net_gain += gain - cost;
        remaining_count -= 1.0;
        is_modified[split] = true;
        is_modified[removed] = true;
        for face in tessellation.iter_faces(removed).take(RECEIVING_FACE_COUNT) {
            is_modified[face.neighbour] = true;
        }
    }
    Ok(net_gain)
}

/// Lists each key and the index of its neuron, in ascending order.
fn sort_neurons<M: Memory>(
    neuron_count: usize,
    get_key: impl Fn(usize) -> f64,
) -> Result<M::PerNeuron<(f64, usize)>, Error> {
    let mut entries = M::PerNeuron::default();
    for neuron in 0..neuron_count {
        entries.append(&[(get_key(neuron), neuron)])?;
    }
    entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    Ok(entries)
}
