//! Error handlers of files. That of `MPI_FILE_NULL` serves where there is no file, and new files
//! start with it.

use std::ffi::c_void;
use std::sync::LazyLock;

use crate::api::abi::Abi;
use crate::api::args::{Callback, Destructor, HandleOut};
use crate::api::entry::Culprit;
use crate::api::errors::handlers::{Function, FunctionWithState, create_plain, create_with_state};
use crate::api::kinds::{ERRORS_RETURN, Errhandler, File, Object};
use crate::error::{Owner, Result, Scope};
use crate::sync::Shared;

pub static NO_FILE: LazyLock<Shared<Scope>> = LazyLock::new(|| {
    Shared::immortal(Scope::new(Owner::File, Errhandler::table().get(ERRORS_RETURN).cloned()))
});

/// The culprit of calls that are about files but take none.
pub struct NoFile;

impl Culprit for NoFile {
    unsafe fn scope(self) -> Option<Shared<Scope>> {
        Some(NO_FILE.clone())
    }
}

pub fn file_create_errhandler<A: Abi>(
    function: Callback<Function<A, File>>,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_plain(Owner::File, function, errhandler)
}

pub fn mpix_file_create_errhandler_x<A: Abi>(
    function: Callback<FunctionWithState<A, File>>,
    destructor_fn: Callback<Destructor>,
    extra_state: *mut c_void,
    errhandler: HandleOut<A, Errhandler>,
) -> Result {
    create_with_state(Owner::File, function, destructor_fn, extra_state, errhandler)
}
