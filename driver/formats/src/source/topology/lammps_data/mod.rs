//! The types and masses in a LAMMPS data file.

mod atom_style;
mod atom_types;
mod atoms;
mod reader;
mod words;

pub(super) use self::reader::FORMAT;
