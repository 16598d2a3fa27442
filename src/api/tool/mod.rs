//! The tool interface, `MPI_T`. Its errors are returned and never raised, so every argument here
//! is one that always decodes. Results may be null pointers, and are then left out.

pub mod category;
pub mod control;
pub mod event;
pub mod performance;

use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::abi::{Abi, CEnum};
use super::args::{Array, Handle, Out, TextOut};
use super::entry::Outcome;
use super::kinds::Datatype;
use super::startup::ThreadLevel;
use crate::error::{Error, Result};
use crate::{c_enum, constant};

#[derive(Clone, Copy)]
pub enum Fault {
    NotInitialized,
    Invalid,
    InvalidIndex,
    InvalidName,
    InvalidHandle,
    InvalidSession,
    SetNever,
    NoStartStop,
    NoWrite,
}

c_enum!(Fault {
    NotInitialized = MPI_T_ERR_NOT_INITIALIZED,
    Invalid = MPI_T_ERR_INVALID,
    InvalidIndex = MPI_T_ERR_INVALID_INDEX,
    InvalidName = MPI_T_ERR_INVALID_NAME,
    InvalidHandle = MPI_T_ERR_INVALID_HANDLE,
    InvalidSession = MPI_T_ERR_INVALID_SESSION,
    SetNever = MPI_T_ERR_CVAR_SET_NEVER,
    NoStartStop = MPI_T_ERR_PVAR_NO_STARTSTOP,
    NoWrite = MPI_T_ERR_PVAR_NO_WRITE,
});

impl From<Error> for Fault {
    fn from(_: Error) -> Self {
        Self::Invalid
    }
}

pub type Answer<T = ()> = Result<T, Fault>;

impl Outcome for Answer {
    type Value = c_int;

    fn into_result<A: Abi>(self) -> Result<c_int> {
        Ok(self.map_or_else(|fault| fault.to_c::<A>(), |()| 0))
    }

    fn from_code(code: c_int) -> c_int {
        code
    }
}

type Place<T = c_int> = Option<Out<T>>;

static USERS: AtomicUsize = AtomicUsize::new(0);

fn initialized() -> Answer {
    if USERS.load(Acquire) > 0 { Ok(()) } else { Err(Fault::NotInitialized) }
}

fn put<T>(place: Place<T>, value: impl Into<T>) {
    place.inspect(|place| place.set(value));
}

/// A result that the call exists to give, so its place may not be null.
fn give<T>(place: Place<T>, value: impl Into<T>) -> Answer {
    initialized()?;
    place.ok_or(Fault::Invalid).map(|place| place.set(value))
}

/// Stores what fits of `text`, and the room that all of it needs.
fn put_text(mut place: TextOut, len: Place, text: &str) {
    let Some(len) = len else { return };
    let room = usize::try_from(len.get()).unwrap_or(0);
    let stored = place.set(text.as_bytes(), room).ok().filter(|_| room > 0);
    len.set(stored.unwrap_or(text.len()) as c_int + 1);
}

fn entry<T>(table: &[T], index: c_int) -> Answer<&T> {
    initialized()?;
    table.get(index as usize).ok_or(Fault::InvalidIndex)
}

fn index_of<T>(
    table: &[T],
    name: Result<&CStr>,
    is_it: impl Fn(&T, &str) -> bool,
) -> Answer<c_int> {
    initialized()?;
    let name = name?.to_string_lossy();
    let index = table.iter().position(|entry| is_it(entry, &name));
    index.map(|index| index as c_int).ok_or(Fault::InvalidName)
}

/// What every variable says of itself alike.
fn put_common<A: Abi>(verbosity: Place, bind: Place) {
    put(verbosity, constant!(A, MPI_T_VERBOSITY_USER_BASIC));
    put(bind, constant!(A, MPI_T_BIND_NO_OBJECT));
}

fn wide_type<A: Abi>() -> Handle<A, Datatype> {
    Handle::from_int(constant!(A, MPI_UNSIGNED_LONG_LONG))
}

fn read_wide(buf: Array<u8>) -> Answer<u64> {
    Ok(u64::from_ne_bytes(buf.read(size_of::<u64>())?.as_chunks().0[0]))
}

pub fn t_init_thread<A: Abi>(required: c_int, provided: Place) -> Answer {
    ThreadLevel::from_c::<A>(required).ok_or(Fault::Invalid)?;
    USERS.fetch_add(1, AcqRel);
    put(provided, required);
    Ok(())
}

pub fn t_finalize() -> Answer {
    let before = USERS.fetch_update(AcqRel, Acquire, |users| users.checked_sub(1));
    if before.map_err(|_| Fault::NotInitialized)? == 1 {
        performance::free_sessions();
    }
    Ok(())
}
