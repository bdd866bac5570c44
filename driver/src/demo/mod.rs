//! Built-in simulations, as a source of frames. Every rank runs the entire simulation, and maps its
//! own range of the atoms.

mod dynamics;
mod impact;
mod lennard_jones;
mod neighbour_list;
mod oscillators;
mod paper;
mod recorder;
mod scene;
mod source;

pub use self::scene::Scene;
pub use self::source::{DemoOptions, DemoSource};
