//! Drops what a rule keeps without recursion.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;

type Queue = Vec<Box<dyn Send>>;

thread_local! {
    /// What waits to be dropped, while this thread is dropping a `Deferred`. It has no destructor, so
    /// it still works in those of other thread-locals.
    static WAITING: ManuallyDrop<RefCell<Option<Queue>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Holds what may own graphs, such as a user's closure. A chain of those is dropped in a loop.
pub(crate) struct Deferred<T: Send + 'static>(Option<T>);

impl<T: Send> Deferred<T> {
    pub fn new(kept: T) -> Self {
        Self(Some(kept))
    }
}

impl<T: Send> Deref for Deferred<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

/// Ends the loop, on a panic too.
struct Outermost;

impl Drop for Outermost {
    fn drop(&mut self) {
        drop(WAITING.with(|waiting| waiting.take()));
    }
}

impl<T: Send> Drop for Deferred<T> {
    fn drop(&mut self) {
        let kept = Box::new(self.0.take());
        let is_outermost = WAITING.with(|waiting| {
            let mut waiting = waiting.borrow_mut();
            let is_first = waiting.is_none();
            waiting.get_or_insert_default().push(kept);
            is_first
        });
        if is_outermost {
            let _outermost = Outermost;
            while let Some(next) = WAITING.with(|waiting| waiting.borrow_mut().as_mut()?.pop()) {
                drop(next);
            }
        }
    }
}
