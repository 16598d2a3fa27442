//! Our stdin, on its way to a rank 0 that runs on another host.

use std::os::fd::BorrowedFd;

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::{Errno, read};
use rustix::stdio::stdin;

use super::guard::Guard;
use crate::os::watch;

const PIECE: usize = 256 << 10;

#[derive(Default)]
pub struct Input {
    /// Whether rank 0 has taken all that we sent.
    pub is_wanted: bool,
}

impl Input {
    /// What is typed while we run in the background is meant for the shell.
    pub fn interest(&self, guard: &Guard) -> Option<(BorrowedFd<'static>, PollFlags)> {
        (self.is_wanted && !guard.is_in_the_background()).then(|| (stdin(), PollFlags::IN))
    }

    /// The next piece, which is empty at the end.
    pub fn read(&mut self, guard: &Guard) -> Option<Vec<u8>> {
        let (fd, _) = self.interest(guard).filter(|&(fd, flags)| watch::is_ready(fd, flags))?;
        let mut bytes = Vec::with_capacity(PIECE);
        self.is_wanted = matches!(read(fd, spare_capacity(&mut bytes)), Err(Errno::AGAIN));
        (!self.is_wanted).then_some(bytes)
    }
}
