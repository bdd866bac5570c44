//! Clustering of samples into cells: recursive splitting, followed by Lloyd iterations.
//!
//! A list of cells partitions a slice of samples into consecutive ranges: the samples of each cell
//! follow those of the preceding cell.

use super::geometry::{Vector, lerp, squared_distance};
use super::ids::Id;
use super::memory::{SyncList, ThreadSafeMemory, collect_list, create_list, retain_items};
use super::moments::{PrincipalComponents, select_median};
use super::neighbours::{Neighbourhood, find_neighbourhoods};
use super::network::NetworkNode;
use super::sample::{Sample, subsample_positions};
use crate::executor::Executor;
use crate::point::{dot, sub};
use crate::search::KdTree;
use crate::{Error, List};

/// The maximum number of samples in a cell: enough to estimate a tangent plane.
pub(super) const MAX_SAMPLES_PER_CELL: usize = 15;

/// The maximum number of samples from which a splitting plane is computed, which bounds its cost.
const SPLIT_PLANE_SAMPLE_COUNT: usize = 128;

/// The number of Lloyd iterations. Each is a pass over all samples.
const SETTLE_ITERATIONS: usize = 2;

/// The number of neighbouring cells to which a sample can move in one iteration. It covers the
/// cells adjacent to the current one.
const REASSIGNMENT_CANDIDATE_COUNT: usize = 10;

/// A sample is discarded as an outlier if its distance from the nearest cell exceeds this fraction
/// of that cell's neighbourhood radius.
const MAX_ASSIGNMENT_RADIUS_FRACTION: f32 = 0.5;

/// The median sparsity is taken over the cells that contain every n-th sample. This weights it by
/// samples, because outlier cells can outnumber the cells on the surface.
const SPARSITY_SAMPLE_STRIDE: u32 = 16;

/// A cell can be an outlier only if its sparsity exceeds the median by this factor. A neighbour
/// counts as denser if it differs by the same factor, which random sampling seldom produces.
const SPARSE_CELL_FACTOR: f32 = 4.0;

/// A cell whose sparsity exceeds the median by this factor must have planar neighbours. Such a
/// cell is either an outlier or lies in an undersampled part of the surface.
const VERY_SPARSE_CELL_FACTOR: f32 = 16.0;

/// A cluster of neighbouring samples.
#[derive(Clone, Copy, Debug)]
pub(super) struct SampleCell {
    /// The centroid and the mean weight of the samples.
    pub(super) centre: Sample,
    pub(super) sample_count: u32,
    /// The sum of the squared distances of the samples from the centroid.
    pub(super) scatter: f32,
}

impl SampleCell {
    /// Creates a cell that only delimits a range of samples, as input to `split_cells`.
    fn with_sample_count(sample_count: usize) -> Self {
        Self {
            centre: Sample {
                position: [0.0; 3],
                weight: 1.0,
            },
            sample_count: sample_count as u32,
            scatter: 0.0,
        }
    }

    /// Creates the cell of `samples`, which must not be empty.
    #[inline]
    fn from_samples(samples: &[Sample]) -> Self {
        let mut cell = Self {
            centre: samples[0],
            sample_count: 0,
            scatter: 0.0,
        };
        for sample in samples {
            cell.add_sample(sample);
        }
        cell
    }

    /// Updates the running mean and scatter by Welford's method.
    #[inline]
    fn add_sample(&mut self, sample: &Sample) {
        self.sample_count += 1;
        let fraction = (self.sample_count as f32).recip();
        let centre = &mut self.centre;
        self.scatter += (1.0 - fraction) * squared_distance(sample.position, centre.position);
        centre.position = lerp(centre.position, sample.position, fraction);
        centre.weight += fraction * (sample.weight - centre.weight);
    }
}

/// Reorders `samples` into cells of at most `MAX_SAMPLES_PER_CELL`, which subdivide the Voronoi
/// cells of `saved_nodes`. Samples that are close in the slice are then close in space.
pub(super) fn cluster_samples<M: ThreadSafeMemory>(
    samples: &mut [Sample],
    saved_nodes: &[NetworkNode],
    executor: &impl Executor,
) -> Result<SyncList<M, SampleCell>, Error> {
    let parents = if saved_nodes.is_empty() {
        create_list(1, SampleCell::with_sample_count(samples.len()))?
    } else {
        group_by_nearest_node::<M>(samples, saved_nodes, executor)?
    };
    split_cells::<M>(samples, &parents, |sample_count, _| {
        sample_count > MAX_SAMPLES_PER_CELL
    })
}

/// Reorders `samples` into cells whose standard deviation is at most `max_deviation` on every axis.
pub(super) fn cluster_by_deviation<M: ThreadSafeMemory>(
    samples: &mut [Sample],
    max_deviation: f32,
) -> Result<SyncList<M, SampleCell>, Error> {
    let root = SampleCell::with_sample_count(samples.len());
    split_cells::<M>(samples, &[root], |_, components| {
        components.length() > max_deviation
    })
}

/// Reorders `samples` into one cell for each node that is the nearest to any of them.
fn group_by_nearest_node<M: ThreadSafeMemory>(
    samples: &mut [Sample],
    nodes: &[NetworkNode],
    executor: &impl Executor,
) -> Result<SyncList<M, SampleCell>, Error> {
    #[derive(Clone, Copy)]
    struct AssignedSample {
        node_index: u32,
        sample: Sample,
    }

    let mut tree = KdTree::<f32, M>::default();
    tree.rebuild(nodes.len(), &|index| nodes[index].position)?;
    let mut assignments: M::Sample<AssignedSample> =
        collect_list(samples.iter().map(|&sample| AssignedSample {
            node_index: 0,
            sample,
        }))?;
    executor.for_each(&mut assignments, |_, assignment| {
        let nearest = tree.find_nearest(assignment.sample.position, &|index| {
            Some(nodes[index].position)
        });
        assignment.node_index = nearest.map_or(0, |(index, _)| index as u32);
    });
    assignments.sort_unstable_by_key(|assignment| assignment.node_index);
    for (sample, assignment) in samples.iter_mut().zip(assignments.iter()) {
        *sample = assignment.sample;
    }
    let groups = assignments.chunk_by(|a, b| a.node_index == b.node_index);
    collect_list(groups.map(|group| SampleCell::with_sample_count(group.len())))
}

/// Splits each of `parents` recursively across its major axis, and reorders `samples` to match.
/// `should_split` receives the sample count and the principal components of a cell.
pub(super) fn split_cells<M: ThreadSafeMemory>(
    samples: &mut [Sample],
    parents: &[SampleCell],
    should_split: impl Fn(usize, &PrincipalComponents) -> bool,
) -> Result<SyncList<M, SampleCell>, Error> {
    let mut cells = SyncList::<M, SampleCell>::default();
    // A stack of the ends of the unfinished ranges. The top one begins at `start`.
    let mut pending_ends = SyncList::<M, usize>::default();
    let mut start = 0;
    for parent in parents.iter().filter(|parent| parent.sample_count > 0) {
        pending_ends.append(&[start + parent.sample_count as usize])?;
        while let Some(&end) = pending_ends.last() {
            let group = &mut samples[start..end];
            if let Some(first_count) = try_split_group(group, &should_split) {
                pending_ends.append(&[start + first_count])?;
            } else {
                cells.append(&[SampleCell::from_samples(group)])?;
                let remaining_count = pending_ends.len() - 1;
                pending_ends.resize(remaining_count, 0)?;
                start = end;
            }
        }
    }
    Ok(cells)
}

/// Partitions `group` by the plane through its mean that is normal to its major axis. Returns the
/// size of the first part, or `None` if `should_split` is false or either part is empty.
#[inline]
fn try_split_group(
    group: &mut [Sample],
    should_split: &impl Fn(usize, &PrincipalComponents) -> bool,
) -> Option<usize> {
    let components =
        PrincipalComponents::from_points(subsample_positions(group, SPLIT_PLANE_SAMPLE_COUNT));
    if !should_split(group.len(), &components) {
        return None;
    }
    let axis = components.major_axis();
    let mut first_count = 0;
    for index in 0..group.len() {
        let is_in_first_part = dot(sub(group[index].position, components.mean), axis) < 0.0;
        group.swap(index, first_count);
        first_count += usize::from(is_in_first_part);
    }
    (1..group.len())
        .contains(&first_count)
        .then_some(first_count)
}

pub(super) fn find_cell_neighbourhoods<M: ThreadSafeMemory>(
    cells: &[SampleCell],
    executor: &impl Executor,
) -> Result<SyncList<M, Neighbourhood>, Error> {
    find_neighbourhoods::<M>(cells.len(), &|index| cells[index].centre.position, executor)
}

/// Removes the outlier cells and moves the others by Lloyd iterations. Afterwards the cells no
/// longer partition `samples` into consecutive ranges.
pub(super) fn settle_cells<M: ThreadSafeMemory>(
    cells: &mut SyncList<M, SampleCell>,
    samples: &[Sample],
    executor: &impl Executor,
) -> Result<(), Error> {
    let neighbourhoods = find_cell_neighbourhoods::<M>(cells, executor)?;
    let is_outlier = mark_outlier_cells::<M>(cells, &neighbourhoods, executor)?;
    // The index of each sample's cell, or `u32::NONE` once the sample is discarded.
    let mut assignments = M::Sample::<u32>::default();
    for (cell, cell_index) in cells.iter().zip(0..) {
        let end = assignments.len() + cell.sample_count as usize;
        assignments.resize(end, cell_index)?;
    }
    for _ in 0..SETTLE_ITERATIONS {
        // An outlier cell is moved to infinity, where it attracts no sample.
        let centres: SyncList<M, Vector> = collect_list(cells.iter().zip(is_outlier.iter()).map(
            |(cell, &is_outlier)| {
                if is_outlier {
                    [f32::INFINITY; 3]
                } else {
                    cell.centre.position
                }
            },
        ))?;
        reassign_samples(
            &mut assignments,
            samples,
            &centres,
            &neighbourhoods,
            executor,
        );
        recompute_cells(cells, samples, &assignments);
    }
    retain_items(cells, |cell| cell.sample_count > 0);
    Ok(())
}

/// Assigns each sample to the nearest of its cell and that cell's neighbours, or discards it.
fn reassign_samples(
    assignments: &mut [u32],
    samples: &[Sample],
    centres: &[Vector],
    neighbourhoods: &[Neighbourhood],
    executor: &impl Executor,
) {
    executor.for_each(assignments, |sample_index, assignment| {
        let Some(neighbourhood) = neighbourhoods.get(assignment.index()) else {
            return;
        };
        let squared_distance_to =
            |cell: u32| squared_distance(centres[cell as usize], samples[sample_index].position);
        // With the index in the low bits, a branchless minimum of the keys finds the nearest cell.
        let key_of =
            |cell: u32| u64::from(squared_distance_to(cell).to_bits()) << 32 | u64::from(cell);
        let candidates = neighbourhood.iter().take(REASSIGNMENT_CANDIDATE_COUNT);
        let nearest = candidates.map(key_of).fold(key_of(*assignment), u64::min) as u32;
        let max_distance = MAX_ASSIGNMENT_RADIUS_FRACTION * neighbourhoods[nearest as usize].radius;
        *assignment = if squared_distance_to(nearest) <= max_distance * max_distance {
            nearest
        } else {
            u32::NONE
        };
    });
}

#[inline]
fn recompute_cells(cells: &mut [SampleCell], samples: &[Sample], assignments: &[u32]) {
    for cell in cells.iter_mut() {
        cell.sample_count = 0;
        cell.scatter = 0.0;
    }
    for (assignment, sample) in assignments.iter().zip(samples) {
        if assignment.is_some() {
            cells[assignment.index()].add_sample(sample);
        }
    }
}

/// Marks the sparse cells that lie beside a denser surface, or that fill a volume.
fn mark_outlier_cells<M: ThreadSafeMemory>(
    cells: &[SampleCell],
    neighbourhoods: &[Neighbourhood],
    executor: &impl Executor,
) -> Result<SyncList<M, bool>, Error> {
    // Sparsity is proportional to the surface area per sample.
    let sparsity_of = |index: usize| {
        let radius = neighbourhoods[index].radius;
        radius * radius / cells[index].sample_count as f32
    };
    let mut sparsities = SyncList::<M, f32>::default();
    let mut cumulative_count = 0;
    for (index, cell) in cells.iter().enumerate() {
        cumulative_count += cell.sample_count;
        if cumulative_count % SPARSITY_SAMPLE_STRIDE < cell.sample_count {
            sparsities.append(&[sparsity_of(index)])?;
        }
    }
    let median_sparsity = select_median(&mut sparsities).unwrap_or(f32::INFINITY);

    let mut is_outlier: SyncList<M, bool> = create_list(cells.len(), false)?;
    executor.for_each(&mut is_outlier, |index, is_outlier| {
        let sparsity = sparsity_of(index);
        if sparsity > SPARSE_CELL_FACTOR * median_sparsity {
            let neighbours = || neighbourhoods[index].iter().map(Id::index);
            let denser_count = neighbours()
                .filter(|&other| SPARSE_CELL_FACTOR * sparsity_of(other) < sparsity)
                .count();
            let is_beside_surface = 2 * denser_count > neighbours().count();
            let centres = neighbours()
                .chain([index])
                .map(|other| cells[other].centre.position);
            let fills_volume = sparsity > VERY_SPARSE_CELL_FACTOR * median_sparsity
                && PrincipalComponents::from_points(centres).is_non_planar();
            *is_outlier = is_beside_surface || fills_volume;
        }
    });
    Ok(is_outlier)
}
