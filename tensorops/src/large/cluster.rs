//! Processes that share a plan's slices, and the checks that keep them from waiting forever.
//!
//! Every exchange starts with the same small one, in which each process says whether it has failed
//! or is leaving, and what it means to do. Data moves only when all say the same.

use std::hash::Hash;
use std::ops::Range;

#[cfg(feature = "mpi")]
use super::session::with_world;
use crate::error::Error;
use crate::scalar::Scalar;

/// A long run looks for failures elsewhere this often, but no more than once in so many slices.
const CHECKS: u64 = 32;
const SLICES_PER_CHECK: u64 = 64;

/// The processes that `mpirun` started together. Give it to [`Search::on`](crate::Search::on).
///
/// Without the `mpi` feature, or without `mpirun`, it is this process alone, so one program serves
/// everywhere. Every process must plan, run and differentiate the same things in the same order,
/// from one thread at a time. If one fails, differs or leaves, the others get an error.
///
/// If the program initialises MPI, it finalises it too, and the cluster works on a communicator of
/// its own. Otherwise MPI runs until the process exits. Dropping a cluster or a plan makes no call
/// to MPI.
#[derive(Clone, Debug)]
pub struct Cluster {
    rank: usize,
    size: usize,
}

#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
impl Cluster {
    /// Joins the other processes, and initialises MPI unless the program has. The first call waits
    /// for all of them.
    ///
    /// # Errors
    /// If MPI has been finalised already, or its thread level allows no calls from this thread.
    pub fn world() -> Result<Self, Error> {
        #[cfg(feature = "mpi")]
        let [rank, size] = with_world(|world| Ok(world.place()))?;
        #[cfg(not(feature = "mpi"))]
        let [rank, size] = [0, 1];
        Ok(Self { rank, size })
    }

    #[doc(hidden)]
    pub fn alone() -> Self {
        Self { rank: 0, size: 1 }
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Passes `outcome` on if every process has succeeded at the same `task` with equal `details`.
    #[doc(hidden)]
    pub fn agree<R>(
        &self,
        task: &str,
        details: &impl Hash,
        outcome: Result<R, Error>,
    ) -> Result<R, Error> {
        #[cfg(feature = "mpi")]
        if self.size > 1 {
            let others = with_world(|world| world.agree(task, details, outcome.as_ref().err()));
            return outcome.and_then(|value| others.map(|()| value));
        }
        outcome
    }

    /// This process's part of `0..count`.
    pub(super) fn share(&self, count: u64) -> Range<u64> {
        part(0..count, self.rank() as u64, self.size() as u64)
    }

    /// Gives `work` this process's part of `0..count`, in stretches after which all agree to go on.
    #[doc(hidden)]
    pub fn work_through(
        &self,
        count: u64,
        mut work: impl FnMut(Range<u64>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let stretches = match self.size() as u64 {
            1 => 1,
            size => (count / size / SLICES_PER_CHECK).clamp(1, CHECKS),
        };
        let stretch = |number| part(self.share(count), number, stretches);
        (0..stretches)
            .try_for_each(|number| self.agree("running slices", &number, work(stretch(number))))
    }

    /// The words of the process with the lowest cost. All have equally many.
    pub(super) fn cheapest(&self, cost: f64, words: Vec<u64>) -> Result<Vec<u64>, Error> {
        #[cfg(feature = "mpi")]
        if self.size > 1 {
            return with_world(|world| world.cheapest(cost, words));
        }
        Ok(words)
    }

    /// The highest number of any process.
    pub(super) fn highest(&self, number: i64) -> Result<i64, Error> {
        let words = self.cheapest(-(number as f64), vec![number as u64])?;
        Ok(words[0] as i64)
    }

    /// Whether it is so on any process.
    pub(super) fn any(&self, is_so: bool) -> Result<bool, Error> {
        Ok(self.highest(is_so.into())? == 1)
    }

    /// Replaces each number by its sum over the processes.
    #[doc(hidden)]
    pub fn sum<T: Scalar>(&self, numbers: &mut [T]) -> Result<(), Error> {
        #[cfg(feature = "mpi")]
        if self.size > 1 {
            return with_world(|world| world.sum(numbers));
        }
        Ok(())
    }
}

/// One of `parts` nearly equal parts of a range.
fn part(range: Range<u64>, number: u64, parts: u64) -> Range<u64> {
    let length = u128::from(range.end - range.start);
    let edge = |number: u64| range.start + (length * u128::from(number) / u128::from(parts)) as u64;
    edge(number)..edge(number + 1)
}
