//! A sample of bounded size from a point cloud of any size.

use std::path::PathBuf;

use kohort_core::Point;
use kohort_core::point::{Bounds, dot};
use kohort_core::sampler::KeyedRng;
use kohort_core::surface::{GrowthParameters, MeshEvaluator, Sample};
use kohort_formats::cloud::{CloudItem, ReadOptions, read_file};
use kohort_model::{Context, Error, Heap, Result, ensure};

use super::coordinates::NormalizedCoordinates;
use super::executor::RayonExecutor;
use crate::error::AnalysisError;

/// The range of the random integer that decides whether a point enters a full reservoir.
const RANDOM_RANGE: usize = 1 << 31;
/// The number of points from which the normalized coordinates are estimated.
const NORMALIZATION_POINT_COUNT: usize = 4096;
/// The number of points whose distances are computed together, which bounds their memory.
const POINTS_PER_BLOCK: usize = 1 << 23;

/// A box in which the mesh is denser.
#[derive(Clone, Copy, Debug)]
pub struct DetailRegion {
    /// The box, in input coordinates.
    pub bounds: Bounds<f64>,
    /// The factor on the weight of each point inside.
    pub weight_factor: f32,
}

/// The files of a point cloud, and the weights of its points.
#[derive(Clone, Debug, Default)]
pub struct CloudInput {
    /// The files, whose points form one cloud.
    pub paths: Vec<PathBuf>,
    /// The frame and the weight column to read from each file.
    pub read_options: ReadOptions,
    /// The boxes in which the weights are scaled.
    pub detail_regions: Vec<DetailRegion>,
}

impl CloudInput {
    /// Calls `visit` with the position and the weight of each point.
    fn for_each_point(&self, mut visit: impl FnMut(Point<f64>, f32) -> Result<()>) -> Result<()> {
        for path in &self.paths {
            read_file(path, &self.read_options, &mut |item| match item {
                CloudItem::Point(position, weight) => visit(position, weight),
                CloudItem::Face(_) => Ok(()),
            })?;
        }
        Ok(())
    }

    pub(super) fn format_paths(&self) -> String {
        let paths: Vec<_> = self
            .paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        paths.join(", ")
    }
}

/// The distance between a mesh and its points.
#[derive(Clone, Copy, Debug)]
pub struct FitStatistics {
    /// The RMS distance from the points to the mesh, in input units.
    pub rms_distance: f64,
    /// The diagonal of the bounding box of the points.
    pub diagonal: f64,
    /// The number of points that are not finite or out of range.
    pub skipped_point_count: u64,
}

/// A uniform sample of a point cloud.
pub struct SampledCloud {
    /// The sampled points, in normalized coordinates.
    pub samples: Vec<Sample>,
    /// The coordinate system of `samples`.
    pub coordinates: NormalizedCoordinates,
    /// The number of points in the files.
    pub(super) point_count: u64,
    /// Whether every finite point was sampled.
    pub(super) is_complete: bool,
}

impl SampledCloud {
    /// Reads `input` once, and samples up to `capacity` points.
    pub fn read(input: &CloudInput, capacity: usize, seed: u64) -> Result<Self> {
        let mut reservoir = Reservoir::read(input, capacity, seed)?;
        ensure!(
            reservoir.points.len() >= GrowthParameters::MIN_VERTEX_COUNT,
            "{}: a surface needs at least four points with finite coordinates, not {}",
            input.format_paths(),
            reservoir.finite_count
        );
        let stride = reservoir.points.len() / NORMALIZATION_POINT_COUNT + 1;
        let positions = reservoir
            .points
            .iter()
            .step_by(stride)
            .map(|point| point.position);
        let coordinates = NormalizedCoordinates::from_points(positions);
        for region in &input.detail_regions {
            reservoir.scale_weights(region)?;
        }
        let mean_weight = reservoir.compute_mean_weight();
        ensure!(
            mean_weight.is_normal(),
            "{}: the mean weight must be positive and finite, got {mean_weight}",
            input.format_paths()
        );
        let create_sample = |point: &WeightedPoint| {
            let weight = (f64::from(point.weight) / mean_weight) as f32;
            Some(Sample {
                position: coordinates.normalize_point(point.position)?,
                weight: weight.clamp(*Sample::WEIGHT_RANGE.start(), *Sample::WEIGHT_RANGE.end()),
            })
        };
        Ok(Self {
            samples: reservoir.points.iter().filter_map(create_sample).collect(),
            coordinates,
            point_count: reservoir.total_count,
            is_complete: reservoir.finite_count == reservoir.points.len() as u64,
        })
    }

    /// Measures the distances of the points from a mesh. If the sample is incomplete, it reads
    /// `input` again, or without an `input` measures only the sample.
    pub(super) fn measure_fit(
        self,
        evaluator: &MeshEvaluator<Heap>,
        input: Option<&CloudInput>,
    ) -> Result<FitStatistics> {
        let mut sums = DistanceSums::default();
        let mut block: Vec<_> = self
            .samples
            .into_iter()
            .map(|sample| sample.position)
            .collect();
        if let Some(input) = input
            && !self.is_complete
        {
            block = Vec::new();
            input.for_each_point(|position, _| {
                block.extend(self.coordinates.normalize_point(position));
                if block.len() == POINTS_PER_BLOCK {
                    sums.drain_block(&mut block, evaluator)?;
                }
                Ok(())
            })?;
        }
        sums.drain_block(&mut block, evaluator)?;
        let extent = Bounds::from_points(sums.block_corners)
            .extent()
            .map(f64::from);
        let unit_length = self.coordinates.unit_length();
        let skipped_point_count = if self.is_complete || input.is_some() {
            self.point_count.saturating_sub(sums.point_count)
        } else {
            0
        };
        Ok(FitStatistics {
            rms_distance: unit_length * (sums.squared_distance / sums.point_count as f64).sqrt(),
            diagonal: unit_length * dot(extent, extent).sqrt(),
            skipped_point_count,
        })
    }
}

struct WeightedPoint {
    position: Point<f64>,
    weight: f32,
}

/// A reservoir sample of the finite points.
#[derive(Default)]
struct Reservoir {
    points: Vec<WeightedPoint>,
    total_count: u64,
    finite_count: u64,
}

impl Reservoir {
    fn read(input: &CloudInput, capacity: usize, seed: u64) -> Result<Self> {
        let mut reservoir = Self::default();
        let mut rng = KeyedRng::new(seed, 0, 1);
        input.for_each_point(|position, weight| {
            reservoir.total_count += 1;
            if !position.iter().all(|x| x.is_finite()) {
                return Ok(());
            }
            ensure!(
                weight >= 0.0 && weight.is_finite(),
                "a weight must be finite and not negative, got {weight}"
            );
            reservoir.finite_count += 1;
            let point = WeightedPoint { position, weight };
            if reservoir.points.len() < capacity {
                let allocation = reservoir.points.try_reserve(1).map_err(Error::from_library);
                allocation.context("the sample of the points does not fit in memory")?;
                reservoir.points.push(point);
                return Ok(());
            }
            let draw = rng.next_index(RANDOM_RANGE) as f64;
            if draw * (reservoir.finite_count as f64) < capacity as f64 * RANDOM_RANGE as f64 {
                reservoir.points[rng.next_index(capacity)] = point;
            }
            Ok(())
        })?;
        Ok(reservoir)
    }

    fn scale_weights(&mut self, region: &DetailRegion) -> Result<()> {
        let mut contains_point = false;
        for point in &mut self.points {
            if region.bounds.contains(point.position) {
                point.weight *= region.weight_factor;
                contains_point = true;
            }
        }
        if !contains_point {
            let Bounds { low, high } = region.bounds;
            return Err(AnalysisError::EmptyDetailRegion { low, high }.into());
        }
        Ok(())
    }

    fn compute_mean_weight(&self) -> f64 {
        let total_weight: f64 = self
            .points
            .iter()
            .map(|point| f64::from(point.weight))
            .sum();
        total_weight / self.points.len() as f64
    }
}

/// Sums over blocks of points, in normalized coordinates.
#[derive(Default)]
struct DistanceSums {
    squared_distance: f64,
    point_count: u64,
    block_corners: Vec<Point<f32>>,
}

impl DistanceSums {
    fn drain_block(
        &mut self,
        block: &mut Vec<Point<f32>>,
        evaluator: &MeshEvaluator<Heap>,
    ) -> Result<()> {
        if block.is_empty() {
            return Ok(());
        }
        let Bounds { low, high } = Bounds::from_points(block.iter().copied());
        self.block_corners.extend([low, high]);
        self.point_count += block.len() as u64;
        self.squared_distance +=
            evaluator.sum_squared_distances(block.drain(..), &RayonExecutor::default())?;
        Ok(())
    }
}
