//! One call of `poll`, with a name for each descriptor.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::error::{Doing, Result};

/// The events whose descriptors are ready, in the order given.
pub fn wait<'a, E>(
    interests: impl Iterator<Item = (E, BorrowedFd<'a>, PollFlags)>,
    deadline: Option<Instant>,
) -> Result<Vec<E>> {
    let (events, mut fds): (Vec<_>, Vec<_>) =
        interests.map(|(event, fd, flags)| (event, PollFd::from_borrowed_fd(fd, flags))).unzip();
    let left = deadline.and_then(|at| Timespec::try_from(at - Instant::now()).ok());
    retry_on_intr(|| poll(&mut fds, left.as_ref())).doing("wait for the ranks")?;
    let ready = events.into_iter().zip(&fds).filter(|(_, fd)| !fd.revents().is_empty());
    Ok(ready.map(|(event, _)| event).collect())
}

pub fn is_ready(fd: impl AsFd, flags: PollFlags) -> bool {
    poll(&mut [PollFd::new(&fd, flags)], Some(&Timespec::default())) == Ok(1)
}
