//! Processes that share a plan's slices, and the checks that keep them from waiting forever.
//!
//! Every exchange starts with the same small one, in which each process says whether it has failed
//! or is leaving, and what it means to do. Data moves only when all say the same.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use rustc_hash::FxBuildHasher;

#[cfg(feature = "mpi")]
use super::world::World;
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
/// MPI is finalised when the last clone, and the last plan made on it, is dropped.
#[derive(Clone, Debug)]
pub struct Cluster {
    #[cfg(feature = "mpi")]
    world: Option<std::sync::Arc<World>>,
}

#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
impl Cluster {
    /// Joins the other processes, and initialises MPI unless the program has.
    ///
    /// # Errors
    /// If MPI has been finalised already.
    pub fn world() -> Result<Self, Error> {
        Ok(Self {
            #[cfg(feature = "mpi")]
            world: Some(World::join()?),
        })
    }

    #[doc(hidden)]
    pub fn alone() -> Self {
        Self {
            #[cfg(feature = "mpi")]
            world: None,
        }
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.place()[0]
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.place()[1]
    }

    fn place(&self) -> [usize; 2] {
        #[cfg(feature = "mpi")]
        if let Some(world) = &self.world {
            return [world.rank, world.size];
        }
        [0, 1]
    }

    /// Passes `outcome` on if every process has succeeded at the same `task` with equal `details`.
    #[doc(hidden)]
    pub fn agree<R>(
        &self,
        task: &str,
        details: &impl Hash,
        outcome: Result<R, Error>,
    ) -> Result<R, Error> {
        let purpose = FxBuildHasher.hash_one((task, details));
        #[cfg(feature = "mpi")]
        if let Some(world) = &self.world {
            let others = world.agree(task, purpose, outcome.as_ref().err());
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
        if let Some(world) = &self.world {
            self.agree("comparing plans", &words.len(), Ok(()))?;
            return Ok(world.cheapest(cost, words));
        }
        Ok(words)
    }

    /// The highest number of any process.
    pub(super) fn highest(&self, number: i64) -> Result<i64, Error> {
        let words = self.cheapest(-(number as f64), vec![number as u64])?;
        Ok(words[0] as i64)
    }

    /// Replaces each number by its sum over the processes.
    #[doc(hidden)]
    pub fn sum<T: Scalar>(&self, numbers: &mut [T]) -> Result<(), Error> {
        #[cfg(feature = "mpi")]
        if let Some(world) = &self.world {
            self.agree("adding up", &(numbers.len(), std::any::type_name::<T>()), Ok(()))?;
            return world.sum(numbers);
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
