//! Tables of points, as scripts, scanners and spreadsheets write them.

mod format;
mod frame_key;
mod header;
mod merged_frames;
mod names;
mod sample;
mod sort;
mod unnamed;

pub use self::format::{TABLE_FORMAT, TableFormat};
pub use self::sort::sort_rows;
