//! The warnings of a binary reader.

use std::path::Path;

use kohort_model::execution::ExecutionContext;
use kohort_model::{Error, Result};

/// Logs warnings that name one file.
pub(super) struct FileLog {
    file_name: String,
    context: ExecutionContext,
}

impl FileLog {
    pub fn new(path: &Path, context: &ExecutionContext) -> Self {
        Self {
            file_name: path.display().to_string(),
            context: context.clone(),
        }
    }

    pub fn warn(&self, message: &str) {
        self.context.warn(format!("{}: {message}", self.file_name));
    }

    /// Warns that the file ends within the frame `frame_index`.
    pub fn warn_truncated(&self, frame_index: u64) {
        self.context.warn(format!(
            "{} is truncated, so its incomplete frame {frame_index} is left out",
            self.file_name
        ));
    }

    /// Converts [`Error::Truncated`] in the frame `frame_index` to a warning and `None`.
    pub fn truncation_to_eof<T>(&self, frame_index: u64, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if matches!(error.root_cause(), Error::Truncated) => {
                self.warn_truncated(frame_index);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}
