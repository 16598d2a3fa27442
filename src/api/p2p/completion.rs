//! Testing and waiting for requests.
//!
//! The calls on one request, any, some or all are each written once, for three ways of asking.

use std::ffi::c_int;

use crate::api::abi::Abi;
use crate::api::args::{Array, Count, Handle, Name, Out, StatusOut, Statuses};
use crate::api::{codes, entry};
use crate::error::{Class, Error, Result};
use crate::handle::Id;
use crate::p2p::{Fate, Request, State, Status, poll_once, wait_until};
use crate::{constant, error};

type Requests<A> = Array<Handle<A, Request>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ask {
    Wait,
    Test,
    /// Like a test, but it leaves requests as they are.
    Peek,
}

impl Ask {
    /// What `ready` gives, in the end or after one round of progress.
    #[inline(always)]
    fn until<T>(self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        if self == Self::Wait {
            return Some(wait_until(None, ready));
        }
        ready().or_else(|| {
            poll_once();
            ready()
        })
    }

    /// Reports on a request once it is not pending, and sets its handle to null if that frees it.
    #[inline(always)]
    fn conclude<A: Abi>(
        self,
        handle: &mut Handle<A, Request>,
        status: &mut StatusOut<A>,
    ) -> Result {
        if self.concludes_plainly(handle, status) {
            Ok(())
        } else {
            self.conclude_unusual(handle, status)
        }
    }

    #[inline(always)]
    fn concludes_plainly<A: Abi>(
        self,
        handle: &mut Handle<A, Request>,
        status: &mut StatusOut<A>,
    ) -> bool {
        if self != Self::Peek
            && let Some(fate) = Request(handle.id()).finish_plain(|plain| status.set(plain))
        {
            seal(handle, fate);
            return true;
        }
        false
    }

    #[inline(never)]
    fn conclude_unusual<A: Abi>(
        self,
        handle: &mut Handle<A, Request>,
        status: &mut StatusOut<A>,
    ) -> Result {
        let (request, mut outcome) = (Request(handle.id()), Status::default());
        let state = state_of(*handle, &"request")?;
        if state == State::Pending {
            request.await_completion();
            if self.concludes_plainly(handle, status) {
                return Ok(());
            }
        }
        let result = match state {
            State::Inactive => {
                status.set_error(0);
                Ok(())
            }
            _ if self == Self::Peek => request.peek(&mut outcome),
            _ => request.finish(&mut outcome),
        };
        status.set(&outcome);
        if self != Self::Peek && request.state().is_none() {
            *handle = Id::NULL.into();
        }
        result
    }
}

#[inline(always)]
fn seal<A: Abi>(handle: &mut Handle<A, Request>, fate: Fate) {
    if fate == Fate::Freed {
        *handle = Id::NULL.into();
    }
}

/// A null request counts as inactive.
#[inline(always)]
fn state_of<A: Abi>(handle: Handle<A, Request>, name: Name) -> Result<State> {
    match handle.id() {
        Id::NULL => Ok(State::Inactive),
        id => Request(id).state().ok_or_else(|| handle.refused(name)),
    }
}

#[inline(always)]
pub fn wait<A: Abi>(request: &mut Handle<A, Request>, mut status: StatusOut<A>) -> Result {
    Ask::Wait.conclude(request, &mut status)
}

#[inline(always)]
fn one<A: Abi>(
    ask: Ask,
    handle: &mut Handle<A, Request>,
    flag: Out<c_int>,
    mut status: StatusOut<A>,
) -> Result {
    let request = Request(handle.id());
    let ready = ask.until(|| (!request.is_pending()).then_some(())).is_some();
    flag.set(ready);
    if ready { ask.conclude(handle, &mut status) } else { Ok(()) }
}

pub fn test<A: Abi>(
    request: &mut Handle<A, Request>,
    flag: Out<c_int>,
    status: StatusOut<A>,
) -> Result {
    one(Ask::Test, request, flag, status)
}

pub fn request_get_status<A: Abi>(
    mut request: Handle<A, Request>,
    flag: Out<c_int>,
    status: StatusOut<A>,
) -> Result {
    one(Ask::Peek, &mut request, flag, status)
}

enum Survey {
    NoneActive,
    FirstComplete(usize),
}

/// `None` while requests are active and none is complete.
#[inline(always)]
fn survey<A: Abi>(handles: &[Handle<A, Request>], name: Name) -> Option<Result<Survey>> {
    let mut pending = false;
    for (index, &handle) in handles.iter().enumerate() {
        match state_of(handle, name) {
            Ok(State::Complete) => return Some(Ok(Survey::FirstComplete(index))),
            Ok(state) => pending |= state == State::Pending,
            Err(error) => return Some(Err(error)),
        }
    }
    (!pending).then_some(Ok(Survey::NoneActive))
}

fn any<A: Abi>(
    ask: Ask,
    count: Count,
    mut requests: Requests<A>,
    index: Out<c_int>,
    flag: Option<Out<c_int>>,
    mut status: StatusOut<A>,
) -> Result {
    let name = requests.name;
    let handles = requests.write(count.get()?)?;
    let found = ask.until(|| survey(handles, name)).transpose()?;
    flag.inspect(|flag| flag.set(found.is_some()));
    index.set(constant!(A, MPI_UNDEFINED));
    match found {
        None => Ok(()),
        Some(Survey::NoneActive) => ask.conclude(&mut Id::NULL.into(), &mut status),
        Some(Survey::FirstComplete(first)) => {
            index.set(first as c_int);
            ask.conclude(&mut handles[first], &mut status)
        }
    }
}

pub fn waitany<A: Abi>(
    count: Count,
    requests: Requests<A>,
    index: Out<c_int>,
    status: StatusOut<A>,
) -> Result {
    any(Ask::Wait, count, requests, index, None, status)
}

pub fn testany<A: Abi>(
    count: Count,
    requests: Requests<A>,
    index: Out<c_int>,
    flag: Out<c_int>,
    status: StatusOut<A>,
) -> Result {
    any(Ask::Test, count, requests, index, Some(flag), status)
}

pub fn request_get_status_any<A: Abi>(
    count: Count,
    requests: Requests<A>,
    index: Out<c_int>,
    flag: Out<c_int>,
    status: StatusOut<A>,
) -> Result {
    any(Ask::Peek, count, requests, index, Some(flag), status)
}

/// Fills an array of statuses, whose error fields are set only if some request has failed.
struct Report<'call, A: Abi> {
    statuses: &'call mut [A::Status],
    count: usize,
    failures: Vec<(usize, Error)>,
}

impl<'call, A: Abi> Report<'call, A> {
    #[inline(always)]
    fn new(statuses: &'call mut Statuses<A>, capacity: usize) -> Result<Self> {
        Ok(Self { statuses: statuses.write(capacity)?, count: 0, failures: Vec::new() })
    }

    #[inline(always)]
    fn add(&mut self, ask: Ask, handle: &mut Handle<A, Request>) {
        if let Err(error) = ask.conclude(handle, &mut StatusOut(self.statuses.get_mut(self.count)))
        {
            self.failures.push((self.count, error));
        }
        self.count += 1;
    }

    /// Adds as many of the next `handles` as are complete, plain and on one lane.
    #[inline(never)]
    fn add_plain(&mut self, handles: &mut [Handle<A, Request>]) {
        let Some(mut lane) = Request(handles[self.count].id()).finisher() else { return };
        while let Some(handle) = handles.get_mut(self.count)
            && let mut out = StatusOut::<A>(self.statuses.get_mut(self.count))
            && let Some(fate) = lane.finish(Request(handle.id()), |status| out.set(status))
        {
            seal(handle, fate);
            self.count += 1;
        }
    }

    #[inline(always)]
    fn finish(self) -> Result {
        let Some((_, first)) = self.failures.first() else { return Ok(()) };
        let mut set = |index, code| StatusOut::<A>(self.statuses.get_mut(index)).set_error(code);
        (0..self.count).for_each(|index| set(index, 0));
        for (index, error) in &self.failures {
            set(*index, codes::issue::<A>(error, entry::describe("a request", error)));
        }
        if first.class() == Class::Request {
            return Err(first.clone());
        }
        Err(error!(InStatus, "{}: {first}", first.class().text()).on(first.scope().cloned()))
    }
}

fn some<A: Abi>(
    ask: Ask,
    incount: Count,
    mut requests: Requests<A>,
    outcount: Out<c_int>,
    mut indices: Array<c_int>,
    mut statuses: Statuses<A>,
) -> Result {
    let (name, count) = (requests.name, incount.get()?);
    let (handles, indices) = (requests.write(count)?, indices.write(count)?);
    let mut report = Report::new(&mut statuses, count)?;
    match ask.until(|| survey(handles, name)).transpose()? {
        None => outcount.set(0),
        Some(Survey::NoneActive) => outcount.set(constant!(A, MPI_UNDEFINED)),
        Some(Survey::FirstComplete(first)) => {
            for (index, handle) in handles.iter_mut().enumerate().skip(first) {
                if Request(handle.id()).state() == Some(State::Complete) {
                    indices[report.count] = index as c_int;
                    report.add(ask, handle);
                }
            }
            outcount.set(report.count as c_int);
        }
    }
    report.finish()
}

pub fn waitsome<A: Abi>(
    incount: Count,
    requests: Requests<A>,
    outcount: Out<c_int>,
    indices: Array<c_int>,
    statuses: Statuses<A>,
) -> Result {
    some(Ask::Wait, incount, requests, outcount, indices, statuses)
}

pub fn testsome<A: Abi>(
    incount: Count,
    requests: Requests<A>,
    outcount: Out<c_int>,
    indices: Array<c_int>,
    statuses: Statuses<A>,
) -> Result {
    some(Ask::Test, incount, requests, outcount, indices, statuses)
}

pub fn request_get_status_some<A: Abi>(
    incount: Count,
    requests: Requests<A>,
    outcount: Out<c_int>,
    indices: Array<c_int>,
    statuses: Statuses<A>,
) -> Result {
    some(Ask::Peek, incount, requests, outcount, indices, statuses)
}

#[inline(always)]
fn all<A: Abi>(
    ask: Ask,
    count: Count,
    mut requests: Requests<A>,
    flag: Option<Out<c_int>>,
    mut statuses: Statuses<A>,
) -> Result {
    let handles = requests.write(count.get()?)?;
    let mut report = Report::new(&mut statuses, handles.len())?;
    if let Some(flag) = flag {
        let is_pending = |handle: &Handle<A, Request>| Request(handle.id()).is_pending();
        let ready = ask.until(|| (!handles.iter().any(is_pending)).then_some(())).is_some();
        flag.set(ready);
        if !ready {
            return Ok(());
        }
    }
    while report.count < handles.len() {
        if ask != Ask::Peek {
            report.add_plain(handles);
        }
        let Some(handle) = handles.get_mut(report.count) else { break };
        match Request(handle.id()) {
            request if request.is_pending() => request.await_completion(),
            _ => report.add(ask, handle),
        }
    }
    report.finish()
}

pub fn waitall<A: Abi>(count: Count, requests: Requests<A>, statuses: Statuses<A>) -> Result {
    all(Ask::Wait, count, requests, None, statuses)
}

pub fn testall<A: Abi>(
    count: Count,
    requests: Requests<A>,
    flag: Out<c_int>,
    statuses: Statuses<A>,
) -> Result {
    all(Ask::Test, count, requests, Some(flag), statuses)
}

pub fn request_get_status_all<A: Abi>(
    count: Count,
    requests: Requests<A>,
    flag: Out<c_int>,
    statuses: Statuses<A>,
) -> Result {
    all(Ask::Peek, count, requests, Some(flag), statuses)
}
