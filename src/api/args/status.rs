//! Status arguments.

use super::{Array, Decode, Name, Out};
use crate::api::abi::{Abi, StatusLayout};
use crate::error::Result;
use crate::p2p::{Origin, Status};
use crate::{constant, ensure, error};

/// Where a call reports on a message, unless it was given `MPI_STATUS_IGNORE`.
pub struct StatusOut<'call, A: Abi>(pub Option<&'call mut A::Status>);

impl<A: Abi> StatusOut<'_, A> {
    /// Leaves the error field alone, as the standard asks.
    #[inline(always)]
    pub fn set(&mut self, status: &Status) {
        let Some(out) = &mut self.0 else { return };
        let any_tag = constant!(A, MPI_ANY_TAG);
        (*out.source(), *out.tag()) = match status.origin {
            Origin::Rank { rank, tag } => (rank as _, tag as _),
            Origin::ProcNull => (constant!(A, MPI_PROC_NULL), any_tag),
            Origin::None => (constant!(A, MPI_ANY_SOURCE), any_tag),
        };
        out.set_hidden(status.bytes, status.cancelled);
    }

    pub fn set_error(&mut self, code: std::ffi::c_int) {
        if let Some(out) = &mut self.0 {
            *out.error() = code;
        }
    }
}

impl<A: Abi> Decode<A, *mut A::Status> for StatusOut<'_, A> {
    #[inline(always)]
    unsafe fn decode(pointer: *mut A::Status, name: Name) -> Result<Self> {
        if pointer.addr() == constant!(A, MPI_STATUS_IGNORE as usize) {
            return Ok(Self(None));
        }
        Out::checked(pointer, name)?;
        // SAFETY: see `Decode`.
        Ok(Self(unsafe { pointer.as_mut() }))
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
pub struct Statuses<A: Abi>(Option<Array<A::Status>>);

impl<A: Abi> Statuses<A> {
    #[inline(always)]
    pub fn write(&mut self, len: usize) -> Result<&mut [A::Status]> {
        self.0.as_mut().map_or(Ok(&mut []), |array| array.write(len))
    }
}

impl<A: Abi> Decode<A, *mut A::Status> for Statuses<A> {
    #[inline(always)]
    unsafe fn decode(pointer: *mut A::Status, name: Name) -> Result<Self> {
        let wanted = pointer.addr() != constant!(A, MPI_STATUSES_IGNORE as usize);
        // SAFETY: passed on from the caller.
        wanted.then(|| unsafe { Decode::<A, _>::decode(pointer, name) }).transpose().map(Self)
    }
}

/// A status that a call reads or changes in part, and that may not be `MPI_STATUS_IGNORE`.
pub struct StatusRef<'call, A: Abi>(pub &'call mut A::Status);

impl<A: Abi> Decode<A, *mut A::Status> for StatusRef<'_, A> {
    unsafe fn decode(pointer: *mut A::Status, name: Name) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let StatusOut::<A>(status) = unsafe { Decode::<A, _>::decode(pointer, name) }?;
        status.map(Self).ok_or_else(|| error!(Arg, "{name} is MPI_STATUS_IGNORE"))
    }
}

/// A status in C's form or in either of Fortran's, which all have one layout.
pub struct AnyStatus<A: Abi>(pub Out<A::Status>);

impl<A: Abi, T> Decode<A, *mut T> for AnyStatus<A> {
    unsafe fn decode(pointer: *mut T, name: Name) -> Result<Self> {
        let status = Out::checked(pointer.cast(), name)?;
        let ignored = pointer.addr() == constant!(A, MPI_STATUS_IGNORE as usize)
            || A::ignored_fortran_statuses().contains(&pointer.addr());
        ensure!(!ignored, Arg, "{name} is MPI_STATUS_IGNORE");
        Ok(Self(status))
    }
}
