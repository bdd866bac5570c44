//! Lines of words with `#` comments, as in OBJ and OFF.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::iter::Peekable;
use std::ops::ControlFlow;
use std::str::{FromStr, SplitWhitespace};

use kohort_model::{Context, Result, bail};

use super::items::{CloudItem, DEFAULT_WEIGHT, ReadOptions};

/// The maximum length of a word in an error message.
const MAX_QUOTED_CHARS: usize = 40;

pub(super) type Words<'a> = Peekable<SplitWhitespace<'a>>;

/// Fails if `options` has a weight column, since OBJ and OFF have no named columns.
pub(super) fn reject_weight_column(options: &ReadOptions) -> Result<()> {
    match &options.weight_column {
        Some(name) => bail!("its points have no `{name}`; weights need PLY, LAS or a table"),
        None => Ok(()),
    }
}

/// Calls `visit` with the words of each non-empty line, until it breaks.
pub(super) fn for_each_line(
    mut file: BufReader<File>,
    mut visit: impl FnMut(Words) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let terminator = detect_line_terminator(file.fill_buf()?);
    let mut line = Vec::new();
    for line_number in 1_u64.. {
        line.clear();
        let byte_count = file.read_until(terminator, &mut line)?;
        if byte_count == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&line);
        let content = text.split('#').next().unwrap_or_default();
        let mut words = content.split_whitespace().peekable();
        if words.peek().is_none() {
            continue;
        }
        let flow = visit(words).with_context(|| format!("line {line_number}"))?;
        if flow.is_break() {
            break;
        }
    }
    Ok(())
}

/// Old Macintosh programs end each line with a carriage return alone.
fn detect_line_terminator(prefix: &[u8]) -> u8 {
    if prefix.contains(&b'\r') && !prefix.contains(&b'\n') {
        b'\r'
    } else {
        b'\n'
    }
}

/// Parses `word`. An error names the expected quantity by its `description`.
pub(super) fn parse_number<T: FromStr>(word: Option<&str>, description: &str) -> Result<T> {
    let word = word.with_context(|| format!("{description} is missing"))?;
    word.parse().ok().with_context(|| {
        let escaped_word = word.escape_debug().to_string();
        format!("`{escaped_word:.MAX_QUOTED_CHARS$}` is not {description}")
    })
}

/// Parses the next three `words` as a point.
pub(super) fn parse_point(words: &mut Words) -> Result<CloudItem<'static>> {
    let mut position = [0.0; 3];
    for coordinate in &mut position {
        *coordinate = parse_number(words.next(), "a coordinate")?;
    }
    Ok(CloudItem::Point(position, DEFAULT_WEIGHT))
}
