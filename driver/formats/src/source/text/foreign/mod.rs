//! Formats that Kohort does not read as a trajectory. They are recognised so that an error can name
//! them, and so that none is misread as a table.

mod advice;
mod first_lines;
mod signatures;
mod text_formats;

pub(super) use self::signatures::reject_signature;
pub(super) use self::text_formats::reject_text;
