//! The list of free atoms in a DCD file with fixed atoms.

use std::ops::Range;

use kohort_model::{Result, bail, ensure};

use super::records::RecordReader;
use crate::numbers::{NumericType, ROWS_PER_TASK, StoredArray};
use crate::source::binary::file::BinaryFile;

/// The atoms that move in a file with fixed atoms. Only the first frame stores the fixed ones.
pub struct FreeAtoms {
    /// The offset of the ascending list of their 1-based numbers.
    list_offset: u64,
    pub count: u64,
    /// The range of atoms to which the following fields refer.
    pub selected_range: Range<usize>,
    /// The number of free atoms before the range.
    preceding_count: usize,
    /// The indices of the free atoms within the range.
    selected_indices: Vec<u32>,
}

impl FreeAtoms {
    /// Consumes and validates the list of free atoms, if `fixed_count` is not zero.
    pub fn read(
        records: &mut RecordReader,
        atom_count: u64,
        fixed_count: u64,
    ) -> Result<Option<Self>> {
        if fixed_count == 0 {
            return Ok(None);
        }
        let Some(count) = atom_count.checked_sub(fixed_count) else {
            bail!("it claims that {fixed_count} of its {atom_count} atoms are fixed");
        };
        let mut free_atoms = Self {
            list_offset: records.consume_record(4 * count)?,
            count,
            selected_range: 0..0,
            preceding_count: 0,
            selected_indices: Vec::new(),
        };
        free_atoms.select_range(&records.file, 0..0, atom_count)?;
        Ok(Some(free_atoms))
    }

    /// Scans the list for the free atoms in the range `atoms`.
    pub fn select_range(
        &mut self,
        file: &BinaryFile,
        atoms: Range<usize>,
        atom_count: u64,
    ) -> Result<()> {
        let list = file.locate_array(self.list_offset, NumericType::U32, 1);
        let mut preceding_count = 0;
        let mut selected_indices = Vec::new();
        let mut previous_number = 0;
        let mut numbers = Vec::<u32>::new();
        for start in (0..self.count as usize).step_by(ROWS_PER_TASK) {
            let rows = start..(start + ROWS_PER_TASK).min(self.count as usize);
            file.read_scalars(list.clone(), &rows, &mut numbers)?;
            for &number in &numbers {
                ensure!(
                    previous_number < number && u64::from(number) <= atom_count,
                    "its list of free atoms is damaged"
                );
                previous_number = number;
                let atom = number as usize - 1;
                if atom < atoms.start {
                    preceding_count += 1;
                } else if atom < atoms.end {
                    selected_indices.push((atom - atoms.start) as u32);
                }
            }
        }
        self.selected_range = atoms;
        self.preceding_count = preceding_count;
        self.selected_indices = selected_indices;
        Ok(())
    }

    /// Overwrites the free atoms among the selected `positions` with their values in `axes`.
    pub fn update_positions(
        &self,
        file: &BinaryFile,
        axes: &[StoredArray],
        positions: &mut [[f32; 3]],
    ) -> Result<()> {
        let mut free_positions = vec![[0.0; 3]; self.selected_indices.len()];
        file.read_rows(axes, self.preceding_count, &mut free_positions)?;
        for (&index, position) in self.selected_indices.iter().zip(free_positions) {
            positions[index as usize] = position;
        }
        Ok(())
    }
}
