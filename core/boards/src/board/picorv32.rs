//! The PicoRV32 soft core, in the system of `picorv32/system.v`.

use super::register::Register;

const OUTPUT: Register = Register(0x1000_0000 as _);

/// The counters count instructions and cycles, in that order.
pub const COUNTER_COUNT: usize = 2;

/// This core has none of the standard interrupt registers.
#[riscv_rt::setup_interrupts]
fn setup_interrupts() {}

pub fn start() {}

pub fn counters() -> [u32; COUNTER_COUNT] {
    [
        riscv::register::instret::read() as u32,
        riscv::register::cycle::read() as u32,
    ]
}

pub fn put(byte: u8) {
    OUTPUT.write(byte.into());
}
