use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::threaded;

const IMMORTAL: usize = usize::MAX;

/// A counted reference, like `Arc`.
pub struct Shared<T>(NonNull<Counted<T>>);

struct Counted<T> {
    references: AtomicUsize,
    value: T,
}

// SAFETY: as for `Arc`; the count is atomic whenever threads may race on it.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self::with_count(value, 1)
    }

    /// A value that is never freed. Its count is never written, so threads don't contend on it.
    pub fn immortal(value: T) -> Self {
        Self::with_count(value, IMMORTAL)
    }

    fn with_count(value: T, count: usize) -> Self {
        Self(NonNull::from(Box::leak(Box::new(Counted { references: count.into(), value }))))
    }

    pub fn ptr_eq(a: &Self, b: &Self) -> bool {
        a.0 == b.0
    }

    /// Gives up this reference, and returns the value if it was the last.
    #[inline(always)]
    pub fn into_inner(this: Self) -> Option<T> {
        let this = ManuallyDrop::new(this);
        // SAFETY: the last reference owns the allocation.
        this.release().then(|| unsafe { Box::from_raw(this.0.as_ptr()) }.value)
    }

    #[inline(always)]
    fn counted(&self) -> &Counted<T> {
        // SAFETY: this reference keeps the allocation alive.
        unsafe { self.0.as_ref() }
    }

    /// Counts one reference less, and says whether none is left.
    #[inline(always)]
    fn release(&self) -> bool {
        let references = &self.counted().references;
        match references.load(Relaxed) {
            IMMORTAL => false,
            _ if threaded() => references.fetch_sub(1, AcqRel) == 1,
            count => {
                references.store(count - 1, Relaxed);
                count == 1
            }
        }
    }
}

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let references = &self.counted().references;
        match references.load(Relaxed) {
            IMMORTAL => {}
            _ if threaded() => _ = references.fetch_add(1, Relaxed),
            count => references.store(count + 1, Relaxed),
        }
        Self(self.0)
    }
}

impl<T> Drop for Shared<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free<T>(counted: NonNull<Counted<T>>) {
            // SAFETY: the last reference owns the allocation.
            drop(unsafe { Box::from_raw(counted.as_ptr()) });
        }
        if self.release() {
            free(self.0);
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.counted().value
    }
}
