//! Error handlers. One written in C++ may throw, so all are called as `"C-unwind"`.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::{Arc, OnceLock};

use super::classes::explain;
use crate::api::abi::Abi;
use crate::api::args::{Callback, Destructor, ExtraState, Handle, HandleArg, HandleOut};
use crate::api::kinds::{Comm, ERRORS_ARE_FATAL, Errhandler, Kind, Object, Session, Win};
use crate::ensure;
use crate::error::{Error, Owner, Result, Scope};
use crate::handle::Id;
use crate::sync::Shared;

pub(crate) type Function<A, K> = unsafe extern "C-unwind" fn(*mut Handle<A, K>, *mut c_int, ...);
pub(crate) type FunctionWithState<A, K> =
    unsafe extern "C-unwind" fn(Handle<A, K>, c_int, *mut c_void);
/// What MPICH 4.0's C++ library calls the program's function through. It takes 0 for a
/// communicator, 1 for a file and 2 for a window.
type Proxy<A, K> =
    unsafe extern "C-unwind" fn(c_int, *mut Handle<A, K>, *mut c_int, Function<A, K>);

/// Programs compare handles, so a handler keeps its own until every copy of it is freed.
fn handle_of(handler: &Shared<Errhandler>) -> Result<Id> {
    let Errhandler::User { held, .. } = &**handler else {
        let is_it =
            |&id: &Id| Errhandler::table().get(id).is_some_and(|h| Shared::ptr_eq(h, handler));
        let id = (1..=Errhandler::PREDEFINED.len()).map(Id::predefined).find(is_it);
        return Ok(id.expect("it is predefined"));
    };
    let (id, copies) = &mut *held.lock().unwrap();
    if *copies == 0 {
        *id = Errhandler::register(handler.clone())?;
    }
    *copies += 1;
    Ok(*id)
}

/// Predefined handlers come from `MPI_Comm_get_errhandler` too, so programs free them.
pub fn errhandler_free<A: Abi>(errhandler: HandleOut<A, Errhandler>) -> Result {
    let handler = errhandler.current().get()?.clone();
    if let Errhandler::User { held, .. } = &*handler {
        let (id, copies) = &mut *held.lock().unwrap();
        *copies -= 1;
        if *copies == 0 {
            Errhandler::table().remove(*id);
        }
    }
    errhandler.set(Id::NULL);
    Ok(())
}

/// `function` is also given the address of the proxy, if one has been set.
pub(crate) fn create<A: Abi>(
    errhandler: HandleOut<A, Errhandler>,
    owner: Owner,
    function: impl Fn(Id, c_int, Option<usize>) -> c_int + Send + Sync + 'static,
) -> Result {
    let proxy = Arc::new(OnceLock::new());
    let chosen = proxy.clone();
    let call = Box::new(move |object, code| function(object, code, chosen.get().copied()));
    let handler = Errhandler::User { owner, call, proxy, held: (Id::NULL, 0).into() };
    handle_of(&Shared::new(handler)).map(|id| errhandler.set(id))
}

pub(crate) fn create_plain<A: Abi, K: Kind>(
    owner: Owner,
    function: Callback<Function<A, K>>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    let function = function.required()?;
    // SAFETY: the program gave us this function. A null pointer ends the optional arguments.
    create(errhandler, owner, move |object, mut code, proxy| unsafe {
        match proxy.map(|address| transmute::<usize, Proxy<A, K>>(address)) {
            None => function(&mut object.into(), &mut code, std::ptr::null::<c_void>()),
            Some(proxy) => {
                let kind = c_int::from(owner == Owner::File) + 2 * c_int::from(owner == Owner::Win);
                proxy(kind, &mut object.into(), &mut code, function);
                // That library would answer an error code by calling the handler again.
                code = 0;
            }
        }
        code
    })
}

pub(crate) fn create_with_state<A: Abi, K: Kind>(
    owner: Owner,
    function: Callback<FunctionWithState<A, K>>,
    destructor: Callback<Destructor>,
    extra_state: *mut c_void,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    let function = function.required()?;
    let state = ExtraState::new(extra_state, destructor);
    // SAFETY: the program gave us this function and its state.
    create(errhandler, owner, move |object, code, _| unsafe {
        function(object.into(), code, state.pointer());
        code
    })
}

#[doc(alias = "MPI_Errhandler_create")]
pub fn comm_create_errhandler<A: Abi>(
    function: Callback<Function<A, Comm>>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_plain(Owner::Comm, function, errhandler)
}

pub fn mpix_comm_create_errhandler_x<A: Abi>(
    function: Callback<FunctionWithState<A, Comm>>,
    destructor_fn: Callback<Destructor>,
    extra_state: *mut c_void,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_with_state(Owner::Comm, function, destructor_fn, extra_state, errhandler)
}

pub fn win_create_errhandler<A: Abi>(
    function: Callback<Function<A, Win>>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_plain(Owner::Win, function, errhandler)
}

pub fn mpix_win_create_errhandler_x<A: Abi>(
    function: Callback<FunctionWithState<A, Win>>,
    destructor_fn: Callback<Destructor>,
    extra_state: *mut c_void,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_with_state(Owner::Win, function, destructor_fn, extra_state, errhandler)
}

pub fn session_create_errhandler<A: Abi>(
    function: Callback<Function<A, Session>>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_plain(Owner::Session, function, errhandler)
}

pub fn mpix_session_create_errhandler_x<A: Abi>(
    function: Callback<FunctionWithState<A, Session>>,
    destructor_fn: Callback<Destructor>,
    extra_state: *mut c_void,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_with_state(Owner::Session, function, destructor_fn, extra_state, errhandler)
}

/// Checks that `errhandler` can serve an object of this kind.
pub(crate) fn handler_for(
    kind: Owner,
    errhandler: &Shared<Errhandler>,
) -> Result<Shared<Errhandler>> {
    let fits = !matches!(**errhandler, Errhandler::User { owner, .. } if owner != kind);
    ensure!(fits, Arg, "errhandler was made for another kind of object");
    Ok(errhandler.clone())
}

fn scope_of<'call, A: Abi, K: Object>(object: HandleArg<A, K>) -> Result<&'call Scope> {
    match K::null_scope() {
        Some(scope) if object.value.id() == Id::NULL => Ok(scope),
        _ => Ok(object.get()?.scope().expect("only kinds with a handler have these calls")),
    }
}

#[doc(alias("MPI_Comm_set_errhandler", "MPI_Win_set_errhandler", "MPI_Errhandler_set"))]
#[doc(alias = "MPI_Session_set_errhandler")]
#[doc(alias = "MPI_File_set_errhandler")]
pub fn set_errhandler<A: Abi, K: Object>(
    object: HandleArg<A, K>,
    errhandler: &Shared<Errhandler>,
) -> Result {
    if let Some(scope) = K::early_scope(object.value.id()) {
        return handler_for(scope.owner, errhandler).map(|handler| scope.set_handler(handler));
    }
    let scope = scope_of(object)?;
    handler_for(scope.owner, errhandler).map(|handler| scope.set_handler(handler))
}

#[doc(alias("MPI_Comm_get_errhandler", "MPI_Win_get_errhandler", "MPI_Errhandler_get"))]
#[doc(alias = "MPI_Session_get_errhandler")]
#[doc(alias = "MPI_File_get_errhandler")]
pub fn get_errhandler<A: Abi, K: Object>(
    object: HandleArg<A, K>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    let handler = scope_of(object)?.handler();
    errhandler.set(handler.as_ref().map_or(Ok(ERRORS_ARE_FATAL), handle_of)?);
    Ok(())
}

#[doc(alias("MPI_Comm_call_errhandler", "MPI_Win_call_errhandler"))]
#[doc(alias = "MPI_Session_call_errhandler")]
#[doc(alias = "MPI_File_call_errhandler")]
pub fn call_errhandler<A: Abi, K: Object>(object: HandleArg<A, K>, errorcode: c_int) -> Result {
    scope_of(object)?;
    let text = explain::<A>(errorcode).1;
    let text = String::from_utf8_lossy(&text);
    Err(Error::requested(errorcode, &format!("the program raised error {errorcode}, '{text}'")))
}
