//! The C boundary: exporting a body, stopping panics, and raising errors.

use std::any::Any;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::abi::Abi;
use super::args::Handle;
use super::kinds::{Comm, Object, SELF, WORLD};
use super::{codes, startup};
use crate::error::{Class, Errhandler, Error, Result, Scope};
use crate::handle::Id;
use crate::sync::Shared;
use crate::{cuda, error, job};

/// Exports each call of the table under its two names.
///
/// A row gives the names, when the call may be made, the argument whose handler gets its errors,
/// the C signature, and the body with the arguments that are decoded for it.
#[macro_export]
macro_rules! export {
    ($($name:ident $profiled:ident $when:ident [$($culprit:expr)?]
        ($($parameter:ident: $type:ty),*) -> $result:ty => $body:expr, ($($argument:tt),*);)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        unsafe extern "C-unwind" fn $profiled($($parameter: $type),*) -> $result {
            $crate::api::entry::enter::<A, _>(
                &stringify!($name),
                // SAFETY: the caller follows the standard.
                || None $(.or(unsafe { $crate::api::entry::Culprit::scope($culprit) }))?,
                #[inline(always)]
                || {
                    $crate::api::entry::$when()?;
                    Ok($body($(
                        // SAFETY: the caller follows the standard.
                        unsafe { $crate::api::args::Decode::<A, _>::decode($argument, &stringify!($argument)) }?
                    ),*))
                },
            )
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> $result {
            $crate::try_shortcut!($name($($parameter),*));
            // SAFETY: passed on from the caller.
            unsafe { $profiled($($parameter),*) }
        }
    )*};
}

/// Exports calls that only the libraries of other languages make, as `$symbol` and the row's name.
///
/// A row is like one of [`export!`], and errors name the call as `$shown` and the row's name.
#[macro_export]
macro_rules! export_private {
    ($abi:ty, $symbol:literal, $shown:literal; $($name:ident $when:ident [$($culprit:expr)?]
        ($($parameter:ident: $type:ty),*) => $body:expr;)*) => {$(
        #[allow(non_snake_case)]
        #[unsafe(export_name = concat!($symbol, stringify!($name)))]
        unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> std::ffi::c_int {
            // SAFETY: the library passes on a program's arguments.
            let culprit = || None $(.or(unsafe { $crate::api::entry::Culprit::scope($culprit) }))?;
            $crate::api::entry::enter::<$abi, _>(&concat!($shown, stringify!($name)), culprit, || {
                $crate::api::entry::$when()?;
                Ok($body($(
                    // SAFETY: as above.
                    unsafe { $crate::api::args::Decode::<$abi, _>::decode($parameter, &stringify!($parameter)) }?
                ),*))
            })
        }
    )*};
}

#[inline(always)]
pub fn anytime() -> Result {
    Ok(())
}

pub use startup::running;

/// What a body returns: `Result` for a call that gives an error code, or else [`Plain`].
pub trait Outcome {
    type Value;
    fn into_result<A: Abi>(self) -> Result<Self::Value>;
    fn from_code(code: c_int) -> Self::Value;
}

impl Outcome for Result {
    type Value = c_int;

    #[inline(always)]
    fn into_result<A: Abi>(self) -> Result<c_int> {
        self.and_then(|()| cuda::deferred()).map(|()| 0)
    }

    fn from_code(code: c_int) -> c_int {
        code
    }
}

/// The value of a call that cannot fail. Its arguments must be ones that always decode.
pub struct Plain<T>(pub T);

impl<T> Outcome for Plain<T> {
    type Value = T;

    #[inline(always)]
    fn into_result<A: Abi>(self) -> Result<T> {
        Ok(self.0)
    }

    fn from_code(_code: c_int) -> T {
        unreachable!("the call cannot fail")
    }
}

/// An argument that names the object on which errors are raised.
pub trait Culprit {
    /// # Safety
    /// This is an argument of an MPI call that has not returned yet.
    unsafe fn scope(self) -> Option<Shared<Scope>>;
}

impl<A: Abi, K: Object> Culprit for Handle<A, K> {
    unsafe fn scope(self) -> Option<Shared<Scope>> {
        K::table().get(self.id()).map_or(K::null_scope(), |object| object.scope()).cloned()
    }
}

impl<A: Abi, K: Object> Culprit for *mut Handle<A, K> {
    unsafe fn scope(self) -> Option<Shared<Scope>> {
        // SAFETY: passed on from the caller.
        unsafe { self.as_ref().map_or_else(|| K::null_scope().cloned(), |handle| handle.scope()) }
    }
}

#[inline(always)]
pub fn enter<A: Abi, T: Outcome>(
    call: &'static &'static str,
    culprit: impl FnOnce() -> Option<Shared<Scope>>,
    body: impl FnOnce() -> Result<T>,
) -> T::Value {
    let error = match catch_unwind(AssertUnwindSafe(|| body()?.into_result::<A>())) {
        Ok(Ok(value)) => return value,
        Ok(Err(error)) => error,
        Err(panic) => abort_after::<A>(call, panic),
    };
    // Handlers run outside the guard, since one written in C++ may throw.
    T::from_code(raise::<A>(call, error, culprit()))
}

/// Says whether a shortcut has done the whole call.
#[inline(always)]
pub fn attempt<A: Abi>(call: &'static str, shortcut: impl FnOnce() -> Option<()>) -> bool {
    let outcome = catch_unwind(AssertUnwindSafe(shortcut));
    outcome.unwrap_or_else(|panic| abort_after::<A>(call, panic)).is_some()
}

#[cold]
#[inline(never)]
fn raise<A: Abi>(call: &str, error: Error, culprit: Option<Shared<Scope>>) -> c_int {
    let mut code = codes::issue::<A>(&error, describe(call, &error));
    let chosen = responsible(error.scope().cloned().or(culprit));
    match chosen.as_ref().map(|(handler, handle)| (&**handler, *handle)) {
        None | Some((Errhandler::Fatal | Errhandler::Abort, _)) => abort::<A>(call, &error),
        Some((Errhandler::Return, _)) => {}
        Some((Errhandler::User { call, .. }, handle)) => code = call(handle, code),
    }
    if error.was_requested() { 0 } else { code }
}

/// The handler for an error on `scope`, and the handle to pass to it.
///
/// The standard sends errors without an object to `MPI_COMM_SELF`. Where no handler was chosen,
/// `MPI_COMM_WORLD`'s serves: programs written for MPICH count on that.
fn responsible(scope: Option<Shared<Scope>>) -> Option<(Shared<Errhandler>, Id)> {
    let scope_of = |id| Comm::table().get(id).map(|comm| comm.scope.clone());
    let mut scopes = scope.or_else(|| scope_of(SELF)).into_iter().chain(scope_of(WORLD));
    scopes.find_map(|scope| Some((scope.handler()?, scope.handle())))
}

pub fn describe(call: &str, error: &Error) -> String {
    let rank = job::rank().map(|rank| format!(" on rank {rank}")).unwrap_or_default();
    let class = error.class();
    format!("{call}{rank}: {}: {error} ({})", class.text(), Class::NAMES[class as usize])
}

/// The engine's state cannot be trusted after unwinding. A panic's message is already printed.
#[cold]
fn abort_after<A: Abi>(call: &str, panic: Box<dyn Any + Send>) -> ! {
    abort::<A>(call, panic.downcast_ref().unwrap_or(&error!(Intern, "the library has a fault")))
}

#[cold]
fn abort<A: Abi>(call: &str, error: &Error) -> ! {
    job::abort(codes::class_code::<A>(error.class()), &describe(call, error))
}
