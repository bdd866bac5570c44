//! Growing networks, which reconstruct a triangle mesh from a point cloud without normals.
//!
//! A [`Network`] grows over [`Sample`]s by a [`GrowthMethod`] and returns a [`Mesh`], which a
//! [`MeshEvaluator`] measures. The caller supplies storage through [`ThreadSafeMemory`] and
//! threads through [`Executor`]. The module needs the default Cargo feature `surface`.
//!
//! ```
//! use kohort_core::Inline;
//! use kohort_core::surface::{GrowthParameters, MeshEvaluator, Network, Sample, SerialExecutor};
//!
//! // A spiral of points on the unit sphere.
//! let mut samples: [Sample; 60] = core::array::from_fn(|index| {
//!     let z = (index as f32 + 0.5) / 30.0 - 1.0;
//!     let angle = 2.4 * index as f32;
//!     let radius = (1.0 - z * z).sqrt();
//!     Sample { position: [radius * angle.cos(), radius * angle.sin(), z], weight: 1.0 }
//! });
//! let mut network = Network::<Inline<600, 600, 60>>::default();
//! let mesh = network.grow(&mut samples, &GrowthParameters::new(30), &SerialExecutor)?;
//!
//! let quality = MeshEvaluator::new(&mesh)?.compute_quality(&SerialExecutor)?;
//! assert_eq!(quality.vertex_count, 30);
//! assert_eq!(quality.triangle_count, 56);
//! assert_eq!(quality.genus, 0);
//! assert_eq!(quality.boundary_loop_count, 0);
//! # Ok::<(), kohort_core::Error>(())
//! ```

// Each group of modules depends only on itself and on the groups above it.

// Storage, threads, geometry and data structures.
mod counters;
mod geometry;
mod ids;
mod indexed_heap;
mod memory;
mod moments;
mod neighbours;
mod node_tree;
mod triangle;

// Input and persistent state.
mod network;
mod parameters;
mod sample;

// The half-edge mesh and queries on it.
mod assemble;
mod components;
mod edit;
mod locate;
mod mesh;
mod quality;

// Analysis of the point cloud.
mod cells;
mod cloud_statistics;
mod density;

// Triangulation of points, and repair of the result.
mod cycle_labels;
mod empty_sphere;
mod front;
mod handles;
mod holes;
mod repair;

// Optimization of a mesh.
mod extrude;
mod fit;
mod reference_surface;
mod relaxation;
mod remesh;
mod self_intersections;
mod sizing;
mod smoothing;
mod valence;

// The three algorithms, and the loop that runs them.
mod algorithm;
mod gcs;
mod gng;
mod gng_graph;
mod growth;
mod sgc;

#[cfg(test)]
mod tests;

pub use crate::executor::{Executor, SerialExecutor};
pub use memory::ThreadSafeMemory;
pub use mesh::Mesh;
pub use network::{Network, NetworkLink, NetworkNode};
pub use parameters::{GcsParameters, GngParameters, GrowthMethod, GrowthParameters};
pub use quality::{MeshEvaluator, MeshQuality};
pub use sample::Sample;
