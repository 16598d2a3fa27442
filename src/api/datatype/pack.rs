//! Packing into a buffer of the program's own.

use std::ffi::CStr;

use crate::api::abi::Abi;
use crate::api::args::{Address, Count, CountOut, TypeArg, buffer, buffer_on};
use crate::api::kinds::Comm;
use crate::datatype::Measure::{self, Bytes, External32Bytes};
use crate::datatype::{Buffer, Datatype, Packed, Representation};
use crate::ensure;
use crate::error::Result;
use crate::sync::Shared;

#[inline(always)]
pub fn pack<A: Abi>(
    inbuf: Address,
    incount: Count,
    datatype: TypeArg<A>,
    outbuf: Address,
    outsize: Count,
    position: CountOut,
    comm: &Shared<Comm>,
) -> Result {
    let data = buffer_on(comm, inbuf, incount, datatype)?;
    advance(outbuf, outsize, position, data.len(), |packed| {
        packed.copy_from(&data);
        Ok(())
    })
}

#[inline(always)]
pub fn unpack<A: Abi>(
    inbuf: Address,
    insize: Count,
    position: CountOut,
    outbuf: Address,
    outcount: Count,
    datatype: TypeArg<A>,
    comm: &Shared<Comm>,
) -> Result {
    let data = buffer_on(comm, outbuf, outcount, datatype)?;
    advance(inbuf, insize, position, data.len(), |packed| {
        data.copy_from(packed);
        Ok(())
    })
}

pub fn pack_size<A: Abi>(
    incount: Count,
    datatype: TypeArg<A>,
    _comm: &Shared<Comm>,
    size: CountOut,
) -> Result {
    report_size(incount, datatype, Bytes, size)
}

pub fn pack_external<A: Abi>(
    datarep: &CStr,
    inbuf: Address,
    incount: Count,
    datatype: TypeArg<A>,
    outbuf: Address,
    outsize: Count,
    position: CountOut,
) -> Result {
    let (external, data) = (representation(datarep)?, buffer(inbuf, incount, datatype)?);
    let len = incount.get()? * datatype.for_count(data.len())?.measure(External32Bytes);
    advance(outbuf, outsize, position, len, |packed| {
        let mut bytes = Packed::writing(packed);
        data.pack_as(external, 0, bytes.bytes_mut()).map(|_| bytes.deliver(packed))
    })
}

pub fn unpack_external<A: Abi>(
    datarep: &CStr,
    inbuf: Address,
    insize: Count,
    position: CountOut,
    outbuf: Address,
    outcount: Count,
    datatype: TypeArg<A>,
) -> Result {
    let (external, data) = (representation(datarep)?, buffer(outbuf, outcount, datatype)?);
    let len = outcount.get()? * datatype.for_count(data.len())?.measure(External32Bytes);
    advance(inbuf, insize, position, len, |packed| {
        data.unpack_as(external, 0, Packed::reading(packed).bytes()).map(drop)
    })
}

pub fn pack_external_size<A: Abi>(
    datarep: &CStr,
    incount: Count,
    datatype: TypeArg<A>,
    size: CountOut,
) -> Result {
    representation(datarep)?;
    report_size(incount, datatype, External32Bytes, size)
}

/// Like MPICH, we take the other standard names to mean external32 here.
fn representation(datarep: &CStr) -> Result<Representation> {
    let known = [c"external32", c"native", c"internal"].contains(&datarep);
    ensure!(known, UnsupportedDatarep, "datarep is {datarep:?}, not \"external32\"");
    Ok(Representation::EXTERNAL32)
}

fn report_size<A: Abi>(
    count: Count,
    datatype: TypeArg<A>,
    measure: Measure,
    size: CountOut,
) -> Result {
    let item = datatype.get()?.datatype.measure(measure);
    size.set_or_undefined((count.get()? as i64).checked_mul(item as i64));
    Ok(())
}

/// Gives `work` the next `len` bytes of a packed buffer, and moves `position` past them.
#[inline(always)]
fn advance(
    packed: Address,
    size: Count,
    position: CountOut,
    len: usize,
    work: impl FnOnce(&Buffer) -> Result,
) -> Result {
    let (start, name) = (position.get(), size.0.name);
    ensure!(start >= 0, Arg, "position is {start}, which is negative");
    let (end, size) = (start as usize + len, size.get()?);
    ensure!(
        end <= size,
        Truncate,
        "{name} is {size}, too little for {len} bytes at position {start}"
    );
    if len > 0 {
        work(&packed.buffer(start as isize, len, Datatype::byte())?)?;
    }
    position.set(end as i64)
}
