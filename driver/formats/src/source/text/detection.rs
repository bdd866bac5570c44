//! Detection of the format of a text file from its first lines.

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Result, bail, ensure};

use super::fields::{is_count, is_row};
use super::format::TextFormat;
use super::gro::{self, GroFormat};
use super::input::TextInput;
use super::lammps::{self, DumpFormat};
use super::lines::LineReader;
use super::table::TableFormat;
use super::xyz::{self, XyzFormat};
use super::{foreign, xyz_origin};
use crate::source::traits::SegmentPosition;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The length of the prefix that is searched for binary data.
const SIGNATURE_BYTES: usize = 256;
const UNKNOWN_FORMAT_MESSAGE: &str = "this is no trajectory that Kohort reads";
const UNSUPPORTED_LIVE_MESSAGE: &str = "only a LAMMPS text dump or an XYZ file can be followed \
                                        or read from a pipe, and this is neither";

/// Returns a reader at the first frame of `text_input`, and the format. Collective.
pub fn open_at_first_frame(
    text_input: &TextInput,
    position: SegmentPosition,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<(LineReader, Box<dyn TextFormat>)> {
    let mut lines = text_input.open_lines(context)?;
    loop {
        let format = detect_format(&mut lines, text_input, input);
        if let Some(format) = context.communicator.propagate_error(format)? {
            return Ok((lines, format));
        }
        if !text_input.wait_for_growth(&mut lines, context)? {
            // A run that writes one file per step can be killed just after creating one. Any format
            // then finds no frame.
            ensure!(position == SegmentPosition::Interior, "it is empty");
            context.warn(format!("{} is empty", text_input.path.display()));
            return Ok((lines, Box::new(DumpFormat::default())));
        }
    }
}

/// Detects the format and advances `lines` to the first frame. Returns `None` if there is no row.
fn detect_format(
    lines: &mut LineReader,
    text_input: &TextInput,
    input: &InputConfig,
) -> Result<Option<Box<dyn TextFormat>>> {
    while lines.buffered().len() < BYTE_ORDER_MARK.len() && lines.fill_buffer()? {}
    if lines.buffered().starts_with(BYTE_ORDER_MARK) {
        lines.consume(BYTE_ORDER_MARK.len(), 0);
    }
    let prefix = &lines.buffered()[..lines.buffered().len().min(SIGNATURE_BYTES)];
    foreign::reject_signature(prefix)?;
    if prefix.contains(&0) || prefix.starts_with(b"\x89HDF") {
        ensure!(!text_input.is_live(), "{UNSUPPORTED_LIVE_MESSAGE}");
        bail!(
            "{UNKNOWN_FORMAT_MESSAGE}: it is binary data of another kind. Only text may be \
             compressed, by gzip, zstd or bzip2"
        );
    }
    if text_input.is_live() {
        detect_live_format(lines, text_input, input)
    } else {
        detect_stored_format(lines, text_input, input)
    }
}

/// Detects the format from the first row only, since reading more could block.
fn detect_live_format(
    lines: &mut LineReader,
    text_input: &TextInput,
    input: &InputConfig,
) -> Result<Option<Box<dyn TextFormat>>> {
    Ok(match lines.peek_row()? {
        None => None,
        Some(row) if lammps::is_item(row.text) => Some(Box::new(DumpFormat::new(input))),
        Some(row) if is_count(row.text) => Some(Box::new(XyzFormat::new(input, &text_input.path))),
        Some(_) => bail!("{UNSUPPORTED_LIVE_MESSAGE}"),
    })
}

/// Detects the format from the first block of lines.
fn detect_stored_format(
    lines: &mut LineReader,
    text_input: &TextInput,
    input: &InputConfig,
) -> Result<Option<Box<dyn TextFormat>>> {
    while !lines.buffered().split(|&byte| byte == b'\n').any(is_row) && lines.fill_buffer()? {}
    let mut head: Vec<_> = lines
        .buffered()
        .split_inclusive(|&byte| byte == b'\n')
        .collect();
    if let [only_line] = head[..] {
        ensure!(
            !only_line.trim_ascii().contains(&b'\r'),
            "its lines end with CR alone; save it with LF or CRLF"
        );
    } else if lines.is_buffer_full() {
        head.pop_if(|last| !last.ends_with(b"\n"));
    }
    if !head.iter().any(|line| is_row(line)) {
        return Ok(None);
    }
    let first_item = head.iter().position(|line| lammps::is_item(line));
    let (format, first_line): (Box<dyn TextFormat>, _) = if let Some(first_item) = first_item {
        (Box::new(DumpFormat::new(input)), first_item)
    } else if gro::matches_head(&head) {
        (Box::new(GroFormat::default()), 0)
    } else if let Err(error) = foreign::reject_text(&head) {
        return Err(error);
    } else if xyz::matches_head(&head) {
        xyz_origin::check_plain_columns(&head)?;
        (Box::new(XyzFormat::new(input, &text_input.path)), 0)
    } else if let Some((table, first_line)) = TableFormat::detect(&head, text_input.purpose)? {
        (Box::new(table), first_line)
    } else {
        bail!(
            "{UNKNOWN_FORMAT_MESSAGE}; a table of points needs columns named x and y, or rows that \
             start with those numbers"
        );
    };
    let skipped_bytes = head[..first_line].iter().map(|line| line.len()).sum();
    lines.consume(skipped_bytes, first_line as u64);
    Ok(Some(format))
}
