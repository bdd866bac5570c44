//! Comments that start a frame of a table, such as `# step 100` or `# t = 0.5`.

use super::fields::{is_row, parse_number, to_integer};

/// The step and time that a comment states.
#[derive(Clone, Copy, Default)]
pub struct FrameMarker {
    pub step: Option<i64>,
    pub time: Option<f64>,
}

impl FrameMarker {
    /// Parses `line`, if it is a comment in which a frame, step or time is followed by a number.
    #[cold]
    pub fn parse(line: &[u8]) -> Option<Self> {
        if is_row(line) {
            return None;
        }
        let words = line.split(|byte| byte.is_ascii_whitespace() || b"#=:,;".contains(byte));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let find_value = |keys: &[&str]| {
            let has_key = |pair: &&[&[u8]]| {
                keys.iter()
                    .any(|key| pair[0].eq_ignore_ascii_case(key.as_bytes()))
            };
            words
                .windows(2)
                .filter(has_key)
                .find_map(|pair| parse_number(pair[1], false).filter(|value| value.is_finite()))
        };
        let step = find_value(&["step", "timestep"])
            .or_else(|| find_value(&["frame", "snapshot", "iteration"]));
        let step = step.and_then(to_integer);
        // A time of day, as in an export's date, is no simulation time.
        let has_clock = line
            .windows(3)
            .any(|text| matches!(text, [b'0'..=b'9', b':', b'0'..=b'9']));
        let time = if has_clock {
            None
        } else {
            find_value(&["time", "t"])
        };
        (step.is_some() || time.is_some()).then_some(Self { step, time })
    }
}
