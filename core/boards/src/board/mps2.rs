//! Arm's MPS2 with the AN386 image: a Cortex-M4F at 25 MHz.

use super::register::Register;

const UART_DATA: Register = Register(0x4000_4000 as _);
const UART_STATE: Register = Register(0x4000_4004 as _);
const UART_CONTROL: Register = Register(0x4000_4008 as _);
const UART_DIVIDER: Register = Register(0x4000_4010 as _);
const UART_TX_FULL: u32 = 1;

const TIMER_CONTROL: Register = Register(0x4000_0000 as _);
const TIMER_VALUE: Register = Register(0x4000_0004 as _);
const TIMER_RELOAD: Register = Register(0x4000_0008 as _);

/// The only counter is a timer at 25 MHz.
pub const COUNTER_COUNT: usize = 1;

pub fn start() {
    UART_DIVIDER.write(25_000_000 / 115_200);
    UART_CONTROL.write(1);
    TIMER_RELOAD.write(u32::MAX);
    TIMER_CONTROL.write(1);
}

pub fn counters() -> [u32; COUNTER_COUNT] {
    // The timer counts down.
    [!TIMER_VALUE.read()]
}

pub fn put(byte: u8) {
    while UART_STATE.read() & UART_TX_FULL != 0 {}
    UART_DATA.write(byte.into());
}
