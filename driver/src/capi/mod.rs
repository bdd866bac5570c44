//! The C library. `make header` generates `include/kohort.h` from the `pub` items of these modules.

#![expect(unsafe_code, reason = "a foreign interface")]

mod frame;
mod run;
mod status;
mod strings;
