//! Neighbourhood collectives.

use crate::api::abi::Abi;
use crate::api::args::{Address, Array, Count, Counts, Handle, TypeArg};
use crate::api::collective::Spread::{self, Even, Typed, Varied};
use crate::api::form::Form;
use crate::api::kinds::{Comm, Datatype};
use crate::coll::Exchange;
use crate::error;
use crate::error::Result;
use crate::sync::Shared;

/// How many blocks the send buffer has.
enum Sending {
    OneForAll,
    OneForEach,
}
use Sending::{OneForAll, OneForEach};

fn exchange<A: Abi>(
    sending: Sending,
    send: Spread<A>,
    receive: Spread<A>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let topology =
        comm.topology.as_ref().ok_or_else(|| error!(Topology, "comm has no topology"))?;
    let (incoming, outgoing) = (&topology.incoming, &topology.outgoing);
    let distinct = match sending {
        OneForAll => outgoing.degree.min(1),
        OneForEach => outgoing.degree,
    };
    let (send, receive) = (send.blocks(distinct, comm)?, receive.blocks(incoming.degree, comm)?);
    let sends = outgoing.blocks.iter().map(|&(block, to)| (to, send.get(block.min(distinct - 1))));
    let receives = incoming.blocks.iter().map(|&(block, from)| (from, receive.get(block)));
    form.run(comm, Exchange::neighbours(sends, receives))
}

pub fn neighbor_allgather<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let receive = Even(recvbuf, recvcount, recvtype);
    exchange(OneForAll, Even(sendbuf, sendcount, sendtype), receive, comm, form)
}

pub fn neighbor_allgatherv<A: Abi>(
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
    let receive = Varied(recvbuf, recvcounts, displs, recvtype);
    exchange(OneForAll, Even(sendbuf, sendcount, sendtype), receive, comm, form)
}

pub fn neighbor_alltoall<A: Abi>(
    sendbuf: Address,
    sendcount: Count,
    sendtype: TypeArg<A>,
    recvbuf: Address,
    recvcount: Count,
    recvtype: TypeArg<A>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let receive = Even(recvbuf, recvcount, recvtype);
    exchange(OneForEach, Even(sendbuf, sendcount, sendtype), receive, comm, form)
}

pub fn neighbor_alltoallv<A: Abi>(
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
    let receive = Varied(recvbuf, recvcounts, rdispls, recvtype);
    exchange(OneForEach, Varied(sendbuf, sendcounts, sdispls, sendtype), receive, comm, form)
}

pub fn neighbor_alltoallw<A: Abi>(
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
    let receive = Typed(recvbuf, recvcounts, rdispls, recvtypes);
    exchange(OneForEach, Typed(sendbuf, sendcounts, sdispls, sendtypes), receive, comm, form)
}
