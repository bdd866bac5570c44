//! Construction of the density surface of a record.

use std::ops::RangeInclusive;

use kohort_core::Cell;
use kohort_model::record::Record;
use kohort_model::{Result, usage};
use rayon::prelude::*;

use super::field::NeuronDensity;
use super::gaussian::{CUTOFF_SIGMAS, Gaussian, split_clusters};
use super::isosurface::Isosurface;
use crate::statistics::compute_weighted_median;

/// The default density at the surface, as a fraction of the median density around an atom.
pub const DEFAULT_LEVEL: f64 = 0.4;

const LEVEL_RANGE: RangeInclusive<f64> = 0.01..=100.0;
/// The grids are coarsened to keep their total number of points below this limit.
const MAX_GRID_POINTS: f64 = 2e6;
/// A Gaussian whose peak is below this fraction of the level is omitted: those of outliers can be
/// very wide.
const MIN_PEAK_FRACTION: f64 = 0.02;

/// A closed triangle mesh around the atoms.
#[derive(Default)]
pub struct DensitySurface {
    /// The positions of the vertices.
    pub vertices: Vec<[f64; 3]>,
    /// The triangles, anticlockwise as seen from outside.
    pub triangles: Vec<[u32; 3]>,
    /// The neuron that contributes the most density at each vertex.
    pub vertex_neurons: Vec<u32>,
}

impl DensitySurface {
    /// Computes the surface at which the density is `level` times the median density around an
    /// atom. It is capped at periodic boundaries.
    pub fn from_record(record: &Record, level: f64) -> Result<Self> {
        let cell = record.metadata.geometry.to_cell([0.0; 3])?;
        let gaussians = create_gaussians(record);
        let Some(median_sigma) = compute_atom_median(&gaussians, |gaussian| gaussian.sigma) else {
            return Ok(Self::default());
        };
        let median_peak =
            compute_atom_median(&gaussians, |gaussian| gaussian.compute_peak(median_sigma));
        let min_peak = MIN_PEAK_FRACTION * level.min(1.0) * median_peak.unwrap_or_default();
        let compute_depth = create_depth_function(&cell);
        let overlaps_cell =
            |image: &Gaussian| compute_depth(image.centre) > -CUTOFF_SIGMAS * image.sigma;
        let mut images: Vec<_> = gaussians
            .par_iter()
            .filter(|gaussian| gaussian.compute_peak(median_sigma) >= min_peak)
            .flat_map_iter(|gaussian| gaussian.iterate_images(&cell).filter(overlaps_cell))
            .collect();

        let points_per_gaussian = MAX_GRID_POINTS / images.len() as f64;
        let fields: Vec<_> = split_clusters(&mut images)
            .into_iter()
            .map(|cluster| NeuronDensity::new(cluster, median_sigma, points_per_gaussian))
            .collect();
        let threshold = level * compute_median_density(&fields, &compute_depth).unwrap_or(1.0);
        let mut surface = Self::default();
        for mut field in fields {
            let isosurface = field.extract_isosurface(threshold, &compute_depth);
            surface.append_isosurface(isosurface, &field);
        }
        Ok(surface)
    }

    fn append_isosurface(&mut self, isosurface: Isosurface, field: &NeuronDensity) {
        let vertex_offset = self.vertices.len() as u32;
        for triangle in isosurface.triangles {
            self.triangles
                .push(triangle.map(|vertex| vertex_offset + vertex));
        }
        for vertex in isosurface.vertices {
            let position = field.grid.to_position(vertex);
            self.vertices.push(position);
            self.vertex_neurons
                .push(field.get_dominant_neuron(position));
        }
    }
}

/// Returns `level`, or a usage error if it is outside the supported range.
pub fn validate_level(level: f64) -> Result<f64> {
    if !LEVEL_RANGE.contains(&level) {
        return Err(usage!("level must be in {LEVEL_RANGE:?}, got {level}"));
    }
    Ok(level)
}

fn create_gaussians(record: &Record) -> Vec<Gaussian> {
    (0..)
        .zip(&record.position)
        .zip(record.compute_effective_radii())
        .zip(&record.count)
        .map(|(((neuron_index, &centre), sigma), &atom_count)| Gaussian {
            neuron_index,
            centre,
            sigma,
            atom_count,
        })
        .filter(Gaussian::is_valid)
        .collect()
}

/// Computes the median of a property of `gaussians`, weighted by their atom counts.
fn compute_atom_median(
    gaussians: &[Gaussian],
    get_value: impl Fn(&Gaussian) -> f64,
) -> Option<f64> {
    let entries = gaussians
        .iter()
        .map(|gaussian| (get_value(gaussian), gaussian.atom_count));
    compute_weighted_median(entries)
}

/// Computes the median density at the centres inside the cell, weighted by their atom counts.
fn compute_median_density(
    fields: &[NeuronDensity],
    compute_depth: impl Fn([f64; 3]) -> f64,
) -> Option<f64> {
    compute_weighted_median(fields.iter().flat_map(|field| {
        field
            .gaussians
            .iter()
            .filter(|gaussian| compute_depth(gaussian.centre) >= 0.0)
            .map(|gaussian| (field.get_density(gaussian.centre), gaussian.atom_count))
    }))
}

/// Returns a function for the approximate signed distance from the nearest periodic boundary,
/// positive inside `cell`.
fn create_depth_function(cell: &Cell<f32>) -> impl Fn([f64; 3]) -> f64 {
    let edge_lengths = cell.edge_lengths();
    move |position| {
        let fractional = cell.to_fractional(position);
        (0..3)
            .filter(|&axis| cell.periodic()[axis])
            .map(|axis| edge_lengths[axis] * fractional[axis].min(1.0 - fractional[axis]))
            .fold(f64::INFINITY, f64::min)
    }
}
