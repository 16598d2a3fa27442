//! `MPIX_Stream`. Communicators already spread over lanes, so a stream is only a name, unless it
//! stands for a CUDA stream.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use crate::api::abi::Abi;
use crate::api::args::{
    Address, Arg, Array, Count, Handle, HandleArg, HandleOut, Peer, StatusOut, Tag, TypeArg,
};
use crate::api::communicator::CommArg;
use crate::api::form::Form;
use crate::api::info::Hints;
use crate::api::kinds::{Comm, Object, Request};
use crate::api::p2p::transfer;
use crate::cuda::Relay;
use crate::error::Result;
use crate::handle::Id;
use crate::p2p::{Waiting, block_on, poll_once};
use crate::sync::{Shared, set_threaded};
use crate::{construct, ensure, error, fail};

pub struct Stream(Option<Arc<Mutex<Relay>>>);

pub fn mpix_stream_create<A: Abi>(info: Hints, stream: HandleOut<A, Stream>) -> Result {
    let hint = |key| info.and_then(|info| info.hint(key));
    let Some(kind) = hint("type") else { return stream.create(Shared::new(Stream(None))) };
    ensure!(kind == "cudaStream_t", UnsupportedOperation, "type is '{kind}', not cudaStream_t");
    // Its digits are the bytes in the order of memory.
    let value = hint("value").filter(|digits| digits.len() == 2 * size_of::<usize>());
    let Some(value) = value.and_then(|digits| usize::from_str_radix(&digits, 16).ok()) else {
        fail!(InfoValue, "info's value must be a cudaStream_t, set with MPIX_Info_set_hex");
    };
    // SAFETY: this never turns locks off. If they are off, no other thread is inside a call.
    unsafe { set_threaded(true) };
    stream.create(Shared::new(Stream(Some(Relay::new(usize::from_be(value), poll_once)?))))
}

/// That of the communicator's first stream.
pub(super) fn relay_of(comm: &Comm) -> Result<Arc<Mutex<Relay>>> {
    let stream = comm.streams.as_ref().and_then(|streams| Stream::table().get(streams.own[0]));
    stream
        .and_then(|stream| stream.0.clone())
        .ok_or_else(|| error!(Comm, "comm has no CUDA stream"))
}

pub fn mpix_stream_free<A: Abi>(stream: HandleOut<A, Stream>) -> Result {
    let finished =
        stream.freeable()?.0.as_ref().map_or(Ok(()), |relay| relay.lock().unwrap().finish());
    stream.free().and(finished)
}

pub fn mpix_stream_progress(_stream: Option<&Shared<Stream>>) -> Result {
    poll_once();
    Ok(())
}

/// A CUDA stream has such a thread for as long as it exists.
#[doc(alias = "MPIX_Stop_progress_thread")]
pub fn mpix_start_progress_thread(stream: Option<&Shared<Stream>>) -> Result {
    let has_thread = stream.is_some_and(|stream| stream.0.is_some());
    ensure!(has_thread, UnsupportedOperation, "only a CUDA stream has a progress thread");
    Ok(())
}

fn create<A: Abi>(
    comm: CommArg,
    streams: impl Iterator<Item = HandleArg<A, Stream>>,
) -> Result<Comm> {
    let id_of = |stream: HandleArg<A, Stream>| match stream.value.id() {
        Id::NULL => Ok(Id::NULL),
        id => stream.get().map(|_| id),
    };
    let mut own = streams.map(id_of).collect::<Result<Vec<_>>>()?;
    own.resize(own.len().max(1), Id::NULL);
    let duplicate = block_on(construct::duplicate(comm.intra()?, Waiting::InPlace))?;
    block_on(construct::with_streams(duplicate, Some(own), Waiting::InPlace))
}

pub fn mpix_stream_comm_create<A: Abi>(
    comm: CommArg,
    stream: HandleArg<A, Stream>,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    newcomm.make(|| create(comm, [stream].into_iter()))
}

pub fn mpix_stream_comm_create_multiplex<A: Abi>(
    comm: CommArg,
    count: usize,
    streams: Array<Handle<A, Stream>>,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    let name = streams.name;
    newcomm.make(|| create(comm, streams.read(count)?.iter().map(|&value| Arg { value, name })))
}

pub fn mpix_comm_get_stream<A: Abi>(
    comm: &Shared<Comm>,
    idx: c_int,
    stream: HandleOut<A, Stream>,
) -> Result {
    let own = comm.streams.as_ref().and_then(|streams| streams.own.get(idx as usize));
    stream.set(own.copied().unwrap_or(Id::NULL));
    Ok(())
}

/// Each end is a rank and the index of one of its streams.
fn link(comm: &Shared<Comm>, from: (Peer, usize), to: (Peer, usize)) -> Result<&Shared<Comm>> {
    let streams = comm.streams.as_ref().ok_or_else(|| error!(Comm, "comm has no streams"))?;
    for (peer, index) in [from, to] {
        if let Peer::Rank(rank) = peer
            && let Some(&count) = streams.counts.get(rank as usize)
        {
            ensure!(index < count, Arg, "rank {rank} has {count} streams, and so no index {index}");
        }
    }
    streams.link(comm, from.1, to.1).ok_or_else(|| error!(Arg, "no rank has that stream index"))
}

fn own_end(comm: &Comm, index: usize) -> (Peer, usize) {
    (Peer::Rank(comm.rank() as c_int), index)
}

#[doc(alias = "MPIX_Stream_isend")]
pub fn mpix_stream_send<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    dest: Arg<Peer>,
    tag: Tag,
    comm: &Shared<Comm>,
    source_stream_index: usize,
    dest_stream_index: usize,
    form: Form<A>,
) -> Result {
    let link = link(comm, own_end(comm, source_stream_index), (dest.value, dest_stream_index))?;
    transfer::send(buf, count, datatype, dest, tag, link, form)
}

pub fn mpix_stream_recv<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    source_stream_index: usize,
    dest_stream_index: usize,
    status: StatusOut<A>,
) -> Result {
    let link = link(comm, (source.value, source_stream_index), own_end(comm, dest_stream_index))?;
    transfer::recv(buf, count, datatype, source, tag, link, status)
}

pub fn mpix_stream_irecv<A: Abi>(
    buf: Address,
    count: Count,
    datatype: TypeArg<A>,
    source: Arg<Peer>,
    tag: Option<Tag>,
    comm: &Shared<Comm>,
    source_stream_index: usize,
    dest_stream_index: usize,
    request: HandleOut<A, Request>,
) -> Result {
    let link = link(comm, (source.value, source_stream_index), own_end(comm, dest_stream_index))?;
    transfer::irecv(buf, count, datatype, source, tag, link, request)
}
