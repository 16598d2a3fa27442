//! Loom's model of `src/transport/shm/primitives.rs`.

use std::time::Duration;

pub use loom::cell::UnsafeCell;
use loom::sync::atomic::Ordering::Relaxed;
pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
use loom::sync::{Condvar, Mutex};

use crate::doorbell::NAP;

loom::lazy_static! {
    static ref KERNEL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
    /// Held by a sender from before it publishes until after it has looked at the bell.
    pub static ref IN_FLIGHT: Mutex<()> = Mutex::new(());
}

/// A nap outlasts whatever was in flight when it began. A long sleep never times out, so a lost
/// wake-up is a deadlock.
pub fn sleep(word: &AtomicU32, expected: u32, limit: Duration) {
    if limit == NAP {
        return drop(IN_FLIGHT.lock());
    }
    let queue = KERNEL.0.lock().unwrap();
    if word.load(Relaxed) == expected {
        drop(KERNEL.1.wait(queue));
    }
}

pub fn wake_all(_word: &AtomicU32) {
    let _queue = KERNEL.0.lock().unwrap();
    KERNEL.1.notify_all();
}
