//! Finding the atoms with a property's largest values, for `property.keep`.

use kohort_model::execution::MIN_ATOMS_PER_TASK;
use rayon::prelude::*;

use super::property_source::PropertyInput;
use super::reductions::RangedValues;

/// An atom's negated sort key and its index in the frame, so that the least candidates are kept.
type KeepCandidate = [i64; 2];

/// The atoms that one property keeps.
pub(super) struct KeptAtoms {
    /// The indices among this rank's atoms.
    pub local_indices: Vec<usize>,
    /// The number on all ranks.
    pub total_count: usize,
}

/// Finds the `keep_count` atoms of the frame with the largest values in the range. Of equal values,
/// the first are kept. Collective.
pub(super) fn find_kept_atoms(
    input: &PropertyInput,
    (values, (min, max)): RangedValues,
    keep_count: usize,
) -> KeptAtoms {
    let rank_start = input.first_index as i64;
    let add_chunk = |mut selection: Selection, (chunk_index, chunk): (usize, &[f32])| {
        let first_index = rank_start + (chunk_index * MIN_ATOMS_PER_TASK) as i64;
        for (index, &value) in (first_index..).zip(chunk) {
            if (min..=max).contains(&value) {
                selection.add_candidate([-compute_sort_key(value), index]);
            }
        }
        selection
    };
    let mut local_candidates: Vec<_> = values
        .par_chunks(MIN_ATOMS_PER_TASK)
        .enumerate()
        .fold(|| Selection::new(keep_count), add_chunk)
        .flat_map_iter(|selection| selection.candidates)
        .collect();
    retain_least(&mut local_candidates, keep_count);

    let communicator = &input.context.communicator;
    let bytes = communicator.all_gather_bytes(bytemuck::cast_slice(&local_candidates));
    let mut candidates: Vec<KeepCandidate> = bytemuck::pod_collect_to_vec(&bytes);
    retain_least(&mut candidates, keep_count);
    let find_local_index = |&[_, index]: &KeepCandidate| {
        let offset = (index as u64).checked_sub(input.first_index)? as usize;
        (offset < values.len()).then_some(offset)
    };
    KeptAtoms {
        local_indices: candidates.iter().filter_map(find_local_index).collect(),
        total_count: candidates.len(),
    }
}

/// A superset of the `keep_count` least candidates so far.
struct Selection {
    keep_count: usize,
    candidates: Vec<KeepCandidate>,
    /// No candidate from this one on can be kept.
    limit: KeepCandidate,
}

impl Selection {
    fn new(keep_count: usize) -> Self {
        Self {
            keep_count,
            candidates: Vec::new(),
            limit: [i64::MAX; 2],
        }
    }

    #[inline]
    fn add_candidate(&mut self, candidate: KeepCandidate) {
        if candidate >= self.limit {
            return;
        }
        self.candidates.push(candidate);
        if self.candidates.len() > 2 * self.keep_count {
            self.limit = *self.candidates.select_nth_unstable(self.keep_count).1;
            self.candidates.truncate(self.keep_count);
        }
    }
}

fn retain_least(candidates: &mut Vec<KeepCandidate>, count: usize) {
    candidates.sort_unstable();
    candidates.truncate(count);
}

/// Returns an integer that is ordered like `value`, and is the same for both zeros.
#[inline]
fn compute_sort_key(value: f32) -> i64 {
    let magnitude = i64::from(value.abs().to_bits());
    if value < 0.0 { -magnitude } else { magnitude }
}
