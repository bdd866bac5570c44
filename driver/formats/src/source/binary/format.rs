//! The interface that a binary trajectory format implements.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use kohort_model::Result;
use kohort_model::config::InputConfig;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};

use super::file_log::FileLog;
use crate::hdf;

/// The length of [`CandidateFile::prefix`], which covers every format's signature.
const PREFIX_BYTES: u64 = 16;

/// An entry of the format registry.
pub(super) struct BinaryFormat {
    /// The name in [`SourceDescription::format`].
    pub name: &'static str,
    /// Whether a file has this format.
    pub recognize: fn(&CandidateFile) -> Result<bool>,
    /// Opens a file that `recognize` accepted.
    pub open: fn(&CandidateFile, FileLog) -> Result<Box<dyn FrameReader>>,
}

/// Reads any range of atoms from the successive frames of one file.
pub(super) trait FrameReader {
    /// The format, units and columns of the file.
    fn description(&self) -> &SourceDescription;

    /// Moves to the next complete frame. Returns `None` at the end of the file.
    fn advance(&mut self) -> Result<Option<FrameHeader>>;

    /// Reads the range `atoms` of the current frame, with the named `columns`, into `particles`.
    fn read(
        &mut self,
        atoms: Range<usize>,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<()>;

    /// The consumed fraction of the file, from 0 to 1, if the frame count is unknown.
    fn progress(&self) -> Option<f64> {
        None
    }
}

/// A regular file whose format is to be detected.
pub(super) struct CandidateFile<'a> {
    pub path: &'a Path,
    pub input: &'a InputConfig,
    /// The first bytes of the file.
    pub prefix: Vec<u8>,
    file: File,
    hdf5_file: OnceCell<hdf5::File>,
}

impl<'a> CandidateFile<'a> {
    pub fn open(path: &'a Path, input: &'a InputConfig) -> Result<Self> {
        let file = File::open(path)?;
        let mut prefix = Vec::new();
        (&file).take(PREFIX_BYTES).read_to_end(&mut prefix)?;
        Ok(Self {
            path,
            input,
            prefix,
            file,
            hdf5_file: OnceCell::new(),
        })
    }

    pub fn is_hdf5(&self) -> Result<bool> {
        Ok(hdf::is_hdf5(&self.file)?)
    }

    /// Opens the file with the HDF5 library, once for all formats that are based on it.
    pub fn open_hdf5(&self) -> Result<&hdf5::File> {
        if let Some(file) = self.hdf5_file.get() {
            return Ok(file);
        }
        let file = hdf::open(self.path)?;
        Ok(self.hdf5_file.get_or_init(|| file))
    }
}
