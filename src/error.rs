//! The one error type, sorted by what the caller can do about it.

use std::fmt::Display;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, in broad terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A file ends early.
    Truncated,
    /// A file contradicts itself or its format.
    Corrupt,
    /// The input may be sound, but this version cannot handle it.
    Unsupported,
    /// The input passes a stated limit.
    OverLimit,
    /// The caller's data or options cannot be used.
    BadArgument,
    /// The GPU is missing, failed or gave a wrong result.
    Device,
    /// The operating system refused a read or a write.
    Io,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string(), io_kind: None }
    }
}

/// A failure, with a message that names the place and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    io_kind: Option<std::io::ErrorKind>,
}

impl Error {
    /// What went wrong, in broad terms.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Why a file could not be used, such as that it is missing or exists already.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.io_kind
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => ErrorKind::Truncated.because(error),
            other => Self { io_kind: Some(other), ..ErrorKind::Io.because(error) },
        }
    }
}

/// Puts a place (a file, a line, a frame) in front of an error's message.
pub(crate) trait Context<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for std::result::Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error: Error = error.into();
            Error { message: format!("{place}: {error}"), ..error }
        })
    }
}

/// Returns an error of the named kind.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::ErrorKind::$kind.because(format_args!($($message)+)))
    };
}

/// Returns an error of the named kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($kind, $($message)+);
        }
    }};
}

pub(crate) use {bail, ensure};
