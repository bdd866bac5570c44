//! The `key=value` pairs in the comment of an XYZ frame or the title of a GRO frame.

use super::fields::{parse_number, to_integer};

/// The key-value pairs of a comment, in order.
pub struct CommentMetadata<'a>(Vec<(&'a str, &'a str)>);

impl<'a> CommentMetadata<'a> {
    /// Finds `key=value` and `key: value` among other words. A value may be in quotes or brackets.
    pub fn new(mut text: &'a str) -> Self {
        let mut pairs = Vec::new();
        while let Some((before, after)) = text.split_once(['=', ':']) {
            let key = before
                .trim_end()
                .rsplit([' ', '\t', ','])
                .next()
                .unwrap_or_default()
                .trim_matches('"');
            let (value, remainder) = split_value(after.trim_start());
            text = remainder;
            pairs.push((key, value));
        }
        Self(pairs)
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|pair| pair.0)
    }

    /// Returns the value of the first of `keys` that is present, ignoring case.
    pub fn get_value(&self, keys: &[&str]) -> Option<&'a str> {
        keys.iter()
            .find_map(|key| {
                self.0
                    .iter()
                    .find(|(candidate, _)| candidate.eq_ignore_ascii_case(key))
            })
            .map(|pair| pair.1)
    }

    /// Returns the entries of a list value, flattened.
    pub fn get_list(&self, key: &str) -> Option<Vec<&'a str>> {
        Some(
            self.get_value(&[key])?
                .split([' ', '\t', ',', '[', ']'])
                .filter(|entry| !entry.is_empty())
                .collect(),
        )
    }

    /// Parses the value of the first of `keys` as a finite number.
    pub fn parse_number(&self, keys: &[&str]) -> Option<f64> {
        parse_number(self.get_value(keys)?.as_bytes(), false).filter(|number| number.is_finite())
    }

    /// Parses the value of the first of `keys` as an integer step.
    pub fn parse_step(&self, keys: &[&str]) -> Option<i64> {
        self.parse_number(keys).and_then(to_integer)
    }
}

/// Splits `text` into its leading value and the remainder.
fn split_value(text: &str) -> (&str, &str) {
    let (open, close) = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => (None, quote),
        Some('{') => (Some('{'), '}'),
        Some('[') => (Some('['), ']'),
        _ => return text.split_once([' ', '\t', ',']).unwrap_or((text, "")),
    };
    let mut depth = 1;
    let mut is_escaped = false;
    for (index, character) in text.char_indices().skip(1) {
        if !is_escaped {
            depth += i32::from(Some(character) == open) - i32::from(character == close);
        }
        is_escaped = !is_escaped && character == '\\';
        if depth == 0 {
            return (&text[1..index], &text[index + 1..]);
        }
    }
    (&text[1..], "")
}
