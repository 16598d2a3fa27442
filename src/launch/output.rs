//! Carries the ranks' output to `mpiexec`'s own, without ever blocking on a slow reader.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, write};
use rustix::pipe::PIPE_BUF;

use super::lines::Lines;
use super::rank::Place;
use crate::os::watch;

/// How long one rank's unfinished line may hold up the others' output.
const PATIENCE: Duration = Duration::from_secs(2);
/// With this much unsent, for one rank or in all, we stop reading and the ranks wait.
const BACKLOG: usize = 64 << 10;

/// Our stdout or stderr.
struct Sink {
    fd: BorrowedFd<'static>,
    /// A file takes a write of any size at once. Anything else promises only `PIPE_BUF` bytes.
    is_file: bool,
    /// Its writers are the ranks.
    lines: Lines,
}

pub struct Output {
    /// Only one if stdout and stderr are the same file, so that their lines do not mix either.
    sinks: Vec<Sink>,
    /// The ranks' streams that wait for us to ask for more.
    paused: BTreeSet<(usize, usize)>,
    prepend_rank: bool,
}

impl Output {
    pub fn new(prepend_rank: bool) -> io::Result<Self> {
        let mut sinks = Vec::new();
        let mut previous = None;
        for fd in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
            let status = fstat(fd)?;
            let identity = Some((status.st_dev, status.st_ino));
            if std::mem::replace(&mut previous, identity) != identity {
                let is_file = FileType::from_raw_mode(status.st_mode).is_file();
                sinks.push(Sink { fd, is_file, lines: Lines::default() });
            }
        }
        Ok(Self { sinks, paused: BTreeSet::new(), prepend_rank })
    }

    pub fn streams(&self) -> usize {
        self.sinks.len()
    }

    /// Adds the next rank.
    pub fn add(&mut self, place: Place) {
        let label = if self.prepend_rank { place.label() } else { String::new() };
        self.sinks.iter_mut().for_each(|sink| sink.lines.add_writer(label.clone()));
    }

    /// No bytes end the stream.
    pub fn write(&mut self, rank: usize, stream: usize, bytes: &[u8]) {
        let lines = &mut self.sinks[stream].lines;
        if bytes.is_empty() {
            lines.end(rank);
        } else {
            lines.write(rank, bytes);
            self.paused.insert((rank, stream));
        }
    }

    pub fn end(&mut self, rank: usize) {
        self.sinks.iter_mut().for_each(|sink| sink.lines.end(rank));
    }

    /// The ranks and streams from which we can now take more.
    pub fn take_those_with_room(&mut self) -> Vec<(usize, usize)> {
        let has_room = |&(rank, stream): &(usize, usize)| {
            let lines = &self.sinks[stream].lines;
            lines.merged.len() < BACKLOG && lines.held(rank) < BACKLOG
        };
        let ready: Vec<_> = self.paused.iter().copied().filter(has_room).collect();
        ready.iter().for_each(|source| _ = self.paused.remove(source));
        ready
    }

    /// Our descriptors that have output waiting for their reader.
    pub fn congested(&self) -> impl Iterator<Item = BorrowedFd<'static>> {
        self.sinks.iter().filter(|sink| !sink.lines.merged.is_empty()).map(|sink| sink.fd)
    }

    pub fn is_congested(&self) -> bool {
        self.congested().next().is_some()
    }

    pub fn has_open_streams(&self) -> bool {
        self.sinks.iter().any(|sink| !sink.lines.have_all_ended())
    }

    /// Adds lines of our own to stderr.
    pub fn announce(&mut self, text: &str) {
        self.sinks.last_mut().expect("a sink").lines.announce(text);
    }

    /// When [`Self::flush`] must be called even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.sinks.iter().filter_map(|sink| Some(sink.lines.blocked_since? + PATIENCE)).min()
    }

    /// Writes as much as the readers will take now. What cannot be written at all is dropped.
    pub fn flush(&mut self) -> Result<(), Errno> {
        self.sinks.iter_mut().map(Sink::flush).fold(Ok(()), Result::and)
    }
}

impl Sink {
    fn flush(&mut self) -> Result<(), Errno> {
        match &mut self.lines.blocked_since {
            // The line's owner is waiting for our reader, and is not to blame.
            Some(since) if self.lines.merged.len() >= BACKLOG => *since = Instant::now(),
            Some(since) if since.elapsed() >= PATIENCE => self.lines.release(),
            _ => {}
        }
        while !self.lines.merged.is_empty() && (self.is_file || self.is_ready()) {
            let bytes = self.lines.merged.as_slices().0;
            let most = if self.is_file { bytes.len() } else { bytes.len().min(PIPE_BUF) };
            match write(self.fd, &bytes[..most]) {
                Ok(count) => drop(self.lines.merged.drain(..count)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    self.lines.merged.clear();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Setting `O_NONBLOCK` instead would change the descriptor for the shell too.
    fn is_ready(&self) -> bool {
        watch::is_ready(self.fd, PollFlags::OUT)
    }
}
