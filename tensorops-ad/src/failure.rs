//! How a refusal reaches the user: as an [`Error`], or as a panic at the user's line.

use tensorops::Error;

/// Returns an [`Error`] of the named kind with a formatted text.
macro_rules! refuse {
    ($kind:ident, $($text:tt)+) => {
        return Err(tensorops::Error::new(tensorops::ErrorKind::$kind, format_args!($($text)+)))
    };
}
pub(crate) use refuse;

pub(crate) trait OrPanic<T> {
    fn or_panic(self) -> T;
}

impl<T> OrPanic<T> for Result<T, Error> {
    #[inline]
    #[track_caller]
    fn or_panic(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }
}
