//! Validating and describing a text file by its first frame.

use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::SourceDescription;

use super::atom_count_estimate::{
    SATURATION_ATOM_COUNT, estimate_atom_count, sample_max_atom_count,
};
use super::format::TextFormat;
use super::frame::TextFrame;
use super::input::{ReadPurpose, TextInput};
use crate::source::traits::SegmentPosition;

/// The first frame of a file that is being opened.
pub struct FirstFrame<'a> {
    pub frame: &'a TextFrame,
    pub format: &'a dyn TextFormat,
    pub text_input: &'a TextInput,
    pub context: &'a ExecutionContext,
}

impl FirstFrame<'_> {
    /// Fails if the frame, whose rows end before `end_line`, is a table that contains several
    /// frames, unless it is read as a point cloud. Collective.
    pub fn check_single_frame(&self, end_line: u64) -> Result<()> {
        let frame = self.frame;
        if frame.rows_end.is_none() || self.text_input.purpose == ReadPurpose::Cloud {
            return Ok(());
        }
        let open_rows = || {
            let mut lines = self.text_input.open_lines(&self.context.to_single_rank())?;
            lines.seek(frame.rows_start)?;
            Ok(lines)
        };
        let row_count = frame.text_header.row_limit.row_count;
        let line_count = end_line - frame.rows_start.line;
        self.context.communicator.run_on_root(|| {
            self.format
                .check_first_frame(&open_rows, row_count, line_count)
        })
    }

    /// Completes the `description` of a file at `position` in the input. Collective.
    pub(super) fn complete_description(
        &self,
        position: SegmentPosition,
        description: &mut SourceDescription,
    ) -> Result<()> {
        let layout = &self.frame.text_header.layout;
        description.marks_held_atoms = !layout.move_mask.is_empty();
        description.units = self.frame.text_header.units.clone();
        description.dimension = layout.dimension();
        description.columns = layout.list_numeric_names();
        if position == SegmentPosition::FirstOrLast {
            if layout.has_partial_velocity {
                self.context.warn(format!(
                    "{} has only some components of velocity, so they are not used",
                    self.text_input.path.display()
                ));
            }
            description.max_atom_count = self.estimate_max_atom_count()?;
        }
        Ok(())
    }

    /// Estimates the atom count for which to size the map. Collective.
    fn estimate_max_atom_count(&self) -> Result<Option<u64>> {
        let first_count = self.frame.text_header.header.atom_count;
        if self.text_input.is_live() {
            return Ok(None);
        }
        if first_count >= SATURATION_ATOM_COUNT || !self.format.is_streamable() {
            return Ok(Some(first_count));
        }
        self.context.communicator.run_on_root(|| {
            let lines = self.text_input.open_lines(&self.context.to_single_rank());
            // An error in a later frame is reported when that frame is read.
            let later_count = lines.and_then(sample_max_atom_count).unwrap_or(first_count);
            Ok(Some(estimate_atom_count(first_count, later_count)))
        })
    }
}
