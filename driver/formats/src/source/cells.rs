//! Cells from the forms in which files state them.

use kohort_model::frame::InputCell;

/// Creates a cell without an origin, periodic along its non-zero `edges`; `None` if it has none.
pub fn create_periodic_cell(edges: [[f64; 3]; 3]) -> Option<InputCell> {
    let periodic = edges.map(|edge| edge != [0.0; 3]);
    periodic.contains(&true).then_some(InputCell {
        edges,
        origin: None,
        periodic,
    })
}

/// Computes the edges with `lengths` and with the `cosines` of α, β and γ. The first is along x,
/// and the second is in the xy plane.
pub fn compute_edges(lengths: [f64; 3], cosines: [f64; 3]) -> [[f64; 3]; 3] {
    let [cos_alpha, cos_beta, cos_gamma] = cosines;
    let sin_gamma = (1.0 - cos_gamma * cos_gamma).sqrt();
    let y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
    let z = (1.0 - cos_beta * cos_beta - y * y).sqrt();
    let directions = [
        [1.0, 0.0, 0.0],
        [cos_gamma, sin_gamma, 0.0],
        [cos_beta, y, z],
    ];
    std::array::from_fn(|edge| match lengths[edge] {
        // The direction of an absent edge may be NaN.
        0.0 => [0.0; 3],
        length => directions[edge].map(|component| length * component),
    })
}

/// Computes the cosine of an angle in degrees. It is exactly zero for a right angle.
pub fn cos_degrees(degrees: f64) -> f64 {
    libm::sin((90.0 - degrees).to_radians())
}
