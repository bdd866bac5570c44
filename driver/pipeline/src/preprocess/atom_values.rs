//! A value for each atom, stored once if all atoms have the same.

use kohort_core::PerAtom;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use rayon::prelude::*;

/// The owned form of [`PerAtom`].
#[derive(Default)]
pub(super) struct AtomValues {
    /// The value of every atom, if `values` is empty.
    uniform_value: f32,
    values: Vec<f32>,
}

impl AtomValues {
    pub fn as_per_atom(&self) -> PerAtom<'_, f32> {
        if self.values.is_empty() {
            PerAtom::Same(self.uniform_value)
        } else {
            PerAtom::Each(&self.values)
        }
    }

    /// Sets each atom's value. `kind_values` yields, for each kind that is present, the value of
    /// all its atoms, or `None` if they can differ.
    pub fn fill(
        &mut self,
        mut kind_values: impl Iterator<Item = Option<f32>>,
        atom_count: usize,
        get_value: impl Fn(usize) -> f32 + Send + Sync,
    ) {
        let first_value = kind_values.next().unwrap_or(Some(1.0));
        let is_uniform = kind_values.all(|value| value == first_value);
        match first_value {
            Some(value) if is_uniform => {
                self.uniform_value = value;
                self.values.clear();
            }
            _ => (0..atom_count)
                .into_par_iter()
                .with_min_len(MIN_ATOMS_PER_TASK)
                .map(get_value)
                .collect_into_vec(&mut self.values),
        }
    }
}
