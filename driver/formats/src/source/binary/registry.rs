//! The table of binary trajectory formats.

use std::path::Path;

use kohort_model::Result;
use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;

use super::file_log::FileLog;
use super::format::{BinaryFormat, CandidateFile};
use super::partitioned::PartitionedSource;
use super::{dcd, gsd, h5md, mdtraj, trr, xtc};
use crate::source::traits::Source;

/// The formats in order of detection. H5MD accepts any HDF5 file, so it is last.
const FORMATS: &[BinaryFormat] = &[
    trr::FORMAT,
    xtc::FORMAT,
    dcd::FORMAT,
    gsd::FORMAT,
    mdtraj::FORMAT,
    h5md::FORMAT,
];

/// Opens `path` if it has a binary format. A pipe never has, and is not read. Not collective.
pub fn open(
    path: &Path,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Option<Box<dyn Source>>> {
    if !path.metadata()?.is_file() {
        return Ok(None);
    }
    let candidate = CandidateFile::open(path, input)?;
    for format in FORMATS {
        if (format.recognize)(&candidate)? {
            let reader = (format.open)(&candidate, FileLog::new(path, context))?;
            let source = PartitionedSource::new(reader, path, &context.communicator);
            return Ok(Some(Box::new(source)));
        }
    }
    Ok(None)
}
