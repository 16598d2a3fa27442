//! Locks and reference counts that are atomic only while several threads may call MPI.
//!
//! An atomic read-modify-write waits for every earlier store, so on the message path it would
//! cost a whole cache-line transfer between cores.

mod lock;
mod shared;

pub use lock::{Guard, Lock};
pub use shared::Shared;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static THREADED: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn threaded() -> bool {
    THREADED.load(Relaxed)
}

/// # Safety
/// While this is `false`, no two threads may use one [`Lock`] or [`Shared`] at the same time.
pub unsafe fn set_threaded(threaded: bool) {
    THREADED.store(threaded, Relaxed);
}
