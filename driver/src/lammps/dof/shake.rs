//! The degrees of freedom in the clusters of `fix shake` and `fix rattle`.
//!
//! Each atom of a cluster stores the IDs of all, and LAMMPS requires those to be among the ghost
//! atoms. So no rank needs another's data.

use kohort_core::point::dot;
use kohort_model::{DistanceConstraint, compute_constrained_dof};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::mobility::{Mobility, Rules};
use crate::lammps::atoms::AtomArrays;
use crate::lammps::objects::{ExchangeBuffer, Fix};

const MAX_CLUSTER_SIZE: usize = 4;

struct Cluster {
    /// The IDs of its atoms, the central one first.
    ids: [i64; MAX_CLUSTER_SIZE],
    size: usize,
    /// The constrained pairs, as indices into `ids`.
    pairs: &'static [[u32; 2]],
}

impl Cluster {
    /// Parses the output of `FixShake::pack_exchange`: a flag, the atom IDs, and the bond types.
    fn parse(packed: &[f64]) -> Option<Self> {
        let (size, pairs): (usize, &[_]) = match packed[0] as i32 {
            1 => (3, &[[0, 1], [0, 2], [1, 2]]),
            2 => (2, &[[0, 1]]),
            3 => (3, &[[0, 1], [0, 2]]),
            4 => (4, &[[0, 1], [0, 2], [0, 3]]),
            _ => return None,
        };
        let ids = std::array::from_fn(|index| {
            if index < size {
                packed[1 + index] as i64
            } else {
                0
            }
        });
        Some(Self { ids, size, pairs })
    }

    /// Computes the share of each atom; `None` if one is missing, or is held on some axes only.
    fn compute_shares(
        &self,
        atoms: &AtomArrays,
        indices: &FxHashMap<i64, usize>,
        rules: &Rules,
    ) -> Option<Vec<f32>> {
        let mut members = [0; MAX_CLUSTER_SIZE];
        let mut masses = [0.0; MAX_CLUSTER_SIZE];
        for (index, id) in self.ids[..self.size].iter().enumerate() {
            let atom = *indices.get(id)?;
            members[index] = atom;
            masses[index] = match rules.get_mobility(atoms, atom) {
                Mobility::Stationary | Mobility::Driven => f32::INFINITY,
                Mobility::Mobile { free_axes } if free_axes == rules.all_axes => {
                    atoms.get_mass(atom) as f32
                }
                _ => return None,
            };
        }
        let measure_constraint = |&pair: &[u32; 2]| {
            let separation =
                atoms.compute_separation(members[pair[0] as usize], members[pair[1] as usize]);
            DistanceConstraint {
                atoms: pair,
                length: dot(separation, separation).sqrt(),
            }
        };
        let constraints: Vec<_> = self.pairs.iter().map(measure_constraint).collect();
        Some(compute_constrained_dof(
            &masses[..self.size],
            &constraints,
            rules.dimension,
        ))
    }
}

/// Replaces the entry in `dof` of each mobile atom in a cluster of `fix` by its share.
pub fn assign_cluster_dof(fix: &Fix, atoms: &AtomArrays, rules: &Rules, dof: &mut [f32]) {
    // In reverse, so that a local atom replaces its ghost images.
    let all_atoms = (0..atoms.positions.len()).rev();
    let indices: FxHashMap<i64, usize> = all_atoms
        .filter_map(|atom| Some((atoms.ids.get(atom)?, atom)))
        .collect();

    let mut buffer: ExchangeBuffer = [0.0; _];
    let mut clusters = FxHashMap::default();
    for atom in (0..dof.len()).filter(|&atom| dof[atom] >= 0.0) {
        if let Some(cluster) = Cluster::parse(fix.pack_atom(atom, &mut buffer)) {
            clusters.insert(cluster.ids[0], cluster);
        }
    }

    let clusters: Vec<_> = clusters.into_values().collect();
    let shares: Vec<_> = clusters
        .par_iter()
        .map(|cluster| cluster.compute_shares(atoms, &indices, rules))
        .collect();
    for (cluster, shares) in clusters.iter().zip(shares) {
        for (member, id) in cluster.ids[..cluster.size].iter().enumerate() {
            if let Some(dof) = indices
                .get(id)
                .and_then(|&atom| dof.get_mut(atom))
                .filter(|dof| **dof >= 0.0)
            {
                // An atom that is also in a rigid body has fewer than all its degrees of freedom
                // already.
                let shares = shares
                    .as_ref()
                    .filter(|_| *dof == f32::from(rules.dimension));
                *dof = shares.map_or(f32::NAN, |shares| shares[member]);
            }
        }
    }
}
