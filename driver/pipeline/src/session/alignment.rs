//! Finding where a restarted simulation is among the stored frames, and following it to their end.
//!
//! A step does not identify a frame, since `reset_timestep` makes steps repeat. So the first frame
//! is located by its state, and the later ones by their order.

use std::cmp::Reverse;

use kohort_model::{Result, ensure, invalid_data};

use super::history::{FrameInvariants, StoredFrames, Tolerance};

/// The outcome of comparing the fingerprint of the input's first frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InitialState {
    /// It has the atoms of the first stored frame.
    Same,
    /// It has not, although the same simulation would.
    Different,
    Unknown,
}

/// The position of the input among the stored frames.
pub struct Alignment {
    /// The first stored frame that the input has not reached.
    next_index: usize,
    /// The last stored frame of the stage that the input is in.
    stage_end: usize,
    previous_step: i64,
    /// Whether any frame of the input has had a stored step.
    has_matched: bool,
}

impl Alignment {
    /// Locates the input's first `frame`. Returns `None` if it comes after all stored frames.
    pub fn locate(
        history: &StoredFrames,
        frame: &FrameInvariants,
        initial_state: InitialState,
    ) -> Result<Option<Self>> {
        let align_after = |index: usize| Self {
            next_index: index + 1,
            stage_end: history.find_stage_end(index),
            previous_step: frame.step,
            has_matched: history.frames()[index].step == frame.step,
        };
        let last_index = history.last_index();
        let mut candidates: Vec<_> = (0..=last_index)
            .filter(|&index| history.frames()[index].step == frame.step)
            .collect();
        // A job starts from the beginning, or else from the latest checkpoint.
        candidates.sort_by_key(|&index| (index != 0, Reverse(index)));
        if initial_state == InitialState::Same && candidates.first() == Some(&0) {
            return Ok(Some(align_after(0)));
        }

        let compare = |index: usize, tolerance| {
            history.compare(index, frame, tolerance)?;
            let is_other_state = index == 0 && initial_state == InitialState::Different;
            ensure!(
                !is_other_state,
                "the input differs at step {}: its atoms have other positions or velocities",
                frame.step
            );
            Ok(())
        };
        let identical = candidates
            .iter()
            .filter(|&&index| compare(index, Tolerance::Rounding).is_ok())
            .filter_map(|&index| Some((index, history.match_temperature(index, frame)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((index, _)) = identical {
            return Ok(Some(align_after(index)));
        }
        // The last stored state goes on, perhaps in another cell or under another step. That needs
        // a temperature which identifies the state, as that of a rescaling thermostat does not.
        let mut equal_frames =
            (0..=last_index).filter(|&index| history.match_temperature(index, frame).is_some());
        let last_step = history.frames()[last_index].step;
        if last_index > 0 && equal_frames.next() == Some(last_index) {
            return Ok((frame.step == last_step).then(|| align_after(last_index)));
        }

        let continuation =
            (frame.step > last_step).then(|| history.compare(last_index, frame, Tolerance::Drift));
        let follows_directly = frame.step.saturating_sub(last_step) <= history.find_max_stride();
        match continuation {
            Some(outcome) if candidates.is_empty() || follows_directly && outcome.is_ok() => {
                return outcome.map(|()| None);
            }
            _ => {}
        }
        // A stage starts from a prepared state, which the same simulation reproduces.
        let compare_sample = |index| {
            compare(
                index,
                if history.starts_stage(index) {
                    Tolerance::Rounding
                } else {
                    Tolerance::Sample
                },
            )
        };
        if let Some(&preferred) = candidates.first() {
            let index = candidates
                .into_iter()
                .find(|&index| compare_sample(index).is_ok())
                .unwrap_or(preferred);
            return compare_sample(index).map(|()| Some(align_after(index)));
        }

        // The step lies between two stored ones, or before all.
        let preceding = (0..last_index).rfind(|&index| {
            (history.frames()[index].step..history.frames()[index + 1].step).contains(&frame.step)
        });
        history.compare(preceding.unwrap_or(0), frame, Tolerance::Drift)?;
        Ok(Some(preceding.map_or(
            Self {
                next_index: 0,
                ..align_after(0)
            },
            align_after,
        )))
    }

    /// Whether the input has reached the last stored frame, so that all of its later frames are
    /// new.
    pub fn is_at_end(&self, history: &StoredFrames) -> bool {
        self.next_index > history.last_index()
    }

    /// Follows the input to its next `frame`, and returns whether that comes after all stored
    /// frames.
    pub fn advance(&mut self, history: &StoredFrames, frame: &FrameInvariants) -> Result<bool> {
        let get_step = |index: usize| history.frames()[index].step;
        if frame.step <= self.previous_step {
            ensure!(
                self.next_index > self.stage_end,
                "the input differs: its step falls back from {} to {}, but the result goes on to \
                 step {}",
                self.previous_step,
                frame.step,
                get_step(self.stage_end)
            );
            self.stage_end = history.find_stage_end(self.next_index);
        }
        self.previous_step = frame.step;
        if frame.step > get_step(self.stage_end) {
            ensure!(
                self.stage_end == history.last_index(),
                "the input differs: it goes on to step {}, but the result's step falls back after \
                 {}",
                frame.step,
                get_step(self.stage_end)
            );
            return history
                .compare(self.stage_end, frame, Tolerance::Drift)
                .map(|()| true);
        }
        while get_step(self.next_index) < frame.step {
            self.next_index += 1;
        }
        if get_step(self.next_index) == frame.step {
            // Only the very first frame: before a later stage, the trajectory may have diverged.
            let tolerance = if self.next_index == 0 {
                Tolerance::Rounding
            } else {
                Tolerance::Drift
            };
            history.compare(self.next_index, frame, tolerance)?;
            self.next_index += 1;
            self.has_matched = true;
        }
        Ok(false)
    }

    /// Checks, at the end of the input, that its frames were not all skipped unseen.
    pub fn check_matched(&self, history: &StoredFrames) -> Result<()> {
        let last_step = history.frames()[history.last_index()].step;
        self.has_matched.then_some(()).ok_or_else(|| {
            invalid_data!(
                "none of the input's steps is in the result or after its last step, {last_step}, so \
                 no frame was stored"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_frame(step: i64, temperature: f64) -> FrameInvariants {
        FrameInvariants {
            step,
            atom_count: 1_000_000,
            temperature: Some(temperature),
            periods: [10.0; 3],
        }
    }

    /// Two stages, in which the steps 0 and 10 repeat.
    fn create_history() -> StoredFrames {
        let frames = [(0, 1.0), (10, 1.1), (20, 1.2), (0, 2.0), (10, 2.1)];
        StoredFrames::new(
            frames
                .map(|(step, temperature)| create_frame(step, temperature))
                .into(),
        )
    }

    #[test]
    fn first_frame_is_located_by_step_and_state() {
        for (step, temperature, expected_next_index) in [
            (0, 1.0, Ok(Some(1))),
            (0, 2.0, Ok(Some(4))),
            (10, 1.1, Ok(Some(2))),
            (10, 2.1, Ok(Some(5))),
            (5, 2.05, Ok(Some(4))),
            (30, 2.2, Ok(None)),
            (20, 5.0, Err(())),
            (30, 50.0, Err(())),
        ] {
            let frame = create_frame(step, temperature);
            let alignment = Alignment::locate(&create_history(), &frame, InitialState::Unknown);
            let next_index = alignment.map(|alignment| Some(alignment?.next_index));
            assert_eq!(next_index.map_err(drop), expected_next_index, "{frame:?}");
        }
    }

    #[test]
    fn frame_is_new_only_after_all_stored_stages() {
        let history = create_history();
        for (frames, expected_is_new) in [
            (&[(10, 1.1), (20, 1.2), (0, 2.0)][..], Ok(false)),
            (&[(20, 1.2), (0, 2.0), (20, 2.2)], Ok(true)),
            (&[(10, 1.1), (0, 2.0)], Err(())),
            (&[(30, 1.3)], Err(())),
        ] {
            let alignment = Alignment::locate(&history, &history.frames()[0], InitialState::Same);
            let mut alignment = alignment.unwrap().unwrap();
            let is_new = frames.iter().try_fold(false, |_, &(step, temperature)| {
                alignment.advance(&history, &create_frame(step, temperature))
            });
            assert_eq!(is_new.map_err(drop), expected_is_new, "{frames:?}");
        }
    }
}
