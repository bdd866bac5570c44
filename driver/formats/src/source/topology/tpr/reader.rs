//! The sections of a TPR file, up to its freeze groups.

use std::collections::HashMap;
use std::path::Path;

use kohort_model::frame::AtomKind;
use kohort_model::{Context, DistanceConstraint, Result, elements, ensure};

use super::interactions::{
    CONSTRAINT, SETTLE, UNBONDED_CONSTRAINT, count_parameters, list_interactions,
};
use super::molecule::{MoleculeBlock, MoleculeType, build_topology};
use super::stream::{INT_BYTES, TprStream};
use super::versions;
use crate::source::topology::data::{Topology, check_mass};

/// The header is followed by three 3 × 3 matrices if the file has a cell.
const CELL_REAL_COUNT: u64 = 27;
/// Particle types from this one on are shells and virtual sites, which have no degrees of freedom.
const SHELL_PARTICLE_TYPE: u64 = 2;
/// The number of independent partitions of the atoms into groups.
const GROUP_TYPE_COUNT: usize = 10;
/// The index of the partition into freeze groups.
const FREEZE_GROUP_TYPE: usize = 3;
/// The group of the atoms that are in no other.
const DEFAULT_GROUP_NAME: &str = "rest";

pub fn read_tpr(path: &Path) -> Result<Topology> {
    let mut reader = TprReader {
        stream: TprStream::open(path)?,
        version: 0,
        symbols: Vec::new(),
        constraint_lengths: HashMap::new(),
    };
    reader
        .read_topology()
        .with_context(|| format!("this TPR file of version {} cannot be read", reader.version))
}

struct TprReader {
    stream: TprStream,
    /// 0 until the header has been read.
    version: u64,
    /// The table of strings to which all names refer.
    symbols: Vec<String>,
    /// The two lengths of each constraint type, by the index of its parameters.
    constraint_lengths: HashMap<u32, [f64; 2]>,
}

impl TprReader {
    fn read_topology(&mut self) -> Result<Topology> {
        let atom_count = self.read_header()?;
        let symbol_count = self.stream.read_int()?;
        self.symbols = (0..symbol_count)
            .map(|_| self.stream.read_string())
            .collect::<Result<_>>()?;
        let _system_name = self.read_symbol()?;
        self.read_force_field()?;
        let type_count = self.stream.read_int()?;
        let molecule_types: Vec<_> = (0..type_count)
            .map(|_| self.read_molecule_type())
            .collect::<Result<_>>()?;
        let blocks = self.read_blocks(&molecule_types, atom_count)?;
        self.skip_to_groups()?;
        let in_freeze_group = self.read_freeze_groups(atom_count as usize)?;
        Ok(build_topology(&blocks, &in_freeze_group))
    }

    /// Reads everything before the topology, and returns the atom count.
    fn read_header(&mut self) -> Result<u64> {
        let stream = &mut self.stream;
        let _program_version = stream.read_string()?;
        let [real_bytes, version, _generation] = stream.read_ints()?;
        stream.real_bytes = real_bytes;
        self.version = version;
        ensure!(
            matches!(real_bytes, 4 | 8),
            "its floats have {real_bytes} bytes"
        );
        ensure!(
            version >= versions::MIN_SUPPORTED,
            "it is older than GROMACS 5.1; `gmx convert-tpr` renews it"
        );
        let _file_tag = stream.read_string()?;
        let [atom_count, thermostat_count, _lambda_state] = stream.read_ints()?;
        // The value of lambda.
        stream.skip_reals(1)?;
        let [_, has_topology, _, _, _, has_cell] = stream.read_ints()?;
        ensure!(has_topology != 0, "it has no topology");
        let remaining_bytes = stream.remaining_bytes;
        ensure!(
            atom_count <= remaining_bytes,
            "it claims {atom_count} atoms in {remaining_bytes} bytes"
        );
        stream.is_padded = version < versions::UNPADDED;
        if !stream.is_padded {
            let _body_bytes = stream.read_unsigned(8)?;
        }
        stream.skip_reals(CELL_REAL_COUNT * has_cell + thermostat_count)?;
        Ok(atom_count)
    }

    /// Reads the lengths of the constraints, and skips all other parameters.
    fn read_force_field(&mut self) -> Result<()> {
        let interactions = list_interactions(self.version);
        let stream = &mut self.stream;
        let _atom_type_count = stream.read_int()?;
        let stored_types = stream.read_int_list()?;
        // The exponent of the repulsion, in double precision, and the scale of 1-4 charges.
        stream.skip(8 + stream.real_bytes)?;
        for (index, stored_type) in (0..).zip(stored_types) {
            let interaction = *interactions
                .get(stored_type as usize)
                .context("an interaction has an unknown type")?;
            if matches!(interaction, CONSTRAINT | UNBONDED_CONSTRAINT | SETTLE) {
                let lengths = [stream.read_real()?, stream.read_real()?];
                self.constraint_lengths.insert(index, lengths);
            } else {
                let counts = count_parameters(interaction, self.version);
                stream.skip_reals(counts.real_count)?;
                stream.skip_ints(counts.int_count)?;
            }
        }
        Ok(())
    }

    fn read_molecule_type(&mut self) -> Result<MoleculeType> {
        let [_name, atom_count, residue_count] = self.stream.read_ints()?;
        let mut molecule = MoleculeType::default();
        for _ in 0..atom_count {
            self.read_atom(&mut molecule)?;
        }
        for kind in &mut molecule.kinds {
            kind.name = Some(self.read_symbol()?);
        }
        for kind in &mut molecule.kinds {
            kind.type_name = Some(self.read_symbol()?);
        }
        // The type names in the second state.
        self.stream.skip_ints(atom_count)?;
        // The name, number and insertion code of each residue.
        self.stream
            .skip((2 * INT_BYTES + self.stream.stored_size(1)) * residue_count)?;
        molecule.constraints = self.read_constraints(atom_count)?;
        let charge_group_count = self.stream.read_int()?;
        self.stream.skip_ints(charge_group_count + 1)?;
        let [exclusion_list_count, exclusion_count] = self.stream.read_ints()?;
        self.stream
            .skip_ints(exclusion_list_count + 1 + exclusion_count)?;
        Ok(molecule)
    }

    /// Appends the next atom to `molecule`, without its names.
    fn read_atom(&mut self, molecule: &mut MoleculeType) -> Result<()> {
        let stream = &mut self.stream;
        let mass = stream.read_real()? as f32;
        check_mass(mass)?;
        // The charge, the mass and charge in the second state, and the type in both states.
        stream.skip_reals(3)?;
        stream.skip(2 * stream.stored_size(2))?;
        let [particle_type, _residue_index, atomic_number] = stream.read_ints()?;
        let mut kind = AtomKind::default();
        // A virtual site may have an atomic number, but it is not an atom of that element.
        if mass > 0.0 {
            kind.element = elements::find_symbol(atomic_number as usize).map(String::from);
        }
        molecule.kinds.push(kind);
        molecule.masses.push(mass);
        molecule
            .is_integrated
            .push(particle_type < SHELL_PARTICLE_TYPE);
        Ok(())
    }

    /// Reads the interaction lists of a molecule with `atom_count` atoms, and returns the
    /// constraints in them.
    fn read_constraints(&mut self, atom_count: u64) -> Result<Vec<DistanceConstraint>> {
        let mut constraints = Vec::new();
        for interaction in list_interactions(self.version) {
            let atoms_per_entry = match interaction {
                CONSTRAINT | UNBONDED_CONSTRAINT => 2,
                SETTLE => 3,
                _ => {
                    self.stream.skip_list(INT_BYTES)?;
                    continue;
                }
            };
            // Each entry is the index of its parameters, followed by its atoms.
            for entry in self
                .stream
                .read_int_list()?
                .chunks_exact(1 + atoms_per_entry)
            {
                let lengths = self.constraint_lengths.get(&entry[0]);
                let &[length, hydrogen_distance] = lengths.context("a constraint has no length")?;
                let atoms = &entry[1..];
                ensure!(
                    atoms.iter().all(|&atom| u64::from(atom) < atom_count),
                    "a constraint has the atoms {atoms:?}, of only {atom_count}"
                );
                let mut add_constraint =
                    |atoms, length| constraints.push(DistanceConstraint { atoms, length });
                add_constraint([atoms[0], atoms[1]], length);
                if let [oxygen, first_hydrogen, second_hydrogen] = *atoms {
                    add_constraint([oxygen, second_hydrogen], length);
                    add_constraint([first_hydrogen, second_hydrogen], hydrogen_distance);
                }
            }
        }
        Ok(constraints)
    }

    /// Reads the blocks of identical molecules, which must have `atom_count` atoms in total.
    fn read_blocks<'a>(
        &mut self,
        molecule_types: &'a [MoleculeType],
        atom_count: u64,
    ) -> Result<Vec<MoleculeBlock<'a>>> {
        let stream = &mut self.stream;
        let mut blocks = Vec::new();
        let mut total_count = 0;
        let block_count = stream.read_int()?;
        for _ in 0..block_count {
            let [type_index, molecule_count, _atoms_per_molecule] = stream.read_ints()?;
            let molecule_type = molecule_types
                .get(type_index as usize)
                .context("a molecule has no type")?;
            let block_atom_count = molecule_count * molecule_type.masses.len() as u64;
            ensure!(
                block_atom_count <= atom_count - total_count,
                "its molecules have more than its {atom_count} atoms"
            );
            total_count += block_atom_count;
            blocks.push(MoleculeBlock {
                molecule_type,
                atom_count: block_atom_count as usize,
            });
            // The reference positions of restraints, in two states.
            for _ in 0..2 {
                stream.skip_list(3 * stream.real_bytes)?;
            }
        }
        let stated_count = stream.read_int()?;
        ensure!(
            stated_count == atom_count && total_count == atom_count,
            "its molecules do not have its {atom_count} atoms"
        );
        Ok(blocks)
    }

    /// Skips the intermolecular interactions, the atom types and the correction maps.
    fn skip_to_groups(&mut self) -> Result<()> {
        let stream = &mut self.stream;
        let has_intermolecular_interactions = stream.read_byte()? != 0;
        if has_intermolecular_interactions {
            for _ in list_interactions(self.version) {
                stream.skip_list(INT_BYTES)?;
            }
        }
        if self.version < versions::NO_ATOM_TYPES {
            let real_count = if self.version < versions::NO_IMPLICIT_SOLVENT {
                5
            } else {
                0
            };
            stream.skip_list(INT_BYTES + real_count * stream.real_bytes)?;
        }
        let [map_count, grid_size] = stream.read_ints()?;
        let grid_point_count = map_count.saturating_mul(grid_size * grid_size);
        stream.skip(grid_point_count.saturating_mul(4 * stream.real_bytes))
    }

    /// Reads whether each atom is in a freeze group.
    fn read_freeze_groups(&mut self, atom_count: usize) -> Result<Vec<bool>> {
        let name_indices: Vec<_> = (0..GROUP_TYPE_COUNT)
            .map(|_| self.stream.read_int_list())
            .collect::<Result<_>>()?;
        let name_count = self.stream.read_int()?;
        let names: Vec<_> = (0..name_count)
            .map(|_| self.read_symbol())
            .collect::<Result<_>>()?;
        let is_freeze_group = |group: u64| {
            let name_index = name_indices[FREEZE_GROUP_TYPE].get(group as usize);
            let name = name_index.and_then(|&index| names.get(index as usize));
            name.is_some_and(|name| name != DEFAULT_GROUP_NAME)
        };

        let stream = &mut self.stream;
        for _ in 0..FREEZE_GROUP_TYPE {
            stream.skip_list(stream.stored_size(1))?;
        }
        let listed_count = stream.read_int()? as usize;
        // The list is empty if all atoms are in the first group.
        if listed_count == 0 {
            return Ok(vec![is_freeze_group(0); atom_count]);
        }
        ensure!(
            listed_count == atom_count,
            "its freeze groups cover {listed_count} atoms, not {atom_count}"
        );
        (0..atom_count)
            .map(|_| stream.read_byte().map(is_freeze_group))
            .collect()
    }

    fn read_symbol(&mut self) -> Result<String> {
        let index = self.stream.read_int()?;
        self.symbols
            .get(index as usize)
            .cloned()
            .context("a name is missing")
    }
}
