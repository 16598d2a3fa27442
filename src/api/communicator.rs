//! Communicators.

use std::ffi::c_int;

use super::args::Out;
use super::kinds::Comm;
use crate::error::Result;
use crate::sync::Shared;

pub fn comm_rank(comm: &Shared<Comm>, rank: Out<c_int>) -> Result {
    rank.set(comm.rank() as c_int);
    Ok(())
}

pub fn comm_size(comm: &Shared<Comm>, size: Out<c_int>) -> Result {
    size.set(comm.size() as c_int);
    Ok(())
}
