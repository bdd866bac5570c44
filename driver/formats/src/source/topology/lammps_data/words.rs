//! The words and numbers on a line of a data file.

use std::str::FromStr;

use kohort_model::{Context, Result};

/// Returns the words of `line` before any comment.
pub fn split_words(line: &str) -> Vec<&str> {
    let content = line.split('#').next().unwrap_or_default();
    content.split_whitespace().collect()
}

pub fn parse_number<T: FromStr>(word: &str) -> Result<T> {
    word.parse()
        .ok()
        .with_context(|| format!("`{word}` is not the number that belongs here"))
}
