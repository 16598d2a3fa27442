//! Error handlers, classes and strings.

use std::ffi::c_int;

use super::abi::Abi;
use super::args::{Out, TextOut};
use super::codes;
use super::kinds::{Comm, Errhandler};
use crate::error::{Class, Result};
use crate::sync::Shared;
use crate::{constant, error};

#[doc(alias = "MPI_Errhandler_set")]
pub fn comm_set_errhandler(comm: &Shared<Comm>, errhandler: &Shared<Errhandler>) -> Result {
    comm.scope.set_handler(errhandler.clone());
    Ok(())
}

fn class_of<A: Abi>(code: c_int) -> Result<Option<Class>> {
    let unknown = || error!(Arg, "errorcode is {code}, which is no error code");
    (code != 0).then(|| codes::class_of::<A>(code).ok_or_else(unknown)).transpose()
}

pub fn error_class<A: Abi>(errorcode: c_int, errorclass: Out<c_int>) -> Result {
    errorclass.set(class_of::<A>(errorcode)?.map_or(0, codes::class_code::<A>));
    Ok(())
}

pub fn error_string<A: Abi>(
    errorcode: c_int,
    mut string: TextOut,
    resultlen: Out<c_int>,
) -> Result {
    let class = class_of::<A>(errorcode)?.map_or("no error", Class::text);
    let text = codes::message_of(errorcode).unwrap_or(class.into());
    resultlen
        .set(string.set(text.as_bytes(), constant!(A, MPI_MAX_ERROR_STRING as usize))? as c_int);
    Ok(())
}
