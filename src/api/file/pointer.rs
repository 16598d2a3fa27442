//! The individual and the shared file pointer.

use std::ffi::c_int;

use crate::api::abi::{Abi, CEnum};
use crate::api::args::Out;
use crate::api::kinds::File;
use crate::error::Result;
use crate::io::Whence;
use crate::sync::Shared;
use crate::{c_enum, error};

c_enum!(Whence { Set = MPI_SEEK_SET, Current = MPI_SEEK_CUR, End = MPI_SEEK_END });

fn origin<A: Abi>(whence: c_int) -> Result<Whence> {
    Whence::from_c::<A>(whence).ok_or_else(|| {
        error!(Arg, "whence is {whence}, not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END")
    })
}

pub fn file_seek<A: Abi>(fh: &Shared<File>, offset: i64, whence: c_int) -> Result {
    fh.seek(offset, origin::<A>(whence)?)
}

pub fn file_seek_shared<A: Abi>(fh: &Shared<File>, offset: i64, whence: c_int) -> Result {
    fh.seek_shared(offset, origin::<A>(whence))
}

pub fn file_get_position(fh: &Shared<File>, offset: Out<i64>) -> Result {
    fh.position().map(|etypes| offset.set(etypes as i64))
}

pub fn file_get_position_shared(fh: &Shared<File>, offset: Out<i64>) -> Result {
    fh.shared_position().map(|etypes| offset.set(etypes as i64))
}

pub fn file_get_byte_offset(fh: &Shared<File>, offset: i64, disp: Out<i64>) -> Result {
    let view = fh.view();
    view.offset_of(view.position(0, offset)?).map(|bytes| disp.set(bytes as i64))
}
