//! Collectives that move data without combining it.

use super::Spread::{self, Even, Typed, Varied};
use super::{ensure_apart, in_place, is_root, root_of};
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Array, Count, Counts, Handle, Peer, TypeArg, buffer};
use crate::api::form::Form;
use crate::api::kinds::{Comm, Datatype};
use crate::coll::{Allgather, Barrier, Blocks, Broadcast, Exchange, Root};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::sync::Shared;

/// The arguments that give one buffer.
type Single<A> = (Address, Count, TypeArg<A>);

pub fn barrier<A: Abi>(comm: &Shared<Comm>, form: Form<A>) -> Result {
    form.run(comm, Barrier)
}

pub fn bcast<A: Abi>(
    data: Address,
    count: Count,
    datatype: TypeArg<A>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let root = root_of(root, comm)?;
    let buffer =
        if root == Root::Bystander { Buffer::EMPTY } else { buffer(data, count, datatype)? };
    form.run(comm, Broadcast { buffer, root })
}

/// Checks the arguments of a gather or scatter that matter on this rank.
#[inline(always)]
fn rooted<A: Abi>(
    (address, count, datatype): Single<A>,
    spread: Spread<A>,
    root: Arg<Peer>,
    comm: &Comm,
) -> Result<(Root, Option<Buffer>, Option<Blocks>)> {
    let root = root_of(root, comm)?;
    let has_block = match root {
        Root::Me | Root::Bystander => false,
        _ => !(is_root(root, comm) && address.in_place),
    };
    let own = has_block.then(|| buffer(address, count, datatype)).transpose()?;
    let blocks = is_root(root, comm).then(|| spread.blocks(comm.peer_count())).transpose()?;
    if let (Some(own), Some(blocks)) = (&own, &blocks) {
        ensure_apart(own, &blocks.get(comm.rank()))?;
    }
    Ok((root, own, blocks))
}

#[inline(always)]
fn gather_into<A: Abi>(
    send: Single<A>,
    receive: Spread<A>,
    root: Arg<Peer>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let (root, send, blocks) = rooted(send, receive, root, comm)?;
    form.run(comm, Exchange::gather(&comm.team, root, send, blocks))
}

pub fn gather<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    gather_into(
        (sendbuf, sendcount, sendtype),
        Even(recvbuf, recvcount, recvtype),
        root,
        comm,
        form,
    )
}

pub fn gatherv<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcounts: Counts,
    displs: Counts,
    recvtype: TypeArg<A>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    gather_into(
        (sendbuf, sendcount, sendtype),
        Varied(recvbuf, recvcounts, displs, recvtype),
        root,
        comm,
        form,
    )
}

#[inline(always)]
fn scatter_from<A: Abi>(
    send: Spread<A>,
    receive: Single<A>,
    root: Arg<Peer>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let (root, receive, blocks) = rooted(receive, send, root, comm)?;
    form.run(comm, Exchange::scatter(&comm.team, root, blocks, receive))
}

pub fn scatter<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    scatter_from(
        Even(sendbuf, sendcount, sendtype),
        (recvbuf, recvcount, recvtype),
        root,
        comm,
        form,
    )
}

pub fn scatterv<A: Abi>(
    sendbuf: Address,
    sendcounts: Counts,
    displs: Counts,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    scatter_from(
        Varied(sendbuf, sendcounts, displs, sendtype),
        (recvbuf, recvcount, recvtype),
        root,
        comm,
        form,
    )
}

#[inline(always)]
fn allgather_into<A: Abi>(
    (address, count, datatype): Single<A>,
    receive: Spread<A>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let send = (!in_place(address, comm)).then(|| buffer(address, count, datatype)).transpose()?;
    let blocks = receive.blocks(comm.peer_count())?;
    if let Some(send) = send.as_ref().filter(|_| !comm.team.is_inter()) {
        ensure_apart(send, &blocks.get(comm.rank()))?;
    }
    form.run(comm, Allgather { send, blocks })
}

pub fn allgather<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    allgather_into((sendbuf, sendcount, sendtype), Even(recvbuf, recvcount, recvtype), comm, form)
}

pub fn allgatherv<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcounts: Counts,
    displs: Counts,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    allgather_into(
        (sendbuf, sendcount, sendtype),
        Varied(recvbuf, recvcounts, displs, recvtype),
        comm,
        form,
    )
}

#[inline(always)]
fn exchange_all<A: Abi>(send: Spread<A>, receive: Spread<A>, comm: &Comm, form: Form<A>) -> Result {
    let send =
        (!in_place(send.address(), comm)).then(|| send.blocks(comm.peer_count())).transpose()?;
    let receive = receive.blocks(comm.peer_count())?;
    send.iter().try_for_each(|send| ensure_apart(&send.get(0), &receive.get(0)))?;
    form.run(comm, Exchange::alltoall(&comm.team, send, receive))
}

pub fn alltoall<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    exchange_all(Even(sendbuf, sendcount, sendtype), Even(recvbuf, recvcount, recvtype), comm, form)
}

pub fn alltoallv<A: Abi>(
    sendbuf: Address,
    sendcounts: Counts,
    sdispls: Counts,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    exchange_all(
        Varied(sendbuf, sendcounts, sdispls, sendtype),
        Varied(recvbuf, recvcounts, rdispls, recvtype),
        comm,
        form,
    )
}

pub fn alltoallw<A: Abi>(
    sendbuf: Address,
    sendcounts: Counts,
    sdispls: Counts,
    sendtypes: Array<Handle<A, Datatype>>,
    recvbuf: Address,
    recvcounts: Counts,
    rdispls: Counts,
    recvtypes: Array<Handle<A, Datatype>>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    exchange_all(
        Typed(sendbuf, sendcounts, sdispls, sendtypes),
        Typed(recvbuf, recvcounts, rdispls, recvtypes),
        comm,
        form,
    )
}
