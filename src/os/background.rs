//! The library's own threads.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// How many are at work.
pub fn count() -> usize {
    COUNT.load(SeqCst)
}

/// Starts a thread that never gets the program's signals.
pub fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let work = || {
        COUNT.fetch_add(1, SeqCst);
        work();
        COUNT.fetch_sub(1, SeqCst);
    };
    without_signals(|| thread::Builder::new().name("cohort".into()).spawn(work).map(drop))
}

/// Threads that `action` starts inherit a mask that blocks every signal.
pub fn without_signals<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: zero is a valid set, and both sets outlive the calls.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let outcome = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        outcome
    }
}
