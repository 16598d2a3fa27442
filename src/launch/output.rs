//! Carries the ranks' output to `mpiexec`'s own, without ever blocking on a slow reader.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::pipe::{PIPE_BUF, PipeFlags, pipe_with};

use super::lines::Lines;

/// How long one rank's unfinished line may hold up the others' output.
const PATIENCE: Duration = Duration::from_secs(2);
/// With this much unsent, for one rank or in all, we stop reading and the ranks wait.
const BACKLOG: usize = 64 << 10;
/// What a pipe holds with 64 KiB pages, and the most that a user may ask for.
const LARGEST_PIPE: usize = 1 << 20;

/// Our stdout or stderr.
struct Sink {
    fd: BorrowedFd<'static>,
    /// A file takes a write of any size at once. Anything else promises only `PIPE_BUF` bytes.
    is_file: bool,
    lines: Lines,
}

/// A rank's stdout or stderr.
struct Source {
    pipe: Option<OwnedFd>,
    sink: usize,
    writer: usize,
}

pub struct Output {
    /// Only one if stdout and stderr are the same file, so that their lines do not mix either.
    sinks: Vec<Sink>,
    /// For each rank, one for each sink.
    sources: Vec<Source>,
    buffer: Vec<u8>,
}

impl Output {
    pub fn new() -> io::Result<Self> {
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
        Ok(Self { sinks, sources: Vec::new(), buffer: Vec::with_capacity(LARGEST_PIPE) })
    }

    pub fn descriptors_per_rank(&self) -> usize {
        self.sinks.len()
    }

    /// Makes the next rank's stdout and stderr.
    pub fn connect(&mut self, label: &str) -> io::Result<[OwnedFd; 2]> {
        let mut connect = |sink: usize| {
            let (pipe, inlet) = pipe_with(PipeFlags::CLOEXEC)?;
            ioctl_fionbio(&pipe, true)?;
            let writer = self.sinks[sink].lines.add_writer(label.into());
            self.sources.push(Source { pipe: Some(pipe), sink, writer });
            io::Result::Ok((inlet, sink + 1 < self.sinks.len()))
        };
        let (stdout, separate) = connect(0)?;
        let stderr = if separate { connect(1)?.0 } else { stdout.try_clone()? };
        Ok([stdout, stderr])
    }

    /// The pipes that we have room to read from, by the number that [`Self::read`] takes.
    pub fn readable(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        let sources = self.sources.iter().enumerate().filter(|(_, source)| self.has_room(source));
        sources.filter_map(|(index, source)| Some((index, source.pipe.as_ref()?.as_fd())))
    }

    fn has_room(&self, source: &Source) -> bool {
        let lines = &self.sinks[source.sink].lines;
        lines.merged.len() < BACKLOG && lines.held(source.writer) < BACKLOG
    }

    /// Our descriptors that have output waiting for their reader.
    pub fn congested(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sinks.iter().filter(|sink| !sink.lines.merged.is_empty()).map(|sink| sink.fd)
    }

    pub fn is_congested(&self) -> bool {
        self.congested().next().is_some()
    }

    pub fn has_open_pipes(&self) -> bool {
        self.sources.iter().any(|source| source.pipe.is_some())
    }

    /// Takes in what a pipe holds. The buffer is as large as a pipe, so one read does it.
    pub fn read(&mut self, source: usize) {
        let source = &mut self.sources[source];
        let Some(pipe) = &source.pipe else { return };
        let lines = &mut self.sinks[source.sink].lines;
        self.buffer.clear();
        match read(pipe, spare_capacity(&mut self.buffer)) {
            Ok(1..) => lines.write(source.writer, &self.buffer),
            Err(Errno::AGAIN) => {}
            Ok(0) | Err(_) => {
                source.pipe = None;
                lines.end(source.writer);
            }
        }
    }

    /// Takes in all that a rank has written so far, room or no room.
    pub fn catch_up(&mut self, rank: usize) {
        let count = self.sinks.len();
        (rank * count..(rank + 1) * count).for_each(|source| self.read(source));
    }

    /// Takes in what the pipes hold and closes them.
    pub fn close(&mut self) {
        for index in 0..self.sources.len() {
            self.read(index);
            let source = &mut self.sources[index];
            source.pipe = None;
            self.sinks[source.sink].lines.end(source.writer);
        }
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
        poll(&mut [PollFd::new(&self.fd, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
    }
}
