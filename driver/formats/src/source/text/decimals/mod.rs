//! Vectorized, correctly rounded parsing of a column of decimal numbers, eight at a time and
//! without a branch per digit.
//!
//! A word is eight bytes of a field in little-endian order. A vector holds one word from each of
//! eight fields.

mod column;
mod long;
mod short;
mod words;

pub use self::column::DecimalParser;
