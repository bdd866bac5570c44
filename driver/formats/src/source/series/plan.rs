//! Arranging files into segments, in the order in which they are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kohort_model::config::{FileRelation, InputConfig};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, bail};
use serde::{Deserialize, Serialize};

use super::input_file::{FileGroup, FileStart, InputFile, collect_paths, count_atoms};
use super::missing_parts::remove_incomplete;
use crate::source::paths::{Family, is_pipe};
use crate::source::{binary, text};

/// Verifying that dumps are the parts of one frame takes a pass over that frame. It is skipped if
/// the file count equals the last verified one, and the atom count is within this fraction of it.
const ATOM_COUNT_TOLERANCE: f64 = 0.1;

/// One file, or the files that are the parts of the same frames.
#[derive(Serialize, Deserialize)]
pub struct Segment {
    pub paths: Vec<PathBuf>,
    /// Whether the steps of its family overruled the order of their names.
    pub is_reordered: bool,
}

impl Segment {
    pub fn name(&self) -> String {
        text::describe_paths(&self.paths)
    }
}

/// Arranges the files of `families`. Collective.
pub fn plan_segments(
    families: &[Family],
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Vec<Segment>> {
    let files = inspect_files(families, input, context)?;
    context.communicator.run_on_root(|| {
        let mut groups = group_parts(&files, input)?;
        let reordered_families = sort_families(&mut groups, families, input, context)?;
        let create_segment = |group: &FileGroup| Segment {
            paths: collect_paths(group),
            is_reordered: reordered_families.contains(&group[0].family_index),
        };
        let complete_groups = remove_incomplete(groups, input, context)?;
        Ok(complete_groups.iter().map(create_segment).collect())
    })
}

/// Reads the first header of every file, with the files partitioned among the ranks. Collective.
fn inspect_files<'a>(
    families: &'a [Family],
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Vec<InputFile<'a>>> {
    let mut files = Vec::new();
    for (family_index, family) in families.iter().enumerate() {
        for path in &family.paths {
            files.push(InputFile {
                path,
                index: files.len(),
                family_index,
                start: None,
            });
        }
    }
    let local_files = &files[context.communicator.local_slice_range(files.len())];
    let local_starts = local_files.iter().map(|file| read_start(file.path, input));
    let starts = context.communicator.all_gather(local_starts)?;
    for (file, start) in files.iter_mut().zip(starts) {
        file.start = start;
    }
    Ok(files)
}

fn read_start(path: &Path, input: &InputConfig) -> Option<FileStart> {
    if is_pipe(path) {
        return Some(FileStart::default());
    }
    let context = ExecutionContext::single_rank().without_warnings();
    let (header, is_dump) = match binary::open(path, input, &context).ok()? {
        Some(mut source) => (source.advance().ok()??, false),
        None => text::read_first_header(path, input)?,
    };
    Some(FileStart {
        step: header.step,
        time: header.time.filter(|time| time.is_finite()),
        atom_count: header.atom_count,
        is_dump,
    })
}

/// Groups the dumps that start at one step and have different atoms. Any other file forms its own
/// group.
fn group_parts<'a>(files: &[InputFile<'a>], input: &InputConfig) -> Result<Vec<FileGroup<'a>>> {
    let mut groups = Vec::new();
    let mut last_verified: Option<FileGroup> = None;
    for candidate in group_by_first_step(files) {
        let resembles_verified = last_verified
            .as_ref()
            .is_some_and(|verified| has_similar_size(&candidate, verified));
        if candidate.len() == 1 || resembles_verified {
            groups.push(candidate);
            continue;
        }
        let ranges = text::split_into_frames(&collect_paths(&candidate), input)?;
        if ranges.len() == 1 {
            last_verified = Some(candidate.clone());
        }
        groups.extend(ranges.into_iter().map(|range| candidate[range].to_vec()));
    }
    groups.sort_by_key(|group| group[0].index);
    Ok(groups)
}

/// Groups the dumps that start at one step. Any other file forms its own group.
fn group_by_first_step<'a>(files: &[InputFile<'a>]) -> Vec<FileGroup<'a>> {
    let mut groups = Vec::<FileGroup>::new();
    let mut index_by_step = HashMap::new();
    for &file in files {
        let mut group_index = groups.len();
        if let Some(start) = file.start
            && start.is_dump
            && let Some(step) = start.step
        {
            group_index = *index_by_step.entry(step).or_insert(group_index);
        }
        match groups.get_mut(group_index) {
            Some(group) => group.push(file),
            None => groups.push(vec![file]),
        }
    }
    groups
}

/// Whether `group` has the file count of `reference`, and approximately its atom count.
fn has_similar_size(group: &FileGroup, reference: &FileGroup) -> bool {
    let reference_count = count_atoms(reference) as f64;
    let difference = (count_atoms(group) as f64 - reference_count).abs();
    group.len() == reference.len() && difference < ATOM_COUNT_TOLERANCE * reference_count
}

/// Sorts the `groups` within each family, and returns the indices of the families whose order
/// changed.
fn sort_families(
    groups: &mut [FileGroup],
    families: &[Family],
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Vec<usize>> {
    let mut reordered_families = Vec::new();
    for family_groups in groups.chunk_by_mut(|a, b| a[0].family_index == b[0].family_index) {
        let family_index = family_groups[0][0].family_index;
        let is_reordered = sort_family(family_groups, &families[family_index], input)?;
        if is_reordered {
            context.warn(format!(
                "the files are read in the order of their steps, from {}; see `input.order`",
                family_groups[0][0].path.display()
            ));
            reordered_families.push(family_index);
        }
    }
    Ok(reordered_families)
}

/// Sorts the `groups` of one family by their first steps, or else times, if those all differ.
/// Returns whether that changed their order.
fn sort_family(groups: &mut [FileGroup], family: &Family, input: &InputConfig) -> Result<bool> {
    if input.order.is_some() {
        return Ok(false);
    }
    if !input.has_relation(FileRelation::Stages) {
        let sort_keys: [SortKey; 2] = [|start| Some(start.step? as f64), |start| start.time];
        for sort_key in sort_keys {
            if let Some(is_reordered) = sort_by_distinct_keys(groups, sort_key) {
                return Ok(is_reordered);
            }
        }
    }
    if let Some([first, second]) = &family.ambiguous_pair {
        bail!(
            "{} could come before or after {}, and their steps do not settle it; set \
             `input.order = \"listed\"` to keep the order given, or `\"natural\"` to sort by the \
             integers in the names",
            first.display(),
            second.display()
        );
    }
    Ok(false)
}

type SortKey = fn(FileStart) -> Option<f64>;

/// Sorts `groups` by `sort_key`, and returns whether that changed their order. Returns `None`
/// unless each group with a frame has a distinct key.
fn sort_by_distinct_keys(groups: &mut [FileGroup], sort_key: SortKey) -> Option<bool> {
    let starts = groups.iter().filter_map(|group| group[0].start);
    let mut keys: Vec<_> = starts.map(sort_key).collect::<Option<_>>()?;
    let is_increasing = |keys: &[f64]| keys.is_sorted_by(|a, b| a < b);
    if is_increasing(&keys) {
        return Some(false);
    }
    keys.sort_by(f64::total_cmp);
    if !is_increasing(&keys) {
        return None;
    }
    let get_key = |group: &FileGroup| group[0].start.and_then(sort_key).unwrap_or(f64::INFINITY);
    groups.sort_by(|a, b| get_key(a).total_cmp(&get_key(b)));
    Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_group(index: usize, step: Option<i64>, time: Option<f64>) -> FileGroup<'static> {
        let start = Some(FileStart {
            step,
            time,
            ..FileStart::default()
        });
        vec![InputFile {
            path: Path::new("file"),
            index,
            family_index: 0,
            start,
        }]
    }

    #[test]
    fn family_is_sorted_by_distinct_steps_or_else_times() {
        // The first steps, the first times, and the expected order of the files.
        let cases = [
            ([0, 5, 9].map(Some), [3.0, 2.0, 1.0].map(Some), [0, 1, 2]),
            ([9, 0, 5].map(Some), [None; 3], [1, 2, 0]),
            ([0, 0, 0].map(Some), [3.0, 2.0, 1.0].map(Some), [2, 1, 0]),
            ([Some(9), None, Some(5)], [None; 3], [0, 1, 2]),
            ([9, 0, 0].map(Some), [None; 3], [0, 1, 2]),
        ];
        let family = Family {
            paths: Vec::new(),
            ambiguous_pair: None,
        };
        for (steps, times, expected) in cases {
            let mut groups = [0, 1, 2].map(|index| create_group(index, steps[index], times[index]));
            let is_reordered = sort_family(&mut groups, &family, &InputConfig::default()).unwrap();
            assert_eq!(groups.map(|group| group[0].index), expected, "{steps:?}");
            assert_eq!(is_reordered, !expected.is_sorted());
        }
    }
}
