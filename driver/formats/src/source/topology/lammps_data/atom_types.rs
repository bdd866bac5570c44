//! The atom types of a data file, with their labels and masses.

use std::collections::BTreeMap;

use kohort_model::frame::AtomKind;
use kohort_model::{Context, Result, ensure};

use super::words::parse_number;
use crate::source::topology::data::check_mass;

/// Limits the memory that a damaged header can claim.
const MAX_TYPE_COUNT: usize = 1 << 20;

/// The sections `Masses` and `Atom Type Labels`. A type's index is its number minus 1.
#[derive(Default)]
pub struct AtomTypes {
    index_by_label: BTreeMap<String, u32>,
    /// The mass of each type, once it has been read.
    masses: Vec<Option<f32>>,
}

impl AtomTypes {
    pub fn type_count(&self) -> usize {
        self.masses.len()
    }

    pub fn set_type_count(&mut self, type_count: usize) -> Result<()> {
        ensure!(
            type_count <= MAX_TYPE_COUNT,
            "it claims {type_count} atom types; the limit is {MAX_TYPE_COUNT}"
        );
        self.masses = vec![None; type_count];
        Ok(())
    }

    pub fn add_label(&mut self, type_name: &str, label: &str) -> Result<()> {
        let index = self.parse_index(type_name)?;
        self.index_by_label.insert(label.into(), index);
        Ok(())
    }

    pub fn add_mass(&mut self, type_name: &str, mass: &str) -> Result<()> {
        let index = self.parse_index(type_name)?;
        let mass = parse_number(mass)?;
        check_mass(mass)?;
        self.masses[index as usize] = Some(mass);
        Ok(())
    }

    pub fn has_first_mass(&self) -> bool {
        matches!(self.masses.first(), Some(Some(_)))
    }

    pub fn has_all_masses(&self) -> bool {
        !self.masses.is_empty() && !self.masses.contains(&None)
    }

    /// Finds the index of the type whose number or label is `type_name`.
    pub fn find_index(&self, type_name: &str) -> Option<u32> {
        let index = match type_name.parse::<u32>() {
            Ok(number @ 1..) => number - 1,
            _ => *self.index_by_label.get(type_name)?,
        };
        ((index as usize) < self.type_count()).then_some(index)
    }

    pub fn to_kinds(&self) -> Vec<AtomKind> {
        let mut kinds: Vec<_> = (1..=self.type_count()).map(AtomKind::from_type).collect();
        for (label, &index) in &self.index_by_label {
            if let Some(kind) = kinds.get_mut(index as usize) {
                kind.name = Some(label.clone());
            }
        }
        kinds
    }

    /// Returns the mass of every type, or of none. Fails if only some have one.
    pub fn to_masses(&self) -> Result<Vec<f32>> {
        let masses: Vec<_> = self.masses.iter().flatten().copied().collect();
        if let Some(index) = self.masses.iter().position(Option::is_none) {
            ensure!(masses.is_empty(), "`Masses` lacks the type {}", index + 1);
        }
        Ok(masses)
    }

    fn parse_index(&self, type_name: &str) -> Result<u32> {
        self.find_index(type_name).with_context(|| {
            format!(
                "`{type_name}` is not one of its {} atom types",
                self.type_count()
            )
        })
    }
}
