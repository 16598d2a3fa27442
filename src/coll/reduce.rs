//! Reduce, allreduce and reduce-scatter. They differ in who combines what; `fold` fixes how.

use std::iter::once;
use std::ops::Range;

use super::board::{Pieces, Posts, Rounds};
use super::fold::{fold, whole_units};
use super::{Blocks, Call, Collective, Kind, Root, Signature, choose};
use crate::datatype::{Buffer, Packed};
use crate::handle::Pin;
use crate::p2p::fill;
use crate::reduce::Reducer;
use crate::transport::shm::Board;

/// With `MPI_IN_PLACE`, `input` and `output` start at the same address.
pub struct Operands {
    pub reducer: Reducer,
    pub input: Buffer,
    pub output: Buffer,
    /// For the datatype handle that a user's operation is given.
    pub _pin: Option<Pin>,
}

impl Operands {
    #[inline(always)]
    pub(super) fn signature(&self, kind: Kind) -> Signature {
        Signature::of(kind).with_op(self.reducer.code())
    }
}

pub struct Allreduce(pub Operands);

impl Collective for Allreduce {
    fn signature(&self) -> Signature {
        self.0.signature(Kind::Allreduce)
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
        result.deliver(output);
    }
}

/// Buffers that do not matter on this rank are empty.
pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    fn signature(&self) -> Signature {
        self.0.signature(Kind::Reduce).rooted(self.1)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let (Operands { reducer, input, output, .. }, other_group) =
            (&self.0, call.team.partners());
        match self.1 {
            Root::Local(root) => {
                let result = Packed::writing(output);
                call.reduce(reducer, &Packed::reading(input), &result, Some(root)).await;
                result.deliver(output);
            }
            Root::Remote(root) => {
                let ours = Box::pin(call.reduce_to_leader(reducer, input)).await;
                if call.rank() == 0 {
                    Box::pin(call.send(other_group, root, &ours.whole())).await;
                }
            }
            Root::Me => Box::pin(call.receive(other_group, 0, output)).await,
            Root::Bystander => {}
        }
    }
}

/// Where each rank's share of the packed input starts, and where the last ends.
pub type Bounds = smallvec::SmallVec<[usize; 9]>;

pub struct ReduceScatter {
    pub operands: Operands,
    pub bounds: Bounds,
}

impl Collective for ReduceScatter {
    fn signature(&self) -> Signature {
        self.operands.signature(Kind::ReduceScatter)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let Operands { reducer, input, output, .. } = &self.operands;
        let share = |rank: usize| self.bounds[rank]..self.bounds[rank + 1];
        if call.team.is_inter() {
            return Box::pin(async {
                let ours = call.reduce_to_leader(reducer, input).await;
                let (team, theirs) = (call.team, Packed::scratch(ours.len));
                call.trade_leaders(&ours.whole(), &theirs.whole()).await;
                if call.rank() > 0 {
                    return call.receive(&team.local, 0, output).await;
                }
                output.copy_from(&theirs.part(share(0)));
                let shares = call.others().map(|rank| (rank, theirs.part(share(rank))));
                let transfers = call.launch(&team.local, shares, None.into_iter());
                call.complete(&transfers).await;
            })
            .await;
        }
        let in_place = input.base() == output.base();
        let result = if in_place { Packed::scratch(output.len()) } else { Packed::writing(output) };
        call.reduce_shares(reducer, &Packed::reading(input), &share, &result.whole()).await;
        result.deliver(output);
    }
}

/// Each reader combines everything.
struct Whole<'a> {
    reducer: &'a Reducer,
    input: &'a Packed,
    output: &'a Packed,
    pieces: Pieces,
    /// The only reader, if not all read.
    root: Option<usize>,
    me: usize,
    ranks: usize,
}

impl Whole<'_> {
    fn reads(&self) -> bool {
        self.root.is_none_or(|root| root == self.me)
    }
}

impl Rounds for Whole<'_> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        (self.root != Some(self.me)).then_some(self.input.len)
    }

    fn len(&self, round: usize) -> usize {
        self.pieces.of(self.input.len, round).len()
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        fill(shared, &self.input.whole(), round * self.pieces.size);
    }

    fn sources(&self) -> Range<usize> {
        0..if self.reads() { self.ranks } else { 0 }
    }

    fn expected(&self, _source: usize) -> usize {
        self.input.len
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        if self.reads() {
            let piece = self.pieces.of(self.input.len, round);
            let operand = |rank| {
                if rank == self.me {
                    self.input.at(piece.start).cast_const()
                } else {
                    posts.of(rank).as_ptr()
                }
            };
            // SAFETY: all ranks announced the same length, so they posted the same piece.
            unsafe {
                fold(self.reducer, self.ranks, operand, self.output.at(piece.start), piece.len())
            };
        }
    }
}

/// Each rank combines its share. A post holds a piece of every other rank's share, side by side.
struct Shares<'a, F> {
    reducer: &'a Reducer,
    input: &'a Packed,
    share: &'a F,
    output: &'a Packed,
    pieces: Pieces,
    me: usize,
    ranks: usize,
}

impl<F: Fn(usize) -> Range<usize>> Shares<'_, F> {
    /// Where `rank`'s piece starts in the input, and its length.
    #[inline(always)]
    fn piece(&self, rank: usize, round: usize) -> (usize, usize) {
        let share = (self.share)(rank);
        let piece = self.pieces.of(share.len(), round);
        (share.start + piece.start, piece.len())
    }
}

impl<F: Fn(usize) -> Range<usize> + Sync> Rounds for Shares<'_, F> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        Some(self.input.len)
    }

    fn len(&self, _round: usize) -> usize {
        (self.ranks - 1) * self.pieces.size
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        for rank in (0..self.ranks).filter(|&rank| rank != self.me) {
            let (start, len) = self.piece(rank, round);
            fill(
                &mut shared[self.pieces.place(self.me, rank)..][..len],
                &self.input.whole(),
                start,
            );
        }
    }

    fn sources(&self) -> Range<usize> {
        0..self.ranks
    }

    fn expected(&self, _source: usize) -> usize {
        self.input.len
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        let (start, len) = self.piece(self.me, round);
        let operand = |rank| match rank == self.me {
            true => self.input.at(start).cast_const(),
            false => posts.of(rank)[self.pieces.place(rank, self.me)..][..len].as_ptr(),
        };
        // SAFETY: each operand is `len` long, and the output has room for our share.
        unsafe {
            fold(self.reducer, self.ranks, operand, self.output.at(round * self.pieces.size), len)
        };
    }
}

impl Call<'_> {
    /// Leaves the local group's result in `output` on `root`, or on every rank.
    #[inline(always)]
    async fn reduce(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        let (me, ranks) = (self.rank(), self.size());
        let piece = whole_units(reducer, choose::piece(input.len));
        if choose::slices(ranks, input.len, root.is_none())
            || piece > Board::PAYLOAD
            || !self.has_board()
        {
            return Box::pin(self.reduce_in_slices(reducer, input, output, root)).await;
        }
        let pieces = Pieces::new(input.len, piece);
        self.circulate(Whole { reducer, input, output, pieces, root, me, ranks }).await;
    }

    async fn reduce_in_slices(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        let (team, me, ranks, total) = (self.team, self.rank(), self.size(), input.len);
        let width = total.div_ceil(ranks).next_multiple_of(whole_units(reducer, 64));
        let share = |rank: usize| (rank * width).min(total)..((rank + 1) * width).min(total);
        let reads = root.is_none_or(|root| root == me);
        let scratch = Packed::scratch(if reads { 0 } else { share(me).len() });
        let own = if reads { output.part(share(me)) } else { scratch.whole() };
        self.reduce_shares(reducer, input, &share, &own).await;
        match root {
            None => {
                self.allgather(
                    None,
                    &Blocks::Listed((0..ranks).map(|rank| output.part(share(rank))).collect()),
                )
                .await
            }
            Some(root) if root != me => {
                self.exchange(&team.local, once((root, own)), None.into_iter()).await
            }
            Some(_) => {
                let shares = self.others().map(|rank| (rank, output.part(share(rank))));
                let transfers = self.launch(&team.local, None.into_iter(), shares);
                self.complete(&transfers).await;
            }
        }
    }

    /// `output` is contiguous, and is either our share of `input` or apart from it.
    #[inline(always)]
    async fn reduce_shares(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        share: &(impl Fn(usize) -> Range<usize> + Sync),
        output: &Buffer,
    ) {
        let (team, me, ranks, output) =
            (self.team, self.rank(), self.size(), &Packed::writing(output));
        let widest = (0..ranks).map(|rank| share(rank).len()).max().unwrap_or(0);
        if let Some(piece) = choose::piece_for_each(ranks, widest, reducer.unit())
            && self.has_board()
        {
            let pieces = Pieces::new(widest, piece);
            return self
                .circulate(Shares { reducer, input, share, output, pieces, me, ranks })
                .await;
        }
        let len = output.len;
        let operands = Packed::scratch(ranks * len);
        let sends = self.others().map(|rank| (rank, input.part(share(rank))));
        let receives =
            self.others().map(|rank| (rank, operands.part(rank * len..(rank + 1) * len)));
        let transfers = self.launch(&team.local, sends, receives);
        self.complete(&transfers).await;
        if self.error.is_none() {
            let operand = |rank| {
                if rank == me { input.at(share(me).start) } else { operands.at(rank * len) }
                    .cast_const()
            };
            // SAFETY: each operand has arrived whole.
            unsafe { fold(reducer, ranks, operand, output.at(0), len) };
        }
    }

    /// The local group's result on its rank 0, and nothing elsewhere.
    async fn reduce_to_leader(&mut self, reducer: &Reducer, input: &Buffer) -> Packed {
        let result = Packed::scratch(if self.rank() == 0 { input.len() } else { 0 });
        self.reduce(reducer, &Packed::reading(input), &result, Some(0)).await;
        result
    }
}
