//! Chooses the axis order of each intermediate.

use super::Schedule;
use crate::cpu::Machine;
use crate::storage::Layout;

pub(super) fn choose(_: &mut Schedule, _: &[Layout<'_>], _: Option<Layout<'_>>, _: &Machine) {}
