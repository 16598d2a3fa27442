//! Generalized requests: operations that the program itself carries out.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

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

    /// The same callbacks, which are Fortran's subroutines.
    pub fn in_fortran(self) -> impl Hooks {
        InFortran(self)
    }

    fn state(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.state)
    }
}

/// Lets `query` change `status` in C's layout.
fn ask<A: Abi>(status: &mut Status, query: impl FnOnce(&mut A::Status) -> Option<c_int>) -> Result {
    let mut theirs = A::Status::default();
    StatusOut::<A>(Some(&mut theirs)).set(status);
    let code = query(&mut theirs).unwrap_or(0);
    let origin = Origin::Rank { rank: *theirs.source() as u32, tag: *theirs.tag() as u32 };
    *status = Status { origin, bytes: theirs.bytes(), cancelled: theirs.cancelled(), signature: 0 };
    Error::from_callback("query", code)
}

impl<A: Abi> Hooks for Generalized<A> {
    fn query(&self, status: &mut Status) -> Result {
        // SAFETY: the program gave us this function and its state.
        ask::<A>(status, |theirs| self.query.map(|query| unsafe { query(self.state(), theirs) }))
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

/// A subroutine takes every argument by address, and its error code as one more.
struct InFortran<A: Abi>(Generalized<A>);

impl<A: Abi> InFortran<A> {
    fn call(&self, subroutine: Option<*const ()>, argument: Option<*mut c_void>) -> Option<c_int> {
        type Unary = unsafe extern "C" fn(*mut c_void, *mut c_int);
        type Binary = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_int);
        let (subroutine, state, mut code) = (subroutine?, self.0.state(), 0);
        // SAFETY: the Fortran library has said that these are the program's subroutines.
        unsafe {
            match argument {
                None => transmute::<*const (), Unary>(subroutine)(state, &mut code),
                Some(it) => transmute::<*const (), Binary>(subroutine)(state, it, &mut code),
            }
        }
        Some(code)
    }
}

impl<A: Abi> Hooks for InFortran<A> {
    fn query(&self, status: &mut Status) -> Result {
        let query = self.0.query.map(|query| query as _);
        ask::<A>(status, |theirs| self.call(query, Some(std::ptr::from_mut(theirs).cast())))
    }

    fn free(&self) -> Result {
        Error::from_callback(
            "free",
            self.call(self.0.free.map(|free| free as _), None).unwrap_or(0),
        )
    }

    fn cancel(&self, complete: bool) -> Result {
        let (cancel, mut complete) =
            (self.0.cancel.map(|cancel| cancel as _), c_int::from(complete));
        let code = self.call(cancel, Some((&raw mut complete).cast()));
        Error::from_callback("cancel", code.unwrap_or(0))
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
