//! Synchronisation: opening and closing epochs, and checking that a call is within one.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

use super::{LockKind, Target, Window};
use crate::coll::Barrier;
use crate::construct::ABSENT;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Group;
use crate::p2p::{Mode, Status, node, poll_once};
use crate::sync::Lock;
use crate::{ensure, error, fail};

/// The values of [`Target::access`].
const CLOSED: u8 = 0;
const STARTED: u8 = 1;
const SHARED: u8 = 2;
const EXCLUSIVE: u8 = 3;
/// Locked on the program's promise that nobody competes.
const UNCHECKED: u8 = 4;

/// Tags of the messages between `MPI_Win_post` and `MPI_Win_start`, and back.
const POSTED: u32 = ABSENT + 1;
const COMPLETED: u32 = ABSENT + 2;

/// Programs poll with flushes, so one in this many makes progress and gives way in a crowd.
const PROGRESS_INTERVAL: u32 = 16;

#[derive(Default)]
pub struct Epochs {
    /// Whether the last synchronisation was a fence that opened an epoch.
    fenced: AtomicBool,
    /// How many calls of `MPI_Win_lock` or `MPI_Win_lock_all` are in force.
    locks: AtomicU32,
    locked_all: AtomicBool,
    started: Lock<Option<Vec<usize>>>,
    /// The origins that have yet to complete.
    posted: Lock<Option<Vec<usize>>>,
    flushes: AtomicU32,
}

impl Window {
    /// The target, if an access epoch to it is open.
    #[inline(always)]
    pub fn accessible(&self, rank: usize) -> Result<&Target> {
        let target = &self.targets[rank];
        let open = target.access.load(Relaxed) != CLOSED || self.epochs.fenced.load(Relaxed);
        ensure!(open, RmaSync, "no fence, start or lock has opened an epoch to rank {rank}");
        Ok(target)
    }

    fn ensure_not_started(&self) -> Result {
        let started = self.epochs.started.lock().is_some();
        ensure!(!started, RmaSync, "MPI_Win_start has not been followed by MPI_Win_complete");
        Ok(())
    }

    fn ensure_no_access(&self) -> Result {
        ensure!(self.epochs.locks.load(Relaxed) == 0, RmaSync, "a lock is still held");
        self.ensure_not_started()
    }

    fn ensure_not_posted(&self) -> Result {
        let posted = self.epochs.posted.lock().is_some();
        ensure!(!posted, RmaSync, "MPI_Win_post has not been followed by MPI_Win_wait");
        Ok(())
    }

    /// Collective. Afterwards no rank is in an epoch that began before.
    pub fn fence(&self, opens: bool) -> Result {
        self.ensure_no_access()?;
        self.ensure_not_posted()?;
        self.epochs.fenced.store(opens, Relaxed);
        self.comm.team.run(&Barrier)
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let ranks: Option<_> = group.processes().map(|one| self.group().rank_of(one)).collect();
        ranks.ok_or_else(|| error!(Group, "group has a process that the window lacks"))
    }

    /// It never waits, since two ranks may both post before either starts.
    fn notify(&self, rank: usize, tag: u32) -> Result {
        let mut port = self.comm.channel.lock();
        if port.send_at_once(rank, tag, 0, &Buffer::EMPTY) {
            return Ok(());
        }
        let request = port.request(None)?;
        port.start_send(request, Mode::Standard, rank, tag, 0, &Buffer::EMPTY);
        drop(port);
        request.free()
    }

    fn await_notice(&self, rank: usize, tag: u32) -> Result {
        self.comm.channel.receive(Some(rank), Some(tag), Buffer::EMPTY, &mut Status::default())
    }

    pub fn post(&self, group: &Group) -> Result {
        self.ensure_not_posted()?;
        let origins = self.ranks_of(group)?;
        origins.iter().try_for_each(|&rank| self.notify(rank, POSTED))?;
        *self.epochs.posted.lock() = Some(origins);
        Ok(())
    }

    pub fn start(&self, group: &Group) -> Result {
        self.ensure_no_access()?;
        let targets = self.ranks_of(group)?;
        self.epochs.fenced.store(false, Relaxed);
        for &rank in &targets {
            self.await_notice(rank, POSTED)?;
            self.targets[rank].access.store(STARTED, Relaxed);
        }
        *self.epochs.started.lock() = Some(targets);
        Ok(())
    }

    pub fn complete(&self) -> Result {
        let Some(targets) = self.epochs.started.lock().take() else {
            fail!(RmaSync, "MPI_Win_start has not opened an epoch");
        };
        targets.into_iter().try_for_each(|rank| {
            self.targets[rank].access.store(CLOSED, Relaxed);
            self.notify(rank, COMPLETED)
        })
    }

    fn take_origins(&self) -> Result<Vec<usize>> {
        let origins = self.epochs.posted.lock().take();
        origins.ok_or_else(|| error!(RmaSync, "MPI_Win_post has not opened an epoch"))
    }

    pub fn wait(&self) -> Result {
        self.take_origins()?.into_iter().try_for_each(|rank| self.await_notice(rank, COMPLETED))
    }

    /// Says whether the exposure epoch has ended.
    pub fn test(&self) -> Result<bool> {
        poll_once();
        let mut origins = self.take_origins()?;
        let is_done =
            |rank: &mut _| self.comm.channel.probe(Some(*rank), Some(COMPLETED)).is_some();
        while let Some(rank) = origins.pop_if(is_done) {
            self.await_notice(rank, COMPLETED)?;
        }
        let ended = origins.is_empty();
        *self.epochs.posted.lock() = (!ended).then_some(origins);
        Ok(ended)
    }

    /// `None` takes no lock, on the program's promise that nobody competes.
    pub fn lock(&self, rank: usize, kind: Option<LockKind>) -> Result {
        self.ensure_not_started()?;
        let target = &self.targets[rank];
        ensure!(target.access.load(Relaxed) == CLOSED, RmaSync, "rank {rank} is already locked");
        self.begin_passive(std::slice::from_ref(target), kind);
        Ok(())
    }

    pub fn lock_all(&self, kind: Option<LockKind>) -> Result {
        self.ensure_no_access()?;
        self.begin_passive(&self.targets, kind);
        self.epochs.locked_all.store(true, Relaxed);
        Ok(())
    }

    pub fn unlock(&self, rank: usize) -> Result {
        let target = &self.targets[rank];
        let locked = target.access.load(Relaxed) >= SHARED && !self.epochs.locked_all.load(Relaxed);
        ensure!(locked, RmaSync, "MPI_Win_lock has not locked rank {rank}");
        self.end_passive(std::slice::from_ref(target));
        Ok(())
    }

    pub fn unlock_all(&self) -> Result {
        let locked = self.epochs.locked_all.swap(false, Relaxed);
        ensure!(locked, RmaSync, "MPI_Win_lock_all has not opened an epoch");
        self.end_passive(&self.targets);
        Ok(())
    }

    fn begin_passive(&self, targets: &[Target], kind: Option<LockKind>) {
        if let Some(kind) = kind {
            // Holding some while waiting for another could block the very rank that holds that one.
            while let Some(busy) = targets.iter().position(|one| !one.control.lock.try_take(kind)) {
                self.release(&targets[..busy], kind);
                targets[busy].control.lock.wait_for_room(kind);
            }
        }
        let access = match kind {
            Some(LockKind::Shared) => SHARED,
            Some(LockKind::Exclusive) => EXCLUSIVE,
            None => UNCHECKED,
        };
        targets.iter().for_each(|target| target.access.store(access, Relaxed));
        self.epochs.fenced.store(false, Relaxed);
        self.epochs.locks.fetch_add(1, Relaxed);
    }

    fn end_passive(&self, targets: &[Target]) {
        let access = targets[0].access.load(Relaxed);
        targets.iter().for_each(|target| target.access.store(CLOSED, Relaxed));
        self.epochs.locks.fetch_sub(1, Relaxed);
        match access {
            SHARED => self.release(targets, LockKind::Shared),
            EXCLUSIVE => self.release(targets, LockKind::Exclusive),
            _ => fence(SeqCst),
        }
        self.progress_now_and_then();
    }

    fn release(&self, targets: &[Target], kind: LockKind) {
        if targets.iter().filter(|target| target.control.lock.release(kind)).count() > 0 {
            self.group().processes().for_each(|process| node().doorbell(process).ring());
            // In a crowd this lets a waiter in before we can lock again.
            poll_once();
        }
    }

    #[inline(always)]
    pub fn flush(&self, rank: usize) -> Result {
        self.targets[rank].flush();
        self.flush_local()
    }

    pub fn flush_all(&self) -> Result {
        fence(SeqCst);
        self.flush_local()
    }

    #[inline(always)]
    pub fn flush_local(&self) -> Result {
        let locked = self.epochs.locks.load(Relaxed) > 0;
        ensure!(locked, RmaSync, "MPI_Win_lock or MPI_Win_lock_all has not opened an epoch");
        self.progress_now_and_then();
        Ok(())
    }

    pub fn sync(&self) {
        fence(SeqCst);
        self.progress_now_and_then();
    }

    #[inline(always)]
    fn progress_now_and_then(&self) {
        let flushes = self.epochs.flushes.load(Relaxed).wrapping_add(1);
        self.epochs.flushes.store(flushes, Relaxed);
        if flushes.is_multiple_of(PROGRESS_INTERVAL) {
            poll_once();
        }
    }
}
