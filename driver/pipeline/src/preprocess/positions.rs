//! Converting a frame's positions to shifted single-precision coordinates.

use kohort_core::Level;
use kohort_core::point::{narrow, sub};
use kohort_model::Result;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{Particles, PositionBuffer, resize_buffer};
use rayon::prelude::*;

use super::prepared_frame::PreparedFrame;

/// Shifts positions. Those in double precision are also wrapped, while that is still exact.
pub(super) struct PositionConverter {
    simd_level: Level,
    /// The result for double-precision input. Single-precision input is converted in place.
    narrowed: Vec<[f32; 3]>,
}

impl PositionConverter {
    pub fn new(simd_level: Level) -> Self {
        Self {
            simd_level,
            narrowed: Vec::new(),
        }
    }

    /// The converted positions of `particles`, which were converted last.
    pub fn positions<'a>(&'a self, particles: &'a Particles) -> &'a [[f32; 3]] {
        match &particles.positions {
            PositionBuffer::Single(positions) => positions,
            PositionBuffer::Double(_) => &self.narrowed,
        }
    }

    /// Converts the positions of this rank's `particles` of `frame`.
    pub fn convert_positions(
        &mut self,
        frame: &PreparedFrame,
        shift: [f64; 3],
        particles: &mut Particles,
    ) -> Result<()> {
        match &mut particles.positions {
            PositionBuffer::Single(_) if shift == [0.0; 3] => {}
            PositionBuffer::Single(positions) => {
                positions
                    .par_iter_mut()
                    .with_min_len(MIN_ATOMS_PER_TASK)
                    .for_each(|position| *position = sub(*position, narrow(shift)));
                if let Some(statistics) = &mut particles.precomputed_statistics {
                    statistics.discard();
                }
            }
            PositionBuffer::Double(positions) => {
                let narrowed = resize_buffer(&mut self.narrowed, positions.len())?;
                let simd_level = self.simd_level;
                let narrow_chunk = |start: usize, output: &mut [_]| {
                    frame
                        .cell
                        .wrap_and_narrow(simd_level, &positions[start..], shift, output);
                };
                match &mut particles.precomputed_statistics {
                    Some(statistics) if frame.has_velocities => {
                        statistics.fill(
                            narrowed,
                            &mut particles.velocities,
                            |start, output, _| {
                                narrow_chunk(start, output);
                                Ok(())
                            },
                        )?;
                    }
                    _ => narrowed
                        .par_chunks_mut(MIN_ATOMS_PER_TASK)
                        .enumerate()
                        .for_each(|(task, output)| narrow_chunk(task * MIN_ATOMS_PER_TASK, output)),
                }
            }
        }
        Ok(())
    }
}
