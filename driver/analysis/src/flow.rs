//! The quantities that are derived from the velocity gradient.

use crate::column::{Column, ColumnValues};

/// ∂uᵢ/∂xⱼ in row i and column j.
type VelocityGradient = [[f64; 3]; 3];

/// Derives the columns `shear_rate`, `vorticity` and `divergence` from the `gradients` of a system
/// of `dimension`, in row-major order. All have the gradient's `unit`.
pub(crate) fn derive_flow_columns(
    gradients: &[f32],
    unit: Option<&str>,
    dimension: usize,
) -> [Column; 3] {
    let mut shear_rates = Vec::new();
    let mut vorticities = Vec::new();
    let mut divergences = Vec::new();
    let (rows, _) = gradients.as_chunks::<3>();
    for rows in rows.as_chunks::<3>().0 {
        let gradient = rows.map(|row| row.map(f64::from));
        shear_rates.push(compute_shear_rate(&gradient, dimension) as f32);
        vorticities.extend(compute_vorticity(&gradient).map(|component| component as f32));
        divergences.push(compute_divergence(&gradient, dimension) as f32);
    }
    [
        Column::new("shear_rate", unit, 1, ColumnValues::Real(shear_rates)),
        Column::new("vorticity", unit, 3, ColumnValues::Real(vorticities)),
        Column::new("divergence", unit, 1, ColumnValues::Real(divergences)),
    ]
}

/// Computes √(2 S:S) for the traceless strain rate S. It is γ̇ for a simple shear, and 0 for a
/// rigid rotation and for a uniform expansion.
fn compute_shear_rate(gradient: &VelocityGradient, dimension: usize) -> f64 {
    let mean_expansion = compute_divergence(gradient, dimension) / dimension as f64;
    let mut squared_norm = 0.0;
    for (i, row) in gradient.iter().enumerate().take(dimension) {
        squared_norm += (row[i] - mean_expansion).powi(2);
        for j in 0..i {
            squared_norm += 0.5 * (row[j] + gradient[j][i]).powi(2);
        }
    }
    (2.0 * squared_norm).sqrt()
}

/// Computes ∇ × u.
fn compute_vorticity([x, y, z]: &VelocityGradient) -> [f64; 3] {
    [z[1] - y[2], x[2] - z[0], y[0] - x[1]]
}

/// Computes ∇ · u.
fn compute_divergence(gradient: &VelocityGradient, dimension: usize) -> f64 {
    (0..dimension).map(|axis| gradient[axis][axis]).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elementary_flows_have_their_textbook_values() {
        let simple_shear = [[0.0, 0.0, 0.5], [0.0; 3], [0.0; 3]];
        let rotation = [[0.0, -2.0, 0.0], [2.0, 0.0, 0.0], [0.0; 3]];
        let expansion = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let planar_expansion = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0; 3]];
        let planar_extension = [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0; 3]];
        for (gradient, dimension, shear_rate, vorticity, divergence) in [
            (simple_shear, 3, 0.5, [0.0, 0.5, 0.0], 0.0),
            (rotation, 3, 0.0, [0.0, 0.0, 4.0], 0.0),
            (expansion, 3, 0.0, [0.0; 3], 3.0),
            (planar_expansion, 2, 0.0, [0.0; 3], 2.0),
            (planar_extension, 2, 2.0, [0.0; 3], 0.0),
        ] {
            assert_eq!(compute_shear_rate(&gradient, dimension), shear_rate);
            assert_eq!(compute_vorticity(&gradient), vorticity);
            assert_eq!(compute_divergence(&gradient, dimension), divergence);
        }
    }
}
