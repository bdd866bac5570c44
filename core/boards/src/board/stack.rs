//! Measuring the peak use of RAM by stack painting.

#![expect(
    unsafe_code,
    reason = "the unused stack lies outside all Rust allocations"
)]

/// The value that unused stack is filled with.
const FILL_PATTERN: u32 = 0xcafe_f00d;
/// An upper bound on the stack frame of [`paint_stack`].
const OWN_FRAME_BYTES: usize = 64;

unsafe extern "C" {
    /// The start of RAM.
    static __sdata: u32;
    /// The end of the static data, down to which the stack may grow.
    static mut __sheap: u32;
    /// The end of RAM.
    static _stack_start: u32;
}

/// Fills the RAM that the stack has not reached with [`FILL_PATTERN`].
#[inline(never)]
pub fn paint_stack() {
    let stack_marker = 0_u8;
    let end = (&raw const stack_marker).addr() - OWN_FRAME_BYTES;
    let mut word = &raw mut __sheap;
    while word.addr() < end {
        // SAFETY: nothing lies between the static data and this function's stack frame.
        unsafe { word.write_volatile(FILL_PATTERN) };
        word = word.wrapping_add(1);
    }
}

/// Returns the size of the static data, plus the peak size of the stack since [`paint_stack`].
pub fn measure_ram_bytes() -> u32 {
    let mut word = &raw const __sheap;
    // SAFETY: it reads RAM, and stops at the latest where the stack is in use.
    while unsafe { word.read_volatile() } == FILL_PATTERN {
        word = word.wrapping_add(1);
    }
    let unused_bytes = word.addr() - (&raw const __sheap).addr();
    let total_bytes = (&raw const _stack_start).addr() - (&raw const __sdata).addr();
    (total_bytes - unused_bytes) as u32
}
