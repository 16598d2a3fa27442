//! Partitioned communication.

use std::any::Any;
use std::ffi::c_int;

use super::destination;
use super::request::live;
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Array, Count, HandleArg, HandleOut, Out, Peer, Tag, TypeArg};
use crate::api::info::Hints;
use crate::api::kinds::{Comm, Request};
use crate::error;
use crate::error::{Error, Result};
use crate::handle::Id;
use crate::p2p::partitioned::{Ends, Receiver, Sender};
use crate::p2p::poll_once;
use crate::sync::Shared;

fn ends<A: Abi>(
    buf: Address,
    partitions: usize,
    count: Count,
    datatype: TypeArg<A>,
    peer: Arg<Peer>,
    Tag(tag): Tag,
    comm: &Comm,
) -> Result<Ends> {
    let count = count.get()?.saturating_mul(partitions);
    let buffer =
        buf.buffer(0, count, datatype.for_count(count)?.packed_in(comm.representation()))?;
    if buffer.converts() {
        buf.contiguous()?;
    }
    Ok(Ends {
        channel: comm.channel.clone(),
        peer: destination(peer, comm)?,
        tag,
        partition_bytes: buffer.len().checked_div(partitions).unwrap_or(0),
        buffer,
        partitions,
    })
}

pub fn psend_init<A: Abi>(
    buf: Address,
    partitions: usize,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    _info: Hints,
    request: HandleOut<A, Request>,
) -> Result {
    let sender = Sender::new(ends(buf, partitions, count, datatype, dest, tag, comm)?)?;
    request.open(comm).map(|request| request.set_hooks(sender))
}

pub fn precv_init<A: Abi>(
    buf: Address,
    partitions: usize,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    _info: Hints,
    request: HandleOut<A, Request>,
) -> Result {
    let receiver = Receiver::new(ends(buf, partitions, count, datatype, source, tag, comm)?)?;
    request.open(comm).map(|request| request.set_hooks(receiver))
}

/// Acts on one end, and sends errors to its communicator.
#[inline(always)]
fn on_end<A: Abi, End: Any>(
    handle: HandleArg<A, Request>,
    noun: &str,
    act: impl FnOnce(&End) -> Result,
) -> Result {
    let request = Request(handle.value.id());
    let hooks = request.hooks();
    let end = hooks.as_ref().and_then(|hooks| (&***hooks as &dyn Any).downcast_ref());
    end.ok_or_else(|| not_an_end(handle, noun))
        .and_then(act)
        .map_err(|error| error.on(request.scope()))
}

#[cold]
fn not_an_end<A: Abi>(handle: HandleArg<A, Request>, noun: &str) -> Error {
    live(handle).err().unwrap_or_else(|| error!(Request, "request is not a partitioned {noun}"))
}

fn ready<A: Abi>(
    request: HandleArg<A, Request>,
    ranges: impl IntoIterator<Item = (i64, i64)>,
) -> Result {
    on_end(request, "send", |sender: &Sender| sender.ready(Request(request.value.id()), ranges))
}

pub fn pready<A: Abi>(partition: i64, request: HandleArg<A, Request>) -> Result {
    ready(request, [(partition, partition)])
}

pub fn pready_range<A: Abi>(
    partition_low: i64,
    partition_high: i64,
    request: HandleArg<A, Request>,
) -> Result {
    ready(request, [(partition_low, partition_high)])
}

pub fn pready_list<A: Abi>(
    length: usize,
    partitions: Array<c_int>,
    request: HandleArg<A, Request>,
) -> Result {
    if length == 0 {
        return live(request).map(drop);
    }
    ready(request, partitions.read(length)?.iter().map(|&one| (one.into(), one.into())))
}

pub fn parrived<A: Abi>(
    request: HandleArg<A, Request>,
    partition: i64,
    flag: Out<c_int>,
) -> Result {
    flag.set(true);
    if request.value.id() == Id::NULL {
        return Ok(());
    }
    on_end(request, "receive", |receiver: &Receiver| {
        if !receiver.has_arrived(partition)? {
            poll_once();
            flag.set(receiver.has_arrived(partition)?);
        }
        Ok(())
    })
}
