//! Storing the frames that a board sends as a result.

use std::io::BufRead;

use kohort_formats::result::{Completion, ResultWriter};
use kohort_model::execution::ExecutionContext;
use kohort_model::record::RunMetadata;
use kohort_model::{Context, Result, ensure};

use crate::board_stream::BoardStream;

/// The frames that were received from a board.
pub struct BoardRecording {
    /// The board's settings.
    pub run_metadata: RunMetadata,
    /// The number of complete frames.
    pub frame_count: u64,
}

/// Writes the frames of `input`, which messages call `input_name`, and finishes the result.
pub fn record_board_stream(
    input: impl BufRead,
    input_name: &str,
    mut writer: ResultWriter,
    context: &ExecutionContext,
) -> Result<BoardRecording> {
    let mut stream = BoardStream::new(input);
    let recording = append_frames(&mut stream, &mut writer)
        .map_err(|error| writer.add_error_context(error.context(input_name)))?
        .with_context(|| format!("{input_name}: there is no whole frame from a board in it"))?;
    if stream.is_truncated {
        context.warn(format!(
            "{input_name} ends in the middle of a frame, which is left out"
        ));
    }
    writer.finish(&recording.run_metadata, Completion::Complete)?;
    Ok(recording)
}

/// Returns `None` if `stream` has no complete frame.
fn append_frames(
    stream: &mut BoardStream<impl BufRead>,
    writer: &mut ResultWriter,
) -> Result<Option<BoardRecording>> {
    let mut recording = None;
    while let Some((run_metadata, record)) = stream.next_frame()? {
        let recording = recording.get_or_insert_with(|| BoardRecording {
            run_metadata: run_metadata.clone(),
            frame_count: 0,
        });
        ensure!(
            run_metadata == recording.run_metadata,
            "the board changed its settings after {} frames",
            recording.frame_count
        );
        writer.append(&run_metadata, &record)?;
        recording.frame_count += 1;
    }
    Ok(recording)
}
