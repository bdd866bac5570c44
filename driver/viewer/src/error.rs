//! The errors that an option causes or resolves.

use std::io;

use kohort_model::{Error, ErrorKind};

/// An error to which a front end can add its own name of an option; see [`Error::downcast_ref`].
#[derive(Debug, thiserror::Error)]
pub enum ViewerError {
    /// The server's socket cannot be bound.
    #[error("cannot listen on port {port}: {cause}")]
    PortUnavailable {
        /// The requested port.
        port: u16,
        /// The error of the operating system.
        cause: io::Error,
    },
    /// A saved page would exceed its size limit.
    #[error(
        "the page would take {} MiB, and the limit is {} MiB; select fewer frames",
        estimated_bytes >> 20,
        max_bytes >> 20
    )]
    PageTooLarge {
        /// The estimated size of the page.
        estimated_bytes: usize,
        /// The limit.
        max_bytes: usize,
        /// A stride through the result's frames with which the page would fit.
        frame_stride: usize,
    },
}

impl From<ViewerError> for Error {
    fn from(error: ViewerError) -> Self {
        let kind = match error {
            ViewerError::PortUnavailable { .. } => ErrorKind::Io,
            ViewerError::PageTooLarge { .. } => ErrorKind::InvalidData,
        };
        Self::from_typed(kind, error)
    }
}
