//! Generalized requests: operations that the program itself carries out.

use std::ffi::{c_int, c_void};

use crate::api::abi::{Abi, StatusLayout};
use crate::api::args::{Callback, Handle, HandleOut, StatusOut};
use crate::error::{Error, Result};
use crate::p2p::{Hooks, Origin, Request, Status};

pub type Query<A> = unsafe extern "C" fn(*mut c_void, *mut <A as Abi>::Status) -> c_int;
pub type Free = unsafe extern "C" fn(*mut c_void) -> c_int;
pub type Cancel = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

#[derive(Clone, Copy)]
pub(crate) struct Generalized<A: Abi> {
    query: Option<Query<A>>,
    free: Option<Free>,
    cancel: Option<Cancel>,
    state: usize,
}

impl<A: Abi> Generalized<A> {
    pub fn new(query: Callback<Query<A>>, free: Callback<Free>, cancel: Callback<Cancel>) -> Self {
        Self { query: query.function, free: free.function, cancel: cancel.function, state: 0 }
    }

    pub fn start(self, state: *mut c_void, request: HandleOut<A, Request>) -> Result<Request> {
        let started = Request::unbound()?;
        started.set_hooks(Self { state: state.expose_provenance(), ..self });
        started.activate();
        request.set(started.0);
        Ok(started)
    }

    fn state(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.state)
    }
}

impl<A: Abi> Hooks for Generalized<A> {
    fn query(&self, status: &mut Status) -> Result {
        let mut theirs = A::Status::default();
        StatusOut::<A>(Some(&mut theirs)).set(status);
        // SAFETY: the program gave us this function and its state.
        let code = self.query.map_or(0, |query| unsafe { query(self.state(), &mut theirs) });
        let origin = Origin::Rank { rank: *theirs.source() as u32, tag: *theirs.tag() as u32 };
        *status =
            Status { origin, bytes: theirs.bytes(), cancelled: theirs.cancelled(), signature: 0 };
        Error::from_callback("query", code)
    }

    fn free(&self) -> Result {
        // SAFETY: as above.
        Error::from_callback("free", self.free.map_or(0, |free| unsafe { free(self.state()) }))
    }

    fn cancel(&self, complete: bool) -> Result {
        // SAFETY: as above.
        Error::from_callback(
            "cancel",
            self.cancel.map_or(0, |cancel| unsafe { cancel(self.state(), complete.into()) }),
        )
    }
}

pub fn grequest_start<A: Abi>(
    query_fn: Callback<Query<A>>,
    free_fn: Callback<Free>,
    cancel_fn: Callback<Cancel>,
    extra_state: *mut c_void,
    request: HandleOut<A, Request>,
) -> Result {
    Generalized::new(query_fn, free_fn, cancel_fn).start(extra_state, request).map(drop)
}

pub fn grequest_complete<A: Abi>(request: Handle<A, Request>) -> Result {
    Request(request.id()).complete_generalized()
}
