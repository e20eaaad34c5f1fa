//! A call's choice of kernel and of workspace.

use crate::cpu::{self, Kernel, Workspace};
use crate::plan;

/// A kernel choice and a workspace for temporaries.
///
/// Calls without one use the best kernel and borrow their workspace from a shared, bounded pool.
/// A context keeps its own workspace, of any size, until it is dropped.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[1.0, 2.0], [3.0, 4.0]];
/// let mut context = Context::new().with_kernel(Kernel::MatrixMultiply);
/// let square = context.einsum("ab,bc->ac", &[&a, &a])?;
/// assert_eq!(square, a.dot(&a).into_dyn());
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Context {
    kernel: Kernel,
    pub(crate) workspace: Workspace,
}

impl Context {
    /// The best kernel for this machine, and an empty workspace that grows on demand.
    pub fn new() -> Self {
        Self { kernel: Kernel::Auto, workspace: Workspace::Own(None, usize::MAX) }
    }

    /// What calls without a context use: the best kernel, and the shared pool as workspace.
    #[inline]
    pub fn pooled() -> Self {
        Self { kernel: Kernel::Auto, workspace: Workspace::Pooled }
    }

    /// Chooses the kernel. A call with one that the machine lacks is an error.
    #[inline]
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// An empty workspace of its own, in which at most `most` threads work on a step.
    pub(crate) fn with_workers(self, most: usize) -> Self {
        let workspace = Workspace::Own(None, most);
        Self { workspace, ..self }
    }

    /// The chosen kernel.
    #[inline]
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

/// Frees the memory kept for reuse: the shared pool, and the small buffers and plans of the calling
/// thread and of the threads of its rayon pool.
///
/// A caller outside a pool waits at most a second for the global pool's threads. One that is busy
/// for longer frees its share when its job ends.
pub fn release_memory() {
    tensorops_threads::release_caches(|| {
        plan::forget_plans();
        cpu::release_pool();
    });
}
