//! The MPI calls behind a cluster.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use mpi::collective::SystemOperation;
use mpi::environment::{self, Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence, Root};
use num_complex::{Complex32, Complex64};

use crate::error::{Error, ErrorKind, refuse};
use crate::scalar::Scalar;

/// What a process says of itself. A failure is followed by its text.
const READY: u64 = 0;
const FAILED: u64 = 1;
const LEAVING: u64 = 2;
/// Sums go through a buffer of this size, so that they add little to a run's memory.
const BUFFER_BYTES: usize = 16 << 10;

pub(super) struct World {
    pub rank: usize,
    pub size: usize,
    /// The first process that left, after which nothing more can be exchanged. Holding the lock
    /// keeps this process's MPI calls one at a time.
    gone: Mutex<Option<usize>>,
    /// Finalises MPI when dropped. Absent if the program looks after that.
    _universe: Option<Universe>,
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.size)
    }
}

impl World {
    pub fn join() -> Result<Arc<Self>, Error> {
        static CURRENT: Mutex<Weak<World>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(world) = current.upgrade() {
            return Ok(world);
        }
        if environment::is_finalized() {
            refuse!(
                Unsupported,
                "MPI has been finalised and cannot start again: \
                 keep one `Cluster` for as long as the program needs any"
            );
        }
        let universe = mpi::initialize_with_threading(Threading::Serialized);
        let all = SimpleCommunicator::world();
        let world = Arc::new(Self {
            rank: all.rank() as usize,
            size: all.size() as usize,
            gone: Mutex::new(None),
            _universe: universe.map(|(universe, _)| universe),
        });
        *current = Arc::downgrade(&world);
        Ok(world)
    }

    fn lock(&self) -> MutexGuard<'_, Option<usize>> {
        self.gone.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each process's state, purpose and length of text, or the process that has left.
    fn exchange(&self, gone: &mut Option<usize>, own: [u64; 3]) -> Result<Vec<[u64; 3]>, usize> {
        let mut all = vec![[0; 3]; self.size];
        if gone.is_none() {
            SimpleCommunicator::world().all_gather_into(&own[..], all.as_flattened_mut());
            *gone = all.iter().position(|said| said[0] == LEAVING);
        }
        gone.map_or(Ok(all), Err)
    }

    pub fn agree(&self, task: &str, purpose: u64, failure: Option<&Error>) -> Result<(), Error> {
        let mut gone = self.lock();
        let mut text = failure.map_or(Vec::new(), |error| error.to_string().into_bytes());
        let state = if failure.is_some() { FAILED } else { READY };
        let all = match self.exchange(&mut gone, [state, purpose, text.len() as u64]) {
            Ok(all) => all,
            Err(rank) => refuse!(Stopped, "rank {rank} left the cluster before {task}"),
        };
        if let Some(rank) = all.iter().position(|said| said[0] == FAILED) {
            text.resize(all[rank][2] as usize, 0);
            broadcast(rank, &mut text);
            refuse!(Stopped, "rank {rank} failed: {}", String::from_utf8_lossy(&text));
        }
        match all.iter().position(|said| said[1] != all[0][1]) {
            Some(rank) => Err(Error::new(
                ErrorKind::Shape,
                format_args!(
                    "ranks 0 and {rank} disagree while {task}: every rank must make the same calls, \
                 with the same labels, extents, cap, element type and tracked operands"
                ),
            )),
            None => Ok(()),
        }
    }

    pub fn cheapest(&self, cost: f64, mut words: Vec<u64>) -> Vec<u64> {
        let _one_at_a_time = self.lock();
        let mut costs = vec![0.0_f64; self.size];
        SimpleCommunicator::world().all_gather_into(&cost, &mut costs[..]);
        let best = (0..self.size).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        broadcast(best.unwrap_or(0), &mut words);
        words
    }

    pub fn sum<T: Scalar>(&self, numbers: &mut [T]) -> Result<(), Error> {
        let _one_at_a_time = self.lock();
        for chunk in numbers.chunks_mut(BUFFER_BYTES.div_ceil(size_of::<T>().max(1))) {
            let mut buffer = chunk.to_vec();
            let summed = sum_as::<f64, f64>(&mut buffer)
                || sum_as::<Complex64, f64>(&mut buffer)
                || sum_as::<f32, f32>(&mut buffer)
                || sum_as::<Complex32, f32>(&mut buffer)
                || sum_as::<i64, i64>(&mut buffer)
                || sum_as::<i32, i32>(&mut buffer);
            if !summed {
                refuse!(
                    Unsupported,
                    "a cluster adds up floats, `i32` and `i64`, not `{}`",
                    std::any::type_name::<T>()
                );
            }
            chunk.copy_from_slice(&buffer);
        }
        Ok(())
    }
}

impl Drop for World {
    /// Tells the others, who may be waiting for this process after its early return or panic.
    fn drop(&mut self) {
        if !environment::is_finalized() {
            let _ = self.exchange(&mut self.lock(), [LEAVING, 0, 0]);
        }
    }
}

fn broadcast<W: Equivalence>(rank: usize, words: &mut [W]) {
    SimpleCommunicator::world().process_at_rank(rank as i32).broadcast_into(words);
}

/// Sums `buffer` over the processes, if it is a `Vec<T>`, whose parts are `R`s.
fn sum_as<T: bytemuck::Pod, R: bytemuck::Pod + Equivalence>(buffer: &mut dyn Any) -> bool {
    let sum = |numbers: &mut Vec<T>| {
        let parts: &mut [R] = bytemuck::cast_slice_mut(numbers);
        SimpleCommunicator::world().all_reduce_into(
            &parts.to_vec()[..],
            parts,
            SystemOperation::sum(),
        );
    };
    buffer.downcast_mut().map(sum).is_some()
}
