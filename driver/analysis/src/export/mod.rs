//! Export of a result for other programs. Each format has one file here, and consumes the frames
//! one at a time.

mod appender;
mod columns;
mod csv;
mod extxyz;
mod format;
mod gsd;
mod gsd_file;
mod h5md;
mod options;
mod tables;
mod text;
mod vtkhdf;
mod workflow;

pub use self::options::{ExportOptions, ExportReport, FrameSelection, RowKind};
pub use self::workflow::{PageContent, export_result};
