//! Running a LAMMPS deck in the user's own library, and mapping the atoms on the ranks that own
//! them.
//!
//! LAMMPS reads the deck itself, and Kohort issues no command. The `hooks` pause it at the end of
//! each step, where the `probe` reads the atoms from its arrays.

mod atoms;
mod dof;
mod hooks;
mod instance;
mod library;
mod mapper;
mod methods;
mod objects;
mod patch;
mod probe;
mod properties;
mod simulation;
mod virial;

pub use self::instance::Lammps;
pub use self::library::Library;
pub use self::mapper::{Callbacks, Mapper};
