//! The lock that `MPI_Win_lock` takes, in shared memory.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::p2p::wait_until;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

impl LockKind {
    /// What a holder adds to the lock's count.
    fn weight(self) -> u32 {
        match self {
            Self::Shared => 1,
            Self::Exclusive => 1 << 31,
        }
    }

    fn fits_beside(self, holders: u32) -> bool {
        match self {
            Self::Shared => holders < Self::Exclusive.weight(),
            Self::Exclusive => holders == 0,
        }
    }
}

#[repr(C, align(64))]
pub struct EpochLock {
    holders: AtomicU32,
    waiters: AtomicU32,
}

impl EpochLock {
    pub fn try_take(&self, kind: LockKind) -> bool {
        let join = |holders| kind.fits_beside(holders).then(|| holders + kind.weight());
        self.holders.fetch_update(SeqCst, Relaxed, join).is_ok()
    }

    /// Makes progress until there is a chance to take it.
    pub fn wait_for_room(&self, kind: LockKind) {
        self.waiters.fetch_add(1, SeqCst);
        wait_until(None, || kind.fits_beside(self.holders.load(SeqCst)).then_some(()));
        self.waiters.fetch_sub(1, Relaxed);
    }

    /// Says whether anyone must be woken.
    #[must_use]
    pub fn release(&self, kind: LockKind) -> bool {
        self.holders.fetch_sub(kind.weight(), SeqCst) == kind.weight()
            && self.waiters.load(SeqCst) > 0
    }
}
