//! GROMACS's compressed XTC trajectories.

mod decoder;
mod reader;

pub(super) use self::reader::FORMAT;
