//! What MPICH's Fortran and C++ libraries ask of attributes and of callbacks.

use std::any::Any;
use std::ffi::{c_int, c_void};

use crate::api::abi::Abi;
use crate::api::args::{Callback, Handle, HandleArg, Out};
use crate::api::attribute::{Annotated, look_up};
use crate::api::kinds::{Errhandler, Keyval, Op, Request};
use crate::api::p2p::generalized::Generalized;
use crate::attribute::{CopyProxy, DeleteProxy, Value};
use crate::error::Result;
use crate::sync::Shared;
use crate::{error, fail};

pub fn set_attr_as<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
    value: *mut c_void,
    form: c_int,
) -> Result {
    let value = Value::of_form(form, value.expose_provenance());
    object.get()?.attributes().set(object.value.id(), keyval.for_kind::<K>()?, value)
}

pub fn get_attr_as<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    mut keyval: HandleArg<A, Keyval>,
    value: Out<*mut c_void>,
    flag: Out<c_int>,
    form: c_int,
) -> Result {
    // Fortran's number for a predefined key is one more than C's.
    let in_c = Handle::from_word(keyval.value.word().wrapping_sub(1));
    if in_c.constant().is_some() {
        keyval.value = in_c;
    }
    let found = look_up(object, keyval)?;
    flag.set(found.is_some());
    if let Some(found) = found {
        let word = if form == Value::POINTER { found.address() } else { found.word() };
        value.set(std::ptr::with_exposed_provenance_mut(word));
    }
    Ok(())
}

pub fn set_proxies<A: Abi>(
    keyval: HandleArg<A, Keyval>,
    copy: Callback<CopyProxy>,
    delete: Callback<DeleteProxy>,
) -> Result {
    let proxies = (copy.required()?, delete.required()?);
    keyval.get()?.proxies.get_or_init(|| proxies);
    Ok(())
}

pub fn set_op_proxy(op: &Shared<Op>, function: *mut c_void) -> Result {
    let Op::User { proxy, .. } = &**op else { fail!(Op, "op is predefined") };
    proxy.get_or_init(|| function.expose_provenance());
    Ok(())
}

pub fn set_errhandler_proxy(errhandler: &Shared<Errhandler>, function: *mut c_void) -> Result {
    let Errhandler::User { proxy, .. } = &**errhandler else {
        fail!(Errhandler, "errhandler is predefined")
    };
    proxy.get_or_init(|| function.expose_provenance());
    Ok(())
}

pub fn call_back_in_fortran<A: Abi>(request: Handle<A, Request>) -> Result {
    let (request, hooks) = (Request(request.id()), Request(request.id()).hooks());
    let hooks = hooks.as_ref().and_then(|hooks| (&***hooks as &dyn Any).downcast_ref());
    let hooks: &Generalized<A> =
        hooks.ok_or_else(|| error!(Request, "request is not generalized"))?;
    request.set_hooks(hooks.in_fortran());
    Ok(())
}
