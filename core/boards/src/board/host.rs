//! A computer with an operating system, whose output each board's must equal.

use std::io::Write;

pub const COUNTER_COUNT: usize = 0;

pub fn start() {}

pub fn counters() -> [u32; COUNTER_COUNT] {
    []
}

pub fn put(byte: u8) {
    if std::io::stdout().write_all(&[byte]).is_err() {
        std::process::exit(1);
    }
}

pub fn paint_stack() {}

pub fn measure_ram_bytes() -> u32 {
    0
}
