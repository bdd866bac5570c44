//! Memory-mapped registers.

#![expect(unsafe_code, reason = "registers lie outside all Rust allocations")]

/// The address of a memory-mapped register.
#[derive(Clone, Copy)]
pub(super) struct Register<T = u32>(pub *mut T);

impl<T> Register<T> {
    #[cfg_attr(
        feature = "picorv32",
        expect(dead_code, reason = "its only register is write-only")
    )]
    pub fn read(self) -> T {
        // SAFETY: only the board's own module defines registers, with the addresses in its manual.
        unsafe { self.0.read_volatile() }
    }

    pub fn write(self, value: T) {
        // SAFETY: as for `read`.
        unsafe { self.0.write_volatile(value) }
    }
}
