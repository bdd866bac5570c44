//! Numbers, tables and shell words as text for people.

use std::ops::Range;

use kohort_analysis::EventCounts;

/// Numbers whose magnitude is outside this range are written with an exponent.
const FIXED_NOTATION_RANGE: Range<f64> = 1e-3..1e7;

/// Labelled rows, which are displayed in two aligned columns.
#[derive(Default)]
pub struct TextTable {
    rows: Vec<(&'static str, String)>,
}

impl TextTable {
    pub fn add_row(&mut self, label: &'static str, text: impl Into<String>) {
        self.rows.push((label, text.into()));
    }

    /// Adds a row for the outliers and one for the relocations, as far as they are known.
    pub fn add_event_rows(&mut self, counts: &EventCounts) {
        match counts.max_outlier_count {
            None => {}
            Some(0) => self.add_row("outliers", "none"),
            Some(count) => {
                let text = format!("up to {} in a frame", format_thousands(count));
                self.add_row("outliers", text);
            }
        }
        if let Some(count) = counts.relocation_count {
            let text = format!("{} in all frames", format_thousands(count));
            self.add_row("relocations", text);
        }
    }

    /// Formats the rows, without a final newline.
    pub fn format_rows(&self) -> String {
        let label_lengths = self.rows.iter().map(|(label, _)| label.len());
        let width = label_lengths.max().unwrap_or_default();
        let lines: Vec<_> = self
            .rows
            .iter()
            .map(|(label, text)| format!("  {label:width$}  {text}"))
            .collect();
        lines.join("\n")
    }
}

/// Quotes `word`, so that a shell passes it unchanged and no command takes it for an option.
pub fn quote_shell_word(word: &str) -> String {
    let prefix = if word.starts_with('-') { "./" } else { "" };
    let word = format!("{prefix}{word}");
    shlex::try_quote(&word).unwrap_or_default().into()
}

/// Formats a lattice as `1,000 (10×10×10)`.
pub fn format_lattice([nx, ny, nz]: [u32; 3]) -> String {
    let neuron_count = format_thousands(u64::from(nx * ny * nz));
    format!("{neuron_count} ({nx}×{ny}×{nz})")
}

/// Formats a range as `5 to 7`, or as `5` if its limits are equal.
pub fn format_count_range(min: u64, max: u64) -> String {
    if min == max {
        format_thousands(max)
    } else {
        format!("{} to {}", format_thousands(min), format_thousands(max))
    }
}

/// Formats a count as `1,234,567`.
pub fn format_thousands(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Formats a count as `1 rank` or `2 ranks`.
pub fn format_count(count: usize, noun: &str) -> String {
    let plural_suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_suffix}")
}

/// Formats `value` with at most five significant digits.
pub fn format_number(value: f64) -> String {
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if rounded == 0.0 || FIXED_NOTATION_RANGE.contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// Formats a duration in microseconds, milliseconds or seconds.
pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", 1e6 * seconds),
        ..1.0 => format!("{:.1} ms", 1e3 * seconds),
        _ => format!("{seconds:.2} s"),
    }
}
