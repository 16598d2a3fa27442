//! Files: opening and closing them, and their sizes, hints and modes.

pub mod access;
pub mod handlers;
pub mod pointer;
pub mod representation;
pub mod view;

use std::ffi::{CStr, c_int};

use super::abi::Abi;
use super::args::{HandleOut, Out};
use super::communicator::CommArg;
use super::info::Hints;
use super::kinds::{File, Group, Info};
use super::session::{MEMORY_KINDS_KEY, memory_kinds};
use crate::error::Result;
use crate::handle::Id;
use crate::io::{self, Mode};
use crate::sync::Shared;
use crate::{constant, ensure, error};

fn mode<A: Abi>(bits: c_int) -> Result<Mode> {
    let mut unknown = bits;
    let flags = [
        constant!(A, MPI_MODE_RDONLY),
        constant!(A, MPI_MODE_WRONLY),
        constant!(A, MPI_MODE_RDWR),
        constant!(A, MPI_MODE_CREATE),
        constant!(A, MPI_MODE_EXCL),
        constant!(A, MPI_MODE_DELETE_ON_CLOSE),
        constant!(A, MPI_MODE_SEQUENTIAL),
        constant!(A, MPI_MODE_APPEND),
        constant!(A, MPI_MODE_UNIQUE_OPEN),
    ];
    let [only_read, only_write, both, create, exclusive, delete_on_close, sequential, append, _] =
        flags.map(|flag| {
            unknown &= !flag;
            bits & flag != 0
        });
    let one = u8::from(only_read) + u8::from(only_write) + u8::from(both) == 1;
    let creates_unwritable = only_read && (create || exclusive);
    ensure!(unknown == 0, Amode, "amode is {bits:#x}, and {unknown:#x} is no mode of a file");
    ensure!(one, Amode, "amode needs one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
    ensure!(!creates_unwritable, Amode, "MPI_MODE_RDONLY cannot create a file");
    ensure!(!(both && sequential), Amode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
    let (read, write) = (!only_write, !only_read);
    Ok(Mode { bits, read, write, create, exclusive, delete_on_close, sequential, append })
}

fn in_bytes(value: i64, name: &str) -> Result<usize> {
    usize::try_from(value).map_err(|_| error!(Arg, "{name} is {value}, which is negative"))
}

pub fn file_open<A: Abi>(
    comm: CommArg,
    filename: &CStr,
    amode: c_int,
    info: Hints,
    fh: HandleOut<A, File>,
) -> Result {
    fh.set(Id::NULL);
    let (mut hints, handler) = (io::Hints::default(), handlers::NO_FILE.handler());
    info.inspect(|info| hints.update(info));
    let file = File::open(comm.intra()?, filename.to_bytes(), mode::<A>(amode), hints, handler)?;
    fh.create(Shared::new(file))
}

pub fn file_close<A: Abi>(fh: HandleOut<A, File>) -> Result {
    let file = fh.freeable()?;
    let closed = file.close().map_err(|error| error.on(Some(file.scope.clone())));
    fh.free().and(closed)
}

pub fn file_delete(filename: &CStr, _info: Hints) -> Result {
    io::delete(filename.to_bytes())
}

pub fn file_set_size(fh: &Shared<File>, size: i64) -> Result {
    fh.resize(in_bytes(size, "size"))
}

pub fn file_preallocate(fh: &Shared<File>, size: i64) -> Result {
    fh.preallocate(in_bytes(size, "size"))
}

pub fn file_get_size(fh: &Shared<File>, size: Out<i64>) -> Result {
    fh.size().map(|bytes| size.set(bytes as i64))
}

pub fn file_get_group<A: Abi>(fh: &Shared<File>, group: HandleOut<A, Group>) -> Result {
    group.create(fh.comm.group().clone())
}

pub fn file_get_amode(fh: &Shared<File>, amode: Out<c_int>) -> Result {
    amode.set(fh.mode.bits);
    Ok(())
}

pub fn file_set_info(fh: &Shared<File>, info: Hints) -> Result {
    info.inspect(|info| fh.hints.lock().update(info));
    Ok(())
}

pub fn file_get_info<A: Abi>(fh: &Shared<File>, info_used: HandleOut<A, Info>) -> Result {
    let info = fh.hints.lock().to_info();
    info.set(MEMORY_KINDS_KEY, memory_kinds(fh.comm.group()));
    if fh.name.len() < constant!(A, MPI_MAX_INFO_VAL as usize) {
        info.set("filename", fh.name.clone());
    }
    info_used.create(Shared::new(info))
}

pub fn file_set_atomicity(fh: &Shared<File>, flag: bool) -> Result {
    fh.set_atomic(flag)
}

pub fn file_get_atomicity(fh: &Shared<File>, flag: Out<c_int>) -> Result {
    flag.set(fh.is_atomic());
    Ok(())
}

pub fn file_sync(fh: &Shared<File>) -> Result {
    fh.sync()
}
