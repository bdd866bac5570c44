//! The `[input]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::frames::FrameSlice;
use super::region::Region;
use super::series::{FileOrder, FileRelation};
use super::values::{DegreesOfFreedom, KindLabel, OneOrMore, VirialSetting};
use crate::units::UnitStyle;

/// The `[input]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputConfig {
    /// Files, or glob patterns.
    pub path: Option<OneOrMore<PathBuf>>,
    /// How files with the same steps are related, where their contents do not show it.
    pub series: Option<OneOrMore<FileRelation>>,
    /// The order of the files, overriding that of their steps.
    pub order: Option<FileOrder>,
    /// A LAMMPS unit style, `gromacs` or `ase`.
    pub units: Option<UnitStyle>,
    /// The mass of each type, atom name or element.
    pub masses: Option<BTreeMap<String, f64>>,
    /// The degrees of freedom of an atom.
    pub dof_per_atom: Option<DegreesOfFreedom>,
    /// The per-atom stress × volume without the kinetic term.
    pub virial: Option<VirialSetting>,
    /// The six columns of per-atom stress × volume with the kinetic term.
    pub stress: Option<Vec<String>>,
    /// A file that supplies types and masses.
    pub topology: Option<PathBuf>,
    /// An H5MD particle group, or a group of a LAMMPS deck.
    pub group: Option<String>,
    /// The dimension, 2 or 3, overriding the file's.
    pub dimension: Option<u8>,
    /// The periodic axes, overriding the file's.
    pub periodic: Option<OneOrMore<bool>>,
    /// The selected frames.
    pub frames: Option<FrameSlice>,
    /// The types, names or elements of the selected atoms.
    pub types: Option<OneOrMore<KindLabel>>,
    /// The box that contains the selected atoms.
    pub region: Option<Region>,
    /// Whether to keep reading a file that is still being written.
    pub follow: Option<bool>,
    /// The seconds without new data after which following ends; never, if this is not set.
    pub idle_timeout: Option<f64>,
}

impl InputConfig {
    /// Iterates over the paths of the trajectory and of the topology.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let inputs = self.path.iter_mut().flat_map(|paths| match paths {
            OneOrMore::One(path) => std::slice::from_mut(path),
            OneOrMore::More(paths) => paths,
        });
        inputs.chain(&mut self.topology)
    }

    /// The columns that `input.virial` or `input.stress` names, if any.
    pub fn stress_columns(&self) -> &[String] {
        match (&self.virial, &self.stress) {
            (Some(VirialSetting::Columns(names)), _) | (_, Some(names)) => names,
            _ => &[],
        }
    }

    /// Whether `input.virial` is `true`.
    pub fn requests_simulation_virial(&self) -> bool {
        self.virial == Some(VirialSetting::Simulation(true))
    }

    /// Whether `input.series` includes `relation`.
    pub fn has_relation(&self, relation: FileRelation) -> bool {
        self.series
            .as_ref()
            .is_some_and(|relations| relations.as_slice().contains(&relation))
    }
}
