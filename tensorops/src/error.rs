//! The one error type of both crates.

use std::fmt;

/// Why a call was refused. The text names labels and operands as the caller wrote them.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// The broad cause of an [`Error`], for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Labels, an einsum string or a contraction order that make no sense on any arrays.
    Notation,
    /// Ranks, extents or indices that do not fit the arrays.
    Shape,
    /// A number that cannot be used: a fraction among integers, or non-finite input to a solver.
    Value,
    /// A size that overflows, passes a stated limit or cannot be allocated.
    TooLarge,
    /// Something that this machine or this tensor type cannot do.
    Unsupported,
    /// An iteration or a solver that did not converge.
    Convergence,
    /// A gradient that was not kept or does not exist.
    Gradient,
    /// Work that a callback, or a failure in another process, ended early.
    Stopped,
}

impl Error {
    /// An error with the given cause and text.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

// `unwrap` and a failing `main` print this form, so it is the plain text too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] of the named kind with a formatted text.
macro_rules! refuse {
    ($kind:ident, $($text:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($text)+)))
    };
}
pub(crate) use refuse;
