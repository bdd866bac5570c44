//! The paths of a result and of its journal.

use std::path::{Path, PathBuf};

use crate::files::{append_suffix, get_directory};

const RESULT_SUFFIX: &str = ".kohort.h5md";
const JOURNAL_SUFFIX: &str = ".partial";
const COMPRESSION_SUFFIXES: [&str; 3] = [".gz", ".zst", ".bz2"];

/// Returns the default path for the result of `input`: in its directory, and with its stem.
pub fn derive_result_path(input: &Path) -> PathBuf {
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    let name = COMPRESSION_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(&name);
    let stem = Path::new(name).file_stem().unwrap_or_default();
    let stem = stem.to_string_lossy();
    let literal_prefix = stem.split(['*', '?', '[']).next().unwrap_or_default();
    let stem = match literal_prefix.trim_end_matches(['.', '_', '-']) {
        "" => "result",
        stem => stem,
    };
    append_suffix(&input.with_file_name(stem), RESULT_SUFFIX)
}

/// Returns the path of the journal of `result`.
pub fn derive_journal_path(result: &Path) -> PathBuf {
    append_suffix(result, JOURNAL_SUFFIX)
}

/// Returns the path of the result to which `journal` belongs.
pub fn find_result_path(journal: &Path) -> PathBuf {
    let result = journal.with_extension("");
    if result.exists() {
        return result;
    }
    // The journal of a result with a very long name has a shortened one.
    let Ok(entries) = get_directory(journal).read_dir() else {
        return result;
    };
    entries
        .flatten()
        .map(|entry| journal.with_file_name(entry.file_name()))
        .find(|sibling| derive_journal_path(sibling) == journal)
        .unwrap_or(result)
}
