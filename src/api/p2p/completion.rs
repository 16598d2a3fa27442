//! Starting, testing, waiting for, cancelling and freeing requests.
//!
//! The calls on one request, any, some or all are each written once, for three ways of asking.

use std::ffi::c_int;

use crate::api::abi::Abi;
use crate::api::args::{
    Arg, Array, Count, Handle, HandleArg, HandleOut, Name, Out, StatusOut, Statuses,
};
use crate::api::{codes, entry};
use crate::error::{Error, Result};
use crate::handle::Id;
use crate::p2p::{Request, State, Status, poll_once, wait_until};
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
    fn until<T>(self, near: Option<Request>, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        if self == Self::Wait {
            return Some(wait_until(near.map(Request::lane), ready));
        }
        ready().or_else(|| {
            poll_once();
            ready()
        })
    }

    /// Reports on a request that is not pending, and sets its handle to null if that frees it.
    #[inline(always)]
    fn conclude<A: Abi>(
        self,
        handle: &mut Handle<A, Request>,
        status: &mut StatusOut<A>,
    ) -> Result {
        let request = Request(handle.id());
        if self != Self::Peek
            && let Some(plain) = request.finish_plain()
        {
            status.set(&plain);
            *handle = Id::NULL.into();
            return Ok(());
        }
        self.conclude_unusual(handle, status)
    }

    #[inline(never)]
    fn conclude_unusual<A: Abi>(
        self,
        handle: &mut Handle<A, Request>,
        status: &mut StatusOut<A>,
    ) -> Result {
        let (request, mut outcome) = (Request(handle.id()), Status::default());
        let result = match request.state() {
            None | Some(State::Inactive) => {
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

/// A null request counts as inactive.
#[inline(always)]
fn state_of<A: Abi>(handle: Handle<A, Request>, name: Name) -> Result<State> {
    match handle.id() {
        Id::NULL => Ok(State::Inactive),
        id => Request(id).state().ok_or_else(|| handle.refused(name)),
    }
}

fn live<A: Abi>(Arg { value, name }: HandleArg<A, Request>) -> Result<Request> {
    Some(Request(value.id()))
        .filter(|request| request.state().is_some())
        .ok_or_else(|| value.refused(name))
}

/// Says whether the request was concluded.
#[inline(always)]
fn one<A: Abi>(
    ask: Ask,
    handle: &mut Handle<A, Request>,
    status: &mut StatusOut<A>,
) -> (bool, Result) {
    let request = Request(handle.id());
    match state_of(*handle, &"request") {
        Err(error) => (false, Err(error)),
        Ok(State::Pending)
            if ask.until(Some(request), || (!request.is_pending()).then_some(())).is_none() =>
        {
            (false, Ok(()))
        }
        Ok(_) => (true, ask.conclude(handle, status)),
    }
}

#[inline(always)]
pub fn wait<A: Abi>(request: &mut Handle<A, Request>, mut status: StatusOut<A>) -> Result {
    one(Ask::Wait, request, &mut status).1
}

#[inline(always)]
pub fn test<A: Abi>(
    request: &mut Handle<A, Request>,
    flag: Out<c_int>,
    mut status: StatusOut<A>,
) -> Result {
    let (concluded, outcome) = one(Ask::Test, request, &mut status);
    flag.set(concluded);
    outcome
}

pub fn request_get_status<A: Abi>(
    mut request: Handle<A, Request>,
    flag: Out<c_int>,
    mut status: StatusOut<A>,
) -> Result {
    let (concluded, outcome) = one(Ask::Peek, &mut request, &mut status);
    flag.set(concluded);
    outcome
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
    let found = ask.until(None, || survey(handles, name)).transpose()?;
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

    #[inline(always)]
    fn finish(self) -> Result {
        let Some((_, first)) = self.failures.first() else { return Ok(()) };
        let mut set = |index, code| StatusOut::<A>(self.statuses.get_mut(index)).set_error(code);
        (0..self.count).for_each(|index| set(index, 0));
        for (index, error) in &self.failures {
            set(*index, codes::issue::<A>(error, entry::describe("a request", error)));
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
    match ask.until(None, || survey(handles, name)).transpose()? {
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
    let (name, handles) = (requests.name, requests.write(count.get()?)?);
    let mut report = Report::new(&mut statuses, handles.len())?;
    let mut first_pending = None;
    for (index, &handle) in handles.iter().enumerate().rev() {
        if state_of(handle, name)? == State::Pending {
            first_pending = Some(index);
        }
    }
    let mut done = first_pending.unwrap_or(handles.len());
    let near = first_pending.map(|index| Request(handles[index].id()));
    let ready = ask.until(near, || {
        done +=
            handles[done..].iter().take_while(|handle| !Request(handle.id()).is_pending()).count();
        (done == handles.len()).then_some(())
    });
    flag.inspect(|flag| flag.set(ready.is_some()));
    if ready.is_some() {
        handles.iter_mut().for_each(|handle| report.add(ask, handle));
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

pub fn start<A: Abi>(request: HandleOut<A, Request>) -> Result {
    live(request.current())?.start()
}

pub fn startall<A: Abi>(count: Count, requests: Requests<A>) -> Result {
    requests
        .read(count.get()?)?
        .iter()
        .try_for_each(|&value| live(Arg { value, name: requests.name })?.start())
}

pub fn cancel<A: Abi>(request: HandleOut<A, Request>) -> Result {
    live(request.current())?.cancel()
}

pub fn request_free<A: Abi>(request: HandleOut<A, Request>) -> Result {
    let freed = live(request.current())?.free();
    request.set(Id::NULL);
    freed
}
