//! Attributes and their keys, on every kind of object that has them.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::abi::{Abi, lookup};
use super::args::{Callback, Handle, HandleArg, HandleOut, Out, decode};
use super::errors::classes::last_class;
use super::kinds::{Comm, Datatype, Keyval, Kind, Object, Win};
use crate::attribute::{Attributes, Callbacks, Copies, CopyProxy, DeleteProxy, Value};
use crate::error::{Error, Result};
use crate::handle::Id;
use crate::p2p::MAX_TAG;
use crate::sync::Shared;
use crate::{constant, ensure, fail, job, pmi};

/// A kind whose objects have attributes.
pub trait Annotated: Object {
    fn attributes(&self) -> &Attributes;

    /// The value of the predefined attribute `name`, if it is set.
    fn predefined<A: Abi>(&self, name: &str) -> Result<Option<Value>> {
        fail!(Keyval, "{name} is not a key for a {}", Self::NOUN)
    }

    /// Completes the duplicate `id`, or takes it back if its attributes could not be copied.
    fn inherit(id: Id, copies: Copies) -> Result {
        let duplicate = Self::table().get(id).expect("it has just been made");
        duplicate.attributes().adopt(id, copies).inspect_err(|_| _ = Self::table().remove(id))
    }
}

impl Annotated for Datatype {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}

impl Annotated for Comm {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// The standard puts these on `MPI_COMM_WORLD`, but programs ask any communicator.
    fn predefined<A: Abi>(&self, name: &str) -> Result<Option<Value>> {
        static KNOWN: [OnceLock<Option<Value>>; Keyval::PREDEFINED.len()] =
            [const { OnceLock::new() }; _];
        let index = Keyval::PREDEFINED.iter().position(|&other| other == name);
        let known = &KNOWN[index.expect("it is predefined")];
        if let Some(value) = known.get() {
            return Ok(value.clone());
        }
        let ask = |question: fn(&pmi::Client) -> Result<Option<usize>>| {
            let answer = job::launcher().map_or(Ok(None), question);
            answer.map(|number| number.map(|number| Value::integer(number as c_int)))
        };
        let value = match name {
            "MPI_TAG_UB" => Some(Value::integer(MAX_TAG as c_int)),
            "MPI_HOST" => Some(Value::integer(constant!(A, MPI_PROC_NULL))),
            "MPI_IO" => Some(Value::integer(constant!(A, MPI_ANY_SOURCE))),
            "MPI_WTIME_IS_GLOBAL" => Some(Value::integer(0)),
            "MPI_LASTUSEDCODE" => Some(Value::Integer(last_class::<A>().clone())),
            "MPI_UNIVERSE_SIZE" => ask(pmi::Client::universe_size)?,
            "MPI_APPNUM" => ask(pmi::Client::appnum)?,
            _ => fail!(Keyval, "{name} is not a key for a communicator"),
        };
        Ok(known.get_or_init(|| value).clone())
    }
}

impl<A: Abi, K: Annotated> HandleOut<A, K> {
    /// If a delete callback fails, the object stays.
    pub fn free_with_attributes(&self) -> Result {
        let (object, id) = (self.freeable()?.clone(), self.current().value.id());
        object.attributes().clear(id)?;
        // A callback may have changed the program's variable, so it is not read again.
        K::table().remove(id);
        self.set(Id::NULL);
        Ok(())
    }
}

type Key<A> = Handle<A, Keyval>;

decode! {
    impl<A> c_int => Key<A>, |keyval, _| Ok(Self::from_int(keyval));
    impl<A> *mut c_int => HandleOut<A, Keyval>, |pointer, name| {
        // SAFETY: passed on from the caller; a key is an `int`.
        unsafe { super::args::Decode::<A, _>::decode(pointer.cast::<Key<A>>(), name) }
    };
}

impl<A: Abi> HandleArg<A, Keyval> {
    /// A key that the program made for objects of kind `K`.
    pub(crate) fn for_kind<'call, K: Kind>(self) -> Result<&'call Shared<Keyval>> {
        let name = self.name;
        if let Some(constant) = self.value.constant() {
            fail!(Keyval, "{name} is {constant}, which is predefined");
        }
        let keyval = self.get()?;
        ensure!(keyval.kind == K::NOUN, Keyval, "{name} is a key for a {}", keyval.kind);
        Ok(keyval)
    }
}

type CopyFunction<A, K> =
    unsafe extern "C" fn(Handle<A, K>, Key<A>, usize, usize, *mut usize, *mut c_int) -> c_int;
type DeleteFunction<A, K> = unsafe extern "C" fn(Handle<A, K>, Key<A>, usize, usize) -> c_int;

struct CCallbacks<A: Abi, K: Kind> {
    copy: Option<CopyFunction<A, K>>,
    delete: Option<DeleteFunction<A, K>>,
    extra_state: usize,
}

impl<A: Abi, K: Kind> CCallbacks<A, K> {
    /// With the object and the key as a proxy takes them.
    fn proxies(object: Id, keyval: Id) -> Option<((CopyProxy, DeleteProxy), [c_int; 2])> {
        let handles = [A::encode::<K>(object), A::encode::<Keyval>(keyval)];
        Some((*Keyval::table().get(keyval)?.proxies.get()?, handles.map(|word| word as c_int)))
    }
}

impl<A: Abi, K: Kind> Callbacks for CCallbacks<A, K> {
    fn copy(&self, object: Id, keyval: Id, value: &Value) -> Result<Option<Value>> {
        let Some(function) = self.copy else { return Ok(None) };
        // In the standard ABI, the predefined callback is a number and not a function.
        if Some(function as usize as i64) == const { lookup(A::CONSTANTS, "MPI_DUP_FN") } {
            return Ok(Some(value.clone()));
        }
        let (state, mut copy, mut keep) = (self.extra_state, 0, 0);
        if let Some(((proxy, _), [object, keyval])) = Self::proxies(object, keyval) {
            let (function, form, word) = (function as usize, value.form(), value.word());
            // SAFETY: the program gave us these functions and their state.
            let code =
                unsafe { proxy(function, object, keyval, state, form, word, &mut copy, &mut keep) };
            Error::from_callback("copy", code)?;
            return Ok((keep != 0).then(|| Value::of_form(form, copy)));
        }
        let original = value.address();
        // SAFETY: as above.
        let code = unsafe {
            function(object.into(), keyval.into(), state, original, &mut copy, &mut keep)
        };
        Error::from_callback("copy", code)?;
        // A value that is passed on unchanged keeps its form.
        Ok((keep != 0).then(|| if copy == original { value.clone() } else { Value::Pointer(copy) }))
    }

    fn delete(&self, object: Id, keyval: Id, value: &Value) -> Result {
        let (Some(function), state) = (self.delete, self.extra_state) else { return Ok(()) };
        // SAFETY: as above.
        let code = unsafe {
            match Self::proxies(object, keyval) {
                Some(((_, proxy), [object, keyval])) => {
                    proxy(function as usize, object, keyval, value.form(), value.word(), state)
                }
                None => function(object.into(), keyval.into(), value.address(), state),
            }
        };
        Error::from_callback("delete", code)
    }
}

fn create_keyval<A: Abi, K: Annotated>(
    copy: Callback<CopyFunction<A, K>>,
    delete: Callback<DeleteFunction<A, K>>,
    keyval: HandleOut<A, Keyval>,
    extra_state: *mut c_void,
) -> Result {
    let extra_state = extra_state.expose_provenance();
    let callbacks = CCallbacks { copy: copy.function, delete: delete.function, extra_state };
    define_keyval::<A, K>(callbacks, keyval)
}

pub(crate) fn define_keyval<A: Abi, K: Annotated>(
    callbacks: impl Callbacks + 'static,
    keyval: HandleOut<A, Keyval>,
) -> Result {
    let id = Keyval::reserve()?;
    Keyval::define(id, Shared::new(Keyval::new(id, K::NOUN, Box::new(callbacks))));
    keyval.set(id);
    Ok(())
}

fn free_keyval<A: Abi, K: Annotated>(keyval: HandleOut<A, Keyval>) -> Result {
    Keyval::free(keyval.current().for_kind::<K>()?);
    keyval.set(Id::NULL);
    Ok(())
}

#[doc(alias = "MPI_Keyval_create")]
pub fn comm_create_keyval<A: Abi>(
    copy_fn: Callback<CopyFunction<A, Comm>>,
    delete_fn: Callback<DeleteFunction<A, Comm>>,
    keyval: HandleOut<A, Keyval>,
    extra_state: *mut c_void,
) -> Result {
    create_keyval(copy_fn, delete_fn, keyval, extra_state)
}

pub fn type_create_keyval<A: Abi>(
    copy_fn: Callback<CopyFunction<A, Datatype>>,
    delete_fn: Callback<DeleteFunction<A, Datatype>>,
    keyval: HandleOut<A, Keyval>,
    extra_state: *mut c_void,
) -> Result {
    create_keyval(copy_fn, delete_fn, keyval, extra_state)
}

pub fn win_create_keyval<A: Abi>(
    copy_fn: Callback<CopyFunction<A, Win>>,
    delete_fn: Callback<DeleteFunction<A, Win>>,
    keyval: HandleOut<A, Keyval>,
    extra_state: *mut c_void,
) -> Result {
    create_keyval(copy_fn, delete_fn, keyval, extra_state)
}

pub fn win_free_keyval<A: Abi>(keyval: HandleOut<A, Keyval>) -> Result {
    free_keyval::<A, Win>(keyval)
}

#[doc(alias = "MPI_Keyval_free")]
pub fn comm_free_keyval<A: Abi>(keyval: HandleOut<A, Keyval>) -> Result {
    free_keyval::<A, Comm>(keyval)
}

pub fn type_free_keyval<A: Abi>(keyval: HandleOut<A, Keyval>) -> Result {
    free_keyval::<A, Datatype>(keyval)
}

#[doc(alias("MPI_Comm_set_attr", "MPI_Type_set_attr", "MPI_Win_set_attr", "MPI_Attr_put"))]
pub fn set_attr<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
    attribute_val: *mut c_void,
) -> Result {
    let value = Value::Pointer(attribute_val.expose_provenance());
    object.get()?.attributes().set(object.value.id(), keyval.for_kind::<K>()?, value)
}

pub(crate) fn look_up<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
) -> Result<Option<Value>> {
    let object = object.get()?;
    match keyval.value.constant() {
        Some(name) => object.predefined::<A>(name),
        None => Ok(object.attributes().get(keyval.for_kind::<K>()?)),
    }
}

#[doc(alias("MPI_Comm_get_attr", "MPI_Type_get_attr", "MPI_Win_get_attr", "MPI_Attr_get"))]
pub fn get_attr<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
    attribute_val: Out<*mut c_void>,
    flag: Out<c_int>,
) -> Result {
    let value = look_up(object, keyval)?;
    flag.set(value.is_some());
    if let Some(value) = value {
        attribute_val.set(std::ptr::with_exposed_provenance_mut(value.address()));
    }
    Ok(())
}

#[doc(alias(
    "MPI_Comm_delete_attr",
    "MPI_Type_delete_attr",
    "MPI_Win_delete_attr",
    "MPI_Attr_delete"
))]
pub fn delete_attr<A: Abi, K: Annotated>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
) -> Result {
    let attributes = object.get()?.attributes();
    keyval.for_kind::<K>()?;
    attributes.delete(object.value.id(), keyval.value.id())
}
