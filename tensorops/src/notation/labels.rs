//! Label lists given at run time.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::Name;
use super::limits::MOST_AXES;

/// Integer labels as they are, and characters moved to the far negative end.
pub(crate) type Labels = SmallVec<[i64; 8]>;

/// A list of labels: a string with one label a character, integers or characters in a slice, array or
/// `Vec`, or a range.
///
/// Spaces and commas in a string are ignored, so `"a, b"` is `"ab"`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of labels",
    note = "write a string, a range, or integers in a slice, array or `Vec`"
)]
pub trait IntoLabels {
    #[doc(hidden)]
    fn to_labels(&self) -> Labels;
}

impl IntoLabels for str {
    #[inline]
    fn to_labels(&self) -> Labels {
        let letters = self.chars().filter(|&c| c != ',' && !c.is_whitespace());
        letters.map(letter).collect()
    }
}

impl IntoLabels for [char] {
    fn to_labels(&self) -> Labels {
        self.iter().copied().map(letter).collect()
    }
}

#[inline]
fn letter(letter: char) -> i64 {
    i64::MIN + letter as i64
}

impl IntoLabels for String {
    fn to_labels(&self) -> Labels {
        self.as_str().to_labels()
    }
}

macro_rules! integer_lists {
    (@ranges $($range:ty),*) => {$(
        impl IntoLabels for $range {
            fn to_labels(&self) -> Labels {
                // One label too many is enough to be refused, without filling memory first.
                let labels = self.clone().take(MOST_AXES + 1);
                labels.map(|label| label as i64).collect()
            }
        }
    )*};
    ($($integer:ty),*) => {$(
        impl IntoLabels for [$integer] {
            #[inline]
            fn to_labels(&self) -> Labels {
                self.iter().map(|&label| label as i64).collect()
            }
        }

        integer_lists!(@ranges Range<$integer>, RangeInclusive<$integer>);
    )*};
}
integer_lists!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

impl<I, const N: usize> IntoLabels for [I; N]
where
    [I]: IntoLabels,
{
    fn to_labels(&self) -> Labels {
        self[..].to_labels()
    }
}

impl<I> IntoLabels for Vec<I>
where
    [I]: IntoLabels,
{
    fn to_labels(&self) -> Labels {
        self[..].to_labels()
    }
}

impl<L: IntoLabels + ?Sized> IntoLabels for &L {
    fn to_labels(&self) -> Labels {
        L::to_labels(self)
    }
}

pub(crate) fn name_of(label: i64) -> Name {
    let letter = u32::try_from(label.abs_diff(i64::MIN)).ok().and_then(char::from_u32);
    letter.map_or(Name::Integer(label), Name::Letter)
}

/// Appends a list to a cache key, after its length so that lists cannot run together.
#[inline]
pub(crate) fn key_words(key: &mut SmallVec<[i64; 64]>, list: &[i64]) {
    key.push(list.len() as i64);
    key.extend_from_slice(list);
}
