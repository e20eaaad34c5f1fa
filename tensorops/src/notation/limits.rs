//! Bounds on a network's size, far beyond any in use, so that planning ends in bounded time.

use super::Name;
use crate::error::{Error, refuse};

/// Nearly all of these must have extent 1 or 0, or the tensor has more elements than can be counted.
pub(super) const MOST_AXES: usize = 1024;
const MOST_OPERANDS: usize = 1 << 16;
/// Strides in bytes must fit their integers, for the widest float and with padding.
const MOST_ELEMENTS: usize = 1 << (usize::BITS - 6);

/// Refuses a tensor with too many axes or labels.
pub(crate) fn check_rank(tensor: Name, rank: usize) -> Result<(), Error> {
    if rank > MOST_AXES {
        refuse!(TooLarge, "{tensor} has more than the {MOST_AXES} axes that a tensor may have");
    }
    Ok(())
}

/// Refuses a shape that no memory could hold. As in ndarray, an extent of 0 does not excuse it.
pub(crate) fn check_elements(tensor: Name, shape: &[usize]) -> Result<(), Error> {
    let count = shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent.max(1)));
    if count > MOST_ELEMENTS {
        refuse!(TooLarge, "{tensor}, of shape {shape:?}, has too many elements");
    }
    Ok(())
}

pub(crate) fn check_operands(count: usize) -> Result<(), Error> {
    if count > MOST_OPERANDS {
        refuse!(
            TooLarge,
            "there are {count} operands, but one contraction takes at most {MOST_OPERANDS}: split it"
        );
    }
    Ok(())
}
