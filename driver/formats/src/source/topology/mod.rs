//! `input.topology`: a file with the kinds, masses and constraints of the atoms.

mod data;
mod format;
mod gro;
mod lammps_data;
mod lines;
mod matching;
mod partition;
mod pdb;
mod registry;
mod source;
mod tpr;

pub(super) use self::source::with_topology;
