//! Several files as one trajectory: one for each step, for each restart of a run, or for each of
//! its stages.

mod input_file;
mod missing_parts;
mod overlap;
mod plan;
mod reader;
mod signature;

pub(super) use self::reader::SeriesSource;
