//! Work of the program's own that our progress drives: poll functions and polled requests.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::api::abi::Abi;
use crate::api::args::{Callback, HandleOut};
use crate::api::entry::Plain;
use crate::api::kinds::{Request, Stream};
use crate::api::p2p::generalized::{Cancel, Free, Generalized, Query};
use crate::error::{Error, Result};
use crate::p2p::{keep_polling, wait_until};
use crate::sync::Shared;
use crate::{constant, error};

/// An `MPIX_Async_thing` is the address of the state's address, and lasts for one call.
type AsyncPoll = unsafe extern "C" fn(*const usize) -> c_int;

static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn finish_all() {
    wait_until(None, || (UNFINISHED.load(Acquire) == 0).then_some(()));
}

pub fn mpix_async_start<A: Abi>(
    poll_fn: Callback<AsyncPoll>,
    extra_state: *mut c_void,
    _stream: Option<&Shared<Stream>>,
) -> Result {
    let (poll, state) = (poll_fn.required()?, extra_state.expose_provenance());
    UNFINISHED.fetch_add(1, AcqRel);
    let finish = || UNFINISHED.fetch_sub(1, AcqRel);
    // SAFETY: the program gave us this function and its state.
    let is_done = move || unsafe { poll(&state) } == constant!(A, MPIX_ASYNC_DONE);
    keep_polling(move || is_done().then(finish).is_some()).inspect_err(|_| _ = finish())
}

pub fn mpix_async_spawn<A: Abi>(
    _async_thing: usize,
    poll_fn: Callback<AsyncPoll>,
    extra_state: *mut c_void,
    stream: Option<&Shared<Stream>>,
) -> Result {
    mpix_async_start::<A>(poll_fn, extra_state, stream)
}

pub fn mpix_async_get_state(async_thing: usize) -> Plain<*mut c_void> {
    // SAFETY: a poll function passes on what it was given.
    let state = unsafe { with_exposed_provenance::<usize>(async_thing).as_ref() };
    Plain(with_exposed_provenance_mut(state.copied().unwrap_or(0)))
}

type Poll<A> = unsafe extern "C" fn(*mut c_void, *mut <A as Abi>::Status) -> c_int;
type Wait<A> = unsafe extern "C" fn(c_int, *mut *mut c_void, f64, *mut <A as Abi>::Status) -> c_int;

#[derive(Clone, Copy)]
struct Polled<A: Abi> {
    hooks: Generalized<A>,
    poll: Option<Poll<A>>,
    wait: Option<Wait<A>>,
}

impl<A: Abi> Polled<A> {
    fn start(self, extra_state: *mut c_void, out: HandleOut<A, Request>) -> Result {
        let (request, state) =
            (self.hooks.start(extra_state, out)?, extra_state.expose_provenance());
        keep_polling(move || !request.is_pending_generalized() || !self.advance(request, state))
    }

    /// Says whether it is worth calling again.
    fn advance(&self, request: Request, state: usize) -> bool {
        let (mut state, mut status) = (with_exposed_provenance_mut(state), A::Status::default());
        // SAFETY: the program gave us these functions and their state.
        let code = unsafe {
            match (self.poll, self.wait) {
                (Some(poll), _) => poll(state, &mut status),
                (None, Some(wait)) => wait(1, &mut state, 0.0, &mut status),
                (None, None) => return false,
            }
        };
        if let Err(error) = Error::from_callback("poll", code)
            && request.is_pending_generalized()
        {
            request.complete(Err(error));
        }
        true
    }
}

pub fn mpix_grequest_start<A: Abi>(
    query_fn: Callback<Query<A>>,
    free_fn: Callback<Free>,
    cancel_fn: Callback<Cancel>,
    poll_fn: Callback<Poll<A>>,
    wait_fn: Callback<Wait<A>>,
    extra_state: *mut c_void,
    request: HandleOut<A, Request>,
) -> Result {
    let hooks = Generalized::new(query_fn, free_fn, cancel_fn);
    Polled { hooks, poll: poll_fn.function, wait: wait_fn.function }.start(extra_state, request)
}

/// Classes of polled requests, whose handles count from 1. None is ever freed.
static CLASSES: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());

pub fn mpix_grequest_class_create<A: Abi>(
    query_fn: Callback<Query<A>>,
    free_fn: Callback<Free>,
    cancel_fn: Callback<Cancel>,
    poll_fn: Callback<Poll<A>>,
    wait_fn: Callback<Wait<A>>,
    greq_class: &mut c_int,
) -> Result {
    let hooks = Generalized::new(query_fn, free_fn, cancel_fn);
    let class = Polled::<A> { hooks, poll: poll_fn.function, wait: wait_fn.function };
    let mut classes = CLASSES.lock().unwrap();
    classes.push(Box::new(class));
    *greq_class = classes.len() as c_int;
    Ok(())
}

pub fn mpix_grequest_class_allocate<A: Abi>(
    greq_class: usize,
    extra_state: *mut c_void,
    request: HandleOut<A, Request>,
) -> Result {
    let classes = CLASSES.lock().unwrap();
    let class = classes.get(greq_class.wrapping_sub(1)).and_then(|class| class.downcast_ref());
    let class: &Polled<A> = class.ok_or_else(|| error!(Arg, "greq_class is no request class"))?;
    class.start(extra_state, request)
}
