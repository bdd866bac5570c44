//! Expanding molecule types to the atoms of a topology.

use kohort_model::frame::AtomKind;
use kohort_model::{DistanceConstraint, compute_constrained_dof};

use crate::source::kind_table::KindTable;
use crate::source::topology::data::{KindDof, Topology};

/// The atoms and constraints of one molecule.
#[derive(Default)]
pub struct MoleculeType {
    pub kinds: Vec<AtomKind>,
    pub masses: Vec<f32>,
    /// Whether each atom is integrated, unlike a virtual site or a shell.
    pub is_integrated: Vec<bool>,
    pub constraints: Vec<DistanceConstraint>,
}

/// Consecutive molecules of one type.
pub struct MoleculeBlock<'a> {
    pub molecule_type: &'a MoleculeType,
    pub atom_count: usize,
}

/// The properties by which atoms are grouped into the kinds of a [`Topology`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct KindProperties {
    kind: AtomKind,
    mass_bits: u32,
    dof_bits: u32,
    in_freeze_group: bool,
}

impl MoleculeType {
    /// Returns the index in `table` of each atom of a molecule, given whether each is in a freeze
    /// group.
    fn index_atoms(
        &self,
        in_freeze_group: &[bool],
        table: &mut KindTable<KindProperties>,
    ) -> Vec<u32> {
        // A constraint between a frozen and a mobile atom restricts only the mobile one.
        let has_mobile_atom = in_freeze_group.contains(&false);
        let is_anchor = |atom: usize| has_mobile_atom && in_freeze_group[atom];
        let get_inertia = |atom: usize| {
            if is_anchor(atom) {
                f32::INFINITY
            } else {
                self.masses[atom]
            }
        };
        let inertias: Vec<_> = (0..self.masses.len()).map(get_inertia).collect();
        let constrained_dof = compute_constrained_dof(&inertias, &self.constraints, 3);

        let mut indices = Vec::new();
        for (atom, mass) in self.masses.iter().enumerate() {
            let dof = if !self.is_integrated[atom] {
                0.0
            } else if is_anchor(atom) {
                3.0
            } else {
                constrained_dof[atom]
            };
            indices.push(table.insert(KindProperties {
                kind: self.kinds[atom].clone(),
                mass_bits: mass.to_bits(),
                dof_bits: dof.to_bits(),
                in_freeze_group: in_freeze_group[atom],
            }));
        }
        indices
    }
}

/// Builds the topology of `blocks`. `in_freeze_group` has an entry for each of their atoms.
pub fn build_topology(blocks: &[MoleculeBlock], in_freeze_group: &[bool]) -> Topology {
    let mut table = KindTable::default();
    let mut atom_kinds = Vec::with_capacity(in_freeze_group.len());
    for block in blocks {
        let block_flags = &in_freeze_group[atom_kinds.len()..][..block.atom_count];
        let atoms_per_molecule = block.molecule_type.masses.len();
        let mut previous_flags: &[bool] = &[];
        let mut indices = Vec::new();
        for flags in block_flags.chunks(atoms_per_molecule.max(1)) {
            if flags != previous_flags {
                indices = block.molecule_type.index_atoms(flags, &mut table);
                previous_flags = flags;
            }
            atom_kinds.extend_from_slice(&indices);
        }
    }

    let mut topology = Topology {
        atom_kinds,
        ..Topology::default()
    };
    for properties in table.into_kinds() {
        topology.kinds.push(properties.kind);
        topology
            .kind_masses
            .push(f32::from_bits(properties.mass_bits));
        topology.kind_dof.push(KindDof {
            dof_bits: properties.dof_bits,
            in_freeze_group: properties.in_freeze_group,
        });
    }
    topology
}
