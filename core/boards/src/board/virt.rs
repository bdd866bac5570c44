//! QEMU's `virt` machine, used as an RV32IMC microcontroller.

use super::register::Register;

const UART_DATA: Register<u8> = Register(0x1000_0000 as _);
const UART_STATUS: Register<u8> = Register(0x1000_0005 as _);
const UART_TX_EMPTY: u8 = 1 << 5;

/// The only counter counts instructions.
pub const COUNTER_COUNT: usize = 1;

pub fn start() {}

pub fn counters() -> [u32; COUNTER_COUNT] {
    [riscv::register::instret::read() as u32]
}

pub fn put(byte: u8) {
    while UART_STATUS.read() & UART_TX_EMPTY == 0 {}
    UART_DATA.write(byte);
}
