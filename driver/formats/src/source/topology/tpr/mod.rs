//! The names, types, masses, constraints and freeze groups in a GROMACS run input file, from
//! version 5.1 on.
//!
//! They are stored once for each molecule type. The existing crate for this format expands them to
//! 200 bytes per atom, and aborts on a damaged file.

mod format;
mod interactions;
mod molecule;
mod reader;
mod stream;
mod versions;

pub(super) use self::format::FORMAT;
