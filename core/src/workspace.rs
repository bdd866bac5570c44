//! The passes over a frame, on one thread.

use fearless_simd::{Level, dispatch};

use crate::atoms::{Atom, Atoms, Blocks, PerAtom};
use crate::batch::BATCH_SIZE;
use crate::cell::Cell;
use crate::error::Error;
use crate::frame_statistics::{FrameStatistics, SpeedUnit};
use crate::mapping::{MappingAccumulator, MappingParameters};
use crate::memory::{List, Memory};
use crate::passes::{MappingTarget, Passes};
use crate::sampler::{StratifiedSample, WeightCursor};
use crate::scalar::Scalar;
use crate::search::{CellTable, MortonGrid, Octree, SlabIndex, probe_indices, scan_nearest};
use crate::site_moments::SiteMoments;
use crate::vector::{Point, sub};

/// A callback that receives the position of each selected atom.
type PositionSink<'a, S> = &'a mut dyn FnMut(Point<S>) -> Result<(), Error>;

/// The scratch space for running [`Passes`] on one thread.
pub struct Workspace<S: Scalar, M: Memory> {
    pub(crate) level: Level,
    /// The total weights of the first batches, so that sampling can skip those without a target.
    batch_weights: M::BoundedList<u32>,
    /// The radius for the next [`SlabIndex`].
    slab_radius: S,
}

impl<S: Scalar, M: Memory> Workspace<S, M> {
    /// Creates a workspace that uses the vector instructions of `level`.
    pub fn new(level: Level) -> Self {
        Self {
            level,
            batch_weights: Default::default(),
            slab_radius: S::ZERO,
        }
    }

    /// Returns the passes over `frame`.
    pub fn over(&mut self, frame: impl Blocks<S>) -> impl Passes<S, Error = Error> {
        self.create_passes(frame)
    }

    pub(crate) fn create_passes<B>(&mut self, frame: B) -> SerialPasses<'_, S, M, B> {
        SerialPasses {
            workspace: self,
            frame,
            atom_count: 0,
        }
    }

    /// Builds the cell `table` of `sites`, with detail where the atoms of `blocks` lie.
    pub(crate) fn build_table(
        &self,
        table: &mut CellTable<S, M>,
        sites: &[Point<S>],
        cell: &Cell<S>,
        blocks: &mut dyn Blocks<S>,
        atom_count: u64,
    ) -> Result<(), Error> {
        let mut probes = M::PerNeuron::default();
        let indices =
            probe_indices(atom_count, sites.len(), M::PerNeuron::<u32>::CAPACITY).targets(0);
        select_by_index(blocks, indices, &mut |position| {
            probes.append(&[cell.wrap_narrow(position)])
        })?;
        let grid = MortonGrid::from_probes(&probes);
        let mut keys = M::PerNeuron::default();
        for &probe in probes.iter() {
            keys.append(&[grid.morton_key(probe)])?;
        }
        keys.sort_unstable();
        table.build(
            &Octree::new(self.level, grid, sites, atom_count, &keys),
            &mut Default::default(),
        )
    }

    /// Maps a batch of atoms at a time, through a cell table.
    fn map_with_cell_table(
        &self,
        parameters: &MappingParameters<S>,
        blocks: &mut dyn Blocks<S>,
        atom_count: u64,
        moments: &mut [SiteMoments<S>],
    ) -> Result<S::SquaredDistance, Error> {
        let mut table = CellTable::default();
        self.build_table(
            &mut table,
            parameters.sites,
            parameters.cell,
            blocks,
            atom_count,
        )?;
        let view = table.as_view(self.level, parameters.sites);
        let mut accumulator = MappingAccumulator::<S, M>::default();
        accumulator.begin(parameters)?;
        blocks.visit(&mut |block| accumulator.add_atoms(parameters, &view, block, &mut |_| ()))?;
        accumulator.merge_into(parameters, 0, moments);
        Ok(accumulator.max_squared_distance())
    }

    /// Maps one atom at a time, through a slab index.
    #[inline(never)]
    fn map_with_slab_index(
        &mut self,
        parameters: &MappingParameters<S>,
        blocks: &mut dyn Blocks<S>,
        atom_count: u64,
        moments: &mut [SiteMoments<S>],
    ) -> Result<S::SquaredDistance, Error> {
        let mut index = SlabIndex::<S, M>::new(parameters.sites, self.slab_radius);
        index.build()?;
        let mut max_squared_distance = S::SquaredDistance::default();
        let mut winners = [0; BATCH_SIZE];
        // Created on first use, so that it takes no stack in a memory without periodic images.
        let mut wrap_buffer = None;
        blocks.visit(&mut |block| {
            for start in (0..block.len()).step_by(BATCH_SIZE) {
                let mut atoms = block.slice(start..block.len().min(start + BATCH_SIZE));
                let winners = &mut winners[..atoms.len()];
                if let Some(cell) = parameters.cell.as_periodic::<M>() {
                    let buffer = wrap_buffer.get_or_insert([Point::default(); BATCH_SIZE]);
                    for (wrapped, &position) in buffer.iter_mut().zip(atoms.positions) {
                        *wrapped = cell.wrap_narrow(position);
                    }
                    atoms.positions = &buffer[..winners.len()];
                }
                max_squared_distance =
                    max_squared_distance.max(index.find_winners(atoms.positions, winners));
                add_to_winners(&atoms, winners, parameters, moments);
            }
            Ok(())
        })?;
        self.slab_radius = index.suggest_radius(atom_count);
        Ok(max_squared_distance)
    }

    /// Calls `sink` for the atom at each of the ascending `targets` of the cumulative weight.
    fn select_by_weight(
        &self,
        blocks: &mut dyn Blocks<S>,
        targets: impl Iterator<Item = u64>,
        unit: SpeedUnit,
        sink: PositionSink<S>,
    ) -> Result<(), Error> {
        let mut targets = targets.peekable();
        let mut cached_weights = self.batch_weights.iter();
        let mut batch_start = 0;
        blocks.visit(&mut |block| {
            let velocity_batches = block.velocities.unwrap_or_default().chunks(BATCH_SIZE);
            for (positions, velocities) in block.positions.chunks(BATCH_SIZE).zip(velocity_batches)
            {
                let cached_weight = cached_weights.next().copied();
                dispatch!(self.level, simd => {
                    let mut cursor = WeightCursor::new(S::compute_speeds(simd, velocities), unit);
                    while let Some(&target) = targets.peek() {
                        let offset = target - batch_start;
                        if cached_weight.is_some_and(|weight| offset >= u64::from(weight)) {
                            break;
                        }
                        let Some(index) = cursor.advance_to(offset) else { break };
                        sink(positions[index])?;
                        targets.next();
                    }
                    batch_start += u64::from(cached_weight.unwrap_or(cursor.consumed_weight()));
                    Ok::<_, Error>(())
                })?;
            }
            Ok(())
        })
    }
}

/// Adds each of `atoms` to the moments of its winner.
#[inline(never)]
fn add_to_winners<S: Scalar>(
    atoms: &Atoms<S>,
    winners: &[u32],
    parameters: &MappingParameters<S>,
    moments: &mut [SiteMoments<S>],
) {
    let MappingParameters { sites, scales, .. } = *parameters;
    // The common case has its own loop, from which the shared terms are hoisted.
    if let Some(velocities) = atoms.velocities
        && let PerAtom::Same(mass) = atoms.masses
        && let PerAtom::Same(dof) = atoms.freedoms
        && scales.class_count() == 1
    {
        for ((&position, &velocity), &winner) in atoms.positions.iter().zip(velocities).zip(winners)
        {
            let position = sub(position, sites[winner as usize]);
            S::add_atom(
                &mut moments[winner as usize],
                Atom {
                    position,
                    velocity,
                    mass,
                    dof,
                },
                scales,
            );
        }
    } else {
        // A second copy of the fast path for the finest scales is not worth its flash.
        let mut scales = *scales;
        scales.is_finest = false;
        for (index, &winner) in winners.iter().enumerate() {
            let mut atom = atoms.get(index);
            atom.position = sub(atom.position, sites[winner as usize]);
            let slot = scales.find_slot(winner, &atom);
            S::add_atom(&mut moments[slot as usize], atom, &scales);
        }
    }
}

/// Calls `sink` for the atom at each of the ascending `indices`.
fn select_by_index<S: Scalar>(
    blocks: &mut dyn Blocks<S>,
    indices: impl Iterator<Item = u64>,
    sink: PositionSink<S>,
) -> Result<(), Error> {
    let mut indices = indices.peekable();
    let mut block_end = 0;
    blocks.visit(&mut |block| {
        let block_start = block_end;
        block_end += block.len() as u64;
        while let Some(index) = indices.next_if(|&index| index < block_end) {
            sink(block.positions[(index - block_start) as usize])?;
        }
        Ok(())
    })
}

/// Finds the winner of each of `points` by linear scan, and returns the maximum squared distance.
fn scan_winners<S: Scalar>(
    sites: &[Point<S>],
    points: &[Point<S>],
    winners: &mut [u32],
) -> S::SquaredDistance {
    let mut max_squared_distance = S::SquaredDistance::default();
    for (&point, winner) in points.iter().zip(winners) {
        let (site, squared_distance) =
            scan_nearest(sites.iter().copied(), point).unwrap_or_default();
        *winner = site as u32;
        max_squared_distance = max_squared_distance.max(squared_distance);
    }
    max_squared_distance
}

/// The single-threaded [`Passes`] over one frame.
pub(crate) struct SerialPasses<'a, S: Scalar, M: Memory, B> {
    pub workspace: &'a mut Workspace<S, M>,
    frame: B,
    /// The number of atoms, once the statistics are computed.
    atom_count: u64,
}

impl<S: Scalar, M: Memory, B: Blocks<S>> Passes<S> for SerialPasses<'_, S, M, B> {
    type Error = Error;

    fn compute_statistics(&mut self, unit: SpeedUnit) -> Result<FrameStatistics, Error> {
        let mut statistics = FrameStatistics::default();
        let Workspace {
            level,
            batch_weights,
            ..
        } = self.workspace;
        batch_weights.clear();
        self.frame.visit(&mut |block| {
            // A weight that does not fit is recomputed during sampling.
            let cache_weight = |weight| _ = batch_weights.append(&[weight]);
            let block_statistics = FrameStatistics::from_atoms(
                *level,
                block,
                statistics.atom_count(),
                unit,
                cache_weight,
            )?;
            statistics = statistics.merge(block_statistics);
            Ok(())
        })?;
        self.atom_count = statistics.atom_count();
        Ok(statistics)
    }

    fn sample_positions(
        &mut self,
        sample: &StratifiedSample,
        positions: &mut [Point<S>],
    ) -> Result<(), Error> {
        let mut destinations = positions.iter_mut();
        let mut store_position = |position| {
            *destinations.next().ok_or(Error::Full)? = position;
            Ok(())
        };
        let targets = sample.targets(0);
        match sample.speed_unit() {
            Some(unit) => {
                self.workspace
                    .select_by_weight(&mut self.frame, targets, unit, &mut store_position)
            }
            None => select_by_index(&mut self.frame, targets, &mut store_position),
        }
    }

    fn find_winners(
        &mut self,
        sites: &[Point<S>],
        points: &[Point<S>],
        winners: &mut [u32],
    ) -> Result<S::SquaredDistance, Error> {
        if M::OPTIMIZE_FOR_SIZE {
            // There are few points, and the stack cannot hold both them and a slab index.
            return Ok(scan_winners(sites, points, winners));
        }
        let mut table = CellTable::default();
        self.workspace.build_table(
            &mut table,
            sites,
            &Cell::open(),
            &mut Atoms::new(points),
            points.len() as u64,
        )?;
        Ok(table
            .as_view(self.workspace.level, sites)
            .find_winners(points, winners))
    }

    fn map_atoms(
        &mut self,
        parameters: &MappingParameters<S>,
        target: MappingTarget<S>,
        moments: &mut [SiteMoments<S>],
    ) -> Result<S::SquaredDistance, Error> {
        let atom_count = match target {
            MappingTarget::Frame => self.atom_count,
            MappingTarget::Sample(points) => points.len() as u64,
        };
        let blocks: &mut dyn Blocks<S> = match target {
            MappingTarget::Frame => &mut self.frame,
            MappingTarget::Sample(points) => &mut Atoms::massless(points),
        };
        moments.fill(SiteMoments::default());
        if M::OPTIMIZE_FOR_SIZE {
            self.workspace
                .map_with_slab_index(parameters, blocks, atom_count, moments)
        } else {
            self.workspace
                .map_with_cell_table(parameters, blocks, atom_count, moments)
        }
    }
}
