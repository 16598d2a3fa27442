//! Epochs: checking that a call is within one, and those in which the target takes part.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::gate::Patience;
use super::ledger::Completion;
use super::{Target, Window};
use crate::coll::Barrier;
use crate::construct::ABSENT;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Group;
use crate::p2p::{Mode, Status, poll_once};
use crate::sync::Lock;
use crate::{ensure, error, fail};

/// The values of [`Target::access`].
pub const CLOSED: u8 = 0;
const STARTED: u8 = 1;
/// To be locked at the first access. From here on, the target is passive.
pub const DEFERRED: u8 = 2;
pub const SHARED: u8 = 3;
pub const EXCLUSIVE: u8 = 4;
/// Locked on the program's promise that nobody competes.
pub const UNCHECKED: u8 = 5;

/// Tags of the messages between `MPI_Win_post` and `MPI_Win_start`, and back.
const POSTED: u32 = ABSENT + 1;
const COMPLETED: u32 = ABSENT + 2;

#[derive(Default)]
pub struct Epochs {
    /// Whether the last synchronisation was a fence that opened an epoch.
    pub fenced: AtomicBool,
    /// How many calls of `MPI_Win_lock` or `MPI_Win_lock_all` are in force.
    pub locks: AtomicU32,
    pub locked_all: AtomicBool,
    started: Lock<Option<Vec<usize>>>,
    /// The origins that have yet to complete.
    posted: Lock<Option<Vec<usize>>>,
    pub flushes: AtomicU32,
    /// Whether plain stores may still be on their way. Only a lone thread keeps track.
    pub unflushed: AtomicBool,
}

impl Window {
    #[inline(always)]
    pub(super) fn is_open(&self, target: &Target) -> bool {
        target.access.load(Relaxed) != CLOSED || self.epochs.fenced.load(Relaxed)
    }

    /// The target, if an access epoch to it is open.
    #[inline(always)]
    pub fn accessible(&self, rank: usize) -> Result<&Target> {
        let target = &self.targets[rank];
        ensure!(
            self.is_open(target),
            RmaSync,
            "no fence, start or lock has opened an epoch to rank {rank}"
        );
        if target.access.load(Relaxed) == DEFERRED {
            target.take_deferred_lock()?;
        }
        self.set_unflushed(true);
        Ok(target)
    }

    pub(super) fn ensure_not_started(&self) -> Result {
        let started = self.epochs.started.lock().is_some();
        ensure!(!started, RmaSync, "MPI_Win_start has not been followed by MPI_Win_complete");
        Ok(())
    }

    pub(super) fn ensure_no_access(&self) -> Result {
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
        let sent = self.await_far(Completion::Remote);
        self.comm.team.run(&Barrier)?;
        self.empty_mailbox();
        sent
    }

    /// Ends an exposure epoch, in which near origins do not wait for their orders.
    fn empty_mailbox(&self) {
        let part = self.own().part().expect("a rank is on its own node");
        let Some(is_served) = part.mailbox.map(|mailbox| mailbox.backlog()) else { return };
        let mut patience = Patience::default();
        while !is_served() {
            if !part.serve() {
                patience.pause();
            }
        }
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
        let sent = self.await_far(Completion::Remote);
        targets.into_iter().try_for_each(|rank| {
            self.targets[rank].access.store(CLOSED, Relaxed);
            self.notify(rank, COMPLETED)
        })?;
        sent
    }

    fn take_origins(&self) -> Result<Vec<usize>> {
        let origins = self.epochs.posted.lock().take();
        origins.ok_or_else(|| error!(RmaSync, "MPI_Win_post has not opened an epoch"))
    }

    pub fn wait(&self) -> Result {
        self.take_origins()?.into_iter().try_for_each(|rank| self.await_notice(rank, COMPLETED))?;
        self.empty_mailbox();
        Ok(())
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
        if ended {
            self.empty_mailbox();
        }
        *self.epochs.posted.lock() = (!ended).then_some(origins);
        Ok(ended)
    }
}
