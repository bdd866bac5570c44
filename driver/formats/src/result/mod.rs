//! Results: the journal to which a run appends its records, and the H5MD file made from it.

mod h5md_layout;
mod h5md_outliers;
mod h5md_reader;
mod h5md_writer;
mod journal;
mod journal_file;
mod paths;
mod reader;
mod timeline;
mod writer;

pub use h5md_outliers::OutlierDatasets;
pub use h5md_writer::{write_finished, write_periodicity};
pub use paths::{derive_journal_path, derive_result_path, find_result_path};
pub use reader::ResultReader;
pub use timeline::Timeline;
pub use writer::{Completion, ExistingOutputPolicy, ResultWriter, Storage};
