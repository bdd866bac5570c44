//! The spare capacity of particle arrays, into which threads write atoms.

use kohort_model::frame::Particles;
use kohort_model::{Context, Result, allocate_with_capacity};

use super::appender::{Appender, Slots};
use super::parallel_scan::RowDestination;

/// Clears `particles` for a frame with `column_count` columns, and reserves about `atom_count`
/// atoms.
///
/// Unused capacity takes no physical memory, so `atom_count` may be wrong. If the allocation fails,
/// the buffers grow with the rows.
pub fn reset_particles(particles: &mut Particles, column_count: usize, atom_count: u64) {
    fn reserve<T>(buffer: &mut Vec<T>, len: usize) {
        if buffer.capacity() < len + len / 8 {
            *buffer = allocate_with_capacity(len + len / 4).unwrap_or_default();
        }
    }
    let len = atom_count as usize;
    particles.clear(column_count);
    reserve(particles.positions.make_double(), len);
    reserve(&mut particles.velocities, len);
    reserve(&mut particles.kinds, len);
    for column in &mut particles.columns {
        reserve(column, len);
    }
    reserve(&mut particles.masses, len);
    reserve(&mut particles.ids, len);
}

/// Slots in each array. Those of absent columns are not written, and so use no physical memory.
pub struct ParticleSlots<'a> {
    pub positions: Slots<'a, [f64; 3]>,
    pub velocities: Slots<'a, [f32; 3]>,
    pub kinds: Slots<'a, u32>,
    pub masses: Slots<'a, f32>,
    pub ids: Slots<'a, i64>,
    pub columns: Vec<Slots<'a, f32>>,
}

impl ParticleSlots<'_> {
    /// Calls `write` with slots for at least `row_count` atoms, and appends the written atoms to
    /// `particles`.
    pub fn with_slots(
        particles: &mut Particles,
        row_count: usize,
        write: impl FnOnce(ParticleSlots) -> Result<()>,
    ) -> Result<()> {
        fn create_appender<T>(values: &mut Vec<T>, len: usize) -> Result<Appender<'_, T>> {
            values
                .try_reserve(len - values.len())
                .ok()
                .context("the frame does not fit in memory; use more ranks")?;
            Ok(Appender::new(values))
        }
        let len = particles.len() + row_count;
        let columns = particles
            .columns
            .iter_mut()
            .map(|column| create_appender(column, len));
        write(ParticleSlots {
            positions: create_appender(particles.positions.make_double(), len)?.slots(),
            velocities: create_appender(&mut particles.velocities, len)?.slots(),
            kinds: create_appender(&mut particles.kinds, len)?.slots(),
            masses: create_appender(&mut particles.masses, len)?.slots(),
            ids: create_appender(&mut particles.ids, len)?.slots(),
            columns: columns
                .collect::<Result<Vec<_>>>()?
                .iter_mut()
                .map(Appender::slots)
                .collect(),
        })
    }
}

impl RowDestination for ParticleSlots<'_> {
    fn row_capacity(&self) -> u64 {
        let other_lens = [
            self.velocities.len(),
            self.kinds.len(),
            self.masses.len(),
            self.ids.len(),
        ];
        self.columns
            .iter()
            .map(Slots::len)
            .chain(other_lens)
            .fold(self.positions.len(), usize::min) as u64
    }

    fn split_off(&mut self, row_count: u64) -> Self {
        let row_count = row_count as usize;
        Self {
            positions: self.positions.split_off(row_count),
            velocities: self.velocities.split_off(row_count),
            kinds: self.kinds.split_off(row_count),
            masses: self.masses.split_off(row_count),
            ids: self.ids.split_off(row_count),
            columns: self
                .columns
                .iter_mut()
                .map(|column| column.split_off(row_count))
                .collect(),
        }
    }
}
