//! The library's own threads.

use std::{io, thread};

/// Starts a thread that never gets the program's signals.
pub fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: zero is a valid set, and both sets outlive the calls.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = thread::Builder::new().name("cohort".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started.map(drop)
    }
}
