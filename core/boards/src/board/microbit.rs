//! The first BBC micro:bit: an nRF51822, with a Cortex-M0 at 16 MHz.
//!
//! Its USB port carries the serial line.

use super::register::Register;

const START_CRYSTAL: Register = Register(0x4000_0000 as _);

const TX_PIN: u32 = 24;
const PINS_HIGH: Register = Register(0x5000_0508 as _);
const PINS_OUTPUT: Register = Register(0x5000_0518 as _);

const UART_START: Register = Register(0x4000_2008 as _);
const UART_SENT: Register = Register(0x4000_211c as _);
const UART_ENABLE: Register = Register(0x4000_2500 as _);
const UART_PIN: Register = Register(0x4000_250c as _);
const UART_DATA: Register = Register(0x4000_251c as _);
const UART_BAUD_RATE: Register = Register(0x4000_2524 as _);
const BAUD_115200: u32 = 0x01d7_e000;
const UART_ENABLED: u32 = 4;

const TIMER_START: Register = Register(0x4000_8000 as _);
const TIMER_CAPTURE: Register = Register(0x4000_8040 as _);
const TIMER_WIDTH: Register = Register(0x4000_8508 as _);
const TIMER_PRESCALER: Register = Register(0x4000_8510 as _);
const TIMER_CAPTURED: Register = Register(0x4000_8540 as _);
const TIMER_WIDTH_32_BITS: u32 = 3;

/// The only counter is a timer at 16 MHz.
pub const COUNTER_COUNT: usize = 1;

pub fn start() {
    START_CRYSTAL.write(1);
    PINS_HIGH.write(1 << TX_PIN);
    PINS_OUTPUT.write(1 << TX_PIN);
    UART_PIN.write(TX_PIN);
    UART_BAUD_RATE.write(BAUD_115200);
    UART_ENABLE.write(UART_ENABLED);
    UART_START.write(1);
    TIMER_WIDTH.write(TIMER_WIDTH_32_BITS);
    TIMER_PRESCALER.write(0);
    TIMER_START.write(1);
}

pub fn counters() -> [u32; COUNTER_COUNT] {
    TIMER_CAPTURE.write(1);
    [TIMER_CAPTURED.read()]
}

pub fn put(byte: u8) {
    UART_DATA.write(byte.into());
    while UART_SENT.read() == 0 {}
    UART_SENT.write(0);
}
