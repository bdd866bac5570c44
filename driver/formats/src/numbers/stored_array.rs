//! Reading rows from a file on all threads.

use std::os::unix::fs::FileExt;

use kohort_model::{Context, Result};
use rayon::prelude::*;

use super::row_layout::RowLayout;
use super::types::NumericValue;
use crate::read_ahead::FrameFile;

/// Small enough for a task's conversion to stay in the cache.
pub const ROWS_PER_TASK: usize = 1 << 14;

/// Consecutive rows at a byte offset in a file.
#[derive(Clone)]
pub struct StoredArray {
    pub offset: u64,
    pub layout: RowLayout,
}

impl StoredArray {
    /// Returns the same array with only `column` selected.
    pub fn select_column(&self, column: usize) -> Self {
        let layout = RowLayout {
            selected_columns: column..column + 1,
            ..self.layout
        };
        Self {
            offset: self.offset,
            layout,
        }
    }

    /// Fills `output` from the rows that start at `first_row`, on the calling thread.
    fn read_block<T: NumericValue, const W: usize>(
        &self,
        file: &FrameFile,
        first_row: usize,
        output: &mut [[T; W]],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let row_bytes = self.layout.row_bytes();
        let address = self
            .offset
            .saturating_add(first_row.saturating_mul(row_bytes) as u64);
        let file = file.track_read(address, (output.len() * row_bytes) as u64);
        self.layout.fill(output, scratch, |buffer| {
            file.read_exact_at(buffer, address)
                .with_context(|| format!("at byte {address}"))
        })
    }
}

/// Fills `output` from the rows of `arrays`, starting at `first_row`.
pub fn read_rows<T: NumericValue, const W: usize>(
    file: &FrameFile,
    arrays: &[StoredArray],
    first_row: usize,
    output: &mut [[T; W]],
) -> Result<()> {
    output
        .par_chunks_mut(ROWS_PER_TASK)
        .enumerate()
        .try_for_each_init(Vec::new, |scratch, (task_index, output)| {
            let task_row = first_row + task_index * ROWS_PER_TASK;
            for array in arrays {
                array.read_block(file, task_row, output, scratch)?;
            }
            Ok(())
        })
}
