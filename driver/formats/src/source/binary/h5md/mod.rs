//! H5MD trajectories.

mod element;
mod particle_group;
mod reader;
mod simulation_box;
mod species;
mod units;

pub(super) use self::reader::FORMAT;
