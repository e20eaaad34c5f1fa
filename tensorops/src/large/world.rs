//! The exchanges behind a cluster, on a communicator that the program does not see.

use std::any::{Any, type_name};
use std::hash::{BuildHasher, Hash};

use bytemuck::Pod;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence, Root};
use num_complex::{Complex32, Complex64};
use rustc_hash::FxBuildHasher;

use crate::error::{Error, ErrorKind, refuse};
use crate::scalar::Scalar;

/// What a process says of itself. A failure is followed by its text.
const READY: u64 = 0;
const FAILED: u64 = 1;
const LEAVING: u64 = 2;
/// Sums go through a buffer of this size, so that they add little to a run's memory.
const BUFFER_BYTES: usize = 16 << 10;

pub(super) struct World {
    all: SimpleCommunicator,
    /// The first process that left, after which nothing more can be exchanged.
    gone: Option<usize>,
}

impl World {
    pub fn new(all: SimpleCommunicator) -> Self {
        Self { all, gone: None }
    }

    /// The rank of this process, and the number of processes.
    pub fn place(&self) -> [usize; 2] {
        [self.all.rank() as usize, self.all.size() as usize]
    }

    /// Tells the others, who may be waiting for this process after its early return or panic.
    pub fn leave(mut self) {
        let _ = self.exchange([LEAVING, 0, 0]);
    }

    /// Each process's state, purpose and length of text, or the process that has left.
    fn exchange(&mut self, own: [u64; 3]) -> Result<Vec<[u64; 3]>, usize> {
        let mut all = vec![[0; 3]; self.all.size() as usize];
        if self.gone.is_none() {
            self.all.all_gather_into(&own[..], all.as_flattened_mut());
            self.gone = all.iter().position(|said| said[0] == LEAVING);
        }
        self.gone.map_or(Ok(all), Err)
    }

    /// Succeeds if no process has failed or left, and all are at the same `task` with equal `details`.
    pub fn agree(
        &mut self,
        task: &str,
        details: &impl Hash,
        failure: Option<&Error>,
    ) -> Result<(), Error> {
        let purpose = FxBuildHasher.hash_one((task, details));
        let mut text = failure.map_or(Vec::new(), |error| error.to_string().into_bytes());
        let state = if failure.is_some() { FAILED } else { READY };
        let all = match self.exchange([state, purpose, text.len() as u64]) {
            Ok(all) => all,
            Err(rank) => refuse!(Stopped, "rank {rank} left the cluster before {task}"),
        };
        if let Some(rank) = all.iter().position(|said| said[0] == FAILED) {
            text.resize(all[rank][2] as usize, 0);
            self.broadcast(rank, &mut text);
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

    pub fn cheapest(&mut self, cost: f64, mut words: Vec<u64>) -> Result<Vec<u64>, Error> {
        self.agree("comparing plans", &words.len(), None)?;
        let mut costs = vec![0.0_f64; self.all.size() as usize];
        self.all.all_gather_into(&cost, &mut costs[..]);
        let best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        self.broadcast(best.unwrap_or(0), &mut words);
        Ok(words)
    }

    pub fn sum<T: Scalar>(&mut self, numbers: &mut [T]) -> Result<(), Error> {
        self.agree("adding up", &(numbers.len(), type_name::<T>()), None)?;
        for chunk in numbers.chunks_mut(BUFFER_BYTES.div_ceil(size_of::<T>().max(1))) {
            let mut buffer = chunk.to_vec();
            let summed = self.sum_as::<f64, f64>(&mut buffer)
                || self.sum_as::<Complex64, f64>(&mut buffer)
                || self.sum_as::<f32, f32>(&mut buffer)
                || self.sum_as::<Complex32, f32>(&mut buffer)
                || self.sum_as::<i64, i64>(&mut buffer)
                || self.sum_as::<i32, i32>(&mut buffer);
            if !summed {
                refuse!(
                    Unsupported,
                    "a cluster adds up floats, `i32` and `i64`, not `{}`",
                    type_name::<T>()
                );
            }
            chunk.copy_from_slice(&buffer);
        }
        Ok(())
    }

    fn broadcast<W: Equivalence>(&self, rank: usize, words: &mut [W]) {
        self.all.process_at_rank(rank as i32).broadcast_into(words);
    }

    /// Sums `buffer` over the processes, if it is a `Vec<T>`, whose parts are `R`s.
    fn sum_as<T: Pod, R: Pod + Equivalence>(&self, buffer: &mut dyn Any) -> bool {
        let sum = |numbers: &mut Vec<T>| {
            let parts: &mut [R] = bytemuck::cast_slice_mut(numbers);
            self.all.all_reduce_into(&parts.to_vec()[..], parts, SystemOperation::sum());
        };
        buffer.downcast_mut().map(sum).is_some()
    }
}
