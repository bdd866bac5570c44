//! The files that `input.path` names, in order.

use std::path::{Path, PathBuf};

use kohort_model::config::{FileOrder, InputConfig};
use kohort_model::{Context, Error, Result, ensure, usage};
use serde::{Deserialize, Serialize};

/// Whether `path` is a pipe or a device, which can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Consecutive files that match one pattern, or whose names differ only in their numbers. Their
/// order is not necessarily the user's choice, since a shell expands `dump.*` with `dump.10` before
/// `dump.9`.
#[derive(Serialize, Deserialize)]
pub struct Family {
    /// In natural order, unless `input.order` is `listed`.
    pub paths: Vec<PathBuf>,
    /// Two files whose intended order may differ from the natural order.
    pub ambiguous_pair: Option<[PathBuf; 2]>,
}

/// Lists the files that `input.path` names.
pub fn list_paths(input: &InputConfig) -> Result<Vec<PathBuf>> {
    Ok(list_families(input)?
        .into_iter()
        .flat_map(|family| family.paths)
        .collect())
}

/// Lists the files that `input.path` names, by family. The families keep their order.
pub fn list_families(input: &InputConfig) -> Result<Vec<Family>> {
    let files = expand_entries(input)?;
    let is_same_family = |first: &ListedFile, second: &ListedFile| {
        input.order.is_some()
            || first.entry_index == second.entry_index
            || remove_numbers(&first.path) == remove_numbers(&second.path)
    };
    let create_family = |files: &[ListedFile]| {
        Family::new(files.iter().map(|file| file.path.clone()).collect(), input)
    };
    Ok(files.chunk_by(is_same_family).map(create_family).collect())
}

struct ListedFile {
    path: PathBuf,
    /// The index of the entry of `input.path` that names the file.
    entry_index: usize,
}

/// Validates the entries of `input.path`, and expands their patterns.
fn expand_entries(input: &InputConfig) -> Result<Vec<ListedFile>> {
    let entries = input
        .path
        .as_ref()
        .map(|paths| paths.as_slice())
        .unwrap_or_default();
    if entries.is_empty() {
        return Err(usage!("no input: name a trajectory, or set `input.path`"));
    }
    if input.follow == Some(true) && (entries.len() > 1 || is_pattern(&entries[0])) {
        return Err(usage!(
            "`input.follow` takes one file, and not a list or a pattern"
        ));
    }
    let mut files = Vec::new();
    for (entry_index, entry) in entries.iter().enumerate() {
        let paths = if is_pattern(entry) {
            expand_pattern(entry)?
        } else {
            vec![entry.clone()]
        };
        files.extend(
            paths
                .into_iter()
                .map(|path| ListedFile { path, entry_index }),
        );
    }
    // A result is written beside its input, where the next run's pattern matches it.
    if !files.iter().all(|file| is_result(&file.path)) {
        files.retain(|file| !is_result(&file.path));
    }
    Ok(files)
}

fn remove_numbers(path: &Path) -> String {
    path.to_string_lossy().replace(
        |character: char| character.is_ascii_digit() || character == '.',
        "",
    )
}

impl Family {
    fn new(listed_paths: Vec<PathBuf>, input: &InputConfig) -> Self {
        let mut paths = listed_paths.clone();
        if input.order != Some(FileOrder::Listed) {
            sort_naturally(&mut paths);
        }
        let first_difference = listed_paths
            .iter()
            .zip(&paths)
            .find(|(listed, sorted)| listed != sorted);
        let ambiguous_pair = match first_difference {
            // An order that a shell did not produce may be intended.
            Some((listed, sorted)) if !is_alphabetical(&listed_paths) => {
                Some([listed.clone(), sorted.clone()])
            }
            _ => find_decimal_inversion(&paths),
        };
        Self {
            paths,
            ambiguous_pair,
        }
    }
}

/// Whether `paths` are as a shell lists them: by bytes, or without case and punctuation as in most
/// locales.
fn is_alphabetical(paths: &[PathBuf]) -> bool {
    let names = || paths.iter().map(|path| path.as_os_str().as_encoded_bytes());
    let collate = |name: &[u8]| -> Vec<_> {
        name.iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect()
    };
    names().is_sorted() || names().map(collate).is_sorted() || paths.is_sorted()
}

/// Finds two neighbours among naturally sorted `paths` whose order is reversed if their numbers are
/// decimal fractions, such as `t0.5` and `t0.25`. A number that ends in zero, as in `dump.1.10`,
/// shows that they are not fractions.
fn find_decimal_inversion(paths: &[PathBuf]) -> Option<[PathBuf; 2]> {
    let mut inversion = None;
    for pair in paths.windows(2) {
        let first: Vec<_> = split_numbers(&pair[0]).collect();
        let second: Vec<_> = split_numbers(&pair[1]).collect();
        let Some(index @ 2..) = first.iter().zip(&second).position(|(a, b)| a != b) else {
            continue;
        };
        let first_digits = first[index];
        let second_digits = second[index];
        let are_numbers = first_digits[0].is_ascii_digit() && second_digits[0].is_ascii_digit();
        if first[index - 1] != b"." || !are_numbers {
            continue;
        }
        if second_digits.len() > 1 && second_digits.ends_with(b"0") {
            return None;
        }
        if inversion.is_none() && first_digits > second_digits {
            inversion = Some([pair[0].clone(), pair[1].clone()]);
        }
    }
    inversion
}

/// Splits `path` into alternating runs of digits and of other bytes.
pub fn split_numbers(path: &Path) -> impl Iterator<Item = &[u8]> {
    path.as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
}

/// Whether `name` is a glob pattern rather than an existing file.
pub fn is_pattern(name: &Path) -> bool {
    !name.exists() && name.file_name().is_some() && name.to_string_lossy().contains(['*', '?', '['])
}

fn is_result(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().contains(".kohort.h5md"))
}

fn expand_pattern(pattern: &Path) -> Result<Vec<PathBuf>> {
    // A directory that exists is matched literally, even with brackets in its name.
    let directory = pattern
        .ancestors()
        .find(|directory| directory.is_dir())
        .unwrap_or(Path::new(""));
    let relative_pattern = pattern
        .strip_prefix(directory)
        .map_err(Error::from_library)?;
    let escaped_directory = glob::Pattern::escape(&directory.to_string_lossy());
    let escaped = Path::new(&escaped_directory).join(relative_pattern);
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let matches = glob::glob_with(&escaped.to_string_lossy(), options)
        .map_err(|error| usage!("{} is not a pattern: {}", pattern.display(), error.msg))?;
    let mut paths = matches
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::from_library)
        .with_context(|| pattern.display().to_string())?;
    paths.retain(|path| !path.is_dir());
    ensure!(!paths.is_empty(), "no file matches {}", pattern.display());
    Ok(paths)
}

fn sort_naturally(paths: &mut [PathBuf]) {
    paths.sort_by_cached_key(|path| {
        let bytes = path.as_os_str().as_encoded_bytes();
        let runs = bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(NaturalToken::new).collect::<Vec<_>>()
    });
}

/// A number or another byte of a name, ordered so that numbers compare by their value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NaturalToken {
    /// `b'0'` for every number.
    byte: u8,
    /// Without leading zeros, a longer number is a larger one.
    digit_count: usize,
    digits: Vec<u8>,
}

impl NaturalToken {
    fn new(run: &[u8]) -> Self {
        let digits: Vec<_> = run
            .iter()
            .copied()
            .skip_while(|&byte| byte == b'0')
            .collect();
        Self {
            byte: if run[0].is_ascii_digit() {
                b'0'
            } else {
                run[0]
            },
            digit_count: digits.len(),
            digits,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn family_is_sorted_naturally_and_reports_an_ambiguous_order() {
        // The listed names, the sorted names, and whether their order is ambiguous.
        let cases = [
            ("dump.10 dump.9", "dump.9 dump.10", false),
            ("a.002 a.010 a.1", "a.1 a.002 a.010", false),
            ("run3 run1 run2", "run1 run2 run3", true),
            ("t0.25 t0.5", "t0.5 t0.25", true),
            ("dump.1.10 dump.1.9", "dump.1.9 dump.1.10", false),
        ];
        let split_paths = |names: &str| -> Vec<_> { names.split(' ').map(PathBuf::from).collect() };
        for (listed, expected, is_ambiguous) in cases {
            let family = Family::new(split_paths(listed), &InputConfig::default());
            assert_eq!(family.paths, split_paths(expected));
            assert_eq!(family.ambiguous_pair.is_some(), is_ambiguous, "{listed}");
        }
    }
}
