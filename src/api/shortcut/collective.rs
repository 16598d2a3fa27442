//! Blocking collectives of little data.
#![expect(clippy::missing_safety_doc, reason = "each takes the arguments of its MPI call")]

use std::ffi::{c_int, c_void};

use super::{buffer, communicator, dense, peer};
use crate::api::abi::Abi;
use crate::api::args::Handle;
use crate::api::kinds::{Comm, Datatype, Object, Op};
use crate::coll::{
    Allgather, Allreduce, Alltoall, BRIEF, Barrier, Blocks, Bounds, Broadcast, Operands, Reduce,
    ReduceScatter, Root, Rooted, Scan,
};
use crate::constant;
use crate::datatype::Buffer;
use crate::reduce::Reducer;

type Data<A> = (*mut c_void, c_int, Handle<A, Datatype>);

#[inline(always)]
unsafe fn block<A: Abi>((start, count, datatype): Data<A>) -> Option<Buffer> {
    // SAFETY: passed on from the caller.
    unsafe { buffer::<A>(start, count, dense(datatype)?) }.filter(|block| block.len() <= BRIEF)
}

/// A block for each rank, of which that of `rank` is not `other`.
#[inline(always)]
unsafe fn blocks<A: Abi>(data: Data<A>, rank: usize, other: *mut c_void) -> Option<Blocks> {
    // SAFETY: passed on from the caller.
    let first = unsafe { block(data) }?;
    let is_apart = data.0.wrapping_byte_add(rank * first.len()) != other;
    is_apart.then_some(Blocks::Regular { stride: first.len() as isize, first })
}

/// As [`blocks`], from counts and displacements.
#[inline(always)]
unsafe fn varied<A: Abi>(
    (start, datatype): (*mut c_void, Handle<A, Datatype>),
    [counts, displacements]: [*mut c_int; 2],
    comm: &Comm,
    other: *mut c_void,
) -> Option<Blocks> {
    let size = dense(datatype)?.size() as isize;
    (!counts.is_null() && !displacements.is_null()).then_some(())?;
    // SAFETY: passed on from the caller.
    let block_of = |rank| unsafe {
        let first = block((start, *counts.add(rank), datatype))?;
        Some(first.shifted(*displacements.add(rank) as isize * size))
    };
    let mut blocks = Vec::with_capacity(comm.size());
    (0..comm.size()).try_for_each(|rank| block_of(rank).map(|block| blocks.push(block)))?;
    (blocks[comm.rank()].run() != Some(other.cast())).then_some(Blocks::Listed(blocks))
}

/// Each count is how many elements matter in that buffer on this rank.
#[inline(always)]
unsafe fn operands<A: Abi>(
    (sendbuf, inputs): (*mut c_void, c_int),
    (recvbuf, outputs): (*mut c_void, c_int),
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
) -> Option<Operands> {
    let in_place = sendbuf.addr() == constant!(A, MPI_IN_PLACE as usize) && inputs == outputs;
    let (datatype, start) = (dense(datatype)?, if in_place { recvbuf } else { sendbuf });
    // SAFETY: passed on from the caller.
    let (input, output) = unsafe {
        (buffer::<A>(start, inputs, datatype)?, buffer::<A>(recvbuf, outputs, datatype)?)
    };
    (input.len() <= BRIEF && sendbuf != recvbuf).then_some(())?;
    let reducer = Reducer::predefined(Op::table().get(op.id())?, datatype)?;
    Some(Operands { reducer, input, output, _pin: None })
}

#[inline(always)]
pub unsafe fn barrier<A: Abi>(comm: Handle<A, Comm>) -> Option<()> {
    communicator(comm)?.team.run_briefly(&Barrier)
}

#[inline(always)]
pub unsafe fn bcast<A: Abi>(
    data: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let buffer = unsafe { block((data, count, datatype)) }?;
    comm.team.run_briefly(&Broadcast { buffer, root: Root::Local(peer(root, comm)?) })
}

#[inline(always)]
unsafe fn rooted<A: Abi, const SCATTERS: bool>(
    single: Data<A>,
    spread: impl FnOnce(&Comm) -> Option<Blocks>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    let rank = peer(root, comm)?;
    // SAFETY: passed on from the caller.
    let (block, root) = (Some(unsafe { block(single) }?), Root::Local(rank));
    if rank != comm.rank() {
        return comm.team.run_briefly(&Rooted::<SCATTERS> { root, block, blocks: None });
    }
    comm.team.run_briefly(&Rooted::<SCATTERS> { root, block, blocks: Some(spread(comm)?) })
}

#[inline(always)]
pub unsafe fn gather<A: Abi>(
    sendbuf: *mut c_void,
    sendcount: c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcount: c_int,
    recvtype: Handle<A, Datatype>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let (send, receive) = ((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype));
    // SAFETY: passed on from the caller.
    unsafe { rooted::<A, false>(send, |comm| blocks(receive, comm.rank(), sendbuf), root, comm) }
}

#[inline(always)]
pub unsafe fn scatter<A: Abi>(
    sendbuf: *mut c_void,
    sendcount: c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcount: c_int,
    recvtype: Handle<A, Datatype>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let (send, receive) = ((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype));
    // SAFETY: passed on from the caller.
    unsafe { rooted::<A, true>(receive, |comm| blocks(send, comm.rank(), recvbuf), root, comm) }
}

#[inline(always)]
pub unsafe fn gatherv<A: Abi>(
    sendbuf: *mut c_void,
    sendcount: c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcounts: *mut c_int,
    displs: *mut c_int,
    recvtype: Handle<A, Datatype>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        let spread = |comm: &_| varied((recvbuf, recvtype), [recvcounts, displs], comm, sendbuf);
        rooted::<A, false>((sendbuf, sendcount, sendtype), spread, root, comm)
    }
}

#[inline(always)]
pub unsafe fn scatterv<A: Abi>(
    sendbuf: *mut c_void,
    sendcounts: *mut c_int,
    displs: *mut c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcount: c_int,
    recvtype: Handle<A, Datatype>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        let spread = |comm: &_| varied((sendbuf, sendtype), [sendcounts, displs], comm, recvbuf);
        rooted::<A, true>((recvbuf, recvcount, recvtype), spread, root, comm)
    }
}

#[inline(always)]
pub unsafe fn allgather<A: Abi>(
    sendbuf: *mut c_void,
    sendcount: c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcount: c_int,
    recvtype: Handle<A, Datatype>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let (send, blocks) = unsafe {
        let blocks = blocks((recvbuf, recvcount, recvtype), comm.rank(), sendbuf)?;
        (Some(block((sendbuf, sendcount, sendtype))?), blocks)
    };
    comm.team.run_briefly(&Allgather { send, blocks, is_inter: false })
}

#[inline(always)]
pub unsafe fn alltoall<A: Abi>(
    sendbuf: *mut c_void,
    sendcount: c_int,
    sendtype: Handle<A, Datatype>,
    recvbuf: *mut c_void,
    recvcount: c_int,
    recvtype: Handle<A, Datatype>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let (send, receive) = unsafe {
        let send = blocks((sendbuf, sendcount, sendtype), 0, recvbuf)?;
        (Some(send), blocks((recvbuf, recvcount, recvtype), 0, sendbuf)?)
    };
    comm.team.run_briefly(&Alltoall { send, receive })
}

#[inline(always)]
pub unsafe fn reduce<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    root: c_int,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    let root = peer(root, comm)?;
    let outputs = if root == comm.rank() { count } else { 0 };
    // SAFETY: passed on from the caller.
    let operands = unsafe { operands((sendbuf, count), (recvbuf, outputs), datatype, op) }?;
    comm.team.run_briefly(&Reduce(operands, Root::Local(root)))
}

#[inline(always)]
pub unsafe fn allreduce<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let operands = unsafe { operands((sendbuf, count), (recvbuf, count), datatype, op) }?;
    comm.team.run_briefly(&Allreduce(operands))
}

#[inline(always)]
unsafe fn reduce_shares<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    count_for: impl Fn(usize) -> Option<c_int>,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let (comm, size) = (communicator(comm)?, dense(datatype)?.size());
    let (mut bounds, mut total) = (Bounds::from_slice(&[0]), 0 as c_int);
    for rank in 0..comm.size() {
        total = total.checked_add(count_for(rank).filter(|&count| count >= 0)?)?;
        bounds.push(total as usize * size);
    }
    let own = count_for(comm.rank())?;
    // SAFETY: passed on from the caller.
    let operands = unsafe { operands((sendbuf, total), (recvbuf, own), datatype, op) }?;
    comm.team.run_briefly(&ReduceScatter { operands, bounds })
}

#[inline(always)]
pub unsafe fn reduce_scatter<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    recvcounts: *mut c_int,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        let count_for = |rank| (!recvcounts.is_null()).then(|| *recvcounts.add(rank));
        reduce_shares(sendbuf, recvbuf, count_for, datatype, op, comm)
    }
}

#[inline(always)]
pub unsafe fn reduce_scatter_block<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    recvcount: c_int,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    // SAFETY: passed on from the caller.
    unsafe { reduce_shares(sendbuf, recvbuf, |_| Some(recvcount), datatype, op, comm) }
}

#[inline(always)]
pub unsafe fn scan<A: Abi>(
    sendbuf: *mut c_void,
    recvbuf: *mut c_void,
    count: c_int,
    datatype: Handle<A, Datatype>,
    op: Handle<A, Op>,
    comm: Handle<A, Comm>,
) -> Option<()> {
    let comm = communicator(comm)?;
    // SAFETY: passed on from the caller.
    let operands = unsafe { operands((sendbuf, count), (recvbuf, count), datatype, op) }?;
    comm.team.run_briefly(&Scan { operands, inclusive: true })
}
