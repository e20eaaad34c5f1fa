//! Bounds on a network's size, far beyond any in use, so that planning ends in bounded time.

use super::Name;
use crate::error::{Error, refuse};

/// All but 62 of these must have extent 1 or 0, or the tensor has more elements than can be counted.
const MOST_AXES: usize = 1024;
const MOST_OPERANDS: usize = 1 << 16;

/// Refuses a tensor with too many axes or labels.
pub(crate) fn check_rank(tensor: Name, rank: usize) -> Result<(), Error> {
    if rank > MOST_AXES {
        refuse!(
            TooLarge,
            "{tensor} has more than the {MOST_AXES} axes that a tensor may have"
        );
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
