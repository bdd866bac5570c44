//! Kohort's file formats: trajectories, topologies, point clouds, meshes, journals and results.

pub mod cloud;
pub mod files;
pub mod gsd;
pub mod hdf;
pub mod mesh;
mod numbers;
mod read_ahead;
pub mod result;
pub mod source;
