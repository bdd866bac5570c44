//! Detection of whether dumps that start at the same step are parts of one frame or separate
//! frames.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kohort_model::config::{FileRelation, InputConfig};
use kohort_model::frame::InputCell;
use kohort_model::{Result, bail};

use super::fields::is_row;
use super::format::TextHeader;
use super::layout::ColumnLayout;
use super::open::open_for_inspection;
use super::parallel_scan;

/// The number of atoms of each file that are searched for in the others.
const PROBE_ATOM_COUNT: usize = 16;
/// Atoms leave a rank's subdomain by up to the neighbour skin, so its extent overlaps the next by
/// up to this fraction.
const MAX_SUBDOMAIN_OVERLAP: f64 = 0.25;
/// Two frames of one system have at least this fraction of their extent in common.
const MIN_FRAME_OVERLAP: f64 = 0.7;

/// The bits that identify an atom within its frame: its id, or else its position.
type AtomIdentity = [Option<u64>; 3];

/// The properties by which the frames of two dumps are compared.
#[derive(Default)]
struct DumpSummary {
    cell: Option<InputCell>,
    has_ids: bool,
    /// The probe atoms that the frame contains.
    probes: Vec<AtomIdentity>,
    /// Only without ids.
    bounds: AtomBounds,
}

/// A number of atoms and their bounding box.
#[derive(Clone, Copy)]
struct AtomBounds {
    atom_count: u64,
    low: [f64; 3],
    high: [f64; 3],
}

impl Default for AtomBounds {
    fn default() -> Self {
        Self {
            atom_count: 0,
            low: [f64::INFINITY; 3],
            high: [f64::NEG_INFINITY; 3],
        }
    }
}

impl AtomBounds {
    fn merge(self, other: Self) -> Self {
        Self {
            atom_count: self.atom_count + other.atom_count,
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    fn measure_length(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    /// The length that both cover on `axis`; negative if there is a gap.
    fn measure_overlap(&self, other: &Self, axis: usize) -> f64 {
        self.high[axis].min(other.high[axis]) - self.low[axis].max(other.low[axis])
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        let is_separated = |axis| {
            let min_length = self.measure_length(axis).min(other.measure_length(axis));
            self.measure_overlap(other, axis) < MAX_SUBDOMAIN_OVERLAP * min_length
        };
        self.atom_count == 0 || other.atom_count == 0 || (0..3).any(is_separated)
    }

    fn coincides(&self, other: &Self) -> bool {
        let union = self.merge(*other);
        let is_shared = |axis| {
            self.measure_overlap(other, axis) >= MIN_FRAME_OVERLAP * union.measure_length(axis)
        };
        self.atom_count == other.atom_count && (0..3).all(is_shared)
    }
}

/// Divides dumps that start at one step into ranges, each of which holds the parts of one frame.
pub fn split_into_frames(paths: &[PathBuf], input: &InputConfig) -> Result<Vec<Range<usize>>> {
    // Empty frames show nothing, so the first in which two files have atoms is examined.
    let mut populated: Vec<_> = paths
        .iter()
        .filter_map(|path| count_empty_frames(path, input))
        .collect();
    populated.sort_unstable();
    let frame = populated.get(1).copied().unwrap_or_default();

    let mut probes = HashSet::new();
    for path in paths {
        visit_rows(path, frame, input, PROBE_ATOM_COUNT, |row, layout| {
            probes.insert(identify_atom(row, layout));
        });
    }
    let summaries: Vec<_> = paths
        .iter()
        .map(|path| summarize_frame(path, frame, input, &probes))
        .collect();
    let mut frames = Vec::new();
    for range in split_at_repeated_atoms(&summaries) {
        if summaries[range.clone()]
            .iter()
            .all(|summary| summary.has_ids)
        {
            frames.push(range);
        } else {
            frames.extend(split_by_region(paths, &summaries, range, input)?);
        }
    }
    Ok(frames)
}

/// Whether the first frames of these dumps have ids, and none that exceeds their total number of
/// atoms.
pub fn has_all_ids(paths: &[PathBuf], input: &InputConfig) -> bool {
    let mut atom_count = 0.0;
    let mut max_id = 0.0_f64;
    for path in paths {
        visit_rows(path, 0, input, usize::MAX, |row, layout| {
            atom_count += 1.0;
            max_id = max_id.max(
                layout
                    .parse_column(row, layout.find_column(&["id"]))
                    .unwrap_or(f64::INFINITY),
            );
        });
    }
    max_id <= atom_count
}

/// Starts a range wherever the cell changes or an atom comes again, as it does after a restart.
fn split_at_repeated_atoms(summaries: &[DumpSummary]) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    let mut seen = HashSet::<AtomIdentity>::new();
    for (index, summary) in summaries.iter().enumerate() {
        let previous_cell = index
            .checked_sub(1)
            .and_then(|previous| summaries[previous].cell);
        let has_other_cell = previous_cell
            .zip(summary.cell)
            .is_some_and(|(previous, cell)| previous != cell);
        if has_other_cell || summary.probes.iter().any(|atom| seen.contains(atom)) {
            starts.push(index);
            seen.clear();
        }
        seen.extend(&summary.probes);
    }
    to_ranges(starts, summaries.len())
}

/// Divides a `range` of dumps without ids. Ranks hold disjoint subdomains, whereas frames fill the
/// same region.
fn split_by_region(
    paths: &[PathBuf],
    summaries: &[DumpSummary],
    range: Range<usize>,
    input: &InputConfig,
) -> Result<Vec<Range<usize>>> {
    let mut starts = vec![range.start];
    for index in range.clone() {
        let earlier = &summaries[starts[starts.len() - 1]..index];
        if !earlier
            .iter()
            .all(|summary| summary.bounds.is_disjoint(&summaries[index].bounds))
        {
            starts.push(index);
        }
    }
    let frames = to_ranges(starts, range.end);
    let merge_regions = |frame: &Range<usize>| {
        summaries[frame.clone()]
            .iter()
            .map(|summary| summary.bounds)
            .fold(AtomBounds::default(), AtomBounds::merge)
    };
    let first_region = merge_regions(&frames[0]);
    let are_frames = frames[1..]
        .iter()
        .all(|frame| merge_regions(frame).coincides(&first_region));
    let has_subdomains = frames.len() < range.len();
    if input.has_relation(FileRelation::Parts) && !(are_frames && has_subdomains) {
        return Ok(vec![range]);
    }
    if !are_frames && input.series.is_none() {
        bail!(
            "{} and {} start at the same step and have no ids; set `input.series = \"parts\"` if \
             they hold different atoms of one frame, or `\"stages\"` if each holds its own frames",
            paths[range.start].display(),
            paths[frames[1].start].display()
        );
    }
    Ok(frames)
}

fn to_ranges(mut starts: Vec<usize>, end: usize) -> Vec<Range<usize>> {
    starts.push(end);
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn summarize_frame(
    path: &Path,
    frame: usize,
    input: &InputConfig,
    probes: &HashSet<AtomIdentity>,
) -> DumpSummary {
    let mut summary = DumpSummary::default();
    let text_header = visit_rows(path, frame, input, usize::MAX, |row, layout| {
        let atom = identify_atom(row, layout);
        summary.probes.extend(probes.get(&atom));
        // Only a position has a second component.
        if atom[1].is_some() {
            let position = atom.map(|bits| bits.map_or(0.0, f64::from_bits));
            summary.bounds = summary.bounds.merge(AtomBounds {
                atom_count: 1,
                low: position,
                high: position,
            });
        }
    });
    summary.has_ids = text_header
        .as_ref()
        .is_none_or(|text_header| text_header.layout.find_column(&["id"]).is_some());
    summary.cell = text_header.and_then(|text_header| text_header.header.cell);
    summary
}

fn identify_atom(row: &[u8], layout: &ColumnLayout) -> AtomIdentity {
    let columns = layout
        .find_column(&["id"])
        .map_or(layout.position, |id| [Some(id), None, None]);
    columns.map(|column| layout.parse_column(row, column).map(f64::to_bits))
}

/// The number of frames before the first that has atoms, if there is one.
fn count_empty_frames(path: &Path, input: &InputConfig) -> Option<usize> {
    let (mut lines, mut format) = open_for_inspection(path, input)?;
    std::iter::from_fn(|| format.read_header(&mut lines).ok()?)
        .position(|text_header| text_header.header.atom_count > 0)
}

/// Calls `visit` for up to `max_rows` rows of a `frame`, and returns its header. Any error in
/// the file is reported when it is read.
fn visit_rows(
    path: &Path,
    frame: usize,
    input: &InputConfig,
    max_rows: usize,
    mut visit: impl FnMut(&[u8], &ColumnLayout),
) -> Option<TextHeader> {
    let (mut lines, mut format) = open_for_inspection(path, input)?;
    for _ in 0..frame {
        let TextHeader {
            layout,
            mut row_limit,
            ..
        } = format.read_header(&mut lines).ok()??;
        parallel_scan::skip_rows(&mut lines, &mut row_limit, &layout).ok()?;
    }
    let mut text_header = format.read_header(&mut lines).ok()??;
    let mut remaining = max_rows;
    while remaining > 0
        && let Ok(Some(block)) = text_header
            .row_limit
            .read_block(&mut lines, &text_header.layout)
    {
        for row in block
            .text
            .split(|&byte| byte == b'\n')
            .filter(|line| is_row(line))
            .take(remaining)
        {
            visit(row, &text_header.layout);
            remaining -= 1;
        }
    }
    Some(text_header)
}
