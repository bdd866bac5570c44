//! The atoms of a frame, with the values that steer refinement, and samples of them.

use core::ops::Range;

use crate::atoms::{Atoms, PerAtom};
use crate::error::Error;
use crate::executor::Executor;
use crate::memory::{List, Memory};
use crate::vector::Point;

/// The maximum number of properties that steer refinement.
pub const MAX_STEERING_PROPERTY_COUNT: usize = 4;

/// A block of atoms for a [`FieldTracker`](super::FieldTracker).
#[derive(Clone, Copy, Debug)]
pub struct FieldAtoms<'a> {
    /// The positions, velocities, masses and degrees of freedom.
    pub atoms: Atoms<'a, f32>,
    /// The finite value of each steering property for each atom. Unused entries are empty.
    pub properties: [&'a [f32]; MAX_STEERING_PROPERTY_COUNT],
}

impl<'a> From<Atoms<'a, f32>> for FieldAtoms<'a> {
    fn from(atoms: Atoms<'a, f32>) -> Self {
        Self {
            atoms,
            properties: Default::default(),
        }
    }
}

impl FieldAtoms<'_> {
    /// Returns the atoms in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            atoms: self.atoms.slice(range.clone()),
            properties: self
                .properties
                .map(|values| values.get(range.clone()).unwrap_or_default()),
        }
    }
}

/// A uniform sample of a frame: one atom at a random offset in each block of consecutive atoms.
///
/// It depends only on the atoms' indices in the frame, so each process can draw its own part.
#[derive(Clone, Copy, Debug)]
pub struct BlockSample {
    pub(super) block_len: u64,
    pub(super) block_count: u64,
    pub(super) seed: u64,
}

impl BlockSample {
    /// Returns the index of the atom that is drawn from `block`.
    #[inline]
    fn get_atom_index(&self, block: u64) -> u64 {
        // Two rounds of multiplicative hashing, with the 64-bit golden ratio.
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let product = (block ^ self.seed).wrapping_mul(MULTIPLIER);
        let hash = (product ^ product >> 32).wrapping_mul(MULTIPLIER);
        block * self.block_len + (((hash >> 32) * self.block_len) >> 32)
    }

    /// Counts the drawn atoms whose index is under `end`.
    fn count_atoms_before(&self, end: u64) -> u64 {
        let block = end / self.block_len;
        (block + u64::from(self.get_atom_index(block) < end)).min(self.block_count)
    }
}

/// A copy of one process's atoms of a [`BlockSample`].
pub struct SampleBuffer<M: Memory> {
    positions: M::Sample<Point<f32>>,
    velocities: M::Sample<Point<f32>>,
    masses: M::Sample<f32>,
    dofs: M::Sample<f32>,
    properties: [M::Sample<f32>; MAX_STEERING_PROPERTY_COUNT],
}

impl<M: Memory> Default for SampleBuffer<M> {
    fn default() -> Self {
        Self {
            positions: Default::default(),
            velocities: Default::default(),
            masses: Default::default(),
            dofs: Default::default(),
            properties: Default::default(),
        }
    }
}

impl<M: Memory> SampleBuffer<M> {
    /// Copies the atoms of `sample` from `source`, whose first atom has `first_index` in the frame.
    pub fn fill(
        &mut self,
        source: &FieldAtoms,
        first_index: u64,
        sample: &BlockSample,
        executor: &impl Executor,
    ) -> Result<(), Error> {
        let atoms = &source.atoms;
        let end_index = first_index + atoms.len() as u64;
        let gather = Gather {
            sample,
            blocks: sample.count_atoms_before(first_index)..sample.count_atoms_before(end_index),
            first_index,
            executor,
        };
        gather.copy_values(atoms.positions, &mut self.positions)?;
        gather.copy_values(atoms.velocities.unwrap_or_default(), &mut self.velocities)?;
        gather.copy_values(atoms.masses.individual_values_from(0), &mut self.masses)?;
        gather.copy_values(atoms.freedoms.individual_values_from(0), &mut self.dofs)?;
        for (values, output) in source.properties.iter().zip(&mut self.properties) {
            gather.copy_values(values, output)?;
        }
        Ok(())
    }

    /// Returns the atoms that [`Self::fill`] copied from `source`.
    pub fn as_atoms(&self, source: &FieldAtoms) -> FieldAtoms<'_> {
        let select_values = |original, values| match original {
            PerAtom::Same(value) => PerAtom::Same(value),
            PerAtom::Each(_) => PerAtom::Each(values),
        };
        FieldAtoms {
            atoms: Atoms {
                positions: &self.positions,
                velocities: source.atoms.velocities.and(Some(&self.velocities)),
                masses: select_values(source.atoms.masses, &self.masses),
                freedoms: select_values(source.atoms.freedoms, &self.dofs),
            },
            properties: self.properties.each_ref().map(|values| &values[..]),
        }
    }
}

/// The part of a sample that one process copies.
struct Gather<'a, E> {
    sample: &'a BlockSample,
    blocks: Range<u64>,
    first_index: u64,
    executor: &'a E,
}

impl<E: Executor> Gather<'_, E> {
    /// Copies the drawn `values` to `output`, which is empty if `values` is.
    fn copy_values<T: Copy + Default + Send + Sync>(
        &self,
        values: &[T],
        output: &mut impl List<T>,
    ) -> Result<(), Error> {
        if values.is_empty() {
            output.clear();
            return Ok(());
        }
        let Self {
            sample,
            first_index,
            ..
        } = *self;
        let first_block = self.blocks.start;
        output.resize((self.blocks.end - first_block) as usize, T::default())?;
        self.executor.for_each(output, |offset, value| {
            let index = sample.get_atom_index(first_block + offset as u64);
            *value = values[(index - first_index) as usize];
        });
        Ok(())
    }
}
