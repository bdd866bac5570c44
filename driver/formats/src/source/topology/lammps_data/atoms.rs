//! The section `Atoms` of a data file.

use kohort_model::{Context, Result, bail, ensure};

use super::atom_style::{MIN_COLUMN_COUNT, TYPE_COLUMNS, list_type_columns, parse_sphere_mass};
use super::atom_types::AtomTypes;
use super::words::parse_number;
use crate::source::topology::data::Topology;

/// The atoms that have been read, in file order.
#[derive(Default)]
pub struct AtomSection {
    /// The atom count in the header.
    pub stated_count: usize,
    /// The atom style in the comment after `Atoms`.
    pub style: Option<String>,
    ids: Vec<u64>,
    /// The type indices in each of [`TYPE_COLUMNS`], up to the first atom that has none there.
    type_candidates: [Vec<u32>; TYPE_COLUMNS.len()],
    /// The mass of each atom, in styles with a density.
    masses: Vec<f32>,
}

impl AtomSection {
    pub fn is_complete(&self) -> bool {
        self.ids.len() == self.stated_count
    }

    pub fn has_masses(&self) -> bool {
        !self.masses.is_empty()
    }

    /// Adds the atom on a line with `words`.
    pub fn add_atom(&mut self, words: &[&str], types: &AtomTypes) -> Result<()> {
        ensure!(
            words.len() >= MIN_COLUMN_COUNT,
            "an atom needs at least {MIN_COLUMN_COUNT} columns, but this line has {}",
            words.len()
        );
        let style = self
            .style
            .as_deref()
            .map(|style| style.trim_end_matches("/kk"));
        if let Some(mass) = parse_sphere_mass(style, words)? {
            self.masses.push(mass);
        }
        let atom = self.ids.len();
        self.ids.push(parse_number(words[0])?);

        let type_columns = list_type_columns(style, words, types);
        for (candidate, column) in self.type_candidates.iter_mut().zip(TYPE_COLUMNS) {
            if candidate.len() == atom
                && type_columns.contains(&column)
                && let Some(index) = types.find_index(words[column])
            {
                candidate.push(index);
            }
        }
        ensure!(
            self.type_candidates
                .iter()
                .any(|candidate| candidate.len() > atom),
            "this atom has none of the {} types",
            types.type_count()
        );
        Ok(())
    }

    /// Stores the atoms in `topology`, in the order of their ids.
    pub fn store_in(&self, topology: &mut Topology) -> Result<()> {
        let atom_count = self.ids.len();
        ensure!(
            self.is_complete(),
            "it claims {} atoms, but lists {atom_count}",
            self.stated_count
        );
        let type_indices = self.select_type_indices()?;
        let mut order: Vec<_> = (0..atom_count).collect();
        order.sort_unstable_by_key(|&atom| self.ids[atom]);
        let ids: Vec<_> = order.iter().map(|&atom| self.ids[atom]).collect();
        if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("two atoms have the id {}", pair[0]);
        }
        topology.atom_kinds = order.iter().map(|&atom| type_indices[atom]).collect();
        topology.atom_masses = order
            .iter()
            .filter_map(|&atom| self.masses.get(atom).copied())
            .collect();
        let are_ids_consecutive =
            ids.first() == Some(&1) && ids.last() == Some(&(atom_count as u64));
        if !are_ids_consecutive {
            topology.atom_ids = ids;
        }
        Ok(())
    }

    /// Returns the type indices on which all columns that are valid for every atom agree.
    fn select_type_indices(&self) -> Result<&[u32]> {
        let mut candidates = self
            .type_candidates
            .iter()
            .filter(|candidate| candidate.len() == self.ids.len());
        let type_indices = candidates.next().context("its atoms have no types")?;
        ensure!(
            candidates.all(|candidate| candidate == type_indices),
            "the types may be in the second column or the third or fifth; name the atom style, as \
             in `Atoms # molecular`"
        );
        Ok(type_indices)
    }
}
