//! `run.wall_time`

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The suffix of each unit and its seconds, from the largest.
const UNITS: [(char, f64); 4] = [('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
/// About 30 years. A longer duration could overflow the clock.
pub(super) const MAX_SECONDS: f64 = 1e9;

/// A duration: seconds, a number with `s`, `m`, `h` or `d`, or `[D-]HH:MM:SS`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RawWallTime", into = "f64")]
pub struct WallTime(pub Duration);

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected seconds, or a time in quotes such as \"23:30:00\""
)]
enum RawWallTime {
    Seconds(f64),
    Text(String),
}

fn parse_seconds(text: &str) -> Option<f64> {
    let fields: Vec<_> = text.split(['-', ':']).collect();
    if let [field] = fields[..] {
        let suffixed = UNITS
            .iter()
            .find_map(|&(suffix, seconds)| Some((field.strip_suffix(suffix)?, seconds)));
        let (number, unit_seconds) = suffixed.unwrap_or((field, 1.0));
        return Some(number.trim().parse::<f64>().ok()? * unit_seconds);
    }
    // Two fields are hours and minutes to some batch systems, and minutes and seconds to others.
    if text.matches(':').count() != 2 || fields.len() > UNITS.len() {
        return None;
    }
    let mut total_seconds = 0.0;
    for (field, (_, unit_seconds)) in fields.iter().rev().zip(UNITS.iter().rev()) {
        total_seconds += f64::from(field.parse::<u32>().ok()?) * unit_seconds;
    }
    Some(total_seconds)
}

impl TryFrom<RawWallTime> for WallTime {
    type Error = &'static str;

    fn try_from(raw: RawWallTime) -> Result<Self, Self::Error> {
        let seconds = match raw {
            RawWallTime::Seconds(seconds) => Some(seconds),
            RawWallTime::Text(text) => parse_seconds(&text.trim().to_lowercase()),
        };
        match seconds {
            Some(seconds @ 0.0..=MAX_SECONDS) => Ok(Self(Duration::from_secs_f64(seconds))),
            _ => {
                Err("a wall time is a number of seconds, or like 90m, 12h, 23:30:00 or 2-00:00:00")
            }
        }
    }
}

impl From<WallTime> for f64 {
    fn from(time: WallTime) -> Self {
        time.0.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::parse_seconds;

    #[test]
    fn only_unambiguous_durations_are_parsed() {
        let actual = ["45", "1.5m", "2 h", "23:30:00", "2-00:00:10"].map(parse_seconds);
        assert_eq!(actual, [45.0, 90.0, 7200.0, 84_600.0, 172_810.0].map(Some));
        let actual = ["10:00", "-5", "1-2", "soon", "1:2:3:4"].map(parse_seconds);
        assert_eq!(actual, [None; 5]);
    }
}
