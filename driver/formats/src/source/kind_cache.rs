//! Reading kinds and masses only when they change.

use std::sync::atomic::{AtomicU64, Ordering};

use kohort_model::frame::Particles;

/// No two sources share a stamp, since the files of a series fill the same particles.
static NEXT_STAMP: AtomicU64 = AtomicU64::new(1 << 63);

/// Lets a source skip reading kinds and masses while their location, a `K`, is unchanged.
#[derive(Default)]
pub struct KindCache<K = ()> {
    /// The location that was read last, and the stamp of the particles that it was read into.
    entry: Option<(K, u64)>,
}

impl<K: PartialEq> KindCache<K> {
    /// Returns whether `particles` lacks the kinds and masses for `key`. If so, its current ones
    /// are cleared.
    pub fn invalidate_if_stale(&mut self, key: K, particles: &mut Particles) -> bool {
        if let Some((cached_key, stamp)) = &self.entry
            && *cached_key == key
            && particles.stamp == Some(*stamp)
        {
            return false;
        }
        let stamp = NEXT_STAMP.fetch_add(1, Ordering::Relaxed);
        self.entry = Some((key, stamp));
        particles.stamp = Some(stamp);
        particles.kinds.clear();
        particles.kind_table.clear();
        particles.masses.clear();
        particles.dof.clear();
        particles.ids.clear();
        true
    }
}
