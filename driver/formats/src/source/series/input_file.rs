//! The files of a series, with the header of their first frame.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The header values of a file's first frame.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FileStart {
    pub step: Option<i64>,
    pub time: Option<f64>,
    pub atom_count: u64,
    pub is_dump: bool,
}

/// A file of the input.
#[derive(Clone, Copy)]
pub struct InputFile<'a> {
    pub path: &'a Path,
    /// The file's index in the input.
    pub index: usize,
    pub family_index: usize,
    /// `None` if it has no valid frame. Any error is reported when the file is read.
    pub start: Option<FileStart>,
}

/// The files of one segment.
pub type FileGroup<'a> = Vec<InputFile<'a>>;

/// Sums the atom counts of the first frames of `files`.
pub fn count_atoms(files: &[InputFile]) -> u64 {
    files
        .iter()
        .filter_map(|file| file.start)
        .map(|start| start.atom_count)
        .sum()
}

pub fn collect_paths(files: &[InputFile]) -> Vec<PathBuf> {
    files.iter().map(|file| file.path.into()).collect()
}
