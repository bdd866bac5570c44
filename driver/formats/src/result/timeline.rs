//! The metadata of all frames, which a writer needs before it writes the first.

use kohort_model::record::Field;
use kohort_model::{Context, Result};

use super::reader::ResultReader;

/// The metadata of a selection of frames.
#[derive(Default)]
pub struct Timeline {
    /// The input's step in each frame.
    pub steps: Vec<i64>,
    /// The input's time in each frame; NaN where it has none.
    pub times: Vec<f64>,
    /// Which edges of the cell are periodic in each frame.
    pub periodic: Vec<[bool; 3]>,
    /// The name and width of every field that occurs in a frame.
    pub fields: Vec<(String, usize)>,
    /// The maximum number of outliers that a frame stores.
    pub max_outlier_count: usize,
}

impl ResultReader {
    /// Reads the timeline of `frames`.
    pub fn timeline(&self, frames: impl IntoIterator<Item = usize>) -> Result<Timeline> {
        let mut timeline = Timeline::default();
        for frame in frames {
            let record = self.read_metadata(frame)?;
            let metadata = record.metadata;
            timeline.steps.push(metadata.step);
            timeline.times.push(metadata.time.unwrap_or(f64::NAN));
            timeline.periodic.push(metadata.geometry.periodic);
            timeline.max_outlier_count = timeline
                .max_outlier_count
                .max(metadata.stored_outlier_count);
            for Field { name, width, .. } in record.fields {
                if timeline.fields.iter().all(|(known, _)| *known != name) {
                    timeline.fields.push((name, width));
                }
            }
        }
        Ok(timeline)
    }
}

impl Timeline {
    /// Returns the steps and the times, made strictly increasing.
    pub fn clock(&self) -> Result<(Vec<i64>, Vec<f64>)> {
        let wide_steps: Vec<_> = self.steps.iter().copied().map(i128::from).collect();
        let steps: Vec<_> = make_monotonic(&wide_steps)
            .into_iter()
            .map(i64::try_from)
            .collect::<Result<_, _>>()
            .context("the steps are too large")?;
        // A constant time is a field that the input left unset.
        let is_constant =
            self.times.len() > 1 && self.times.iter().all(|&time| time == self.times[0]);
        let has_times = !is_constant && self.times.iter().all(|time| time.is_finite());
        let times = if has_times {
            make_monotonic(&self.times)
        } else {
            // MDAnalysis requires a time wherever there are other units, so the steps substitute.
            steps.iter().map(|&step| step as f64).collect()
        };
        Ok((steps, times))
    }
}

/// Wherever `input` does not increase, adds an offset that continues its last stride, or 1.
fn make_monotonic<T: Copy + PartialOrd + num_traits::Num>(input: &[T]) -> Vec<T> {
    let mut offset = T::zero();
    let mut stride = T::one();
    let mut output = Vec::<T>::with_capacity(input.len());
    for (index, &value) in input.iter().enumerate() {
        if let Some(previous) = index.checked_sub(1) {
            if value > input[previous] {
                stride = value - input[previous];
            } else {
                offset = output[previous] + stride - value;
            }
        }
        output.push(value + offset);
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_steps_continue_with_the_last_stride() {
        for (input, expected) in [
            ([0, 10, 20, 30], [0, 10, 20, 30]),
            ([0, 10, 0, 5], [0, 10, 20, 25]),
            ([7, 7, 7, 9], [7, 8, 9, 11]),
        ] {
            assert_eq!(make_monotonic(&input), expected);
        }
    }
}
