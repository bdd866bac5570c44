//! The binary trajectory formats.
//!
//! To add one, implement [`format::FrameReader`] and list its [`format::BinaryFormat`] in
//! [`registry`].

mod dcd;
mod file;
mod file_log;
mod format;
mod gsd;
mod h5md;
mod hdf_vectors;
mod mdtraj;
mod partitioned;
mod registry;
mod trr;
mod xtc;

pub(super) use self::registry::open;
