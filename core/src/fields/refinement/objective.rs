//! The weights of the errors that refinement minimizes.
//!
//! The objective is the sum of the logarithms of each quantity's error, plus a multiple of the
//! logarithm of the error in position. So it has no units, and each error's weight is the inverse
//! of its current value.

use super::cell_model::{CellMeans, PerChannel, Tessellation};
use super::channels::{Channel, QUANTITY_COUNT};
use crate::fields::matrix::Matrix;

/// The exponent of the error in position. With it, the RMS error grows by about a fifth.
const DISTANCE_EXPONENT: f64 = 0.17;
/// The exponent rises steeply once the RMS error in position exceeds this multiple of the best
/// that the neurons could achieve.
const MAX_DISTANCE_RATIO: f64 = 1.25;
const DISTANCE_PENALTY_POWER: f64 = 16.0;
/// Keeps the weights finite if the atoms of each cell coincide.
const MIN_DISTANCE_ERROR: f64 = 1e-100;
/// Matter is sparse if the typical atom's density is over this multiple of its own.
const SPARSE_DENSITY_DIVISOR: f64 = 4.0;
/// The errors of sparse matter are weighted by this power of its density. Otherwise a few percent
/// of the atoms, as a vapour, take half of the neurons.
const DENSITY_EXPONENT: f64 = 1.2;
/// Gives planar matter a density, as if its variance across were this fraction of the total.
const MIN_VARIANCE_FRACTION: f64 = 0.01;
/// The importance of flow relative to other quantities. It is lower because the velocity gradient
/// already represents the linear part.
const FLOW_IMPORTANCE: f64 = 0.35;
/// Noise alone gives an estimated error of up to this multiple of the noise in the means.
const NOISE_ERROR_RATIO: f64 = 0.45;
/// The quantities get their full weight if at least this fraction of their error is not noise.
const FULL_WEIGHT_SIGNAL_FRACTION: f64 = 0.3;

/// The weight of each sum of squares. The weighted sums over all cells are of the order of 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Objective {
    pub channel_weights: PerChannel<f64>,
    pub distance_weight: f64,
    /// The mean over the atoms of the logarithm of their cell's density.
    mean_log_density: f64,
    density_exponent: f64,
}

impl Objective {
    /// Computes the weights for the cells of `tessellation`, which have `errors`.
    pub fn new(tessellation: &Tessellation, errors: &[PerChannel<f64>]) -> Self {
        let mut total_errors = [0.0; QUANTITY_COUNT];
        let mut total_noises = [0.0; QUANTITY_COUNT];
        for (cell, errors) in tessellation.cells.iter().zip(errors) {
            for (index, channel) in tessellation.channels.iter().enumerate() {
                let noise = cell.matter.atom_count * cell.estimates[index].compute_variance();
                total_errors[channel.quantity_index()] += errors[index];
                total_noises[channel.quantity_index()] += noise;
            }
        }
        let mut exponents = [0.0; QUANTITY_COUNT];
        for channel in tessellation.channels {
            let quantity = channel.quantity_index();
            let noise_fraction =
                NOISE_ERROR_RATIO * total_noises[quantity] / total_errors[quantity];
            let importance = match channel {
                Channel::Flow(_) => FLOW_IMPORTANCE,
                _ => 1.0,
            };
            exponents[quantity] = importance * (1.0 - noise_fraction).max(0.0);
        }
        let total_signal: f64 = exponents.iter().sum();
        let exponent_sum = total_signal.max(FULL_WEIGHT_SIGNAL_FRACTION);

        let mut channel_weights = PerChannel::default();
        for (weight, channel) in channel_weights.iter_mut().zip(tessellation.channels) {
            let quantity = channel.quantity_index();
            if exponents[quantity] > 0.0 {
                *weight = exponents[quantity] / exponent_sum / total_errors[quantity];
            }
        }
        let distance_error: f64 = tessellation.cells.iter().map(compute_distance_error).sum();
        let penalty = compute_distance_penalty(tessellation, distance_error);
        Self {
            channel_weights,
            distance_weight: DISTANCE_EXPONENT * penalty / distance_error.max(MIN_DISTANCE_ERROR),
            mean_log_density: compute_mean_log_density(tessellation),
            density_exponent: DENSITY_EXPONENT * total_signal / exponent_sum / penalty,
        }
    }

    /// Returns the factor for all errors of `cell`, which is under 1 in sparse matter.
    pub fn compute_density_weight(&self, cell: &CellMeans, dimension: usize) -> f64 {
        let log_density = compute_log_density(cell, dimension).unwrap_or(self.mean_log_density);
        let log_ratio = log_density - self.mean_log_density + libm::log(SPARSE_DENSITY_DIVISOR);
        libm::exp(self.density_exponent * log_ratio.min(0.0))
    }

    /// Computes the weighted sum of the value that `get_value` returns for each channel's index.
    pub fn sum_weighted(&self, get_value: impl Fn(usize) -> f64) -> f64 {
        let weights = self.channel_weights.iter().enumerate();
        weights
            .map(|(index, weight)| weight * get_value(index))
            .sum()
    }
}

/// Computes the sum of the squared distances from the atoms of `cell` to their centroid.
pub(super) fn compute_distance_error(cell: &CellMeans) -> f64 {
    cell.matter.atom_count * cell.matter.covariance.compute_trace()
}

/// Computes a factor that is 1 until `distance_error` is too far above the best possible.
fn compute_distance_penalty(tessellation: &Tessellation, distance_error: f64) -> f64 {
    // By Zador's theorem, the best map has the power mean of the errors in each cell.
    let dimension = tessellation.dimension as f64;
    let power = dimension / (dimension + 2.0);
    let cell_count = tessellation.cells.len() as f64;
    let errors = tessellation.cells.iter().map(compute_distance_error);
    let mean_power = errors.map(|error| libm::pow(error, power)).sum::<f64>() / cell_count;
    let min_error = cell_count * libm::pow(mean_power, 1.0 / power);
    let excess = libm::sqrt(distance_error / min_error) / MAX_DISTANCE_RATIO;
    libm::pow(excess.max(1.0), DISTANCE_PENALTY_POWER)
}

/// Computes the logarithm of the density of `cell`, up to a constant, if its atoms have an extent.
fn compute_log_density(cell: &CellMeans, dimension: usize) -> Option<f64> {
    let covariance = cell.matter.covariance;
    let padding = Matrix::from_diagonal(MIN_VARIANCE_FRACTION * covariance.compute_trace());
    let determinant = (covariance + padding).compute_determinant(dimension);
    (determinant > 0.0).then(|| libm::log(cell.matter.atom_count) - 0.5 * libm::log(determinant))
}

fn compute_mean_log_density(tessellation: &Tessellation) -> f64 {
    let mut sum = 0.0;
    let mut atom_count = 0.0;
    for cell in tessellation.cells {
        if let Some(log_density) = compute_log_density(cell, tessellation.dimension) {
            sum += cell.matter.atom_count * log_density;
            atom_count += cell.matter.atom_count;
        }
    }
    sum / f64::max(atom_count, 1.0)
}
