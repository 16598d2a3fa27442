//! Reduce, allreduce and reduce-scatter. They differ in who combines what; `fold` fixes how.

mod board;
mod fold;
mod messages;
mod scan;

pub use scan::Scan;

use std::iter::{empty, once};
use std::ops::Range;

use super::{Blocks, Brief, Call, Collective, Direct, Kind, Root, Rooted, Signature};
use crate::datatype::{Buffer, Packed};
use crate::handle::Pin;
use crate::reduce::Reducer;
use board::Shares;
use fold::fold;
use messages::Readers;

/// With `MPI_IN_PLACE`, `input` and `output` start at the same address.
pub struct Operands {
    pub reducer: Reducer,
    pub input: Buffer,
    pub output: Buffer,
    /// For the datatype handle that a user's operation is given.
    pub _pin: Option<Pin>,
}

impl Operands {
    /// The input and the output, if neither needs packing.
    #[inline(always)]
    fn as_they_lie(&self) -> Option<(Packed, Packed)> {
        Some((Packed::within(&self.input)?, Packed::within(&self.output)?))
    }

    #[inline(always)]
    pub(super) fn signature(&self, kind: Kind) -> Signature {
        Signature::of(kind)
            .with_op(self.reducer.code())
            .sized(self.input.len().max(self.output.len()))
    }
}

pub struct Allreduce(pub Operands);

impl Collective for Allreduce {
    fn signature(&self) -> Signature {
        self.0.signature(Kind::Allreduce)
    }

    fn direct(&self, _call: &Call) -> Option<Direct<'_>> {
        Direct::reduce(&self.0, None)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let Operands { reducer, input, output, .. } = &self.0;
        if call.team.is_inter() {
            return Box::pin(async {
                let ours = call.reduce_to_leader(reducer, input).await;
                call.trade_leaders(&ours.whole(), output).await;
                call.broadcast(output, 0).await;
            })
            .await;
        }
        let result = Packed::writing(output);
        call.reduce(reducer, &Packed::reading(input), &result, None).await;
        call.hand_in(&result, output);
    }
}

impl Brief for Allreduce {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        call.try_reduce(&self.0, None)
    }
}

/// Buffers that do not matter on this rank are empty.
pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    fn signature(&self) -> Signature {
        self.0.signature(Kind::Reduce).rooted(self.1)
    }

    fn direct(&self, _call: &Call) -> Option<Direct<'_>> {
        Direct::reduce(&self.0, Some(self.1))
    }

    fn may_use_board(&self) -> bool {
        self.1.needs_local_group()
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let (Operands { reducer, input, output, .. }, other_group) =
            (&self.0, call.team.partners());
        match self.1 {
            Root::Local(root) => {
                let result = Packed::writing(output);
                call.reduce(reducer, &Packed::reading(input), &result, Some(root)).await;
                call.hand_in(&result, output);
            }
            Root::Remote(root) => {
                let ours = Box::pin(call.reduce_to_leader(reducer, input)).await;
                if call.rank() == 0 {
                    Box::pin(call.exchange(other_group, once((root, ours.whole())), empty())).await;
                }
            }
            Root::Me => {
                Box::pin(call.exchange(other_group, empty(), once((0, output.clone())))).await
            }
            Root::Bystander => {}
        }
    }
}

impl Brief for Reduce {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let Root::Local(root) = self.1 else { return None };
        call.try_reduce(&self.0, Some(root))
    }
}

/// Where each rank's share of the packed input starts, and where the last ends.
pub type Bounds = smallvec::SmallVec<[usize; 9]>;

/// From this size on, MPICH and Intel MPI leave an in-place result where the rank's share was, as
/// well as at the buffer's start. Programs read it there.
const ECHOED: usize = 512 << 10;

pub struct ReduceScatter {
    pub operands: Operands,
    pub bounds: Bounds,
}

impl Collective for ReduceScatter {
    fn signature(&self) -> Signature {
        self.operands.signature(Kind::ReduceScatter)
    }

    fn direct(&self, _call: &Call) -> Option<Direct<'_>> {
        Direct::reduce_scatter(&self.operands, &self.bounds)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let Operands { reducer, input, output, .. } = &self.operands;
        let share = |rank: usize| self.bounds[rank]..self.bounds[rank + 1];
        if call.team.is_inter() {
            return Box::pin(async {
                let ours = call.reduce_to_leader(reducer, input).await;
                let theirs = Packed::scratch(ours.len);
                call.trade_leaders(&ours.whole(), &theirs.whole()).await;
                let shares = || (0..call.size()).map(|rank| theirs.part(share(rank))).collect();
                let blocks = (call.rank() == 0).then(|| Blocks::Listed(shares()));
                let scatter =
                    Rooted::<true> { root: Root::Local(0), block: Some(output.clone()), blocks };
                scatter.run(call).await;
            })
            .await;
        }
        let (in_place, own) = (input.base() == output.base(), share(call.rank()));
        let echo = (in_place && input.len() >= ECHOED && own.start >= own.len()).then_some(input);
        let mut result =
            if in_place { Packed::scratch(output.len()) } else { Packed::writing(output) };
        let (input, everyone) = (Packed::reading(input), call.team.everyone());
        if call.can_reduce_on_board(call.size(), reducer) {
            call.reduce_shares_on_board(everyone, reducer, &input, &share, &result).await;
        } else {
            Box::pin(call.reduce_shares_by_levels(reducer, &input, &share, &result)).await;
        }
        call.hand_in(&result, output);
        if let Some(buffer) = echo.filter(|_| call.error.is_none()) {
            buffer.unpack(own.start, result.bytes_mut());
        }
    }
}

impl Brief for ReduceScatter {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let (reducer, (input, output)) = (&self.operands.reducer, &self.operands.as_they_lie()?);
        let share = |rank: usize| self.bounds[rank]..self.bounds[rank + 1];
        (call.can_reduce_on_board(call.size(), reducer) && input.at(0) != output.at(0))
            .then_some(())?;
        call.try_round(Shares::new(call.team.everyone(), reducer, input, &share, output))
    }
}

impl Call<'_> {
    /// Leaves the local group's result in `output` on `root`, or on every rank.
    #[inline(always)]
    pub(super) async fn reduce(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        if self.can_reduce_on_board(self.size(), reducer) {
            return self.reduce_on_board(self.team.everyone(), reducer, input, output, root).await;
        }
        let readers = root.map_or(Readers::All, Readers::Root);
        Box::pin(self.reduce_by_levels(reducer, input, output, readers)).await;
    }

    /// The local group's result on its rank 0, and nothing elsewhere.
    async fn reduce_to_leader(&mut self, reducer: &Reducer, input: &Buffer) -> Packed {
        let result = Packed::scratch(if self.rank() == 0 { input.len() } else { 0 });
        self.reduce(reducer, &Packed::reading(input), &result, Some(0)).await;
        result
    }

    /// Combines the same `range` of each operand into that of `out`, which may be one of them.
    pub(super) fn combine(
        &self,
        reducer: &Reducer,
        operands: &[&Packed],
        out: &Packed,
        range: Range<usize>,
    ) {
        assert!(operands.iter().chain([&out]).all(|bytes| range.end <= bytes.len));
        if self.error.is_none() {
            let operand = |index: usize| operands[index].at(range.start).cast_const();
            // SAFETY: all are that long, and without an error each operand has arrived whole.
            unsafe { fold(reducer, operands.len(), operand, out.at(range.start), range.len()) };
        }
    }

    /// Puts a result that is known to be whole in the user's buffer.
    #[inline(always)]
    fn hand_in(&self, result: &Packed, output: &Buffer) {
        if self.error.is_none() {
            result.deliver(output);
        }
    }
}
