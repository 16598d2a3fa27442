//! The private symbols that MPICH's Fortran and C++ libraries import.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI32;

use cohort::api::args::{Decode, Handle};
use cohort::api::entry::{Culprit, enter, running};
use cohort::api::extensions::languages;
use cohort::api::kinds::{Comm, Datatype, Request, Win};

use crate::Mpich;

#[unsafe(no_mangle)]
static MPIR_fortran_true: AtomicI32 = AtomicI32::new(1);
#[unsafe(no_mangle)]
static MPIR_fortran_false: AtomicI32 = AtomicI32::new(0);

/// As `export!`, without a profiling name.
macro_rules! private {
    ($($name:ident [$($culprit:ident)?] ($($parameter:ident: $type:ty),*) => $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> c_int {
            // SAFETY: the language libraries pass on a program's arguments.
            let culprit = || None $(.or(unsafe { $culprit.scope() }))?;
            enter::<Mpich, _>(&stringify!($name), culprit, || {
                running()?;
                // SAFETY: as above.
                Ok($body($(unsafe { Decode::<Mpich, _>::decode($parameter, &stringify!($parameter)) }?),*))
            })
        }
    )*};
}

macro_rules! attributes {
    ($($kind:ty: $get:ident $set:ident;)*) => {$(private! {
        $get [object] (object: Handle<Mpich, $kind>, keyval: c_int, value: *mut c_void, flag: *mut c_int, form: c_int)
            => languages::get_attr_as::<Mpich, $kind>;
        $set [object] (object: Handle<Mpich, $kind>, keyval: c_int, value: *mut c_void, form: c_int)
            => languages::set_attr_as::<Mpich, $kind>;
    })*};
}

attributes! {
    Comm: MPII_Comm_get_attr MPII_Comm_set_attr;
    Datatype: MPII_Type_get_attr MPII_Type_set_attr;
    Win: MPII_Win_get_attr MPII_Win_set_attr;
}

private! {
    MPII_Keyval_set_proxy [] (keyval: c_int, copy: *mut c_void, delete: *mut c_void)
        => languages::set_proxies::<Mpich>;
    MPII_Grequest_set_lang_f77 [] (request: Handle<Mpich, Request>)
        => languages::call_back_in_fortran::<Mpich>;
}
