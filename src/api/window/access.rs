//! Puts, gets, accumulates and atomics, each with its request-based form.

use super::Win;
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Count, Peer, TypeArg, buffer};
use crate::api::form::Form;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::p2p::Status;
use crate::reduce::{Builtin, Op};
use crate::rma::{Operation, Target};
use crate::sync::Shared;

/// Gives `access` the target and the place in it, unless the rank is `MPI_PROC_NULL`.
#[inline(always)]
fn reach<A: Abi>(
    win: &Win,
    rank: Arg<Peer>,
    displacement: i64,
    count: usize,
    datatype: TypeArg<A>,
    access: impl FnOnce(&Target, &Buffer) -> Result,
) -> Result {
    let datatype = datatype.for_count(count)?;
    let Some(rank) = win.rank(rank)? else { return Ok(()) };
    let target = win.window.accessible(rank)?;
    let base = target.locate(displacement, count, datatype)?;
    // SAFETY: the program has exposed these bytes, and the target knows whose they are.
    let place = unsafe { Buffer::new(base, count, datatype) };
    access(target, &if target.address().is_some() { place.located()? } else { place })
}

/// An empty access may have any datatype, even none.
#[inline(always)]
fn update(
    target: &Target,
    place: &Buffer,
    op: &Shared<Op>,
    origin: &Buffer,
    result: Option<&Buffer>,
) -> Result {
    if place.is_empty() && origin.is_empty() {
        return Ok(());
    }
    target.update(place, &Operation::new(op, place.datatype())?, origin, result)
}

#[inline(always)]
fn conclude<A: Abi>(win: &Win, rank: Arg<Peer>, form: Form<A>) -> Result {
    let Form::Nonblocking(handle) = form else { return Ok(()) };
    let request = win.window.comm().channel.lock().request(Some(&win.scope))?;
    match win.rank(rank)?.and_then(|rank| win.window.targets()[rank].unanswered()) {
        Some(answers) => {
            request.run(async { answers.completion().await.map(|()| Status::default()) })
        }
        None => request.settle(Status::default()),
    }
    handle.set(request.0);
    Ok(())
}

/// With `MPI_NO_OP`, the origin's arguments mean nothing.
#[inline(always)]
fn has_operand(op: &Op) -> bool {
    !matches!(op, Op::Builtin(Builtin::NoOp))
}

#[doc(alias = "MPI_Rput")]
#[inline(always)]
pub fn put<A: Abi>(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    target_count: Count,
    target_datatype: TypeArg<A>,
    win: &Shared<Win>,
    form: Form<A>,
) -> Result {
    let origin = buffer(origin_addr, origin_count, origin_datatype)?;
    reach(
        win,
        target_rank,
        target_disp,
        target_count.get()?,
        target_datatype,
        #[inline(always)]
        |target, place| target.put(place, &origin),
    )?;
    conclude(win, target_rank, form)
}

#[doc(alias = "MPI_Rget")]
#[inline(always)]
pub fn get<A: Abi>(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    target_count: Count,
    target_datatype: TypeArg<A>,
    win: &Shared<Win>,
    form: Form<A>,
) -> Result {
    let origin = buffer(origin_addr, origin_count, origin_datatype)?;
    reach(
        win,
        target_rank,
        target_disp,
        target_count.get()?,
        target_datatype,
        #[inline(always)]
        |target, place| target.get(place, &origin),
    )?;
    conclude(win, target_rank, form)
}

#[doc(alias = "MPI_Raccumulate")]
#[inline(always)]
pub fn accumulate<A: Abi>(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    target_count: Count,
    target_datatype: TypeArg<A>,
    op: &Shared<Op>,
    win: &Shared<Win>,
    form: Form<A>,
) -> Result {
    ensure!(has_operand(op), Op, "op is MPI_NO_OP, which is only for calls that fetch");
    let origin = buffer(origin_addr, origin_count, origin_datatype)?;
    reach(
        win,
        target_rank,
        target_disp,
        target_count.get()?,
        target_datatype,
        #[inline(always)]
        |target, place| update(target, place, op, &origin, None),
    )?;
    conclude(win, target_rank, form)
}

#[doc(alias = "MPI_Rget_accumulate")]
pub fn get_accumulate<A: Abi>(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: TypeArg<A>,
    result_addr: Address,
    result_count: Count,
    result_datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    target_count: Count,
    target_datatype: TypeArg<A>,
    op: &Shared<Op>,
    win: &Shared<Win>,
    form: Form<A>,
) -> Result {
    let origin = if has_operand(op) {
        buffer(origin_addr, origin_count, origin_datatype)?
    } else {
        Buffer::EMPTY
    };
    let result = buffer(result_addr, result_count, result_datatype)?;
    reach(
        win,
        target_rank,
        target_disp,
        target_count.get()?,
        target_datatype,
        #[inline(always)]
        |target, place| update(target, place, op, &origin, Some(&result)),
    )?;
    conclude(win, target_rank, form)
}

#[inline(always)]
pub fn fetch_and_op<A: Abi>(
    origin_addr: Address,
    result_addr: Address,
    datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    op: &Shared<Op>,
    win: &Shared<Win>,
) -> Result {
    let element = datatype.committed()?;
    let origin = origin_addr.buffer(0, has_operand(op).into(), element)?;
    let (result, operation) = (result_addr.buffer(0, 1, element)?, Operation::new(op, element)?);
    reach(
        win,
        target_rank,
        target_disp,
        1,
        datatype,
        #[inline(always)]
        |target, place| target.update(place, &operation, &origin, Some(&result)),
    )
}

#[inline(always)]
pub fn compare_and_swap<A: Abi>(
    origin_addr: Address,
    compare_addr: Address,
    result_addr: Address,
    datatype: TypeArg<A>,
    target_rank: Arg<Peer>,
    target_disp: i64,
    win: &Shared<Win>,
) -> Result {
    let element = datatype.committed()?;
    let (origin, result) = (origin_addr.buffer(0, 1, element)?, result_addr.buffer(0, 1, element)?);
    let operation = Operation::compare_and_swap(element, &compare_addr.buffer(0, 1, element)?)?;
    reach(
        win,
        target_rank,
        target_disp,
        1,
        datatype,
        #[inline(always)]
        |target, place| target.update(place, &operation, &origin, Some(&result)),
    )
}
