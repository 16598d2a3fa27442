//! Reading and changing a status's fields.

use std::ffi::c_int;

use crate::api::abi::{Abi, StatusLayout};
use crate::api::args::{Out, StatusRef};
use crate::error::Result;

pub fn test_cancelled<A: Abi>(status: StatusRef<A>, flag: Out<c_int>) -> Result {
    flag.set(status.0.cancelled());
    Ok(())
}

pub fn status_set_cancelled<A: Abi>(status: StatusRef<A>, flag: bool) -> Result {
    status.0.set_hidden(status.0.bytes(), flag);
    Ok(())
}

pub fn status_get_source<A: Abi>(status: StatusRef<A>, source: Out<c_int>) -> Result {
    source.set(*status.0.source());
    Ok(())
}

pub fn status_get_tag<A: Abi>(status: StatusRef<A>, tag: Out<c_int>) -> Result {
    tag.set(*status.0.tag());
    Ok(())
}

pub fn status_get_error<A: Abi>(status: StatusRef<A>, error: Out<c_int>) -> Result {
    error.set(*status.0.error());
    Ok(())
}

pub fn status_set_source<A: Abi>(status: StatusRef<A>, source: c_int) -> Result {
    *status.0.source() = source;
    Ok(())
}

pub fn status_set_tag<A: Abi>(status: StatusRef<A>, tag: c_int) -> Result {
    *status.0.tag() = tag;
    Ok(())
}

pub fn status_set_error<A: Abi>(status: StatusRef<A>, error: c_int) -> Result {
    *status.0.error() = error;
    Ok(())
}
