//! Converting the numbers of the element `species` to kinds.

use std::collections::HashMap;

use hdf5::Dataset;
use hdf5::types::TypeDescriptor;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{AtomKind, Particles};
use kohort_model::{Result, elements, ensure};
use rayon::prelude::*;

use super::particle_group::Creator;

/// Species numbers that span less than this are indexed by subtraction, without a hash table.
const MAX_DENSE_SPECIES_RANGE: i64 = 1024;
const MAX_SPECIES_COUNT: i32 = 1 << 16;

/// Replaces the species numbers in `particles.kinds` by indices into a new table of kinds.
pub(super) fn assign_kinds(
    species: &Dataset,
    creator: Creator,
    particles: &mut Particles,
) -> Result<()> {
    let numbers = replace_by_indices(bytemuck::cast_slice_mut(&mut particles.kinds))?;
    let mut members = Vec::new();
    // The value of an enumeration's member has only the bits of its base type.
    let mut value_mask = 0;
    if let TypeDescriptor::Enum(enumeration) = species.dtype()?.to_descriptor()? {
        value_mask = u64::MAX >> (64 - 8 * enumeration.size as u32);
        members = enumeration.members;
    }
    let create_kind = |number: i32| AtomKind {
        name: members
            .iter()
            .find(|member| (member.value ^ number as u64) & value_mask == 0)
            .map(|member| member.name.clone()),
        element: match creator {
            Creator::ZnH5md => elements::find_symbol(number as usize).map(String::from),
            Creator::Other => None,
        },
        ..AtomKind::from_type(number)
    };
    particles.kind_table = numbers.into_iter().map(create_kind).collect();
    Ok(())
}

/// Replaces each of `values` by its index in the returned list of species numbers.
fn replace_by_indices(values: &mut [i32]) -> Result<Vec<i32>> {
    let find_extrema = |values: &[i32]| {
        values
            .iter()
            .fold((i32::MAX, i32::MIN), |(min, max), &value| {
                (min.min(value), max.max(value))
            })
    };
    let (min, max) = values
        .par_chunks(MIN_ATOMS_PER_TASK)
        .map(find_extrema)
        .reduce(|| find_extrema(&[]), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    if i64::from(max) - i64::from(min) < MAX_DENSE_SPECIES_RANGE {
        values
            .par_iter_mut()
            .with_min_len(MIN_ATOMS_PER_TASK)
            .for_each(|value| *value -= min);
        return Ok((min..=max).collect());
    }
    let mut indices = HashMap::new();
    for value in values {
        let next_index = indices.len() as i32;
        *value = *indices.entry(*value).or_insert(next_index);
        ensure!(
            *value < MAX_SPECIES_COUNT,
            "there are more than {MAX_SPECIES_COUNT} species"
        );
    }
    let mut numbers = vec![0; indices.len()];
    for (number, index) in indices {
        numbers[index as usize] = number;
    }
    Ok(numbers)
}
