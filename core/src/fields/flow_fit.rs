//! Separating the motion of a neuron's atoms into a linear flow and heat.

use super::matrix::{GeneralizedInverse, Matrix, WideVector};
use super::pass_sums::{GroupMoments, PassSums};
use super::terms;
use crate::vector::{add, dot, scale, sub};

/// A piece needs over this number of degrees of freedom. Less is the rounding error of fractional
/// degrees of freedom that sum to the dimension.
const MIN_DOF: f64 = 1.0 / 1024.0;
/// A linear flow is removed only if it leaves at least this number of degrees of freedom.
const MIN_DOF_AFTER_FIT: f64 = 0.999;
/// Atoms have no extent in a direction whose second moment is under this fraction of the total.
pub(super) const RANK_TOLERANCE: f64 = 1e-9;
/// They also have none if it is under this number of units of the integer sums, for each atom.
const RANK_TOLERANCE_UNITS: f64 = 8.0;

/// The least-squares flow and the heat of a neuron's thermal atoms, summed over its pieces.
///
/// Each piece has its own flow, since velocity jumps at the face of a sheared cell. Below, δ′ and
/// v′ are relative to the centre of mass of a piece.
#[derive(Clone, Copy, Default)]
pub(super) struct FlowFit {
    pub atom_count: f64,
    pub mass: f64,
    pub momentum: WideVector,
    /// Σ m x, with the positions wrapped into the cell.
    pub mass_position: WideVector,
    /// Σ f
    pub total_dof: f64,
    /// Σ m |v − u(x)|², for the fitted flow u.
    pub thermal_energy: f64,
    /// The degrees of freedom of `thermal_energy`.
    pub thermal_dof: f64,
    /// Σ m vᵢ vⱼ, if the pass has the momentum flux.
    total_flux: Matrix,
    /// Σ m (v − u(x))ᵢ (v − u(x))ⱼ, likewise.
    thermal_flux: Matrix,
    /// Σ m δ′ᵢ δ′ⱼ
    inertia: Matrix,
    inertia_tolerance: f64,
    /// Σ m v′ᵢ δ′ⱼ
    momentum_offset: Matrix,
    /// Σ (m |v′|² − f k<sub>B</sub>T) δ′, if the pass has the temperature gradient.
    pub heat_offset: WideVector,
    /// Whether some piece is large enough for a linear flow.
    has_fitted_piece: bool,
}

impl FlowFit {
    /// Adds `piece`, the thermal atoms of `site`.
    pub fn add_piece(&mut self, sums: &PassSums, site: usize, piece: &GroupMoments) {
        let base = &piece.base;
        let dimension = sums.dimension as f64;
        let mut dof = base.dof - dimension;
        let has_heat = base.count > 1.0 && dof > MIN_DOF;
        self.total_dof += base.dof;
        if base.mass <= 0.0 {
            // Massless sites can carry a share of their molecules' degrees of freedom.
            self.thermal_dof += if has_heat { dof } else { 0.0 };
            return;
        }
        let (mass_offset, mass_products) = piece.get_mass_moments();
        let site_moment = scale(sums.get_site_position(site), base.mass);
        self.atom_count += base.count;
        self.mass += base.mass;
        self.momentum = add(self.momentum, base.momentum);
        self.mass_position = add(self.mass_position, add(site_moment, mass_offset));
        self.total_flux += piece.get_tensor(terms::MOMENTUM_FLUX);
        if !has_heat {
            return;
        }

        let flow = base.compute_flow();
        let centre = scale(mass_offset, 1.0 / base.mass);
        let inertia = mass_products - Matrix::from_outer_product(mass_offset, centre);
        let momentum_offset =
            piece.get_momentum_offset() - Matrix::from_outer_product(base.momentum, centre);
        let tolerance = compute_inertia_tolerance(sums, piece, mass_products.compute_trace());
        let mut energy = base.energy - dot(base.momentum, flow);
        let mut flux = piece.get_tensor(terms::MOMENTUM_FLUX)
            - Matrix::from_outer_product(base.momentum, flow);
        if sums.layout.request.needs_temperature_gradient {
            let heat_offset = compute_heat_offset(piece, &momentum_offset, centre);
            self.heat_offset = add(self.heat_offset, heat_offset);
        }

        let can_fit =
            base.count > dimension + 1.0 && dof - dimension * dimension >= MIN_DOF_AFTER_FIT;
        if can_fit {
            let inverse = inertia.invert_semidefinite(sums.dimension, tolerance);
            let flow_flux = momentum_offset * inverse.matrix * momentum_offset.transpose();
            energy -= flow_flux.compute_trace();
            flux = flux - flow_flux;
            dof -= dimension * inverse.rank as f64;
            self.has_fitted_piece = true;
        }
        self.thermal_energy += energy.max(0.0);
        self.thermal_dof += dof;
        self.thermal_flux += flux;
        self.inertia += inertia;
        self.inertia_tolerance += tolerance;
        self.momentum_offset += momentum_offset;
    }

    /// Computes k<sub>B</sub>T, or returns `None` without degrees of freedom.
    pub fn compute_temperature(&self) -> Option<f64> {
        (self.thermal_dof > 0.0).then(|| self.thermal_energy / self.thermal_dof)
    }

    /// Computes the velocity of the centre of mass.
    pub fn compute_flow(&self) -> WideVector {
        scale(self.momentum, 1.0 / self.mass)
    }

    /// Computes the position to which [`Self::compute_flow`] applies.
    pub fn compute_centre(&self) -> WideVector {
        scale(self.mass_position, 1.0 / self.mass)
    }

    /// Computes the ∂uᵢ/∂xⱼ that fits all pieces best, or returns `None` if the atoms do not
    /// determine it.
    pub fn compute_gradient(&self, dimension: usize) -> Option<Matrix> {
        let GeneralizedInverse { matrix, rank } = self
            .inertia
            .invert_semidefinite(dimension, self.inertia_tolerance);
        (self.has_fitted_piece && rank == dimension).then(|| self.momentum_offset * matrix)
    }

    /// Computes Σ m (v − `flow`)ᵢ (v − `flow`)ⱼ.
    pub fn compute_flux_about(&self, flow: WideVector) -> Matrix {
        let relative_momentum = sub(self.momentum, scale(flow, self.mass));
        self.total_flux
            - Matrix::from_outer_product(self.momentum, flow)
            - Matrix::from_outer_product(flow, relative_momentum)
    }

    /// Estimates the thermal momentum flux of all the atoms, including the share of the degrees of
    /// freedom that the flow took. Returns `None` if the flow took all.
    pub fn estimate_thermal_flux(&self) -> Option<Matrix> {
        if self.total_dof <= MIN_DOF {
            Some(Matrix::default())
        } else if self.thermal_dof > 0.0 {
            Some(self.thermal_flux * (self.total_dof / self.thermal_dof))
        } else {
            None
        }
    }
}

/// Computes the second moment of mass that is rounding noise in `piece`, whose Σ m |δ|² is `trace`.
fn compute_inertia_tolerance(sums: &PassSums, piece: &GroupMoments, trace: f64) -> f64 {
    let layout = sums.layout;
    let resolution = if layout.request.has_unequal_masses {
        layout.get_resolution(terms::MASS_OFFSET_PRODUCTS) * piece.base.count
    } else {
        layout.get_resolution(terms::OFFSET_PRODUCTS) * piece.base.mass
    };
    RANK_TOLERANCE * trace + RANK_TOLERANCE_UNITS * resolution
}

/// Computes the term of `piece` in [`FlowFit::heat_offset`]. `momentum_offset` is Σ m v′ᵢ δ′ⱼ, and
/// `centre` is the offset of the centre of mass.
fn compute_heat_offset(
    piece: &GroupMoments,
    momentum_offset: &Matrix,
    centre: WideVector,
) -> WideVector {
    let base = &piece.base;
    let flow = base.compute_flow();
    let energy_offset = sub(
        piece.get_vector(terms::ENERGY_OFFSET),
        scale(centre, base.energy),
    );
    let flow_term = scale(momentum_offset.transpose().apply(flow), 2.0);
    // Atoms with more degrees of freedom have more energy at the same temperature.
    let dof_offset = sub(piece.get_vector(terms::DOF_OFFSET), scale(centre, base.dof));
    let energy_per_dof = (base.energy - dot(base.momentum, flow)) / base.dof;
    sub(
        sub(energy_offset, flow_term),
        scale(dof_offset, energy_per_dof),
    )
}
