//! DCD trajectories, as written by CHARMM, X-PLOR, NAMD, OpenMM, LAMMPS and analysis libraries.
//!
//! The file is a sequence of Fortran records, each between two markers that hold its length.

mod control;
mod free_atoms;
mod reader;
mod records;

pub(super) use self::reader::FORMAT;
