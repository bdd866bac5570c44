//! Choosing the reader for a point cloud.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use kohort_model::{Context, Result, bail, ensure};

use super::items::{ItemVisitor, ReadOptions};
use super::{las, obj, off, ply, trajectory};
use crate::files::get_lowercase_extension;

const READ_BUFFER_BYTES: usize = 1 << 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The reader of a format with a single frame.
type CloudReader = fn(BufReader<File>, &ReadOptions, &mut ItemVisitor) -> Result<()>;

/// Calls `visit` with each item of a file, in order.
///
/// PLY and LAS are detected by their content or extension, and OBJ and OFF by their extension. Any
/// other file is read as a table or a trajectory.
pub fn read_file(path: &Path, options: &ReadOptions, visit: &mut ItemVisitor) -> Result<()> {
    let file = open_file(path).with_context(|| path.display())?;
    let reader = select_reader(file.buffer(), path).with_context(|| path.display())?;
    let Some(read_items) = reader else {
        return trajectory::read_points(path, options, visit);
    };
    ensure!(
        matches!(options.frame, 0 | -1),
        "{}: it has one frame, so there is no frame {}",
        path.display(),
        options.frame
    );
    read_items(file, options, visit).with_context(|| path.display())
}

/// Opens a file, fills its buffer, and skips any byte order mark.
fn open_file(path: &Path) -> Result<BufReader<File>> {
    let mut file = BufReader::with_capacity(READ_BUFFER_BYTES, File::open(path)?);
    let prefix = file.fill_buf()?;
    if prefix.starts_with(BYTE_ORDER_MARK) {
        file.consume(BYTE_ORDER_MARK.len());
    }
    Ok(file)
}

/// Selects the reader for a file that starts with `prefix`; `None` for a table or a trajectory.
fn select_reader(prefix: &[u8], path: &Path) -> Result<Option<CloudReader>> {
    let extension = get_lowercase_extension(path);
    match (prefix, extension.as_str()) {
        ([b'p', b'l', b'y', b'\r' | b'\n', ..], _) | (_, "ply") => Ok(Some(ply::read_items)),
        ([b'L', b'A', b'S', b'F', ..], _) | (_, "las" | "laz") => Ok(Some(las::read_points)),
        (_, "obj") => Ok(Some(obj::read_items)),
        (_, "off") => Ok(Some(off::read_items)),
        (_, "stl") => bail!("STL is written but not read; use PLY, OBJ or OFF"),
        _ => Ok(None),
    }
}
