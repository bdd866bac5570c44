//! Numbering the distinct kinds of atom.

use std::collections::HashMap;
use std::hash::Hash;

use kohort_model::frame::AtomKind;

/// The distinct kinds of atom, numbered in order of first occurrence.
#[derive(Default)]
pub(super) struct KindTable<K = AtomKind> {
    kinds: Vec<K>,
    indices: HashMap<K, u32>,
}

impl<K: Clone + Eq + Hash> KindTable<K> {
    /// Returns the index of `kind`, which is added if it is new.
    pub fn insert(&mut self, kind: K) -> u32 {
        *self.indices.entry(kind).or_insert_with_key(|kind| {
            self.kinds.push(kind.clone());
            self.kinds.len() as u32 - 1
        })
    }

    pub fn kinds(&self) -> &[K] {
        &self.kinds
    }

    pub fn into_kinds(self) -> Vec<K> {
        self.kinds
    }
}
