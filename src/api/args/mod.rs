//! The types that a call's body receives in place of raw C arguments.
//!
//! Decoding is the unsafe step: it trusts that a pointer leads where the standard says, and to as
//! many elements as the standard says. After that, a body is safe code.

mod buffer;
mod envelope;
mod handle;
mod pointer;
mod section;
mod status;
mod text;

pub use buffer::{Address, Count, TypeArg, buffer, buffer_in, buffer_on};
pub use envelope::{Peer, Tag};
pub use handle::{Handle, HandleArg, HandleOut};
pub use pointer::{Array, Callback, CountOut, Counts, Destructor, ExtraState, Out};
pub use section::Section;
pub use status::{AnyStatus, StatusOut, StatusRef, Statuses};
pub use text::TextOut;

use std::ffi::c_int;

use super::abi::Abi;
use crate::error::Result;

/// An argument's name in the standard. It is a thin pointer, to fit one register.
pub type Name = &'static &'static str;

pub trait Decode<A: Abi, Raw>: Sized {
    /// # Safety
    /// `raw` is an argument of an MPI call that has not returned yet.
    unsafe fn decode(raw: Raw, name: Name) -> Result<Self>;
}

/// A value that is not checked yet, with the name to blame.
#[derive(Clone, Copy)]
pub struct Arg<T> {
    pub value: T,
    pub name: Name,
}

impl<A: Abi, Raw, T: Decode<A, Raw>> Decode<A, Raw> for Arg<T> {
    #[inline(always)]
    unsafe fn decode(raw: Raw, name: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        Ok(Self { value: unsafe { T::decode(raw, name) }?, name })
    }
}

/// Leaves a bad argument's error to the body.
impl<A: Abi, Raw, T: Decode<A, Raw>> Decode<A, Raw> for Result<T> {
    unsafe fn decode(raw: Raw, name: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        Ok(unsafe { T::decode(raw, name) })
    }
}

/// Implements [`Decode`] from a closure-like body.
macro_rules! decode {
    ($(impl<$abi:ident $(, $generic:ident $(: $bound:path)?)*> $raw:ty => $target:ty,
        |$value:pat_param, $name:pat_param| $body:expr;)*) => {$(
        impl<$abi: $crate::api::abi::Abi $(, $generic $(: $bound)?)*>
            $crate::api::args::Decode<$abi, $raw> for $target
        {
            #[inline(always)]
            unsafe fn decode($value: $raw, $name: $crate::api::args::Name) -> $crate::error::Result<Self> {
                $body
            }
        }
    )*};
}
pub(crate) use decode;

decode! {
    impl<A> c_int => c_int, |value, _| Ok(value);
    impl<A> c_int => bool, |value, _| Ok(value != 0);
    impl<A> c_int => i64, |value, _| Ok(value.into());
    impl<A> c_int => usize, |value, name| {
        usize::try_from(value).map_err(|_| crate::error!(Arg, "{name} is {value}, which is negative"))
    };
    impl<A> usize => usize, |word, _| Ok(word);
    impl<A> i64 => i64, |value, _| Ok(value);
    impl<A, T> *mut T => *mut T, |pointer, _| Ok(pointer);
}
