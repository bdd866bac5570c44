//! `input.frames`, a Python slice.

use std::fmt;
use std::num::ParseIntError;

use serde::{Deserialize, Serialize};

/// `start:stop:step`. Negative bounds count from the end of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FrameSlice {
    start: Option<i64>,
    stop: Option<i64>,
    step: Option<u64>,
}

impl FrameSlice {
    /// Whether a bound is negative, so that the number of frames must be known.
    pub fn counts_from_end(&self) -> bool {
        [self.start, self.stop]
            .iter()
            .flatten()
            .any(|&bound| bound < 0)
    }

    /// Iterates over the selected indices among `frame_count` frames, in ascending order.
    ///
    /// `frame_count` may be `u64::MAX` unless [`Self::counts_from_end`].
    pub fn resolve_indices(&self, frame_count: u64) -> impl Iterator<Item = u64> + Clone + use<> {
        let resolve_bound = |bound: i64| {
            if bound < 0 {
                frame_count.saturating_add_signed(bound)
            } else {
                frame_count.min(bound as u64)
            }
        };
        let start = self.start.map_or(0, resolve_bound);
        let stop = self.stop.map_or(frame_count, resolve_bound);
        (start..stop).step_by(self.step.unwrap_or(1) as usize)
    }
}

fn parse_optional_integer(text: &str) -> Result<Option<i64>, ParseIntError> {
    match text.trim() {
        "" => Ok(None),
        digits => digits.parse().map(Some),
    }
}

impl TryFrom<String> for FrameSlice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let numbers: Result<Vec<_>, _> = text.split(':').map(parse_optional_integer).collect();
        let [start, stop, step] = match numbers.as_deref() {
            Ok(&[start, stop]) => [start, stop, None],
            Ok(&[start, stop, step]) => [start, stop, step],
            _ => {
                return Err(format!(
                    "`{text}` is not \"start:stop:step\"; for example \"10:\", \"::5\" or \"3:4\""
                ));
            }
        };
        if step.is_some_and(|step| step < 1) {
            return Err(format!(
                "the step of `{text}` must be at least 1, since frames are read forward"
            ));
        }
        Ok(Self {
            start,
            stop,
            step: step.map(|step| step as u64),
        })
    }
}

impl fmt::Display for FrameSlice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, stop] = [self.start, self.stop]
            .map(|bound| bound.map(|bound| bound.to_string()).unwrap_or_default());
        write!(formatter, "{start}:{stop}:{}", self.step.unwrap_or(1))
    }
}

impl From<FrameSlice> for String {
    fn from(frames: FrameSlice) -> Self {
        frames.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_select_the_same_indices_as_python() {
        let cases: [(&str, &[u64]); 6] = [
            (":", &[0, 1, 2, 3, 4]),
            ("1:4", &[1, 2, 3]),
            (" 1 : 99 : 3 ", &[1, 4]),
            ("-2:", &[3, 4]),
            ("-99:-4", &[0]),
            ("4:2", &[]),
        ];
        for (text, expected) in cases {
            let slice = FrameSlice::try_from(text.to_owned()).unwrap();
            assert_eq!(Vec::from_iter(slice.resolve_indices(5)), expected, "{text}");
        }
    }

    #[test]
    fn invalid_slices_are_rejected() {
        for text in ["3", "1:2:3:4", "a:", "::0", "::-1", "1.5:"] {
            assert!(FrameSlice::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
