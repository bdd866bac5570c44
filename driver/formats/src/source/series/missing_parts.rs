//! Finding the frames of a `dump.%` for which the file of some rank is missing.

use std::collections::HashSet;

use kohort_model::config::{FileRelation, InputConfig};
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, bail, ensure};

use super::input_file::{FileGroup, InputFile, collect_paths, count_atoms};
use crate::source::paths::split_numbers;
use crate::source::text;

const MISSING_PART_ADVICE: &str =
    "restore what is missing, or set `input.series = \"parts\"` to read the files as they are";
/// The atom count of a rank fluctuates by about its square root. A change up to this multiple of
/// that is still a fluctuation.
const FLUCTUATION_FACTOR: f64 = 3.0;
/// A deficit below this fraction of the absent ranks' atoms does not indicate a missing part.
const MIN_DEFICIT_FRACTION: f64 = 0.25;
/// The deficit from a missing part equals the absent ranks' atom count within this fraction.
const DEFICIT_TOLERANCE: f64 = 0.5;

enum GroupStatus {
    Unverified,
    /// The group has fewer files than its neighbour, but all of the atoms.
    Complete,
    /// With a description of what is missing.
    Incomplete(String),
}

impl GroupStatus {
    fn is_incomplete(&self) -> bool {
        matches!(self, Self::Incomplete(_))
    }
}

/// Returns the `groups` that lack no part, and warns of each of the others.
pub fn remove_incomplete<'a>(
    groups: Vec<FileGroup<'a>>,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Vec<FileGroup<'a>>> {
    if input.has_relation(FileRelation::Parts) {
        return Ok(groups);
    }
    let statuses = classify_groups(&groups)?;
    let nonempty_count = groups.iter().filter(|group| has_frame(group)).count();
    let mut checked_numberings = HashSet::new();
    let mut incomplete_count = 0;
    let mut complete_groups = Vec::new();
    for (group, status) in groups.into_iter().zip(statuses) {
        match status {
            GroupStatus::Unverified => check_numbering(&group, input, &mut checked_numberings)?,
            GroupStatus::Complete => {}
            GroupStatus::Incomplete(cause) => {
                let name = describe_group(&group);
                context.warn(format!("{name}: {cause}, so its frames are left out"));
                incomplete_count += 1;
                continue;
            }
        }
        complete_groups.push(group);
    }
    ensure!(
        2 * incomplete_count <= nonempty_count,
        "{incomplete_count} of {nonempty_count} sets of parts are incomplete; {MISSING_PART_ADVICE}"
    );
    Ok(complete_groups)
}

/// Determines the status of each group from the empty files, and from the nearest complete group on
/// either side.
fn classify_groups(groups: &[FileGroup]) -> Result<Vec<GroupStatus>> {
    let empty_files: Vec<_> = groups
        .iter()
        .flatten()
        .filter(|file| file.start.is_none())
        .collect();
    let mut statuses: Vec<_> = groups
        .iter()
        .map(|group| find_empty_part(group, &empty_files))
        .collect();
    compare_with_predecessors(groups.iter().zip(&mut statuses))?;
    compare_with_predecessors(groups.iter().zip(&mut statuses).rev())?;
    Ok(statuses)
}

/// Updates the status of each unverified group by comparing it with the last group before it that
/// is not incomplete.
fn compare_with_predecessors<'a>(
    groups: impl Iterator<Item = (&'a FileGroup<'a>, &'a mut GroupStatus)>,
) -> Result<()> {
    let mut reference = None;
    for (group, status) in groups.filter(|(group, _)| has_frame(group)) {
        if let Some(reference) = reference
            && matches!(status, GroupStatus::Unverified)
        {
            *status = compare_parts(group, reference)?;
        }
        if !status.is_incomplete() {
            reference = Some(group);
        }
    }
    Ok(())
}

fn has_frame(group: &FileGroup) -> bool {
    group[0].start.is_some()
}

fn describe_group(group: &FileGroup) -> String {
    text::describe_paths(&collect_paths(group))
}

/// Finds the index of the token of [`split_numbers`] that differs between the parts of `group`.
fn find_rank_token(group: &FileGroup) -> Option<usize> {
    let [first, second, ..] = &group[..] else {
        return None;
    };
    split_numbers(first.path)
        .zip(split_numbers(second.path))
        .position(|(a, b)| a != b)
}

fn get_token<'a>(file: &InputFile<'a>, index: usize) -> Option<&'a [u8]> {
    split_numbers(file.path).nth(index)
}

/// Searches `empty_files` for one whose name makes it a part of `group`.
fn find_empty_part(group: &FileGroup, empty_files: &[&InputFile]) -> GroupStatus {
    let Some(rank_token) = find_rank_token(group) else {
        return GroupStatus::Unverified;
    };
    let get_other_tokens = |file: &InputFile| -> Vec<Vec<u8>> {
        let others = split_numbers(file.path)
            .enumerate()
            .filter(|&(index, _)| index != rank_token);
        others.map(|(_, token)| token.to_vec()).collect()
    };
    let tokens = get_other_tokens(&group[0]);
    match empty_files
        .iter()
        .find(|file| get_other_tokens(file) == tokens)
    {
        Some(file) => {
            GroupStatus::Incomplete(format!("the part {} has no frame", file.path.display()))
        }
        None => GroupStatus::Unverified,
    }
}

/// Distinguishes a missing part from a restart on fewer ranks: only the former loses the atoms of
/// the absent ranks.
fn compare_parts(group: &FileGroup, reference: &FileGroup) -> Result<GroupStatus> {
    let rank_token = match find_rank_token(reference) {
        Some(rank_token) if group.len() < reference.len() => rank_token,
        _ => return Ok(GroupStatus::Unverified),
    };
    let ranks: HashSet<_> = group
        .iter()
        .map(|file| get_token(file, rank_token))
        .collect();
    let absent_files: Vec<_> = reference
        .iter()
        .filter(|file| !ranks.contains(&get_token(file, rank_token)))
        .copied()
        .collect();
    if absent_files.len() + group.len() != reference.len() {
        return Ok(GroupStatus::Unverified);
    }
    let reference_count = count_atoms(reference) as f64;
    let deficit = reference_count - count_atoms(group) as f64;
    let absent_count = count_atoms(&absent_files) as f64;
    if deficit == 0.0 {
        return Ok(GroupStatus::Complete);
    }
    if deficit < MIN_DEFICIT_FRACTION * absent_count {
        return Ok(GroupStatus::Unverified);
    }
    let tolerance =
        (DEFICIT_TOLERANCE * absent_count).max(FLUCTUATION_FACTOR * reference_count.sqrt());
    if (deficit - absent_count).abs() > tolerance {
        bail!(
            "{} has fewer parts and {deficit} fewer atoms than {}; {MISSING_PART_ADVICE}",
            describe_group(group),
            describe_group(reference)
        );
    }
    Ok(GroupStatus::Incomplete(format!(
        "it lacks {} of {} parts",
        absent_files.len(),
        reference.len()
    )))
}

/// Fails if the parts of `group` are not numbered from 0 without a gap, as LAMMPS numbers them,
/// unless the ids show that no atom is missing. Each numbering is checked once.
fn check_numbering(
    group: &FileGroup,
    input: &InputConfig,
    checked_numberings: &mut HashSet<Vec<u64>>,
) -> Result<()> {
    let Some(rank_token) = find_rank_token(group) else {
        return Ok(());
    };
    let parse_rank = |file| {
        str::from_utf8(get_token(file, rank_token)?)
            .ok()?
            .parse::<u64>()
            .ok()
    };
    let Some(ranks) = group.iter().map(parse_rank).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let present_ranks: HashSet<_> = ranks.iter().copied().collect();
    let Some(missing_rank) =
        (0..present_ranks.len() as u64).find(|rank| !present_ranks.contains(rank))
    else {
        return Ok(());
    };
    let paths = collect_paths(group);
    let is_new_numbering = checked_numberings.insert(ranks);
    if is_new_numbering && !text::has_all_ids(&paths, input) {
        bail!(
            "{}: there is no part {missing_rank}; {MISSING_PART_ADVICE}",
            text::describe_paths(&paths)
        );
    }
    Ok(())
}
