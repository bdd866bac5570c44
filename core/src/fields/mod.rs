//! Physical fields, and neurons that gather where those vary.
//!
//! A [`FieldTracker`] is a [`Tracker`](crate::Tracker) in `f32` that also measures each neuron's
//! covariance, velocity gradient, shear-free temperature, kinetic stress and volume, separates
//! outliers, and refines the map. A program that does not use it links none of this module.
//!
//! ```
//! use kohort_core::fields::{FieldSettings, FieldTracker, FieldWorkspace};
//! use kohort_core::{Atoms, Cell, HeapMemory, Level, Settings, Shape};
//!
//! let grid_point = |i: u16| [i % 20, i / 20 % 20, i / 400].map(f32::from);
//! let positions: Vec<_> = (0..8000).map(grid_point).collect();
//! let velocities: Vec<_> = positions.iter().map(|p| [0.5 * p[2], 0.0, 0.0]).collect();
//! let atoms = Atoms::new(&positions).with_velocities(&velocities);
//!
//! let settings = Settings::new(Shape::Grid([2, 2, 2]));
//! let mut tracker = FieldTracker::<HeapMemory>::new(settings, FieldSettings::default())?;
//! let mut workspace = FieldWorkspace::<HeapMemory>::new(Level::baseline());
//! tracker.track(&Cell::open(), &mut workspace.over(atoms.into()))?;
//!
//! let fields = tracker.get_fields(0);
//! assert!((fields.velocity_gradient.unwrap()[0][2] - 0.5).abs() < 1e-9);
//! assert!(fields.temperature_estimate.unwrap().temperature < 1e-9);
//! # Ok::<(), kohort_core::Error>(())
//! ```
//!
//! An [`Inline`](crate::Inline) memory needs two to nine times the `SITES` that a `Tracker` needs:
//! one for each line of sums in [`TermLayout`].

mod accumulator;
mod atoms;
mod factor_columns;
mod flow_fit;
mod generation;
mod matrix;
mod measurement;
mod neuron_fields;
mod outlier_criteria;
mod outliers;
mod pass_sums;
mod passes;
mod polytope;
mod refinement;
mod summary;
mod terms;
mod tracker;
mod uniform_flow;
mod volume;
mod voronoi;
mod workspace;

pub use accumulator::TermAccumulator;
pub use atoms::{BlockSample, FieldAtoms, MAX_STEERING_PROPERTY_COUNT, SampleBuffer};
pub use neuron_fields::NeuronFields;
pub use outliers::{Outlier, OutlierScan};
pub use passes::{FieldPasses, OutlierDigest, PassMaxima};
pub use terms::{LineSums, TermLayout};
pub use tracker::{FieldSettings, FieldTracker, NeuronHistory};
pub use workspace::FieldWorkspace;
