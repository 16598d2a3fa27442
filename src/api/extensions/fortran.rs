//! The calls that depend on their caller's being Fortran: those with callbacks or attribute values.
//!
//! Our Fortran libraries call these in place of C's. A subroutine takes every argument by address,
//! handles as integers, and its error code as one more.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;

use crate::api::abi::Abi;
use crate::api::args::{Callback, Handle, HandleArg, HandleOut, Out};
use crate::api::attribute::{Annotated, define_keyval, look_up};
use crate::api::errors::handlers;
use crate::api::file::representation::{conversion, register};
use crate::api::kinds::{Errhandler, Keyval, Kind, Op, Request};
use crate::api::operation;
use crate::api::p2p::generalized::{Cancel, Free, Generalized, Query};
use crate::attribute::{Callbacks, Value};
use crate::error::{Error, Owner, Result};
use crate::handle::Id;

/// `INTEGER`, or `INTEGER(KIND=MPI_ADDRESS_KIND)`.
pub trait Integer: Copy + Default + PartialEq + Send + Sync + 'static {
    fn read(value: &Value) -> Self;
    fn write(self) -> Value;
}

impl Integer for c_int {
    fn read(value: &Value) -> Self {
        value.word() as Self
    }

    fn write(self) -> Value {
        Value::integer(self)
    }
}

impl Integer for i64 {
    fn read(value: &Value) -> Self {
        value.word() as Self
    }

    fn write(self) -> Value {
        Value::Wide((self as usize).into())
    }
}

pub fn set_attr<A: Abi, K: Annotated, I: Integer>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
    attribute_val: I,
) -> Result {
    object.get()?.attributes().set(
        object.value.id(),
        keyval.for_kind::<K>()?,
        attribute_val.write(),
    )
}

pub fn get_attr<A: Abi, K: Annotated, I: Integer>(
    object: HandleArg<A, K>,
    keyval: HandleArg<A, Keyval>,
    attribute_val: Out<I>,
    flag: Out<c_int>,
) -> Result {
    let value = look_up(object, keyval)?;
    flag.set(value.is_some());
    value.inspect(|value| attribute_val.set(I::read(value)));
    Ok(())
}

type Int = *mut c_int;
type CopySubroutine<I> = unsafe extern "C" fn(Int, Int, *mut I, *mut I, *mut I, Int, Int);
type DeleteSubroutine<I> = unsafe extern "C" fn(Int, Int, *mut I, *mut I, Int);

fn integer<A: Abi, K: Kind>(id: Id) -> c_int {
    Handle::<A, K>::from(id).to_int()
}

struct KeySubroutines<A, K, I> {
    copy: CopySubroutine<I>,
    delete: DeleteSubroutine<I>,
    state: I,
    kind: PhantomData<fn(A, K)>,
}

impl<A: Abi, K: Kind, I: Integer> Callbacks for KeySubroutines<A, K, I> {
    fn copy(&self, object: Id, keyval: Id, value: &Value) -> Result<Option<Value>> {
        let [object, keyval] = &mut [integer::<A, K>(object), integer::<A, Keyval>(keyval)];
        let [state, original, copy] = &mut [self.state, I::read(value), I::default()];
        let (mut keep, mut code) = (0, 0);
        // SAFETY: the program gave us this subroutine.
        unsafe { (self.copy)(object, keyval, state, original, copy, &mut keep, &mut code) };
        Error::from_callback("copy", code)?;
        // A value that is passed on unchanged keeps its form.
        Ok((keep != 0).then(|| if *copy == I::read(value) { value.clone() } else { copy.write() }))
    }

    fn delete(&self, object: Id, keyval: Id, value: &Value) -> Result {
        let [object, keyval] = &mut [integer::<A, K>(object), integer::<A, Keyval>(keyval)];
        let ([state, value], mut code) = (&mut [self.state, I::read(value)], 0);
        // SAFETY: as above.
        unsafe { (self.delete)(object, keyval, value, state, &mut code) };
        Error::from_callback("delete", code)
    }
}

pub fn create_keyval<A: Abi, K: Annotated, I: Integer>(
    copy_fn: Callback<CopySubroutine<I>>,
    delete_fn: Callback<DeleteSubroutine<I>>,
    keyval: HandleOut<A, Keyval>,
    state: I,
) -> Result {
    let (copy, delete) = (copy_fn.required()?, delete_fn.required()?);
    define_keyval::<A, K>(
        KeySubroutines::<A, K, I> { copy, delete, state, kind: PhantomData },
        keyval,
    )
}

pub fn create_errhandler<A: Abi, K: Kind>(
    owner: Owner,
    function: Callback<unsafe extern "C" fn(Int, Int)>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    let function = function.required()?;
    // SAFETY: the program gave us this subroutine.
    handlers::create(errhandler, owner, move |object, mut code, _| unsafe {
        function(&mut integer::<A, K>(object), &mut code);
        code
    })
}

pub fn op_create<A: Abi, Len: From<c_int> + 'static>(
    user_fn: Callback<unsafe extern "C" fn(*const u8, *mut u8, *mut Len, Int)>,
    commute: bool,
    op: HandleOut<A, Op>,
) -> Result {
    let function = user_fn.required()?;
    // SAFETY: the program gave us this subroutine, for such buffers.
    operation::create(op, commute, move |input, inout, len, datatype, _| unsafe {
        function(input, inout, &mut len.into(), &mut datatype.to_int())
    })
}

/// `extra_state` stays the program's variable, which the subroutines may change.
pub fn grequest_start<A: Abi>(
    query_fn: Callback<Query<A>>,
    free_fn: Callback<Free>,
    cancel_fn: Callback<Cancel>,
    extra_state: *mut c_void,
    request: HandleOut<A, Request>,
) -> Result {
    let started = Generalized::new(query_fn, free_fn, cancel_fn).start(extra_state, request)?;
    super::languages::call_back_in_fortran::<A>(started.0.into())
}

type ConversionSubroutine<Count> =
    unsafe extern "C" fn(*mut u8, Int, *mut Count, *mut u8, *mut i64, *mut i64, Int);

pub fn register_datarep<A: Abi, Count: TryFrom<usize> + 'static>(
    datarep: &CStr,
    read_fn: Callback<ConversionSubroutine<Count>>,
    write_fn: Callback<ConversionSubroutine<Count>>,
    extent_fn: Callback<unsafe extern "C" fn(Int, *mut i64, *mut i64, Int)>,
    state: i64,
) -> Result {
    let conversions = [read_fn.function, write_fn.function].map(|function| {
        let function = function?;
        Some(conversion::<A, Count>(move |user, datatype, mut count, file, mut position| {
            let (datatype, state, mut code) = (&mut datatype.to_int(), &mut { state }, 0);
            // SAFETY: the program gave us this subroutine, and both buffers hold the elements.
            unsafe { function(user, datatype, &mut count, file, &mut position, state, &mut code) };
            code
        }))
    });
    let function = extent_fn.required()?;
    register::<A>(datarep, conversions, move |datatype, extent| {
        let mut code = 0;
        // SAFETY: the program gave us this subroutine.
        unsafe { function(&mut datatype.to_int(), extent, &mut { state }, &mut code) };
        code
    })
}

/// Exports the calls above. Errors name the call that the program made.
#[macro_export]
macro_rules! export_fortran_calls {
    ($abi:ty) => {
        const _: () = {
            use std::ffi::{c_char, c_int, c_void};

            use $crate::api::args::Handle;
            use $crate::api::extensions::fortran::*;
            use $crate::api::file::handlers::NoFile;
            use $crate::api::kinds::{Comm, Datatype, Errhandler, File, Op, Request, Session, Win};
            use $crate::error::Owner;

            type A = $abi;
            type Raw = *mut c_void;

            macro_rules! keys {
                ($kind:ty, $integer:ty: $create:ident $set:ident $get:ident) => {
                    $crate::export_private! { A, "MPII_Fortran_", "MPI_";
                        $create running [] (copy_fn: Raw, delete_fn: Raw, keyval: *mut c_int, extra_state: $integer)
                            => create_keyval::<A, $kind, $integer>;
                        $set running [object] (object: Handle<A, $kind>, keyval: c_int, attribute_val: $integer)
                            => set_attr::<A, $kind, $integer>;
                        $get running [object] (object: Handle<A, $kind>, keyval: c_int, attribute_val: *mut $integer, flag: *mut c_int)
                            => get_attr::<A, $kind, $integer>;
                    }
                };
            }
            keys!(Comm, c_int: Keyval_create Attr_put Attr_get);
            keys!(Comm, i64: Comm_create_keyval Comm_set_attr Comm_get_attr);
            keys!(Datatype, i64: Type_create_keyval Type_set_attr Type_get_attr);
            keys!(Win, i64: Win_create_keyval Win_set_attr Win_get_attr);

            macro_rules! errhandler {
                ($kind:ident $when:ident $create:ident) => {
                    $crate::export_private! { A, "MPII_Fortran_", "MPI_";
                        $create $when [] (function: Raw, errhandler: *mut Handle<A, Errhandler>)
                            => |function, out| create_errhandler::<A, $kind>(Owner::$kind, function, out);
                    }
                };
            }
            errhandler!(Comm running Errhandler_create);
            errhandler!(Comm running Comm_create_errhandler);
            errhandler!(File running File_create_errhandler);
            errhandler!(Session anytime Session_create_errhandler);
            errhandler!(Win running Win_create_errhandler);

            macro_rules! counted {
                ($count:ty: $op:ident $datarep:ident) => {
                    $crate::export_private! { A, "MPII_Fortran_", "MPI_";
                        $op running [] (user_fn: Raw, commute: c_int, op: *mut Handle<A, Op>)
                            => op_create::<A, $count>;
                        $datarep running [NoFile] (datarep: *mut c_char, read_fn: Raw, write_fn: Raw, extent_fn: Raw, extra_state: i64)
                            => register_datarep::<A, $count>;
                    }
                };
            }
            counted!(c_int: Op_create Register_datarep);
            counted!(i64: Op_create_c Register_datarep_c);

            $crate::export_private! { A, "MPII_Fortran_", "MPI_";
                Grequest_start running [] (query_fn: Raw, free_fn: Raw, cancel_fn: Raw, extra_state: Raw, request: *mut Handle<A, Request>)
                    => grequest_start::<A>;
            }
        };
    };
}
