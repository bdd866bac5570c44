//! Tests on the first lines of a text file.

/// The number of lines by which a format is recognised.
const MAX_LINE_COUNT: usize = 100;

/// The first lines of a file, without trailing white space.
pub struct FirstLines {
    lines: Vec<String>,
}

impl FirstLines {
    pub fn new(lines: &[&[u8]]) -> Self {
        let lines = lines
            .iter()
            .take(MAX_LINE_COUNT)
            .map(|line| String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
            .collect();
        Self { lines }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(String::as_str)
    }

    /// The line at `index`; empty past the end.
    pub fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", String::as_str)
    }

    /// The words of the line at `index`.
    pub fn words(&self, index: usize) -> Vec<&str> {
        self.line(index).split_whitespace().collect()
    }

    pub fn first_starts_with(&self, prefix: &str) -> bool {
        self.line(0).starts_with(prefix)
    }

    /// Whether any line starts with `prefix`, after its indentation.
    pub fn any_starts_with(&self, prefix: &str) -> bool {
        self.iter()
            .any(|line| line.trim_start().starts_with(prefix))
    }

    /// Whether any line ends with `suffix`, before its comment.
    pub fn any_ends_with(&self, suffix: &str) -> bool {
        self.iter().any(|line| {
            let content = line.split('#').next().unwrap_or_default();
            content.trim_end().ends_with(suffix)
        })
    }

    /// Whether the lines from index `first` on consist of `counts` numbers each.
    pub fn has_number_counts(&self, first: usize, counts: &[usize]) -> bool {
        counts.iter().zip(first..).all(|(&count, index)| {
            let words = self.words(index);
            words.len() == count && words.iter().all(|word| is_number(word))
        })
    }
}

pub fn is_number(word: &str) -> bool {
    word.parse::<f64>().is_ok()
}

pub fn is_integer(word: &str) -> bool {
    word.parse::<i64>().is_ok()
}
