//! Shifting the sites so that the faces move to where they separate the values best.
//!
//! A face is best where an atom fits the means of both cells equally well. When its sites move by
//! a and b, its point x moves along the normal by (x · a − (x − r) · b) / |r|, for the offset r
//! between the sites. The objective is about quadratic in that, which gives one sparse linear
//! system for the steps of all sites. For position alone, its solution is Lloyd's step.

use super::cell_model::FieldModel;
use super::faces::{Face, MAX_FACE_COUNT};
use super::objective::Objective;
use crate::fields::matrix::{Matrix, WideVector};
use crate::vector::{add, dot, scale, sub};

/// The pull of a site toward its centroid, relative to the weight of its atoms' positions. It fixes
/// the sites that no face does.
const ANCHOR_WEIGHT: f64 = 0.05;
/// The weight of position at the faces, relative to that in the choice of cells to split. Thin
/// cells along a front would otherwise become round again.
const FACE_DISTANCE_WEIGHT: f64 = 0.35;
/// The stiffness between two sites, relative to that of their face. Close sites would otherwise
/// spin about each other.
const DAMPING_WEIGHT: f64 = 0.06;
/// The number of Gauss–Seidel sweeps.
const SWEEP_COUNT: usize = 8;
/// The maximum step, beyond the distance to the centroid, relative to the cell's spread.
const MAX_STEP_SPREADS: f64 = 0.6;
/// The fraction of the step that is taken, which averages the noise over the iterations.
const STEP_FRACTION: f64 = 0.45;

/// The derivatives of the objective with respect to moving a face outward, for unit density.
struct FaceForce {
    /// Half the first derivative, at the centroid of the face.
    value: f64,
    /// The gradient of `value` over the face.
    slope: WideVector,
    /// Half the second derivative.
    curvature: f64,
}

impl FaceForce {
    fn new(model: &FieldModel, objective: &Objective, neuron: usize, face: &Face) -> Self {
        let tessellation = model.tessellation();
        let face_values = model.evaluate_face(neuron, face);
        let mut contrast = 0.0;
        let mut value = 0.0;
        let mut slope = [0.0; 3];
        for index in 0..tessellation.channels.len() {
            let difference = face_values.differences[index];
            let weight = objective.channel_weights[index] * difference;
            contrast += weight * difference;
            value += weight * (face_values.values[index] - 0.5 * difference);
            slope = add(slope, scale(face_values.gradients[index], weight));
        }
        // The value changes by the entire difference within the thinner of the two cells.
        let inverse_depths = 1.0 / face_values.own_depth + 1.0 / face_values.neighbour_depth;
        let normal_slope = dot(slope, face.site_offset) / face.site_distance;
        let curvature = normal_slope.max(0.25 * contrast * inverse_depths);

        let weight = FACE_DISTANCE_WEIGHT * objective.distance_weight;
        let centroid = tessellation.cells[neuron].matter.centroid;
        let separation = sub(tessellation.get_neighbour_centroid(face), centroid);
        let midpoint = add(centroid, scale(separation, 0.5));
        Self {
            value: value.max(-contrast).min(contrast)
                + weight * dot(separation, sub(face.centroid, midpoint)),
            slope: add(slope, scale(separation, weight)),
            curvature: curvature + weight * (face_values.own_depth + face_values.neighbour_depth),
        }
    }
}

/// The step of a site, as a linear function of its neighbours' steps.
#[derive(Clone, Copy, Default)]
pub(super) struct SiteEquation {
    constant: WideVector,
    /// The index of each neighbour, and the matrix that its step is multiplied by.
    couplings: [(usize, Matrix); MAX_FACE_COUNT],
    coupling_count: usize,
    max_step: f64,
}

impl SiteEquation {
    pub fn new(model: &FieldModel, objective: &Objective, neuron: usize) -> Self {
        let matter = &model.tessellation().cells[neuron].matter;
        let mut equation = Self::default();
        if matter.atom_count == 0.0 {
            return equation;
        }
        // Every term is divided by the cell's atom count.
        let anchor = ANCHOR_WEIGHT * objective.distance_weight;
        let mut stiffness = Matrix::from_diagonal(anchor);
        let mut force = scale(matter.centroid, anchor);
        for face in model.tessellation().iter_faces(neuron) {
            let face_force = FaceForce::new(model, objective, neuron, &face);
            let moment = add(
                scale(face.centroid, face_force.value),
                face.covariance.apply(face_force.slope),
            );
            force = sub(
                force,
                scale(moment, face.relative_area / face.site_distance),
            );

            let squared_distance = face.site_distance * face.site_distance;
            let weight = face.relative_area * face_force.curvature / squared_distance;
            let shared = face.covariance + Matrix::from_diagonal(DAMPING_WEIGHT * squared_distance);
            let from_neighbour = sub(face.centroid, face.site_offset);
            stiffness +=
                (Matrix::from_outer_product(face.centroid, face.centroid) + shared) * weight;
            let coupling =
                (Matrix::from_outer_product(face.centroid, from_neighbour) + shared) * weight;
            equation.couplings[equation.coupling_count] = (face.neighbour, coupling);
            equation.coupling_count += 1;
        }

        let compliance = stiffness.invert_semidefinite(3, 0.0).matrix;
        equation.constant = compliance.apply(force);
        for (_, coupling) in &mut equation.couplings[..equation.coupling_count] {
            *coupling = compliance * *coupling;
        }
        equation.max_step = MAX_STEP_SPREADS * libm::sqrt(matter.covariance.compute_trace())
            + libm::sqrt(dot(matter.centroid, matter.centroid));
        equation
    }

    fn compute_step(&self, steps: &[WideVector]) -> WideVector {
        let mut step = self.constant;
        for (neighbour, coupling) in &self.couplings[..self.coupling_count] {
            step = add(step, coupling.apply(steps[*neighbour]));
        }
        let length = libm::sqrt(dot(step, step));
        if length <= self.max_step {
            step
        } else if length.is_finite() {
            scale(step, self.max_step / length)
        } else {
            [0.0; 3]
        }
    }
}

/// Sets `steps`, which are zero, to the steps that the sites should take.
pub(super) fn solve_steps(equations: &[SiteEquation], steps: &mut [WideVector]) {
    for _ in 0..SWEEP_COUNT {
        for (neuron, equation) in equations.iter().enumerate() {
            steps[neuron] = equation.compute_step(steps);
        }
    }
    for (step, equation) in steps.iter_mut().zip(equations) {
        // A cell without neighbours has no noisy faces, and must keep up with its fragment.
        if equation.coupling_count > 0 {
            *step = scale(*step, STEP_FRACTION);
        }
    }
}
