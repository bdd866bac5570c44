//! Estimation of the maximum atom count of a run whose first frame is small.

use kohort_model::Result;

use super::fields::{is_count, is_row};
use super::lammps::is_item;
use super::lines::LineReader;

/// The atom count at which the default map reaches its maximum size.
pub const SATURATION_ATOM_COUNT: u64 = 100_000;
/// The size of the sample at each end of a file. A frame that fills it exceeds
/// [`SATURATION_ATOM_COUNT`].
const WINDOW_BYTES: u64 = 1 << 23;

/// Returns the atom count for which to size the map. Small fluctuations are ignored, so that the
/// size does not depend on the length of the run.
pub fn estimate_atom_count(first_count: u64, later_count: u64) -> u64 {
    if later_count > 2 * first_count + 2 {
        later_count
    } else {
        first_count
    }
}

/// Estimates the maximum atom count of the frames near the start of `lines` and, if it is seekable,
/// near its end.
pub fn sample_max_atom_count(mut lines: LineReader) -> Result<u64> {
    let mut max_count = count_max_consecutive_rows(&mut lines)?;
    if let Some((_, len)) = lines
        .file()
        .filter(|&(_, len)| len > lines.position().offset)
    {
        lines.seek_near(len.saturating_sub(WINDOW_BYTES))?;
        max_count = max_count.max(count_max_consecutive_rows(&mut lines)?);
    }
    Ok(max_count)
}

/// Counts the maximum number of consecutive rows in a window. Every header has a line that is only
/// a count.
fn count_max_consecutive_rows(lines: &mut LineReader) -> Result<u64> {
    let end = lines.position().offset + WINDOW_BYTES;
    let mut row_count = 0;
    let mut max_row_count = 0;
    while lines.position().offset < end {
        let Some(line) = lines.read_line()? else {
            break;
        };
        row_count = if is_count(line.text) || is_item(line.text) {
            0
        } else {
            row_count + u64::from(is_row(line.text))
        };
        max_row_count = max_row_count.max(row_count);
    }
    Ok(max_row_count)
}
