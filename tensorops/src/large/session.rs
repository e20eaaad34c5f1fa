//! The life of MPI in this process: who starts and ends it, and which threads may call it.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError, mpsc};
use std::thread::{self, JoinHandle, ThreadId};

use mpi::attribute::CommAttribute;
use mpi::environment::{self, Threading};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AnyCommunicator, Communicator};

use super::world::World;
use crate::error::{Error, ErrorKind, refuse};

/// It lasts until MPI is finalised, so dropping a cluster or a plan makes no call to MPI.
/// Holding the lock keeps this process's calls one at a time.
static SESSION: Mutex<Session> = Mutex::new(Session { world: None, only_thread: None });
/// The process that joined. A child of `fork` inherits the statics, but is no rank.
static PROCESS: OnceLock<u32> = OnceLock::new();
/// The thread that initialised MPI for us. It finalises MPI when the sender is dropped.
static KEEPER: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>> = Mutex::new(None);

struct Session {
    world: Option<World>,
    /// MPI's main thread, if the thread level allows calls from no other.
    only_thread: Option<ThreadId>,
}

// SAFETY: a communicator is a handle that is valid on every thread of the process, and `with_world`
// makes calls only as the thread level allows.
unsafe impl Send for Session {}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_forked() -> bool {
    *PROCESS.get_or_init(std::process::id) != std::process::id()
}

/// Lends the world to a thread that may call MPI. The first call joins the other processes.
pub(super) fn with_world<R>(work: impl FnOnce(&mut World) -> Result<R, Error>) -> Result<R, Error> {
    if is_forked() {
        refuse!(Unsupported, "a child of `fork` is no rank of the cluster: plan without `on` here");
    }
    let session = &mut *lock(&SESSION);
    if environment::is_finalized() {
        refuse!(
            Unsupported,
            "MPI has been finalised and cannot start again: finalise it after the last use of a cluster"
        );
    }
    if session.world.is_none() {
        *session = Session::start()?;
    }
    if session.only_thread.is_some_and(|only| only != thread::current().id()) {
        return Err(wrong_thread());
    }
    work(session.world.as_mut().expect("the session has started"))
}

fn wrong_thread() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "MPI takes calls only from the thread that initialised it: initialise it in the program and \
         use the cluster on that thread, or ask for `MPI_THREAD_SERIALIZED` of an MPI that grants it",
    )
}

impl Session {
    fn start() -> Result<Self, Error> {
        if !environment::is_initialized() {
            initialise()?;
        }
        let is_bound = environment::threading_support() < Threading::Serialized;
        let mut is_main = 0;
        // SAFETY: MPI is running, any thread may ask this, and the pointer is to an integer.
        unsafe { mpi::ffi::MPI_Is_thread_main(&mut is_main) };
        if is_bound && is_main == 0 {
            return Err(wrong_thread());
        }
        SimpleCommunicator::self_comm().set_attr(Farewell);
        Ok(Self {
            world: Some(World::new(SimpleCommunicator::world().duplicate())),
            only_thread: is_bound.then(|| thread::current().id()),
        })
    }
}

/// MPI must be finalised by the thread that initialised it. The caller's may be gone by then, so
/// a thread of our own does both.
fn initialise() -> Result<(), Error> {
    let ((started, has_started), (end, has_ended)) = (mpsc::channel::<()>(), mpsc::channel());
    let keep = move || {
        let universe = mpi::initialize_with_threading(Threading::Serialized);
        drop(started);
        let _ = has_ended.recv();
        match environment::is_finalized() {
            true => std::mem::forget(universe),
            false => drop(universe),
        }
    };
    let keeper = match thread::Builder::new().name("tensorops-mpi".into()).spawn(keep) {
        Ok(keeper) => keeper,
        Err(error) => refuse!(Unsupported, "cannot start a thread for MPI: {error}"),
    };
    let _ = has_started.recv();
    *lock(&KEEPER) = Some((end, keeper));
    // SAFETY: the handler takes no arguments and does not unwind. It is registered after any of
    // MPI's own, and so runs before them.
    unsafe { atexit(finalise) };
    Ok(())
}

extern "C" fn finalise() {
    // Amid an exchange, finalising could wait forever. `mpirun` ends the job if a rank does not.
    if is_forked() || matches!(SESSION.try_lock(), Err(TryLockError::WouldBlock)) {
        return;
    }
    if let Some((end, keeper)) = lock(&KEEPER).take() {
        drop(end);
        let _ = keeper.join();
    }
}

/// An attribute of `MPI_COMM_SELF`. `MPI_Finalize`, whoever calls it, deletes those first, while
/// the rest of MPI still works.
#[derive(Clone)]
struct Farewell;

impl CommAttribute for Farewell {}

impl Drop for Farewell {
    fn drop(&mut self) {
        if let Some(world) = lock(&SESSION).world.take() {
            world.leave();
        }
    }
}
