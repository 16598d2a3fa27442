//! Collectives that combine data.

use super::{ensure_apart, in_place, is_root, root_of};
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Count, Counts, HandleArg, Peer, TypeArg};
use crate::api::form::Form;
use crate::api::kinds::{Comm, Datatype, Object, Op};
use crate::coll::{Allreduce, Bounds, Broadcast, Operands, Reduce, ReduceScatter, Root, Scan};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::reduce::Reducer;
use crate::sync::Shared;
use crate::{ensure, error};

/// Each count is how many elements matter in that buffer on this rank.
#[inline(always)]
pub(crate) fn operands<A: Abi>(
    (sendbuf, inputs): (Address, usize),
    (recvbuf, outputs): (Address, usize),
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Comm,
    may_be_in_place: bool,
) -> Result<Operands> {
    let (handle, datatype) =
        (datatype.value.id(), datatype.committed()?.packed_in(comm.representation()));
    let reducer = Reducer::new(op, datatype, handle)?;
    let (in_place, output) =
        (may_be_in_place && sendbuf.in_place, recvbuf.buffer(0, outputs, datatype)?);
    let input = if in_place { recvbuf } else { sendbuf }.buffer(0, inputs, datatype)?;
    if !in_place {
        ensure_apart(&input, &output)?;
    }
    let pinned = matches!(**op, Op::User { .. }) && !handle.is_predefined();
    Ok(Operands { reducer, input, output, _pin: pinned.then(|| Datatype::table().pin(handle)) })
}

pub fn allreduce<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let count = count.get()?;
    form.run(
        comm,
        Allreduce(operands(
            (sendbuf, count),
            (recvbuf, count),
            datatype,
            op,
            comm,
            in_place(sendbuf, comm),
        )?),
    )
}

pub fn reduce<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: HandleArg<A, Op>,
    root: Arg<Peer>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let root = root_of(root, comm)?;
    if root == Root::Bystander {
        // Its other arguments mean nothing, and it only keeps its place in the order of calls.
        return form.run(comm, Broadcast { buffer: Buffer::EMPTY, root });
    }
    let (count, is_root) = (count.get()?, is_root(root, comm));
    let (inputs, outputs) =
        (if root == Root::Me { 0 } else { count }, if is_root { count } else { 0 });
    form.run(
        comm,
        Reduce(
            operands((sendbuf, inputs), (recvbuf, outputs), datatype, op.get()?, comm, is_root)?,
            root,
        ),
    )
}

#[inline(always)]
fn reduce_shares<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    counts: impl Iterator<Item = Count>,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    let (mut bounds, mut total) = (Bounds::from_slice(&[0]), 0usize);
    for count in counts {
        total =
            total.checked_add(count.get()?).ok_or_else(|| error!(Count, "the counts overflow"))?;
        bounds.push(total);
    }
    let own = bounds[comm.rank() + 1] - bounds[comm.rank()];
    let operands =
        operands((sendbuf, total), (recvbuf, own), datatype, op, comm, in_place(sendbuf, comm))?;
    let size = datatype.committed()?.size();
    bounds.iter_mut().for_each(|bound| *bound *= size);
    form.run(comm, ReduceScatter { operands, bounds })
}

pub fn reduce_scatter<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    recvcounts: Counts,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    let counts =
        recvcounts.read(comm.size())?.map(|value| Count(Arg { value, name: recvcounts.name() }));
    reduce_shares(sendbuf, recvbuf, counts, datatype, op, comm, form)
}

pub fn reduce_scatter_block<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    recvcount: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    reduce_shares(
        sendbuf,
        recvbuf,
        std::iter::repeat_n(recvcount, comm.size()),
        datatype,
        op,
        comm,
        form,
    )
}

#[inline(always)]
fn prefix<A: Abi>(
    inclusive: bool,
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Comm,
    form: Form<A>,
) -> Result {
    ensure!(!comm.team.is_inter(), Comm, "comm is an intercommunicator, which has no scans");
    let count = count.get()?;
    // Rank 0 of an exclusive scan has no result, but shares in a mistake that the others refuse.
    let has_output = inclusive || comm.rank() > 0 || recvbuf.pointer == sendbuf.pointer;
    let outputs = if has_output { count } else { 0 };
    let mut operands = operands((sendbuf, count), (recvbuf, outputs), datatype, op, comm, true)?;
    // MPICH never splits a scan's operands, and functions written for it expect the whole count.
    operands.reducer.keep_together(count);
    form.run(comm, Scan { operands, inclusive })
}

pub fn scan<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    prefix(true, sendbuf, recvbuf, count, datatype, op, comm, form)
}

pub fn exscan<A: Abi>(
    sendbuf: Address,
    recvbuf: Address,
    count: Count,
    datatype: TypeArg<A>,
    op: &Shared<Op>,
    comm: &Shared<Comm>,
    form: Form<A>,
) -> Result {
    prefix(false, sendbuf, recvbuf, count, datatype, op, comm, form)
}
