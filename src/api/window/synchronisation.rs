//! Fences, general active-target epochs, locks and flushes.

use std::ffi::c_int;

use super::Win;
use crate::api::abi::CEnum;
use crate::api::args::{Arg, Out, Peer, decode};
use crate::api::kinds::Group;
use crate::error::Result;
use crate::rma::{Completion, LockKind};
use crate::sync::Shared;
use crate::{c_enum, constant, ensure, error};

c_enum!(LockKind { Shared = MPI_LOCK_SHARED, Exclusive = MPI_LOCK_EXCLUSIVE });

/// The assertions that make a difference here.
pub struct Assertion {
    no_check: bool,
    no_succeed: bool,
}

decode! {
    impl<A> c_int => Assertion, |bits, name| {
        let (no_check, no_succeed) = (constant!(A, MPI_MODE_NOCHECK), constant!(A, MPI_MODE_NOSUCCEED));
        let known = no_check
            | no_succeed
            | constant!(A, MPI_MODE_NOSTORE)
            | constant!(A, MPI_MODE_NOPUT)
            | constant!(A, MPI_MODE_NOPRECEDE);
        ensure!(bits & !known == 0, Assert, "{name} is {bits}, which is no set of window modes");
        Ok(Self { no_check: bits & no_check != 0, no_succeed: bits & no_succeed != 0 })
    };
    impl<A> c_int => LockKind, |value, name| {
        Self::from_c::<A>(value).ok_or_else(|| {
            error!(Locktype, "{name} is {value}, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE")
        })
    };
}

pub fn win_fence(assert: Assertion, win: &Shared<Win>) -> Result {
    win.window.fence(!assert.no_succeed)
}

pub fn win_post(group: &Shared<Group>, _assert: Assertion, win: &Shared<Win>) -> Result {
    win.window.post(group)
}

pub fn win_start(group: &Shared<Group>, _assert: Assertion, win: &Shared<Win>) -> Result {
    win.window.start(group)
}

pub fn win_complete(win: &Shared<Win>) -> Result {
    win.window.complete()
}

pub fn win_wait(win: &Shared<Win>) -> Result {
    win.window.wait()
}

pub fn win_test(win: &Shared<Win>, flag: Out<c_int>) -> Result {
    win.window.test().map(|ended| flag.set(ended))
}

pub fn win_lock(
    lock_type: LockKind,
    rank: Arg<Peer>,
    assert: Assertion,
    win: &Shared<Win>,
) -> Result {
    let kind = (!assert.no_check).then_some(lock_type);
    win.rank(rank)?.map_or(Ok(()), |rank| win.window.lock(rank, kind))
}

pub fn win_unlock(rank: Arg<Peer>, win: &Shared<Win>) -> Result {
    win.rank(rank)?.map_or(Ok(()), |rank| win.window.unlock(rank))
}

pub fn win_lock_all(assert: Assertion, win: &Shared<Win>) -> Result {
    win.window.lock_all((!assert.no_check).then_some(LockKind::Shared))
}

pub fn win_unlock_all(win: &Shared<Win>) -> Result {
    win.window.unlock_all()
}

#[inline(always)]
pub fn win_flush(rank: Arg<Peer>, win: &Shared<Win>) -> Result {
    let Some(rank) = win.rank(rank)? else { return Ok(()) };
    win.window.flush(Some(rank), Completion::Remote)
}

pub fn win_flush_all(win: &Shared<Win>) -> Result {
    win.window.flush(None, Completion::Remote)
}

#[inline(always)]
pub fn win_flush_local(rank: Arg<Peer>, win: &Shared<Win>) -> Result {
    win.rank(rank)?.map_or(Ok(()), |rank| win.window.flush(Some(rank), Completion::Local))
}

pub fn win_flush_local_all(win: &Shared<Win>) -> Result {
    win.window.flush(None, Completion::Local)
}

pub fn win_sync(win: &Shared<Win>) -> Result {
    win.window.sync();
    Ok(())
}
