//! The blocking, nonblocking and persistent forms of a call.

use super::abi::Abi;
use super::args::{Decode, Handle, HandleOut, Name, StatusOut};
use super::kinds::{Comm, Info, Request};
use crate::coll::{Collective, Team};
use crate::error::Result;
use crate::sync::Shared;

pub enum Form<A: Abi> {
    Blocking,
    Nonblocking(HandleOut<A, Request>),
    Persistent(HandleOut<A, Request>),
}

impl<A: Abi> HandleOut<A, Request> {
    /// A new inactive request, whose errors go to `comm`.
    #[inline(always)]
    pub fn open(&self, comm: &Comm) -> Result<Request> {
        comm.channel.lock().request(Some(&comm.scope)).inspect(|request| self.set(request.0))
    }
}

impl<A: Abi> Form<A> {
    #[inline(always)]
    pub fn run(self, comm: &Comm, collective: impl Collective) -> Result {
        match self {
            Self::Blocking => comm.team.run(&collective)?,
            Self::Nonblocking(request) => {
                Team::start(comm.team.nonblocking(), Shared::new(collective), request.open(comm)?)
            }
            Self::Persistent(request) => comm.team.persist(collective, request.open(comm)?),
        }
        Ok(())
    }
}

/// The table passes a call's trailing arguments in one of these.
pub struct Blocking;
pub struct Reporting<A: Abi>(pub *mut A::Status);
pub struct Nonblocking<A: Abi>(pub *mut Handle<A, Request>);
pub struct Persistent<A: Abi>(pub Option<Handle<A, Info>>, pub *mut Handle<A, Request>);

impl<A: Abi> Decode<A, Blocking> for Form<A> {
    #[inline(always)]
    unsafe fn decode(_: Blocking, _: Name) -> Result<Self> {
        Ok(Self::Blocking)
    }
}

impl<A: Abi> Decode<A, Nonblocking<A>> for Form<A> {
    #[inline(always)]
    unsafe fn decode(Nonblocking(request): Nonblocking<A>, _: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Decode::<A, _>::decode(request, &"request") }.map(Self::Nonblocking)
    }
}

impl<A: Abi> Decode<A, Persistent<A>> for Form<A> {
    #[inline(always)]
    unsafe fn decode(Persistent(info, request): Persistent<A>, _: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe {
            info.map(|info| <Option<&Shared<Info>> as Decode<A, _>>::decode(info, &"info"))
                .transpose()?;
            Decode::<A, _>::decode(request, &"request").map(Self::Persistent)
        }
    }
}

/// The last argument of a call whose blocking form gives a status.
pub enum Ending<'call, A: Abi> {
    Status(StatusOut<'call, A>),
    Request(HandleOut<A, Request>),
}

impl<A: Abi> Decode<A, Reporting<A>> for Ending<'_, A> {
    #[inline(always)]
    unsafe fn decode(Reporting(status): Reporting<A>, _: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Decode::<A, _>::decode(status, &"status") }.map(Self::Status)
    }
}

impl<A: Abi> Decode<A, Nonblocking<A>> for Ending<'_, A> {
    #[inline(always)]
    unsafe fn decode(Nonblocking(request): Nonblocking<A>, _: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Decode::<A, _>::decode(request, &"request") }.map(Self::Request)
    }
}
