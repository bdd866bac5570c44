//! MDTraj's HDF5 trajectories.

mod reader;
mod topology;

pub(super) use self::reader::FORMAT;
