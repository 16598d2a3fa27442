//! One read or write, and how a rank makes it alone.

use std::ops::Range;

use super::storage::Storage;
use super::{Direction, Stream, View, at_least};
use crate::error::Result;
use crate::sync::Shared;

/// What is packed, converted or read ahead at a time.
const PIECE: usize = 256 << 10;
/// Reading this many unwanted bytes costs as much as a system call.
const CHEAP_GAP: usize = 4096;

pub(super) struct Access {
    pub view: Shared<View>,
    /// The positions that are still to be moved.
    pub rest: Range<usize>,
    pub stream: Stream,
}

/// File bytes that were read ahead, for short runs that lie close together.
struct Sieve {
    bytes: Vec<u8>,
    held: Range<usize>,
    /// The end of the access.
    limit: usize,
}

impl Sieve {
    fn read(&mut self, storage: &Storage, offset: usize, out: &mut [u8]) -> Result<usize> {
        if offset < self.held.start || offset + out.len() > self.held.end {
            let ahead = at_least(&mut self.bytes, PIECE.min(self.limit - offset))?;
            self.held = offset..offset + storage.read(offset, ahead)?;
        }
        let len = out.len().min(self.held.end - offset);
        out[..len].copy_from_slice(&self.bytes[offset - self.held.start..][..len]);
        Ok(len)
    }
}

impl Access {
    pub fn new(view: Shared<View>, start: usize, stream: Stream) -> Result<Self> {
        let at_end = view.is_empty() && stream.direction == Direction::Read;
        let rest = view.positions(start, if at_end { 0 } else { stream.len })?;
        Ok(Self { view, rest, stream })
    }

    pub fn alone(&mut self, storage: &Storage, atomic: bool) -> Result {
        let (direction, view, rest) = (self.stream.direction, self.view.clone(), self.rest.clone());
        let span = || if rest.is_empty() { 0..0 } else { view.span(&rest) };
        storage.guarded(atomic, direction, span, || match direction {
            Direction::Read => self.read(storage),
            Direction::Write => self.write(storage),
        })
    }

    fn next_piece(&self) -> Option<Range<usize>> {
        let most = if self.stream.in_place().is_some() { usize::MAX } else { PIECE };
        (!self.rest.is_empty())
            .then(|| self.rest.start..self.rest.start + self.rest.len().min(most))
    }

    /// Writing back what was read from the holes could undo another's write, so each run is a call.
    fn write(&mut self, storage: &Storage) -> Result {
        while let Some(piece) = self.next_piece() {
            let mut bytes = self.stream.take(piece.len())?;
            for run in self.view.runs(piece.clone()) {
                storage.write(run.start, &bytes[..run.len()])?;
                bytes = &bytes[run.len()..];
            }
            self.rest.start = piece.end;
        }
        Ok(())
    }

    fn read(&mut self, storage: &Storage) -> Result {
        let mut sieve = self.sieve();
        while let Some(piece) = self.next_piece() {
            let (room, mut filled) = (self.stream.room(piece.len())?, 0);
            for run in self.view.runs(piece.clone()) {
                let out = &mut room[filled..][..run.len()];
                let len = match &mut sieve {
                    Some(sieve) if run.len() <= CHEAP_GAP => sieve.read(storage, run.start, out)?,
                    _ => storage.read(run.start, out)?,
                };
                filled += len;
                if len < run.len() {
                    break;
                }
            }
            self.stream.accept(filled)?;
            self.rest.start += filled;
            if filled < piece.len() {
                break;
            }
        }
        Ok(())
    }

    fn sieve(&self) -> Option<Sieve> {
        let runs = self.view.estimate_runs(self.rest.clone());
        let span = (runs > 1).then(|| self.view.span(&self.rest))?;
        (span.len() / runs <= CHEAP_GAP).then(|| Sieve {
            bytes: Vec::new(),
            held: 0..0,
            limit: span.end,
        })
    }
}
