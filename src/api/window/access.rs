//! Puts, gets, accumulates and atomics, each with its request-based form.
//!
//! Each call first tries the [`Direct`] way. Whatever that declines, every error included, goes
//! the general way.

use super::Win;
use crate::api::abi::Abi;
use crate::api::args::{Address, Arg, Count, Peer, TypeArg, buffer};
use crate::api::datatype::scaling::on_machine;
use crate::api::form::Form;
use crate::datatype::{Buffer, Datatype, Representation};
use crate::ensure;
use crate::error::Result;
use crate::p2p::Status;
use crate::reduce::{Builtin, Op};
use crate::rma::{Atomic, Direct, Operation, Target};
use crate::sync::Shared;

/// The arguments that name the target's data.
struct Place<'call, A: Abi> {
    win: &'call Win,
    rank: Arg<Peer>,
    displacement: i64,
    count: Count,
    datatype: TypeArg<A>,
}

impl<'call, A: Abi> Place<'call, A> {
    #[inline(always)]
    fn new(
        win: &'call Win,
        rank: Arg<Peer>,
        disp: i64,
        count: Count,
        datatype: TypeArg<A>,
    ) -> Self {
        Self { win, rank, displacement: disp, count, datatype }
    }

    /// For a predefined datatype without gaps.
    #[inline(always)]
    fn direct(&self) -> Option<(Direct<'call>, &'call Datatype)> {
        let Peer::Rank(rank) = self.rank.value else { return None };
        let datatype = self.datatype.predefined().filter(|datatype| datatype.is_dense())?;
        let len = (self.count.0.value as usize).checked_mul(datatype.size())?;
        Some((self.win.window.direct(rank as usize, self.displacement, len)?, datatype))
    }

    /// The start of an origin's buffer, if it is plain and has the same count and datatype.
    #[inline(always)]
    fn alike(&self, address: Address, count: Count, datatype: TypeArg<A>) -> Option<*mut u8> {
        let is_alike = count.0.value == self.count.0.value
            && datatype.value.word() == self.datatype.value.word();
        address.plain().filter(|_| is_alike)
    }

    #[inline(always)]
    fn combine(&self, op: &Op, origin: Option<*mut u8>, result: Option<*mut u8>) -> Option<()> {
        let &Op::Builtin(builtin) = op else { return None };
        let operand = if has_operand(op) { origin? } else { std::ptr::null_mut() };
        let (direct, datatype) = self.direct()?;
        // SAFETY: the buffers are alike.
        unsafe { direct.update(datatype, Atomic::Combine(builtin, operand), result) }
    }

    /// Gives `access` the target and the place in it, unless the rank is `MPI_PROC_NULL`.
    #[inline(always)]
    fn reach(&self, access: impl FnOnce(&Target, &Buffer) -> Result) -> Result {
        let count = self.count.get()?;
        let datatype = self.datatype.for_count(count)?;
        let Some(rank) = self.win.rank(self.rank)? else { return Ok(()) };
        let target = self.win.window.accessible(rank)?;
        let datatype = match target.representation() {
            Representation::NATIVE => datatype,
            machine => &on_machine::<A>(datatype, machine)?,
        };
        let base = target.locate(self.displacement, count, datatype)?;
        // SAFETY: the program has exposed these bytes, and the target knows whose they are.
        let place = unsafe { Buffer::new(base, count, datatype) };
        access(target, &if target.address().is_some() { place.located()? } else { place })
    }

    /// An empty access may have any datatype, even none.
    fn update(&self, op: &Op, origin: &Buffer, result: Option<&Buffer>) -> Result {
        self.reach(|target, place| match place.is_empty() && origin.is_empty() {
            true => Ok(()),
            false => target.update(place, &Operation::new(op, place.datatype())?, origin, result),
        })
    }

    /// Goes the `general` way unless the access is `done`, and makes any request.
    #[inline(always)]
    fn conclude(
        self,
        done: Option<()>,
        form: Form<A>,
        general: impl FnOnce(Self) -> Result,
    ) -> Result {
        #[inline(never)]
        fn apart(work: impl FnOnce() -> Result) -> Result {
            work()
        }
        let Self { win, rank, .. } = self;
        if done.is_none() {
            apart(move || general(self))?;
        }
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
}

const ONE: Count = Count(Arg { value: 1, name: &"count" });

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
    let place = Place::new(win, target_rank, target_disp, target_count, target_datatype);
    let ends = place.alike(origin_addr, origin_count, origin_datatype).zip(place.direct());
    // SAFETY: the buffers are alike.
    let done = ends.map(|(origin, (direct, _))| unsafe { direct.put(origin) });
    place.conclude(done, form, move |place| {
        let origin = buffer(origin_addr, origin_count, origin_datatype)?;
        place.reach(|target, place| target.put(place, &origin))
    })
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
    let place = Place::new(win, target_rank, target_disp, target_count, target_datatype);
    let ends = place.alike(origin_addr, origin_count, origin_datatype).zip(place.direct());
    // SAFETY: the buffers are alike.
    let done = ends.map(|(origin, (direct, _))| unsafe { direct.get(origin) });
    place.conclude(done, form, move |place| {
        let origin = buffer(origin_addr, origin_count, origin_datatype)?;
        place.reach(|target, place| target.get(place, &origin))
    })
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
    let place = Place::new(win, target_rank, target_disp, target_count, target_datatype);
    let done = place.combine(op, place.alike(origin_addr, origin_count, origin_datatype), None);
    place.conclude(done, form, move |place| {
        place.update(op, &buffer(origin_addr, origin_count, origin_datatype)?, None)
    })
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
    let place = Place::new(win, target_rank, target_disp, target_count, target_datatype);
    let origin = place.alike(origin_addr, origin_count, origin_datatype);
    let result = place.alike(result_addr, result_count, result_datatype);
    let done = result.and_then(|_| place.combine(op, origin, result));
    place.conclude(done, form, move |place| {
        let origin = match has_operand(op) {
            true => buffer(origin_addr, origin_count, origin_datatype)?,
            false => Buffer::EMPTY,
        };
        place.update(op, &origin, Some(&buffer(result_addr, result_count, result_datatype)?))
    })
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
    let place = Place::new(win, target_rank, target_disp, ONE, datatype);
    let done = match result_addr.plain() {
        None => None,
        result => place.combine(op, origin_addr.plain(), result),
    };
    place.conclude(done, Form::Blocking, move |place| {
        let element = place.datatype.committed()?;
        let origin = origin_addr.buffer(0, has_operand(op).into(), element)?;
        let (result, operation) =
            (result_addr.buffer(0, 1, element)?, Operation::new(op, element)?);
        place.reach(|target, place| target.update(place, &operation, &origin, Some(&result)))
    })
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
    let place = Place::new(win, target_rank, target_disp, ONE, datatype);
    let done = place.direct().and_then(|(direct, element)| {
        let (new, expected) = (origin_addr.plain()?, compare_addr.plain()?);
        let (atomic, result) = (Atomic::CompareAndSwap { expected, new }, result_addr.plain()?);
        // SAFETY: each buffer has one element.
        unsafe { direct.update(element, atomic, Some(result)) }
    });
    place.conclude(done, Form::Blocking, move |place| {
        let element = place.datatype.committed()?;
        let one = |address: Address| address.buffer(0, 1, element);
        let (origin, result) = (one(origin_addr)?, one(result_addr)?);
        let operation = Operation::compare_and_swap(element, &one(compare_addr)?)?;
        place.reach(|target, place| target.update(place, &operation, &origin, Some(&result)))
    })
}
