//! The vector kernel that computes the terms of a batch of atoms.

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use super::atoms::FieldAtoms;
use super::terms::{Factor, TermLayout, TermLine};
use crate::batch::{AtomBatch, BATCH_SIZE, pad_to_batch};
use crate::scalar::float::{
    LINE_LANE_COUNT, ROUNDING_BIAS_64, for_each_transposed_line, wide_power_of_two,
};

/// The scaled value of each [`Factor`] for each atom of a batch.
#[repr(C, align(64))]
pub(super) struct FactorColumns {
    values: [[f64; BATCH_SIZE]; Factor::COUNT],
    multipliers: [f64; Factor::COUNT],
}

impl FactorColumns {
    pub fn new(layout: &TermLayout) -> Self {
        let multipliers = layout.factor_scales.map(wide_power_of_two);
        let mut values = [[0.0; BATCH_SIZE]; Factor::COUNT];
        values[Factor::One.index()] = [multipliers[Factor::One.index()]; BATCH_SIZE];
        Self {
            values,
            multipliers,
        }
    }

    /// Computes the factors that `layout` uses. `atoms` are those of `batch`.
    #[inline(always)]
    pub fn compute(&mut self, batch: &AtomBatch<f32>, atoms: &FieldAtoms, layout: &TermLayout) {
        let request = &layout.request;
        self.compute_vector_columns(Factor::Offset, batch);
        self.compute_vector_columns(Factor::Momentum, batch);
        if request.has_unequal_masses {
            self.compute_vector_columns(Factor::MassOffset, batch);
        }
        if request.needs_momentum_flux {
            self.compute_vector_columns(Factor::Velocity, batch);
        }
        if request.needs_temperature_gradient {
            self.compute_column(Factor::Energy, batch, batch.masses);
            self.compute_column(Factor::Dof, batch, batch.masses);
        }
        for (index, values) in atoms.properties[..request.property_count]
            .iter()
            .enumerate()
        {
            let mut buffer = [0.0; BATCH_SIZE];
            self.compute_column(
                Factor::Property(index),
                batch,
                pad_to_batch(values, &mut buffer),
            );
        }
    }

    /// Makes every term of the atom at `index` zero.
    pub fn clear_atom(&mut self, index: usize) {
        for (factor_index, column) in self.values.iter_mut().enumerate() {
            if factor_index != Factor::One.index() {
                column[index] = 0.0;
            }
        }
    }

    /// Calls `visit` with the index of each atom, and the bits of its terms of `line` plus
    /// [`ROUNDING_BIAS_64`].
    #[inline(always)]
    pub fn for_each_atom<V: Simd>(
        &self,
        simd: V,
        line: &TermLine,
        mut visit: impl FnMut(usize, i64x8<V>),
    ) {
        let width = V::f64s::LEN;
        let get_column = |index: u8| &self.values[usize::from(index).min(Factor::COUNT - 1)];
        for first_atom in (0..BATCH_SIZE).step_by(width) {
            let mut terms = [V::i64s::splat(simd, 0); LINE_LANE_COUNT];
            for (term, [left, right]) in terms.iter_mut().zip(line.factor_indices) {
                let left = V::f64s::from_slice(simd, &get_column(left)[first_atom..][..width]);
                let right = V::f64s::from_slice(simd, &get_column(right)[first_atom..][..width]);
                *term = left.mul_add(right, ROUNDING_BIAS_64).bitcast();
            }
            for_each_transposed_line(
                simd,
                terms,
                #[inline(always)]
                |atom, terms| visit(first_atom + atom, terms),
            );
        }
    }

    #[inline(always)]
    fn compute_vector_columns(&mut self, factor: fn(usize) -> Factor, batch: &AtomBatch<f32>) {
        self.compute_column(factor(0), batch, batch.masses);
        self.compute_column(factor(1), batch, batch.masses);
        self.compute_column(factor(2), batch, batch.masses);
    }

    /// Computes the column of `factor`. `properties` is read only if that is a property.
    #[inline(always)]
    fn compute_column(
        &mut self,
        factor: Factor,
        batch: &AtomBatch<f32>,
        properties: &[f32; BATCH_SIZE],
    ) {
        let multiplier = self.multipliers[factor.index()];
        for (index, value) in self.values[factor.index()].iter_mut().enumerate() {
            *value = multiplier * factor.evaluate(&batch.get(index), |_| properties[index]);
        }
    }
}
