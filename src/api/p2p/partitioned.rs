//! Partitioned communication.

use std::any::Any;
use std::ffi::c_int;

use super::completion::live;
use super::destination;
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Array, Count, HandleArg, HandleOut, Out, Peer, Tag, TypeArg};
use crate::api::info::Hints;
use crate::api::kinds::{Comm, Request};
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::partitioned::{Ends, Receiver, Sender};
use crate::p2p::poll_once;
use crate::sync::Shared;
use crate::{ensure, error};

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
    Ok(Ends {
        channel: comm.channel.clone(),
        peer: destination(peer, comm)?,
        tag,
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
fn on_end<End: Any>(request: Request, noun: &str, act: impl FnOnce(&End) -> Result) -> Result {
    let hooks = request.hooks();
    let end = hooks.as_ref().and_then(|hooks| (&***hooks as &dyn Any).downcast_ref());
    end.ok_or_else(|| error!(Request, "request is not a partitioned {noun}"))
        .and_then(act)
        .map_err(|error| error.on(request.scope()))
}

fn ready<A: Abi>(
    request: HandleArg<A, Request>,
    ranges: impl IntoIterator<Item = (i64, i64)>,
) -> Result {
    let request = live(request)?;
    on_end(request, "send", |sender: &Sender| {
        ensure!(request.is_pending(), Request, "request is not waiting for partitions");
        sender.ready(ranges)
    })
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
    let request = live(request)?;
    on_end(request, "receive", |receiver: &Receiver| {
        if !receiver.has_arrived(partition)? {
            poll_once();
            flag.set(receiver.has_arrived(partition)? || !request.is_pending());
        }
        Ok(())
    })
}
