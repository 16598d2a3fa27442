//! Where a read or a write starts, and the pointers that it moves.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::access::Access;
use super::agreement::{agree, by_first, same};
use super::collective::together;
use super::{Direction, File, Stream, View};
use crate::coll::{Call, Kind, Turn};
use crate::error::Result;
use crate::p2p::{Status, Waiting};
use crate::sync::Shared;
use crate::{ensure, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// In etypes.
    Explicit(i64),
    Individual,
    /// In a collective call, the ranks go in order.
    Shared,
}

#[derive(Clone, Copy)]
pub enum Whence {
    Set,
    Current,
    End,
}

/// Moves `pointer` past `len` positions, if the view has them, and returns the first.
fn advance(pointer: &AtomicUsize, view: &View, len: usize) -> Result<usize> {
    let end = |start| view.positions(start, len).ok().map(|positions| positions.end);
    pointer
        .fetch_update(AcqRel, Acquire, end)
        .or_else(|start| view.positions(start, len).map(|_| start))
}

impl File {
    /// As [`advance`], but in one step however many ranks compete.
    fn advance_shared(&self, view: &View, len: usize) -> Result<usize> {
        view.positions(0, len)?;
        let start = self.shared_pointer.fetch_add(len)?;
        let undo = |_: &_| _ = self.shared_pointer.fetch_add(len.wrapping_neg());
        view.positions(start, len).inspect_err(undo).map(|_| start)
    }

    fn check(&self, view: &View, start: Start, stream: &Stream) -> Result {
        match stream.direction {
            Direction::Read => ensure!(self.mode.read, Access, "the file is open only for writing"),
            Direction::Write => self.ensure_writable()?,
        }
        if start != Start::Shared {
            self.ensure_random_access()?;
        }
        let (len, unit) = (stream.len, view.unit);
        ensure!(len % unit == 0, Io, "the data has {len} bytes, not whole etypes of {unit}");
        Ok(())
    }

    fn begin(&self, view: Shared<View>, start: Start, stream: Stream) -> Result<Access> {
        self.check(&view, start, &stream)?;
        let len = if view.is_empty() { 0 } else { stream.len };
        let position = match start {
            Start::Explicit(offset) => view.position(0, offset)?,
            Start::Individual => advance(&self.pointer, &view, len)?,
            Start::Shared => self.advance_shared(&view, len)?,
        };
        Access::new(view, position, stream)
    }

    /// As in other MPIs, a read that meets the end of the file leaves the rank's own pointer there.
    fn end(&self, start: Start, planned_end: usize, access: &Access) -> Status {
        if start == Start::Individual && access.rest.start < planned_end {
            let end = access.rest.start.next_multiple_of(access.view.unit);
            _ = self.pointer.compare_exchange(planned_end, end, AcqRel, Acquire);
        }
        Status { bytes: access.stream.moved, ..Status::default() }
    }

    pub fn transfer_alone(&self, start: Start, stream: Stream) -> Result<Status> {
        let mut access = self.begin(self.view(), start, stream)?;
        let planned_end = access.rest.end;
        access.alone(&self.storage, self.is_atomic())?;
        Ok(self.end(start, planned_end, &access))
    }

    /// Moves the rank's pointer and takes its turn at once, so the future must be run.
    pub fn transfer_together(
        file: &Shared<Self>,
        start: Start,
        stream: Result<Stream>,
        waiting: Waiting,
    ) -> impl Future<Output = Result<Status>> + Send + use<> {
        let (file, view, turn) =
            (file.clone(), file.view(), Turn::take(&file.comm.team, Kind::File));
        let mut access = stream.and_then(|stream| match start {
            Start::Shared => file.check(&view, start, &stream).and(Access::new(view, 0, stream)),
            _ => file.begin(view, start, stream),
        });
        let planned_end = access.as_ref().map_or(0, |access| access.rest.end);
        let steps = async move |call: &mut Call| {
            if start == Start::Shared {
                access = file.line_up(call, access).await;
            }
            let access = together(call, &file, access).await;
            call.outcome_so_far().and(access).map(|access| file.end(start, planned_end, &access))
        };
        async move { turn.run(waiting, steps).await? }
    }

    /// Puts each rank's access after that of the rank before, from the shared pointer on.
    async fn line_up(&self, call: &mut Call<'_>, access: Result<Access>) -> Result<Access> {
        let len = access.as_ref().map(|access| [access.rest.len()]).map_err(Clone::clone);
        let (lens, access) = (agree(call, len).await?, access?);
        let sum = |lens: &[[usize; 1]]| lens.iter().fold(0, |sum, [len]| len.saturating_add(sum));
        let claim = || self.advance_shared(&access.view, sum(&lens));
        let first = by_first(call, claim).await?;
        Access::new(access.view, first + sum(&lens[..call.rank()]), access.stream)
    }

    fn destination(&self, current: usize, offset: i64, whence: Whence) -> Result<usize> {
        self.ensure_random_access()?;
        let view = self.view();
        let origin = match whence {
            Whence::Set => 0,
            Whence::Current => current,
            Whence::End => view.end_at(self.size()?),
        };
        view.position(origin, offset)
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result {
        let position = self.destination(self.pointer.load(Acquire), offset, whence)?;
        self.pointer.store(position, Release);
        Ok(())
    }

    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result {
        self.collectively(async |call| {
            same(call, "whence", whence.clone().map(|whence| whence as usize)).await?;
            same(call, "offset", Ok(offset as usize)).await?;
            let pointer = &self.shared_pointer;
            let seek = || pointer.swap(self.destination(pointer.load()?, offset, whence?)?);
            by_first(call, seek).await.map(drop)
        })
    }

    /// In etypes.
    pub fn position(&self) -> Result<usize> {
        self.ensure_random_access().map(|()| self.pointer.load(Acquire) / self.view().unit)
    }

    /// In etypes.
    pub fn shared_position(&self) -> Result<usize> {
        Ok(self.shared_pointer.load()? / self.view().unit)
    }

    /// A split collective does its work when it begins, and keeps its status until it ends.
    pub fn begin_split(file: &Shared<Self>, start: Start, stream: Result<Stream>) -> Result {
        let stream = stream.and_then(|stream| {
            ensure!(file.split.lock().is_none(), Io, "a split collective has begun and not ended");
            Ok(stream)
        });
        let status =
            crate::p2p::block_on(Self::transfer_together(file, start, stream, Waiting::InPlace))?;
        *file.split.lock() = Some(status);
        Ok(())
    }

    pub fn end_split(&self) -> Result<Status> {
        self.split.lock().take().ok_or_else(|| error!(Io, "no split collective has begun"))
    }
}
