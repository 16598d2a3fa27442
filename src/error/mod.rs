//! Errors as the engine reports them: a class and a sentence.

mod class;
mod handler;

pub use class::Class;
pub use handler::{Errhandler, Owner, Scope};

use std::fmt;

use crate::sync::Shared;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// One pointer wide, so that `Result<()>` fits a register.
#[derive(Clone)]
pub struct Error(Box<Detail>);

#[derive(Clone)]
struct Detail {
    class: Class,
    message: String,
    user_code: Option<i32>,
    requested: bool,
    scope: Option<Shared<Scope>>,
}

impl Error {
    /// Unwinds to the MPI call, which ends the job with this error whatever its handler.
    #[cold]
    pub fn end_job(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    #[cold]
    #[inline(never)]
    pub fn new(class: Class, message: fmt::Arguments) -> Self {
        Self(Box::new(Detail {
            class,
            message: message.to_string(),
            user_code: None,
            requested: false,
            scope: None,
        }))
    }

    /// The outcome of a user's callback, whose code passes through to the caller.
    pub fn from_callback(callback: &str, code: i32) -> Result {
        if code == 0 {
            return Ok(());
        }
        let mut error = crate::error!(Other, "the {callback} callback returned {code}");
        error.0.user_code = Some(code);
        Err(error)
    }

    /// An error that the program raises itself. The call succeeds if the handler returns.
    pub fn requested(code: i32, message: &str) -> Self {
        let mut error = crate::error!(Other, "{message}");
        (error.0.user_code, error.0.requested) = (Some(code), true);
        error
    }

    pub fn was_requested(&self) -> bool {
        self.0.requested
    }

    /// Sends the error to `scope`'s handler instead of the one that the call's arguments imply.
    pub fn on(mut self, scope: Option<Shared<Scope>>) -> Self {
        self.0.scope = scope;
        self
    }

    pub fn class(&self) -> Class {
        self.0.class
    }

    pub fn user_code(&self) -> Option<i32> {
        self.0.user_code
    }

    pub fn scope(&self) -> Option<&Shared<Scope>> {
        self.0.scope.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {self}", self.class())
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(error: std::collections::TryReserveError) -> Self {
        crate::error!(NoMem, "{error}")
    }
}

/// Says what was being done when the system refused.
pub trait Doing<T> {
    fn doing(self, action: &str) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|error| crate::error!(Other, "could not {action}: {}", error.into()))
    }
}

/// Keeps the formatting of a message out of the function that checks, whose values can then stay
/// in registers.
#[cold]
#[inline(never)]
pub fn out_of_line(error: impl FnOnce() -> Error) -> Error {
    error()
}

/// `error!(Rank, "dest is {dest}")` makes an [`Error`].
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Class::$class, format_args!($($message)+))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error::out_of_line(move || $crate::error!($($error)+))) };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::fail!($($error)+)
        }
    };
}
