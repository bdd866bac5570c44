//! What the first lines of an XYZ file show of the program that wrote it, and so of the meaning of
//! its numbers.

use std::collections::HashSet;
use std::path::Path;

use kohort_model::{Result, bail, ensure};

use super::comment_metadata::CommentMetadata;
use super::fields::{Separator, is_count, is_row};

/// Whether a frame with this `comment` names its columns.
pub fn is_extended(comment: &[u8]) -> bool {
    CommentMetadata::new(&String::from_utf8_lossy(comment))
        .get_value(&["Properties"])
        .is_some()
}

/// Fails if the first frame of a plain XYZ file has an id or a type where x belongs.
pub fn check_plain_columns(head: &[&[u8]]) -> Result<()> {
    /// With fewer rows, integer coordinates are as likely to be chance.
    const MIN_ROWS: usize = 3;
    let first = head
        .iter()
        .position(|line| is_row(line))
        .unwrap_or_default();
    let [_, comment, lines @ ..] = &head[first..] else {
        return Ok(());
    };
    if is_extended(comment) {
        return Ok(());
    }
    let rows = lines
        .iter()
        .filter(|line| is_row(line))
        .take_while(|line| !is_count(line));
    let rows: Vec<Vec<_>> = rows
        .map(|row| Separator::Whitespace.split_fields(row).collect())
        .collect();
    if rows.len() < MIN_ROWS {
        return Ok(());
    }
    let column_count = rows[0].len();
    let get_fields = |column: usize| rows.iter().filter_map(move |row| row.get(column).copied());
    let is_integer = |&column: &usize| get_fields(column).all(is_count);
    let integer_count = (1..column_count).take_while(is_integer).count();
    // Three integers after a label are a lattice site, unless the label is an id.
    let has_ids = is_integer(&0) && get_fields(0).collect::<HashSet<_>>().len() == rows.len();
    let is_shifted =
        integer_count > 0 && column_count > integer_count + 3 && (integer_count < 3 || has_ids);
    ensure!(
        !is_shifted,
        "line {}: column 2 could be x, or an id or a type; name the columns in each comment \
         line, as in `Properties=id:I:1:type:I:1:pos:R:3`",
        first + 3
    );
    Ok(())
}

/// Fails if a frame holds other vectors than positions. i-PI states that in the `comment`, and
/// CP2K only in the file's name.
pub fn check_quantity(path: &Path, comment: &str, metadata: &CommentMetadata) -> Result<()> {
    const QUANTITIES: [(&str, &str, &str); 3] = [
        ("velocities", " velocities{", "-vel-"),
        ("forces", " forces{", "-frc-"),
        ("momenta", " momenta{", "-mom-"),
    ];
    let is_from_cp2k = metadata.keys().next() == Some("i") && metadata.get_value(&["E"]).is_some();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    for (quantity, in_comment, in_name) in QUANTITIES {
        if comment.contains(in_comment)
            || is_from_cp2k && name.contains(in_name) && !name.contains("-pos-")
        {
            bail!("this file holds {quantity}, not positions; leave it out of the input");
        }
    }
    Ok(())
}

/// Whether a comment has the keys, in their order and case, of GPUMD's trajectories or of its
/// restart file.
pub fn is_from_gpumd(metadata: &CommentMetadata) -> bool {
    const RESTART_PROPERTIES: &str = "species:S:1:pos:R:3:mass:R:1:vel:R:3";
    match metadata.keys().collect::<Vec<_>>()[..] {
        ["Time", "pbc", "Lattice", "energy", "virial", ..] => true,
        ["pbc", "Lattice", "Properties"] => metadata
            .get_value(&["Properties"])
            .is_some_and(|properties| properties.starts_with(RESTART_PROPERTIES)),
        _ => false,
    }
}
