//! Frames that a board has mapped, read from the lines that it sent.

mod conversion;
mod reader;

pub use reader::BoardStream;
