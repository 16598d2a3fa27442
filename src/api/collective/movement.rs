//! Collectives that move data without combining it.

use super::Spread::{self, Even, Typed, Varied};
use super::{ensure_apart, in_place, is_root, root_of};
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Array, Count, Counts, Handle, Peer, TypeArg, buffer_on};
use crate::api::form::Form;
use crate::api::kinds::{Comm, Datatype};
use crate::coll::{Allgather, Alltoall, Barrier, Broadcast, Root, Rooted};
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
    let buffer = if root == Root::Bystander {
        Buffer::EMPTY
    } else {
        buffer_on(comm, data, count, datatype)?
    };
    form.run(comm, Broadcast { buffer, root })
}

/// Checks only the arguments that matter on this rank.
#[inline(always)]
fn rooted<A: Abi, const SCATTERS: bool>(
    (address, count, datatype): Single<A>,
    spread: Spread<A>,
    root: Arg<Peer>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let root = root_of(root, comm)?;
    let is_root = is_root(root, comm);
    let has_block = !(matches!(root, Root::Me | Root::Bystander) || is_root && address.in_place);
    let block = if has_block { Some(buffer_on(comm, address, count, datatype)?) } else { None };
    let blocks = if is_root { Some(spread.blocks(comm.peer_count(), comm)?) } else { None };
    if let (Some(block), Some(blocks)) = (&block, &blocks) {
        ensure_apart(block, &blocks.get(comm.rank()))?;
    }
    form.run(comm, Rooted::<SCATTERS> { root, block, blocks })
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
    rooted::<A, false>(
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
    rooted::<A, false>(
        (sendbuf, sendcount, sendtype),
        Varied(recvbuf, recvcounts, displs, recvtype),
        root,
        comm,
        form,
    )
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
    rooted::<A, true>(
        (recvbuf, recvcount, recvtype),
        Even(sendbuf, sendcount, sendtype),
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
    rooted::<A, true>(
        (recvbuf, recvcount, recvtype),
        Varied(sendbuf, sendcounts, displs, sendtype),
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
    let send = if in_place(address, comm) {
        None
    } else {
        Some(buffer_on(comm, address, count, datatype)?)
    };
    let blocks = receive.blocks(comm.peer_count(), comm)?;
    if let Some(send) = send.as_ref().filter(|_| !comm.team.is_inter()) {
        ensure_apart(send, &blocks.get(comm.rank()))?;
    }
    form.run(comm, Allgather { send, blocks, is_inter: comm.team.is_inter() })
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
    let send = if in_place(send.address(), comm) {
        None
    } else {
        Some(send.blocks(comm.peer_count(), comm)?)
    };
    let receive = receive.blocks(comm.peer_count(), comm)?;
    send.iter().try_for_each(|send| ensure_apart(&send.get(0), &receive.get(0)))?;
    form.run(comm, Alltoall { send, receive })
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
