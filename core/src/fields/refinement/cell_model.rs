//! A linear model of each channel in each Voronoi cell.

use super::channels::{Channel, Estimate, MAX_CHANNEL_COUNT};
use super::faces::{Face, PackedFaces, iter_faces};
use crate::fields::flow_fit::RANK_TOLERANCE;
use crate::fields::matrix::{Matrix, WideVector};
use crate::fields::summary::{MatterShape, NeuronSummary};
use crate::vector::{add, dot, scale, sub};

/// A difference counts as noise up to its mean χ² plus this number of standard deviations.
const NOISE_DEVIATIONS: f64 = 0.3;
/// Regularizes the fit to the neighbours' means in directions without a neighbour.
const RIDGE_FRACTION: f64 = 0.01;
/// The weight of the neighbours' gradients in a cell's own. It keeps the faces along a front
/// parallel in spite of noise.
const SMOOTHING_FRACTION: f64 = 0.2;
/// The weight in a cell's error of the mismatch between its model and its neighbours' at their
/// faces. That mismatch reveals what is not linear, such as a peak at the centre.
const MISMATCH_WEIGHT: f64 = 0.5;
/// A centroid counts as at least this far from a face, relative to the distance between the sites.
const MIN_DEPTH_FRACTION: f64 = 1e-3;

/// One value for each varying channel. The rest are zero.
pub(super) type PerChannel<T> = [T; MAX_CHANNEL_COUNT];

/// The means of one cell.
#[derive(Clone, Copy, Default)]
pub(super) struct CellMeans {
    pub matter: MatterShape,
    pub estimates: PerChannel<Estimate>,
}

/// The means of all cells, and their faces.
#[derive(Clone, Copy)]
pub(super) struct Tessellation<'a> {
    pub channels: &'a [Channel],
    /// The gradient of the flow that is subtracted from the flow's channels.
    pub background: Matrix,
    pub dimension: usize,
    pub cells: &'a [CellMeans],
    pub faces: &'a [PackedFaces],
}

impl Tessellation<'_> {
    /// Iterates over the faces of `neuron` whose neighbour has atoms.
    pub fn iter_faces(&self, neuron: usize) -> impl Iterator<Item = Face> {
        iter_faces(&self.faces[neuron])
            .filter(|face| self.cells[face.neighbour].matter.atom_count > 0.0)
    }

    /// Returns the centroid of the neighbour across `face`, relative to the cell's own site.
    pub fn get_neighbour_centroid(&self, face: &Face) -> WideVector {
        add(face.site_offset, self.cells[face.neighbour].matter.centroid)
    }

    /// Estimates the fraction of the differences between `neuron` and its neighbours that is not
    /// noise. One face alone has too few atoms to tell.
    pub fn estimate_signal_fraction(&self, neuron: usize) -> f64 {
        let estimates = &self.cells[neuron].estimates[..self.channels.len()];
        let mut chi_square = 0.0;
        let mut area = 0.0;
        for face in self.iter_faces(neuron) {
            for (own, other) in estimates.iter().zip(&self.cells[face.neighbour].estimates) {
                chi_square += face.relative_area * own.compute_chi_square(other);
            }
            area += face.relative_area;
        }
        compute_signal_fraction(chi_square / area, self.channels.len())
    }
}

/// A [`Tessellation`] whose differences are shrunk by their noise.
#[derive(Clone, Copy)]
pub(super) struct DenoisedCells<'a> {
    pub tessellation: Tessellation<'a>,
    pub signal_fractions: &'a [f64],
}

impl DenoisedCells<'_> {
    /// Estimates the means of `neighbour` less those of `neuron`.
    pub fn estimate_differences(&self, neuron: usize, neighbour: usize) -> PerChannel<f64> {
        let Tessellation {
            cells, channels, ..
        } = self.tessellation;
        let fraction = self.signal_fractions[neuron].min(self.signal_fractions[neighbour]);
        let mut differences = PerChannel::default();
        for (index, difference) in differences[..channels.len()].iter_mut().enumerate() {
            let own = &cells[neuron].estimates[index];
            *difference = fraction * own.compute_difference(&cells[neighbour].estimates[index]);
        }
        differences
    }

    /// Estimates the gradients in `neuron` from its neighbours' means, and corrects them as far as
    /// its own atoms disagree significantly.
    pub fn estimate_gradients(
        &self,
        neuron: usize,
        summary: &NeuronSummary,
    ) -> PerChannel<WideVector> {
        let Tessellation {
            channels,
            background,
            dimension,
            cells,
            ..
        } = self.tessellation;
        let covariance = &summary.matter.covariance;
        let tolerance = RANK_TOLERANCE * covariance.compute_trace();
        let inverse_covariance = covariance.invert_semidefinite(dimension, tolerance).matrix;
        let mut gradients = self.fit_neighbour_gradients(neuron);
        let mut corrections = PerChannel::<WideVector>::default();
        let mut chi_square = 0.0;
        for (index, channel) in channels.iter().enumerate() {
            let variance = cells[neuron].estimates[index].compute_variance();
            if let Some(own) = channel.estimate_gradient(summary, &background, &inverse_covariance)
                && variance > 0.0
            {
                corrections[index] = sub(own, gradients[index]);
                chi_square += covariance.compute_quadratic_form(corrections[index]) / variance;
            }
        }
        let fraction = compute_signal_fraction(chi_square, channels.len() * dimension);
        for (gradient, correction) in gradients.iter_mut().zip(corrections) {
            *gradient = add(*gradient, scale(correction, fraction));
        }
        gradients
    }

    /// Blends the `gradients` of `neuron` with those of its neighbours.
    pub fn smooth_gradients(
        &self,
        neuron: usize,
        gradients: &[PerChannel<WideVector>],
    ) -> PerChannel<WideVector> {
        let tessellation = &self.tessellation;
        let area: f64 = tessellation
            .iter_faces(neuron)
            .map(|face| face.relative_area)
            .sum();
        let mut smoothed = gradients[neuron];
        for face in tessellation.iter_faces(neuron) {
            let weight = SMOOTHING_FRACTION * face.relative_area / area;
            for (index, gradient) in smoothed[..tessellation.channels.len()]
                .iter_mut()
                .enumerate()
            {
                let difference = sub(gradients[face.neighbour][index], gradients[neuron][index]);
                *gradient = add(*gradient, scale(difference, weight));
            }
        }
        smoothed
    }

    /// Computes the RMS jump between the linear models of `neuron` and of its neighbours,
    /// at their faces.
    pub fn compute_roughness(
        &self,
        neuron: usize,
        gradients: &[PerChannel<WideVector>],
    ) -> PerChannel<f64> {
        let tessellation = &self.tessellation;
        let mut sums = PerChannel::<f64>::default();
        let mut area = f64::MIN_POSITIVE;
        for face in tessellation.iter_faces(neuron) {
            let own_offset = sub(face.centroid, tessellation.cells[neuron].matter.centroid);
            let neighbour_offset = sub(face.centroid, tessellation.get_neighbour_centroid(&face));
            let differences = self.estimate_differences(neuron, face.neighbour);
            for index in 0..tessellation.channels.len() {
                let jump = differences[index]
                    + dot(gradients[face.neighbour][index], neighbour_offset)
                    - dot(gradients[neuron][index], own_offset);
                sums[index] += face.relative_area * jump * jump;
            }
            area += face.relative_area;
        }
        sums.map(|sum| libm::sqrt(sum / area))
    }

    /// Fits gradients to the differences between `neuron` and its neighbours, by least squares.
    fn fit_neighbour_gradients(&self, neuron: usize) -> PerChannel<WideVector> {
        let tessellation = &self.tessellation;
        let centroid = tessellation.cells[neuron].matter.centroid;
        let mut normal_matrix = Matrix::default();
        let mut right_sides = PerChannel::<WideVector>::default();
        for face in tessellation.iter_faces(neuron) {
            let offset = sub(tessellation.get_neighbour_centroid(&face), centroid);
            let distance =
                libm::sqrt(dot(offset, offset)).max(MIN_DEPTH_FRACTION * face.site_distance);
            let weighted_offset = scale(offset, face.relative_area / distance);
            normal_matrix += Matrix::from_outer_product(weighted_offset, offset);
            let differences = self.estimate_differences(neuron, face.neighbour);
            for (side, difference) in right_sides
                .iter_mut()
                .zip(&differences[..tessellation.channels.len()])
            {
                *side = add(*side, scale(weighted_offset, *difference));
            }
        }
        normal_matrix += Matrix::from_diagonal(RIDGE_FRACTION * normal_matrix.compute_trace());
        let inverse = normal_matrix.invert_semidefinite(tessellation.dimension, 0.0);
        right_sides.map(|side| inverse.matrix.apply(side))
    }
}

/// The values of the channels at a face.
pub(super) struct FaceValues {
    /// The neighbour's means less the cell's own.
    pub differences: PerChannel<f64>,
    /// The values at the centroid of the face, less the cell's means.
    pub values: PerChannel<f64>,
    pub gradients: PerChannel<WideVector>,
    /// The distance from the cell's centroid to the plane of the face.
    pub own_depth: f64,
    /// The same for the neighbour.
    pub neighbour_depth: f64,
}

/// The linear models of all cells.
#[derive(Clone, Copy)]
pub(super) struct FieldModel<'a> {
    pub cells: DenoisedCells<'a>,
    pub gradients: &'a [PerChannel<WideVector>],
    pub roughnesses: &'a [PerChannel<f64>],
}

impl<'a> FieldModel<'a> {
    pub fn tessellation(&self) -> &Tessellation<'a> {
        &self.cells.tessellation
    }

    /// Extrapolates both cells' models to their `face`, with more weight on the nearer and the
    /// smoother one.
    pub fn evaluate_face(&self, neuron: usize, face: &Face) -> FaceValues {
        let tessellation = self.tessellation();
        let own_offset = sub(face.centroid, tessellation.cells[neuron].matter.centroid);
        let neighbour_offset = sub(face.centroid, tessellation.get_neighbour_centroid(face));
        let normal = scale(face.site_offset, 1.0 / face.site_distance);
        let min_depth = MIN_DEPTH_FRACTION * face.site_distance;
        let mut result = FaceValues {
            differences: self.cells.estimate_differences(neuron, face.neighbour),
            values: PerChannel::default(),
            gradients: PerChannel::default(),
            own_depth: dot(own_offset, normal).max(min_depth),
            neighbour_depth: (-dot(neighbour_offset, normal)).max(min_depth),
        };
        for index in 0..tessellation.channels.len() {
            let own_variance =
                result.own_depth * result.own_depth * self.roughnesses[neuron][index];
            let neighbour_variance = result.neighbour_depth
                * result.neighbour_depth
                * self.roughnesses[face.neighbour][index];
            let own_weight = match own_variance + neighbour_variance {
                0.0 => 0.5,
                total => neighbour_variance / total,
            };
            let neighbour_weight = 1.0 - own_weight;
            let own = scale(self.gradients[neuron][index], own_weight);
            let neighbour = scale(self.gradients[face.neighbour][index], neighbour_weight);
            result.values[index] = dot(own, own_offset)
                + dot(neighbour, neighbour_offset)
                + neighbour_weight * result.differences[index];
            result.gradients[index] = add(own, neighbour);
        }
        result
    }

    /// Estimates the sum over the atoms of `neuron` of each channel's squared deviation from its
    /// mean, without the atoms' thermal noise.
    pub fn estimate_errors(&self, neuron: usize) -> PerChannel<f64> {
        let tessellation = self.tessellation();
        let matter = &tessellation.cells[neuron].matter;
        let gradients = &self.gradients[neuron];
        let mut errors =
            gradients.map(|gradient| matter.covariance.compute_quadratic_form(gradient));
        for face in tessellation.iter_faces(neuron) {
            let face_values = self.evaluate_face(neuron, &face);
            // The share of the cell's volume in the pyramid over this face.
            let share = face.relative_area * face_values.own_depth / tessellation.dimension as f64;
            let offset = sub(face.centroid, matter.centroid);
            for index in 0..tessellation.channels.len() {
                let mismatch = face_values.values[index] - dot(gradients[index], offset);
                errors[index] += MISMATCH_WEIGHT * share * mismatch * mismatch;
            }
        }
        errors.map(|error| error * matter.atom_count)
    }
}

/// Returns the James–Stein factor for a vector with `chi_square` on `dof` degrees of freedom.
fn compute_signal_fraction(chi_square: f64, dof: usize) -> f64 {
    let threshold = dof as f64 + NOISE_DEVIATIONS * libm::sqrt(2.0 * dof as f64);
    if chi_square > threshold {
        1.0 - threshold / chi_square
    } else {
        0.0
    }
}
