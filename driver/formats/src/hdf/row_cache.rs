//! The decoded rows of later frames, so that a chunk with several frames is decoded less often.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The first atom and the first stored component of a band.
pub(super) type BandKey = [usize; 2];

/// The stored rows of a band in one frame.
pub(super) struct CachedRows {
    pub frame: usize,
    pub bytes: Vec<u8>,
}

/// The rows of each band, in ascending order of their frames.
#[derive(Default)]
pub(super) struct RowCache {
    bands: Mutex<HashMap<BandKey, VecDeque<CachedRows>>>,
}

impl RowCache {
    /// Removes and returns the band's rows in `frame`, if they are cached and have `byte_count`
    /// bytes. Evicts its earlier rows, or on a miss all of them.
    pub fn take_rows(&self, key: BandKey, frame: usize, byte_count: usize) -> Option<Vec<u8>> {
        let mut entries = self.lock_bands().remove(&key)?;
        entries.retain(|rows| rows.frame >= frame && rows.bytes.len() == byte_count);
        if entries.front()?.frame != frame {
            return None;
        }
        let rows = entries.pop_front()?;
        self.insert_rows(key, entries);
        Some(rows.bytes)
    }

    /// Replaces the band's rows by `entries`.
    pub fn insert_rows(&self, key: BandKey, entries: VecDeque<CachedRows>) {
        if !entries.is_empty() {
            self.lock_bands().insert(key, entries);
        }
    }

    fn lock_bands(&self) -> MutexGuard<'_, HashMap<BandKey, VecDeque<CachedRows>>> {
        self.bands.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
