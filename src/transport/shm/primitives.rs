//! All that the ring and the doorbell assume of the machine. `tests/model.rs` runs them over a
//! model of this file.

pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::time::Duration;

use rustix::thread::futex;

#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Sleeps while `word` holds `expected`, for at most `limit`.
pub fn sleep(word: &AtomicU32, expected: u32, limit: Duration) {
    // Being woken, interrupted or too late all mean the same to the caller: look again.
    _ = futex::wait(word, futex::Flags::empty(), expected, limit.try_into().ok().as_ref());
}

pub fn wake_all(word: &AtomicU32) {
    _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}
