//! Dividing the degrees of freedom that constraints remove among the constrained atoms.
//!
//! An atom's share is its mean kinetic energy in equilibrium, in units of k<sub>B</sub>T / 2. The
//! temperature of any subset of the atoms is then unbiased, and the sum over a whole molecule is
//! its exact count.

use kohort_core::point::{add, cross, dot, scale, sub};

/// A body is linear if its smallest principal moment is under this fraction of its largest, as in
/// LAMMPS.
const LINEAR_MOMENT_RATIO: f64 = 1e-7;

/// A fixed distance between two atoms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DistanceConstraint {
    /// The indices of the atoms.
    pub atoms: [u32; 2],
    /// Their distance. Only the ratios within a triangle of constraints matter.
    pub length: f64,
}

/// Computes each atom's degrees of freedom under distance constraints. An atom of infinite mass is
/// held, and gets 0.
///
/// The shares are exact for an isolated pair or triangle. In larger clusters, the constraints are
/// treated as perpendicular to each other. Atoms of a cluster with more constraints than
/// coordinates get NaN.
///
/// # Panics
///
/// If a constraint has an atom index that is out of range for `masses`.
pub fn compute_constrained_dof(
    masses: &[f32],
    constraints: &[DistanceConstraint],
    dimension: u8,
) -> Vec<f32> {
    let mut dof: Vec<f32> = masses
        .iter()
        .map(|mass| {
            if mass.is_infinite() {
                0.0
            } else {
                dimension.into()
            }
        })
        .collect();
    let roots = find_cluster_roots(masses.len(), constraints);
    let get_root = |constraint: &DistanceConstraint| roots[constraint.atoms[0] as usize];
    let mut sorted = constraints.to_vec();
    sorted.sort_by_key(get_root);
    for cluster in sorted.chunk_by(|a, b| get_root(a) == get_root(b)) {
        match compute_triangle_dof(masses, cluster, dimension) {
            Some(shares) => shares
                .into_iter()
                .for_each(|(atom, share)| dof[atom] = share),
            None => subtract_pair_shares(masses, cluster, &mut dof),
        }
    }
    dof
}

/// Computes each atom's share of the translations and rotations of a rigid body, from its unwrapped
/// positions.
fn compute_rigid_body_dof(masses: &[f64], positions: &[[f64; 3]], dimension: u8) -> Vec<f32> {
    let total_mass: f64 = masses.iter().sum();
    let reference = positions.first().copied().unwrap_or_default();
    let mut offsets: Vec<_> = positions
        .iter()
        .map(|&position| sub(position, reference))
        .collect();
    let mut center = [0.0; 3];
    for (&offset, &mass) in offsets.iter().zip(masses) {
        center = add(center, scale(offset, mass / total_mass));
    }
    let mut inertia = [[0.0; 3]; 3];
    for (offset, &mass) in offsets.iter_mut().zip(masses) {
        *offset = sub(*offset, center);
        for (axis, row) in inertia.iter_mut().enumerate() {
            *row = sub(*row, scale(*offset, mass * offset[axis]));
            row[axis] += mass * dot(*offset, *offset);
        }
    }

    let inverse_inertia = invert_inertia(inertia, dimension);
    let translational_mobility = f64::from(dimension) / total_mass;
    let compute_share = |(offset, mass): ([f64; 3], &f64)| {
        (mass * (translational_mobility + compute_rotational_mobility(inverse_inertia, offset)))
            as f32
    };
    offsets.into_iter().zip(masses).map(compute_share).collect()
}

/// Inverts an inertia tensor on the axes that the body can rotate about, and leaves the others
/// zero.
pub fn invert_inertia(inertia: [[f64; 3]; 3], dimension: u8) -> [[f64; 3]; 3] {
    // Σ m r², which is also the moment of a linear body about an axis perpendicular to it.
    let polar_moment = (inertia[0][0] + inertia[1][1] + inertia[2][2]) / 2.0;
    let adjugate = [
        cross(inertia[1], inertia[2]),
        cross(inertia[2], inertia[0]),
        cross(inertia[0], inertia[1]),
    ];
    let determinant = dot(adjugate[0], inertia[0]);
    if polar_moment == 0.0 {
        [[0.0; 3]; 3]
    } else if dimension == 2 {
        [[0.0; 3], [0.0; 3], [0.0, 0.0, inertia[2][2].recip()]]
    } else if determinant <= LINEAR_MOMENT_RATIO * polar_moment.powi(3) {
        inertia.map(|row| scale(row, polar_moment.powi(-2)))
    } else {
        adjugate.map(|row| scale(row, determinant.recip()))
    }
}

/// Computes `tr([r]ₓ I⁻¹ [r]ₓᵀ)` for the point at `offset` from a body's center of mass.
pub fn compute_rotational_mobility(inverse_inertia: [[f64; 3]; 3], offset: [f64; 3]) -> f64 {
    let trace = inverse_inertia[0][0] + inverse_inertia[1][1] + inverse_inertia[2][2];
    dot(offset, offset) * trace - dot(offset, inverse_inertia.map(|row| dot(row, offset)))
}

/// Returns, for each atom, the lowest index among the atoms that constraints connect it to.
fn find_cluster_roots(atom_count: usize, constraints: &[DistanceConstraint]) -> Vec<u32> {
    let mut parents: Vec<u32> = (0..atom_count as u32).collect();
    for constraint in constraints {
        let [first, second] = constraint.atoms.map(|mut atom| {
            while parents[atom as usize] != atom {
                parents[atom as usize] = parents[parents[atom as usize] as usize];
                atom = parents[atom as usize];
            }
            atom
        });
        parents[first.max(second) as usize] = first.min(second);
    }
    // A parent's index is never higher than its child's, so one ascending pass resolves every path.
    for atom in 0..atom_count {
        parents[atom] = parents[parents[atom] as usize];
    }
    parents
}

/// Returns the index and the degrees of freedom of each atom, if `cluster` is a non-degenerate
/// triangle of mobile atoms.
fn compute_triangle_dof(
    masses: &[f32],
    cluster: &[DistanceConstraint],
    dimension: u8,
) -> Option<[(usize, f32); 3]> {
    let [base, other, _] = cluster else {
        return None;
    };
    let [first, second] = base.atoms;
    let apex = other
        .atoms
        .into_iter()
        .find(|atom| !base.atoms.contains(atom))?;
    let find_squared_length = |atom| {
        let side = cluster
            .iter()
            .find(|side| side.atoms == [atom, apex] || side.atoms == [apex, atom])?;
        Some(side.length * side.length)
    };
    let squared_base = base.length * base.length;
    let apex_x = (squared_base + find_squared_length(first)? - find_squared_length(second)?)
        / (2.0 * base.length);
    let apex_y = (find_squared_length(first)? - apex_x * apex_x).sqrt();

    let atoms = [first, second, apex].map(|atom| atom as usize);
    let positions = [[0.0; 3], [base.length, 0.0, 0.0], [apex_x, apex_y, 0.0]];
    let dof = compute_rigid_body_dof(
        &atoms.map(|atom| masses[atom].into()),
        &positions,
        dimension,
    );
    // Collinear, massless or held atoms give another total, or NaN.
    let expected_total = 3.0 * f32::from(dimension) - 3.0;
    let has_expected_total = (dof.iter().sum::<f32>() - expected_total).abs() < 0.5;
    has_expected_total.then(|| [0, 1, 2].map(|corner| (atoms[corner], dof[corner])))
}

/// Divides each constraint of a cluster between its two atoms in inverse proportion to their
/// masses.
fn subtract_pair_shares(masses: &[f32], cluster: &[DistanceConstraint], dof: &mut [f32]) {
    for constraint in cluster {
        let [first, second] = constraint.atoms.map(|atom| atom as usize);
        let first_share = match (masses[first].is_infinite(), masses[second].is_infinite()) {
            (true, true) => continue,
            (true, false) => 0.0,
            (false, true) => 1.0,
            (false, false) if masses[first] == masses[second] => 0.5,
            (false, false) => masses[second] / (masses[first] + masses[second]),
        };
        dof[first] -= first_share;
        dof[second] -= 1.0 - first_share;
    }

    // A light atom with many constraints can end up below zero. Equal shares keep the cluster's
    // total.
    let all_atoms = cluster
        .iter()
        .flat_map(|constraint| constraint.atoms)
        .map(|atom| atom as usize);
    if all_atoms.clone().any(|atom| dof[atom] < 0.0) {
        let mut atoms: Vec<_> = all_atoms.filter(|&atom| masses[atom].is_finite()).collect();
        atoms.sort_unstable();
        atoms.dedup();
        let mean = atoms.iter().map(|&atom| f64::from(dof[atom])).sum::<f64>() / atoms.len() as f64;
        let share = if mean < 0.0 { f32::NAN } else { mean as f32 };
        atoms.into_iter().for_each(|atom| dof[atom] = share);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn create_constraints(entries: &[(u32, u32, f64)]) -> Vec<DistanceConstraint> {
        entries
            .iter()
            .map(|&(first, second, length)| DistanceConstraint {
                atoms: [first, second],
                length,
            })
            .collect()
    }

    #[track_caller]
    fn assert_close(actual: &[f32], expected: &[f32]) {
        assert_eq!(actual.len(), expected.len());
        assert!(
            actual
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 2e-4),
            "{actual:?} != {expected:?}"
        );
    }

    #[test]
    fn rigid_water_has_the_published_shares() {
        let constraints = create_constraints(&[(1, 2, 1.633), (0, 1, 1.0), (2, 0, 1.0)]);
        let dof = compute_constrained_dof(&[15.9994, 1.008, 1.008, 23.0], &constraints, 3);
        assert_close(&dof, &[2.8106, 1.5947, 1.5947, 3.0]);
    }

    #[test]
    fn constrained_pair_equals_linear_rigid_body() {
        for dimension in [2, 3] {
            let actual = compute_constrained_dof(
                &[12.0, 1.0],
                &create_constraints(&[(0, 1, 5.0)]),
                dimension,
            );
            assert_close(
                &actual,
                &compute_rigid_body_dof(&[12.0, 1.0], &[[0.0; 3], [3.0, 4.0, 0.0]], dimension),
            );
        }
    }

    #[test]
    fn held_atom_leaves_the_whole_constraint_to_its_partner() {
        let constraints = create_constraints(&[(0, 1, 1.0), (1, 2, 1.0), (0, 2, 1.0)]);
        let dof = compute_constrained_dof(&[f32::INFINITY, f32::INFINITY, 1.0], &constraints, 3);
        assert_close(&dof, &[0.0, 0.0, 1.0]);
    }

    #[test]
    fn light_atom_with_many_constraints_is_not_negative() {
        let constraints = create_constraints(&[(0, 1, 1.0), (0, 2, 1.0), (0, 3, 1.0), (0, 4, 1.0)]);
        assert_close(
            &compute_constrained_dof(&[1.0, 99.0, 99.0, 99.0, 99.0], &constraints, 3),
            &[2.2; 5],
        );
    }

    #[test]
    fn overconstrained_cluster_is_unknown() {
        let dof = compute_constrained_dof(&[1.0; 3], &create_constraints(&[(0, 1, 1.0); 7]), 3);
        assert!(dof[0].is_nan() && dof[1].is_nan() && dof[2] == 3.0);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rigid_body_shares_sum_to_its_degrees_of_freedom(
            atoms in prop::collection::vec((0.5..50.0, prop::array::uniform3(-5.0..5.0)), 1..12),
        ) {
            let (masses, positions): (Vec<f64>, Vec<[f64; 3]>) = atoms.into_iter().unzip();
            let dof = compute_rigid_body_dof(&masses, &positions, 3);
            let expected = [3.0, 5.0, 6.0][masses.len().min(3) - 1];
            prop_assert!((dof.iter().sum::<f32>() - expected).abs() < 1e-4);
            prop_assert!(dof.iter().all(|share| (0.0..3.0001).contains(share)));
        }
    }
}
