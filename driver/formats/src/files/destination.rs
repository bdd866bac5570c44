//! The location of an output file, checked before any work is done.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use kohort_model::{Context, Error, Remedy, Result, bail, ensure};

use super::paths::{get_directory, is_same_file};

/// Linux follows no more links than this in one path.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Whether an output may replace an existing file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// It may not, even one that is created while the output is being written.
    Deny,
    /// It may, unless that file is an input.
    Allow,
}

impl Overwrite {
    /// Returns [`Self::Allow`] if `force` is set.
    pub fn from_force_flag(force: bool) -> Self {
        if force { Self::Allow } else { Self::Deny }
    }
}

/// Where a file is to be written. Later changes of the working directory do not move it.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user gave it, for messages.
    name: PathBuf,
    /// Absolute, with symbolic links resolved.
    path: PathBuf,
    overwrite: Overwrite,
    /// The metadata of the file that existed at the start.
    initial_metadata: Option<Metadata>,
}

impl Destination {
    /// Checks that the file `name` is writable, is none of the `inputs`, and exists only if
    /// `overwrite` allows it.
    pub fn new(name: &Path, inputs: &[PathBuf], overwrite: Overwrite) -> Result<Self> {
        if let Some(input) = inputs.iter().find(|input| is_same_file(input, name)) {
            bail!(
                "the output {} is the input {}; name another file",
                name.display(),
                input.display()
            );
        }
        let initial_metadata = fs::metadata(name).ok();
        let is_file = initial_metadata.as_ref().is_none_or(Metadata::is_file);
        ensure!(is_file, "{} exists and is not a plain file", name.display());
        if overwrite == Overwrite::Deny && initial_metadata.is_some() {
            let description = format!("{} exists", name.display());
            return Err(Error::output_conflict(description, Remedy::Replace));
        }
        let path = resolve_writable_path(name)
            .with_context(|| format!("cannot write {}", name.display()))?;
        Ok(Self {
            name: name.into(),
            path,
            overwrite,
            initial_metadata,
        })
    }

    /// Returns the same location under another rule for existing files.
    pub fn with_overwrite(&self, overwrite: Overwrite) -> Self {
        Self {
            overwrite,
            ..self.clone()
        }
    }

    /// The path as the user gave it.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The absolute path of the file itself, not of a link to it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether an existing file may be replaced.
    pub fn overwrite(&self) -> Overwrite {
        self.overwrite
    }

    /// Returns the metadata of the file that the output replaces, whose mode and owner it inherits.
    pub fn get_previous_metadata(&self) -> Option<Metadata> {
        fs::metadata(&self.path)
            .ok()
            .or_else(|| self.initial_metadata.clone())
    }
}

/// Follows symbolic links, even dangling ones, and checks that the target's directory is writable.
fn resolve_writable_path(name: &Path) -> io::Result<PathBuf> {
    let follow_link = |link: &PathBuf| Some(get_directory(link).join(link.read_link().ok()?));
    let path = std::iter::successors(Some(name.to_owned()), follow_link)
        .take(MAX_SYMLINK_DEPTH)
        .last();
    let path = path.unwrap_or_default();
    // This reports a loop of links, and a name that is too long.
    path.try_exists()?;
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let file_name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
    let directory = get_directory(&path).canonicalize()?;
    tempfile::tempfile_in(&directory)?;
    Ok(directory.join(file_name))
}
