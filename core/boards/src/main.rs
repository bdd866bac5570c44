//! The firmware, which is the same on every board except for the module `board`.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod board;
mod config;
mod profiler;
#[cfg_attr(not(feature = "costs"), path = "demo.rs")]
#[cfg_attr(feature = "costs", path = "costs.rs")]
mod program;
mod scene;
mod serial;

#[cfg(all(target_os = "none", target_arch = "arm"))]
use cortex_m_rt::entry;
use kohort_core::{Error, wire};
#[cfg(all(target_os = "none", target_arch = "riscv32"))]
use riscv_rt::entry;

use crate::serial::{send_report, send_text};

fn run_firmware() {
    board::start();
    board::paint_stack();
    match program::run_program() {
        Ok(()) => {}
        Err(Error::Full) => send_report("failed: memory capacity exceeded", &[]),
        Err(_) => send_report("failed", &[]),
    }
    send_report("ram", &[board::measure_ram_bytes()]);
    send_text(wire::END_LINE);
    board::put(b'\n');
}

#[cfg(not(target_os = "none"))]
fn main() {
    run_firmware();
}

#[cfg(target_os = "none")]
#[entry]
fn main() -> ! {
    run_firmware();
    halt_processor()
}

#[cfg(target_os = "none")]
#[panic_handler]
fn handle_panic(_: &core::panic::PanicInfo) -> ! {
    send_text("\n#failed: panic\n");
    halt_processor()
}

#[cfg(target_os = "none")]
fn halt_processor() -> ! {
    loop {
        core::hint::spin_loop();
    }
}
