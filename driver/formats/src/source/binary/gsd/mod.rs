//! GSD trajectories.

mod constraints;
mod container;
mod reader;

pub(super) use self::reader::FORMAT;
