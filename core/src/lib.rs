//! Self-organizing maps that follow a particle system from frame to frame.
//!
//! A [`Tracker`] reduces each frame to a lattice of neurons that carry the count, flow and
//! temperature of the atoms nearest to them. The crate needs no allocator, does no I/O, and
//! computes in `f32` or in [`Fixed`] point.
//!
//! ```
//! use kohort_core::{Atoms, Cell, Inline, Level, Settings, Shape, Tracker, Workspace};
//!
//! let grid_point = |i: u16| [i % 10, i / 10 % 10, i / 100].map(f32::from);
//! let mut positions: Vec<_> = (0..1000).map(grid_point).collect();
//! let velocities = vec![[0.5, 0.0, 0.0]; 1000];
//!
//! let mut tracker = Tracker::<f32, Inline<8>>::new(Settings::new(Shape::Grid([2, 2, 2])))?;
//! let mut workspace = Workspace::<f32, Inline<8>>::new(Level::baseline());
//! for _ in 0..10 {
//!     for position in &mut positions {
//!         position[0] += 0.5;
//!     }
//!     let atoms = Atoms::new(&positions).with_velocities(&velocities);
//!     tracker.track(&Cell::open(), &mut workspace.over(atoms))?;
//! }
//!
//! assert_eq!(tracker.neurons().map(|neuron| neuron.count).sum::<u64>(), 1000);
//! assert!(tracker.neurons().all(|neuron| neuron.position[0] > 5.0 && neuron.velocity[0] == 0.5));
//! # Ok::<(), kohort_core::Error>(())
//! ```
//!
//! The tracker reads a frame only through [`Passes`]. A [`Workspace`] runs those passes on one
//! thread, over atoms that may arrive in [`Blocks`]. A program with threads or several machines
//! implements `Passes` itself, with the modules [`frame_statistics`], [`sampler`], [`search`] and
//! [`mapping`]. All sums are integers, so the partition of the atoms changes no bit of the result.
//!
//! The caller chooses the storage: [`Inline`] or [`Small`] has a fixed capacity, and `HeapMemory`,
//! behind the feature `alloc`, grows as needed.

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

mod atom_group;
mod atoms;
mod basis;
mod batch;
mod bounds;
mod cell;
mod error;
mod executor;
#[cfg(feature = "alloc")]
mod heap;
mod kohonen;
mod lattice;
mod lattice_init;
mod links;
mod memory;
mod neuron;
mod number;
mod passes;
mod pieces;
mod revive;
mod scalar;
mod scale_selection;
mod scales;
mod settings;
mod site_moments;
mod sites;
mod sort;
mod temperature;
mod tracker;
mod vector;
mod workspace;

pub mod fields;
pub mod frame_statistics;
pub mod mapping;
pub mod point;
pub mod property;
pub mod sampler;
pub mod search;
#[cfg(feature = "surface")]
pub mod surface;
pub mod wire;

pub use atoms::{Atom, Atoms, Blocks, PerAtom};
pub use batch::BATCH_SIZE;
pub use cell::Cell;
pub use error::{Error, Quantity};
pub use executor::{Executor, SerialExecutor};
pub use fearless_simd::Level;
#[cfg(feature = "alloc")]
pub use heap::{AllocationHook, FallibleVec, HeapMemory, NoAllocationHook};
pub use kohonen::Schedule;
pub use lattice::{Lattice, Shape};
pub use links::{LinkNode, find_links};
pub use memory::{Inline, List, Memory, Small};
pub use neuron::{Neuron, NeuronState, TemperatureEstimate};
pub use number::{Number, Wide};
pub use passes::{MappingTarget, Passes};
pub use scalar::{Fixed, Scalar, WideFixed};
pub use settings::{Initialization, RestingAtoms, Settings, Training};
pub use sites::Sites;
pub use tracker::Tracker;
pub use vector::Point;
pub use workspace::Workspace;
