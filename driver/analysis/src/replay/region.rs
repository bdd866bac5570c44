//! Selection of the atoms in a region, fast enough for an interactive zoom into a large frame.

use fearless_simd::dispatch;
use kohort_core::point::{sub, widen};
use kohort_core::{Cell, Level};
use kohort_model::config::{Region, ShiftedRegion};
use kohort_model::frame::PositionBuffer;
use rayon::prelude::*;

const ATOMS_PER_TASK: usize = 1 << 13;

/// A region in a periodic cell.
#[derive(Clone, Copy)]
pub(super) struct RegionFilter {
    cell: Cell<f32>,
    shift: [f64; 3],
    region: ShiftedRegion,
    simd_level: Level,
}

impl RegionFilter {
    /// Creates a filter for positions from which `shift` is subtracted before they are wrapped into
    /// `cell`.
    pub fn new(region: &Region, cell: Cell<f32>, shift: [f64; 3], simd_level: Level) -> Self {
        Self {
            cell,
            shift,
            region: region.to_shifted(shift),
            simd_level,
        }
    }

    /// Returns the indices of the atoms in the region, in ascending order.
    pub fn select_atoms(&self, positions: &PositionBuffer) -> Vec<usize> {
        match positions {
            PositionBuffer::Single(positions) => self.select_indices(positions, widen),
            PositionBuffer::Double(positions) => self.select_indices(positions, |point| point),
        }
    }

    /// The loops are branchless, since a branch on atoms in random order is unpredictable.
    fn select_indices<P: Copy + Sync>(
        &self,
        positions: &[P],
        to_f64: impl Fn(P) -> [f64; 3] + Sync,
    ) -> Vec<usize> {
        let select_in_chunk = |(chunk_index, chunk): (usize, &[P])| {
            let mut exclusion_mask = [false; ATOMS_PER_TASK];
            dispatch!(self.simd_level, _ => {
                // The compiler vectorizes the loop only with a copy, which the stores cannot alias.
                let filter = *self;
                for (is_excluded, &position) in exclusion_mask.iter_mut().zip(chunk) {
                    *is_excluded = filter.excludes(to_f64(position));
                }
            });
            let mut indices = [0; ATOMS_PER_TASK];
            let mut selected_count = 0;
            let first_index = chunk_index * ATOMS_PER_TASK;
            for (index, &is_excluded) in (first_index..).zip(&exclusion_mask[..chunk.len()]) {
                indices[selected_count] = index;
                selected_count += usize::from(!is_excluded);
            }
            indices[..selected_count].to_vec()
        };
        let chunks = positions.par_chunks(ATOMS_PER_TASK).enumerate();
        chunks.map(select_in_chunk).collect::<Vec<_>>().concat()
    }

    #[inline(always)]
    fn excludes(&self, position: [f64; 3]) -> bool {
        self.region
            .excludes(self.cell.wrap(sub(position, self.shift)))
    }
}
