//! All that differs between boards: starting up, sending a byte, and reading the counters.

#[cfg(target_os = "none")]
mod register;
#[cfg_attr(not(target_os = "none"), path = "host.rs")]
#[cfg_attr(feature = "microbit", path = "microbit.rs")]
#[cfg_attr(feature = "mps2", path = "mps2.rs")]
#[cfg_attr(feature = "virt", path = "virt.rs")]
#[cfg_attr(feature = "picorv32", path = "picorv32.rs")]
mod selected;
#[cfg(target_os = "none")]
mod stack;

pub use selected::*;
#[cfg(target_os = "none")]
pub use stack::{measure_ram_bytes, paint_stack};
