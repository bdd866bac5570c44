//! Resolution of the labels in a row to an atom kind.

use std::sync::{Mutex, PoisonError};

use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{AtomKind, Particles};
use rustc_hash::FxHashMap;

use super::field_index::FieldIndex;
use super::layout::ColumnLayout;
use crate::source::kind_table::KindTable;

/// The base-2 logarithm of the size of the cache of short labels.
const CACHE_INDEX_BITS: u32 = 8;

/// A per-thread cache of a kind table that all threads extend.
pub struct KindResolver<'a> {
    layout: &'a ColumnLayout,
    kind_table: &'a Mutex<KindTable>,
    /// The index for each combination of labels.
    kind_indices: FxHashMap<Vec<u8>, u32>,
    joined_labels: Vec<u8>,
    /// A faster, direct-mapped cache for short labels.
    cache: [([u64; 2], u32); 1 << CACHE_INDEX_BITS],
}

impl<'a> KindResolver<'a> {
    pub fn new(layout: &'a ColumnLayout, kind_table: &'a Mutex<KindTable>) -> Self {
        Self {
            layout,
            kind_table,
            kind_indices: FxHashMap::default(),
            joined_labels: Vec::new(),
            cache: [([0; 2], 0); _],
        }
    }

    /// Returns the kind index of a row, whose `field` is given by column.
    #[inline(never)]
    pub fn resolve_kind<'t>(&mut self, field: impl Fn(usize) -> &'t [u8]) -> u32 {
        let ColumnLayout {
            labels,
            has_decimal_comma,
            ..
        } = self.layout;
        self.joined_labels.clear();
        for &(column, _) in labels {
            self.joined_labels.extend(field(column).iter().chain(b"\n"));
        }
        if let Some(&index) = self.kind_indices.get(&self.joined_labels) {
            return index;
        }
        let mut kind = AtomKind::default();
        for &(column, role) in labels {
            role.apply_field(field(column), *has_decimal_comma, &mut kind);
        }
        let index = self
            .kind_table
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(kind);
        self.kind_indices.insert(self.joined_labels.clone(), index);
        index
    }

    /// Writes the kind index of each row of `field_index` to `kinds`.
    pub fn resolve_kinds(&mut self, field_index: &FieldIndex, kinds: &mut [u32]) {
        let words = |column| {
            field_index
                .column(column)
                .map(|field| pack_short_field(field_index, field))
        };
        match self.layout.labels[..] {
            [(only, _)] => {
                self.look_up_keys(field_index, words(only).map(|word| Some([word?, 0])), kinds)
            }
            [(first, _), (second, _)] => {
                self.look_up_keys(
                    field_index,
                    words(first)
                        .zip(words(second))
                        .map(|(first, second)| Some([first?, second?])),
                    kinds,
                );
            }
            _ => self.look_up_keys(field_index, std::iter::repeat(None), kinds),
        }
    }

    fn look_up_keys(
        &mut self,
        field_index: &FieldIndex,
        keys: impl Iterator<Item = Option<[u64; 2]>>,
        kinds: &mut [u32],
    ) {
        for (row, (key, kind)) in keys.zip(kinds).enumerate() {
            let field = |column| field_index.field(row, column);
            *kind = match key {
                None => self.resolve_kind(field),
                Some(key) => {
                    let hash =
                        (key[0] ^ key[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    let slot = (hash >> (64 - CACHE_INDEX_BITS)) as usize;
                    if self.cache[slot].0 != key {
                        self.cache[slot] = (key, self.resolve_kind(field));
                    }
                    self.cache[slot].1
                }
            };
        }
    }
}

/// Turns the elements of a frame into names if their column also has labels that are not elements.
/// It then holds a force field's types, among which `B`, `W` or `Na` mean something else.
/// Collective.
pub fn demote_type_labels(particles: &mut Particles, context: &ExecutionContext) {
    /// Labels of massless sites, which stand among real elements.
    const DUMMY_SITES: [&str; 8] = ["X", "Xx", "M", "MW", "EP", "LP", "Du", "Bq"];
    let is_type_label = |name: &String| {
        !DUMMY_SITES
            .iter()
            .any(|dummy| dummy.eq_ignore_ascii_case(name))
    };
    let has_type_label =
        |kind: &AtomKind| kind.element.is_none() && kind.name.as_ref().is_some_and(is_type_label);
    if context
        .communicator
        .any(particles.kind_table.iter().any(has_type_label))
    {
        for kind in &mut particles.kind_table {
            kind.name = kind.element.take().or(kind.name.take());
        }
    }
}

/// Packs a field of up to seven bytes into a word, with a sentinel bit so that it is never zero.
#[inline(always)]
fn pack_short_field(field_index: &FieldIndex, [start, end]: [u16; 2]) -> Option<u64> {
    let len = Some(end - start).filter(|&len| len < 8)?;
    Some((u64::from_le_bytes(*field_index.bytes_before(end)) >> 8 | 1 << 56) >> (56 - 8 * len))
}
