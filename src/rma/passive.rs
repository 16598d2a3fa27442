//! Epochs in which the target takes no part: locks and flushes.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::epoch::{CLOSED, DEFERRED, EXCLUSIVE, SHARED, UNCHECKED};
use super::far::Outstanding;
use super::ledger::Completion;
use super::lock::EpochLock;
use super::{LockKind, Target, Window};
use crate::ensure;
use crate::error::Result;
use crate::p2p::poll_once;
use crate::p2p::stall::Matter;
use crate::sync::threaded;

/// Programs poll with flushes, so one in this many makes progress and gives way in a crowd.
const PROGRESS_INTERVAL: u32 = 16;

impl Target {
    #[cold]
    pub(super) fn take_deferred_lock(&self) -> Result {
        let far = self.far().expect("only far locks are deferred");
        far.lock(LockKind::Shared)?;
        match self.access.compare_exchange(DEFERRED, SHARED, Relaxed, Relaxed) {
            Ok(_) => Ok(()),
            // Another thread has taken it too.
            Err(_) => far.unlock(LockKind::Shared),
        }
    }
}

fn near_locks(targets: &[Target]) -> impl Iterator<Item = &EpochLock> {
    targets.iter().filter_map(|target| Some(&target.part()?.control.lock))
}

impl Window {
    /// `None` takes no lock, on the program's promise that nobody competes.
    pub fn lock(&self, rank: usize, kind: Option<LockKind>) -> Result {
        self.ensure_not_started()?;
        let target = &self.targets()[rank];
        ensure!(target.access.load(Relaxed) == CLOSED, RmaSync, "rank {rank} is already locked");
        target.far().zip(kind).map_or(Ok(()), |(far, kind)| far.lock(kind))?;
        self.begin_passive(std::slice::from_ref(target), kind);
        Ok(())
    }

    /// It asks nothing of the far ranks yet, since a program seldom accesses them all.
    pub fn lock_all(&self, kind: Option<LockKind>) -> Result {
        self.ensure_no_access()?;
        self.begin_passive(&self.targets, kind);
        let is_deferred = |target: &&Target| kind.is_some() && target.far().is_some();
        self.targets.iter().filter(is_deferred).for_each(|far| far.access.store(DEFERRED, Relaxed));
        self.epochs.locked_all.store(true, Relaxed);
        Ok(())
    }

    pub fn unlock(&self, rank: usize) -> Result {
        let target = &self.targets[rank];
        let locked = target.access.load(Relaxed) >= SHARED && !self.epochs.locked_all.load(Relaxed);
        ensure!(locked, RmaSync, "MPI_Win_lock has not locked rank {rank}");
        self.end_passive(std::slice::from_ref(target))?;
        target.far().map_or(Ok(()), |far| far.outstanding(Completion::Remote).wait())
    }

    pub fn unlock_all(&self) -> Result {
        let locked = self.epochs.locked_all.swap(false, Relaxed);
        ensure!(locked, RmaSync, "MPI_Win_lock_all has not opened an epoch");
        self.end_passive(&self.targets).and(self.await_far(Completion::Remote))
    }

    fn begin_passive(&self, targets: &[Target], kind: Option<LockKind>) {
        if let Some(kind) = kind {
            // Holding some while waiting for another could block the very rank that holds that one.
            while let Some((taken, busy)) =
                near_locks(targets).enumerate().find(|(_, lock)| !lock.try_take(kind))
            {
                self.wake_if(
                    near_locks(targets).take(taken).filter(|lock| lock.release(kind)).count() > 0,
                );
                let is_busy =
                    |it: &Target| it.part().is_some_and(|it| ptr::eq(&it.control.lock, busy));
                let rank = self.targets.iter().position(is_busy);
                self.comm
                    .channel
                    .waiting_for(Matter::Lock, rank, None, || busy.wait_for_room(kind));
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

    fn end_passive(&self, targets: &[Target]) -> Result {
        let (mut has_waiters, mut outcome) = (false, Ok(()));
        fence(SeqCst);
        for target in targets {
            let access = target.access.load(Relaxed);
            target.access.store(CLOSED, Relaxed);
            let kind = match access {
                SHARED => LockKind::Shared,
                EXCLUSIVE => LockKind::Exclusive,
                _ => continue,
            };
            has_waiters |= target.part().is_some_and(|part| part.control.lock.release(kind));
            outcome = outcome.and(target.far().map_or(Ok(()), |far| far.unlock(kind)));
        }
        self.epochs.locks.fetch_sub(1, Relaxed);
        self.wake_if(has_waiters);
        self.progress_now_and_then();
        outcome
    }

    fn wake_if(&self, has_waiters: bool) {
        if has_waiters {
            self.segment.wake_members();
            // In a crowd this lets a waiter in before we can lock again.
            poll_once();
        }
    }

    /// Accesses within the node are complete but for stores that are on their way.
    #[inline(always)]
    pub fn flush(&self, rank: Option<usize>, completion: Completion) -> Result {
        let locked = self.epochs.locks.load(Relaxed) > 0;
        ensure!(locked, RmaSync, "MPI_Win_lock or MPI_Win_lock_all has not opened an epoch");
        // Gets and processor atomics need no full fence, which would cost as much as they do.
        if completion == Completion::Remote && (threaded() || self.epochs.unflushed.load(Relaxed)) {
            fence(SeqCst);
            self.set_unflushed(false);
        }
        fence(Acquire);
        self.progress_now_and_then();
        if self.spans_nodes { self.flush_far(rank, completion) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn set_unflushed(&self, unflushed: bool) {
        if !threaded() {
            self.epochs.unflushed.store(unflushed, Relaxed);
        }
    }

    #[inline(never)]
    fn flush_far(&self, rank: Option<usize>, completion: Completion) -> Result {
        let Some(rank) = rank else { return self.await_far(completion) };
        self.targets[rank].far().map_or(Ok(()), |far| far.outstanding(completion).wait())
    }

    pub(super) fn await_far(&self, completion: Completion) -> Result {
        if self.spans_nodes {
            Outstanding::everywhere(self.key(), completion).wait()
        } else {
            Ok(())
        }
    }

    pub fn sync(&self) {
        fence(SeqCst);
        self.progress_now_and_then();
    }

    #[inline(always)]
    fn progress_now_and_then(&self) {
        #[cold]
        #[inline(never)]
        fn progress() {
            poll_once();
        }
        let flushes = self.epochs.flushes.load(Relaxed).wrapping_add(1);
        self.epochs.flushes.store(flushes, Relaxed);
        if flushes.is_multiple_of(PROGRESS_INTERVAL) {
            progress();
        }
    }
}
