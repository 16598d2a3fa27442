//! Reading and writing. Every call is [`transfer`], with its own direction, start and company.

use crate::api::abi::Abi;
use crate::api::args::{Address, Count, Decode, Name, StatusOut, TypeArg, buffer};
use crate::api::datatype::scaling::in_file;
use crate::api::form::{Blocking, Ending, Nonblocking, Reporting};
use crate::api::kinds::File;
use crate::datatype::{Buffer, Measure};
use crate::error::Result;
use crate::handle::Id;
use crate::io::Direction::{self, Read, Write};
use crate::io::{Datarep, Start, Stream};
use crate::p2p::{Waiting, block_on};
use crate::sync::Shared;

/// A call's last argument. The beginning of a split collective has none.
pub struct Finish<'call, A: Abi>(Option<Ending<'call, A>>);

impl<A: Abi> Decode<A, Blocking> for Finish<'_, A> {
    unsafe fn decode(_: Blocking, _: Name) -> Result<Self> {
        Ok(Self(None))
    }
}

macro_rules! finish_from {
    ($($raw:ident)*) => {$(
        impl<A: Abi> Decode<A, $raw<A>> for Finish<'_, A> {
            unsafe fn decode(raw: $raw<A>, name: Name) -> Result<Self> {
                // SAFETY: passed on from the caller.
                Ok(Self(Some(unsafe { Ending::decode(raw, name) }?)))
            }
        }
    )*};
}
finish_from!(Reporting Nonblocking);

#[derive(Clone, Copy)]
enum Company {
    Alone,
    Together,
}
use Company::{Alone, Together};

fn stream<A: Abi>(file: &File, direction: Direction, data: Buffer) -> Result<Stream> {
    let (datarep, datatype) = (file.view().datarep, data.datatype());
    let item_in_file = match datarep {
        Datarep::External32 => datatype.measure(Measure::External32Bytes),
        _ => in_file::<A>(datatype, datarep)?.size(),
    };
    Stream::new(direction, data, datarep, item_in_file)
}

fn transfer<A: Abi>(
    file: &Shared<File>,
    (direction, start, company): (Direction, Start, Company),
    data: Result<Buffer>,
    Finish(ending): Finish<A>,
) -> Result {
    let stream = data.and_then(|data| stream::<A>(file, direction, data));
    let new_request = || file.comm.channel.lock().request(Some(&file.scope));
    match (ending, company) {
        (None, _) => File::begin_split(file, start, stream)?,
        (Some(Ending::Status(mut status)), _) => {
            // Programs that ignore the error must not find a count of bytes that never moved.
            status.set(&Default::default());
            status.set(&match company {
                Alone => file.transfer_alone(start, stream?)?,
                Together => {
                    block_on(File::transfer_together(file, start, stream, Waiting::InPlace))?
                }
            });
        }
        (Some(Ending::Request(handle)), Alone) => {
            handle.set(Id::NULL);
            let (status, request) = (file.transfer_alone(start, stream?)?, new_request()?);
            request.settle(status);
            handle.set(request.0);
        }
        (Some(Ending::Request(handle)), Together) => {
            let request = new_request()?;
            request.run(File::transfer_together(file, start, stream, Waiting::InTask));
            handle.set(request.0);
        }
    }
    Ok(())
}

#[doc(alias("MPI_File_read_all_end", "MPI_File_read_at_all_end", "MPI_File_read_ordered_end"))]
#[doc(alias("MPI_File_write_all_end", "MPI_File_write_at_all_end", "MPI_File_write_ordered_end"))]
pub fn end_split<A: Abi>(fh: &Shared<File>, _buf: Address, mut status: StatusOut<A>) -> Result {
    fh.end_split().map(|outcome| status.set(&outcome))
}

pub fn file_read_at<A: Abi>(
    fh: &Shared<File>,
    offset: i64,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Explicit(offset), Alone), buffer(buf, count, datatype), form)
}

pub fn file_write_at<A: Abi>(
    fh: &Shared<File>,
    offset: i64,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Explicit(offset), Alone), buffer(buf, count, datatype), form)
}

pub fn file_read<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Individual, Alone), buffer(buf, count, datatype), form)
}

pub fn file_write<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Individual, Alone), buffer(buf, count, datatype), form)
}

pub fn file_read_shared<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Shared, Alone), buffer(buf, count, datatype), form)
}

pub fn file_write_shared<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Shared, Alone), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_read_at_all_begin")]
pub fn file_read_at_all<A: Abi>(
    fh: &Shared<File>,
    offset: i64,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Explicit(offset), Together), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_write_at_all_begin")]
pub fn file_write_at_all<A: Abi>(
    fh: &Shared<File>,
    offset: i64,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Explicit(offset), Together), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_read_all_begin")]
pub fn file_read_all<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Individual, Together), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_write_all_begin")]
pub fn file_write_all<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Individual, Together), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_read_ordered_begin")]
pub fn file_read_ordered<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Read, Start::Shared, Together), buffer(buf, count, datatype), form)
}

#[doc(alias = "MPI_File_write_ordered_begin")]
pub fn file_write_ordered<A: Abi>(
    fh: &Shared<File>,
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    form: Finish<A>,
) -> Result {
    transfer(fh, (Write, Start::Shared, Together), buffer(buf, count, datatype), form)
}
