//! Tracks two gases as they mix, and sends the neurons of each frame over the serial line.

use core::hint::black_box;

use kohort_core::{Cell, Error, Level, Tracker, Workspace, wire};

use crate::board;
use crate::config::{MapMemory, Real, create_settings};
use crate::profiler::run_measured;
use crate::scene::GasFrame;

/// The first frame, and twenty that are tracked from it.
const FRAME_COUNT: u32 = 21;

#[inline(never)]
pub fn run_program() -> Result<(), Error> {
    // Borrowed in place: moving it out of the `Result` would put a second map on the stack.
    let mut tracker = Tracker::<Real, MapMemory>::new(create_settings());
    let tracker = tracker.as_mut().map_err(|error| *error)?;
    let mut workspace = Workspace::<Real, MapMemory>::new(Level::baseline());
    for index in 0..FRAME_COUNT {
        run_measured("track", &mut || {
            tracker.track(&Cell::open(), &mut workspace.over(GasFrame { index }))
        })?;
        run_measured("neurons", &mut || {
            for neuron in tracker.neurons() {
                black_box(&neuron);
            }
            Ok(())
        })?;
        wire::send(tracker, "lj", &mut board::put);
    }
    Ok(())
}
