//! Deriving and comparing paths.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The limit of common file systems.
pub(super) const MAX_NAME_BYTES: usize = 255;

/// Appends `suffix` to the file name of `path`. A name that would become too long is shortened.
pub fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    let mut name = shorten_name(name, MAX_NAME_BYTES - suffix.len());
    name.push(suffix);
    path.with_file_name(name)
}

/// Appends `format_suffix(1)`, `format_suffix(2)`, … to `path`, and returns the first unused path.
pub fn find_unused_path(path: &Path, format_suffix: impl Fn(u32) -> String) -> PathBuf {
    (1..)
        .map(|number| append_suffix(path, &format_suffix(number)))
        .find(|candidate| candidate.symlink_metadata().is_err())
        .unwrap_or_default()
}

/// Returns `name` if it has at most `max_bytes`, else its prefix and a checksum that keeps it
/// unique.
pub(super) fn shorten_name(name: &OsStr, max_bytes: usize) -> OsString {
    if name.len() <= max_bytes {
        return name.into();
    }
    let checksum = format!("~{:08x}", crc32fast::hash(name.as_encoded_bytes()));
    let text = name.to_string_lossy();
    let prefix = &text[..text.floor_char_boundary(max_bytes - checksum.len())];
    format!("{prefix}{checksum}").into()
}

/// Returns the extension of `path`, in lower case.
pub fn get_lowercase_extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

/// Returns the directory that contains `path`; `.` for a bare name.
pub(crate) fn get_directory(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Whether both paths resolve to the same existing file, through any links.
pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    fs::metadata(first).is_ok_and(|metadata| resolves_to(second, &metadata))
}

/// Whether `path` resolves to the file that has `metadata`.
pub(crate) fn resolves_to(path: &Path, metadata: &Metadata) -> bool {
    fs::metadata(path)
        .is_ok_and(|actual| actual.dev() == metadata.dev() && actual.ino() == metadata.ino())
}

/// Makes the directory entry of `path` durable, if the file system and the directory's mode allow
/// it.
pub(crate) fn sync_directory_entry(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(get_directory(path)).and_then(|directory| directory.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

/// Returns the form of `input` to store in `output`: relative, so that both can be moved together.
///
/// It is absolute if `output` is a symbolic link, since that file is reached from two directories.
pub fn make_stored_path(output: &Path, input: &Path) -> PathBuf {
    match std::path::absolute(input) {
        Ok(absolute) if output.is_symlink() => absolute,
        _ => make_relative_path(output, input),
    }
}

/// Returns `path` relative to the directory of `base_file`; absolute if they share only the root.
fn make_relative_path(base_file: &Path, path: &Path) -> PathBuf {
    let (Some(base), Some(target)) = (resolve_directory(base_file), resolve_directory(path)) else {
        return std::path::absolute(path).unwrap_or_else(|_| path.into());
    };
    let common_count = base.iter().zip(&target).take_while(|(a, b)| a == b).count();
    let directory = if common_count > 1 {
        let parents = base.iter().skip(common_count).map(|_| OsStr::new(".."));
        parents.chain(target.iter().skip(common_count)).collect()
    } else {
        target
    };
    directory.join(path.file_name().unwrap_or_default())
}

/// Returns the canonical directory of `path`, whose file name may be a pattern, a link or unused.
fn resolve_directory(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    absolute.parent()?.canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_stay_valid_and_distinct() {
        let [first, second] =
            ["a", "b"].map(|end| append_suffix(Path::new(&("é".repeat(127) + end)), ".partial"));
        assert_ne!(first, second);
        assert!(first.as_os_str().len() <= MAX_NAME_BYTES);
        let name = first.to_str().unwrap();
        assert!(name.starts_with("ééé") && name.ends_with(".partial"));
        assert_eq!(
            append_suffix(Path::new("runs/a.h5md"), ".partial"),
            Path::new("runs/a.h5md.partial")
        );
    }
}
