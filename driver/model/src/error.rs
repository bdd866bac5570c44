//! The error type of all Kohort libraries.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

/// The result of a fallible Kohort operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`], from which a front end chooses an exit status or an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The options or the configuration are invalid.
    Usage,
    /// An input is invalid, or cannot be used with this configuration.
    InvalidData,
    /// The operating system reported an error.
    Io,
    /// An allocation failed.
    OutOfMemory,
    /// An existing file prevents the operation, unless the caller applies the remedy.
    OutputConflict(Remedy),
}

/// What resolves an [`Error::OutputConflict`]. Each front end names its own option for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    /// Allow the file to be replaced.
    Replace,
    /// Resume the stored run.
    Resume,
    /// Either of the above.
    ResumeOrReplace,
    /// Replace the stored run, which cannot be resumed.
    Restart,
}

/// A failure, with the file and the location at which it occurred.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options or the configuration are invalid.
    #[error("{0}")]
    Usage(String),
    /// A setting of the configuration has no `=`.
    #[error("the setting `{0}` needs the form KEY=VALUE")]
    MalformedSetting(String),
    /// An input is invalid, or cannot be used with this configuration.
    #[error("{0}")]
    InvalidData(String),
    /// A file ends within a frame.
    #[error("the file is truncated")]
    Truncated,
    /// The atoms of a frame do not fit in one rank's memory.
    #[error("{atom_count} atoms do not fit in memory; use more ranks")]
    OutOfMemory {
        /// The number of atoms on this rank.
        atom_count: usize,
    },
    /// An existing file prevents the operation.
    #[error("{description}")]
    OutputConflict {
        /// The file and the cause.
        description: String,
        /// What the caller can do.
        remedy: Remedy,
    },
    /// An error of the operating system.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An error of the numerical core.
    #[error(transparent)]
    Core(#[from] kohort_core::Error),
    /// An error of a library that decodes or encodes data.
    #[error(transparent)]
    Library(Box<dyn std::error::Error + Send + Sync>),
    /// An error of a higher layer, whose type [`Error::downcast_ref`] recovers.
    #[error("{cause}")]
    Typed {
        /// The category.
        kind: ErrorKind,
        /// The error.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// An error that was received from another rank, or stored to be reported later.
    #[error("{message}")]
    Forwarded {
        /// The kind of the original error.
        kind: ErrorKind,
        /// Its complete message.
        message: String,
    },
    /// Another error, with its file, frame or operation.
    #[error("{context}: {cause}")]
    WithContext {
        /// The file, frame or operation.
        context: String,
        /// The underlying error.
        cause: Box<Error>,
    },
}

impl Error {
    /// Wraps the error of a library.
    pub fn from_library(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Library(error.into())
    }

    /// Creates an [`Error::Typed`].
    pub fn from_typed(
        kind: ErrorKind,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::Typed {
            kind,
            cause: Box::new(cause),
        }
    }

    /// Returns the underlying error if it is an [`Error::Typed`] with the type `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match self.root_cause() {
            Self::Typed { cause, .. } => cause.downcast_ref(),
            _ => None,
        }
    }

    /// Creates an [`Error::OutputConflict`].
    pub fn output_conflict(description: impl Display, remedy: Remedy) -> Self {
        Self::OutputConflict {
            description: description.to_string(),
            remedy,
        }
    }

    /// Returns the category of the underlying error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Usage(_) | Self::MalformedSetting(_) => ErrorKind::Usage,
            Self::OutOfMemory { .. } | Self::Core(kohort_core::Error::Full) => {
                ErrorKind::OutOfMemory
            }
            Self::InvalidData(_) | Self::Truncated | Self::Core(_) | Self::Library(_) => {
                ErrorKind::InvalidData
            }
            Self::OutputConflict { remedy, .. } => ErrorKind::OutputConflict(*remedy),
            Self::Io(_) => ErrorKind::Io,
            Self::Typed { kind, .. } | Self::Forwarded { kind, .. } => *kind,
            Self::WithContext { cause, .. } => cause.kind(),
        }
    }

    /// Returns the underlying error, without any context.
    pub fn root_cause(&self) -> &Self {
        match self {
            Self::WithContext { cause, .. } => cause.root_cause(),
            error => error,
        }
    }

    /// Prefixes the message with a file, a frame or an operation.
    #[must_use]
    pub fn context(self, context: impl Display) -> Self {
        Self::WithContext {
            context: context.to_string(),
            cause: Box::new(self),
        }
    }

    /// Copies the kind and the message.
    pub fn to_forwarded(&self) -> Self {
        Self::Forwarded {
            kind: self.kind(),
            message: self.to_string(),
        }
    }
}

macro_rules! impl_from_library {
    ($($error:ty),* $(,)?) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::from_library(error)
            }
        }
    )*};
}

impl_from_library!(
    serde_json::Error,
    std::ffi::NulError,
    std::fmt::Error,
    std::string::FromUtf8Error,
    std::num::ParseFloatError,
    std::num::ParseIntError,
    std::num::TryFromIntError,
    std::str::Utf8Error,
    toml::de::Error,
    toml::ser::Error,
);
#[cfg(feature = "hdf5")]
impl_from_library!(hdf5::Error);

/// Adds a file, a frame or an operation to a failure.
pub trait Context<T>: Sized {
    /// Prefixes an error with the text that `create_context` returns. For `None`, that text is the
    /// whole message.
    fn with_context<C: Display>(self, create_context: impl FnOnce() -> C) -> Result<T>;

    /// [`Self::with_context`] for a text that costs nothing to create.
    fn context(self, context: impl Display) -> Result<T> {
        self.with_context(|| context)
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    #[inline]
    fn with_context<C: Display>(self, create_context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(create_context()))
    }
}

impl<T> Context<T> for Option<T> {
    #[inline]
    fn with_context<C: Display>(self, create_context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::InvalidData(create_context().to_string()))
    }
}

/// Creates an [`Error::Usage`] from format arguments.
#[macro_export]
macro_rules! usage {
    ($($message:tt)*) => {
        $crate::Error::Usage(format!($($message)*))
    };
}

/// Creates an [`Error::InvalidData`] from format arguments.
#[macro_export]
macro_rules! invalid_data {
    ($($message:tt)*) => {
        $crate::Error::InvalidData(format!($($message)*))
    };
}

/// Returns an [`Error::InvalidData`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::invalid_data!($($message)*))
    };
}

/// Returns an [`Error::InvalidData`] from the enclosing function unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        // A `match`, since negating a comparison of floats is a lint.
        match $condition {
            true => {}
            false => $crate::bail!($($message)*),
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_prefixes_the_message_and_keeps_the_kind() {
        let result: Result<()> = Err(usage!("map.seed must be an integer"));
        let error = result.context("line 3").context("job.toml").unwrap_err();
        for error in [&error, &error.to_forwarded()] {
            assert_eq!(error.kind(), ErrorKind::Usage);
            assert_eq!(
                error.to_string(),
                "job.toml: line 3: map.seed must be an integer"
            );
        }
    }
}
