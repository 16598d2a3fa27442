//! Reductions on a board.

use std::ops::Range;

use super::Operands;
use super::fold::{even_shares, fold, whole_units};
use crate::coll::circle::Circle;
use crate::coll::rounds::{Members, Pieces, Posts, Rounds, Tier};
use crate::coll::{Blocks, Call, choose};
use crate::datatype::Packed;
use crate::p2p::fill;
use crate::reduce::Reducer;

/// Each reader combines everything.
struct Whole<'a> {
    reducer: &'a Reducer,
    input: &'a Packed,
    output: &'a Packed,
    pieces: Pieces,
    tier: Tier,
    me: usize,
}

#[inline(always)]
fn pieces_of(reducer: &Reducer, input: &Packed) -> Pieces {
    Pieces::new(input.len, whole_units(reducer, choose::piece(input.len)))
}

impl Rounds for Whole<'_> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        self.tier.posts.then_some(self.input.len)
    }

    fn len(&self, round: usize) -> usize {
        self.pieces.of(self.input.len, round).len()
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        fill(shared, &self.input.whole(), round * self.pieces.size);
    }

    fn sources(&self) -> Members {
        self.tier.sources
    }

    fn expected(&self, _source: usize) -> usize {
        self.input.len
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        let (sources, piece) = (self.tier.sources, self.pieces.of(self.input.len, round));
        if sources.count > 0 {
            let operand = |index| match sources.get(index) {
                source if source == self.me => self.input.at(piece.start).cast_const(),
                source => posts.of(source).as_ptr(),
            };
            // SAFETY: all ranks announced the same length, so they posted the same piece.
            unsafe {
                fold(self.reducer, sources.count, operand, self.output.at(piece.start), piece.len())
            };
        }
    }
}

/// Each rank combines its share. A post holds a piece of every other rank's share, side by side.
pub(super) struct Shares<'a, F> {
    reducer: &'a Reducer,
    input: &'a Packed,
    share: &'a F,
    output: &'a Packed,
    pieces: Pieces,
    me: usize,
    ranks: usize,
}

impl<'a, F: Fn(usize) -> Range<usize>> Shares<'a, F> {
    #[inline(always)]
    pub fn new(
        Circle { size: ranks, me, .. }: Circle<'_>,
        reducer: &'a Reducer,
        input: &'a Packed,
        share: &'a F,
        output: &'a Packed,
    ) -> Self {
        let widest = (0..ranks).map(|rank| share(rank).len()).max().unwrap_or(0);
        let pieces = Pieces::new(widest, choose::piece_for_each(ranks, widest, reducer.unit()));
        Self { reducer, input, share, output, pieces, me, ranks }
    }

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

    fn sources(&self) -> Members {
        Members::of(0..self.ranks)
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
    #[inline(always)]
    pub(super) fn can_reduce_on_board(&self, ranks: usize, reducer: &Reducer) -> bool {
        self.seat_among(ranks).is_some() && choose::fits_board(ranks, reducer.unit())
    }

    /// Leaves the result of the board's `members` in `output` on the one at `root`, or on all.
    #[inline(always)]
    pub(super) async fn reduce_on_board(
        &mut self,
        members: Circle<'_>,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        let Circle { size, me, .. } = members;
        let pieces = pieces_of(reducer, input);
        if let Some(radix) = choose::board_radix(size, input.len) {
            Box::pin(async {
                let (tiers, sum) =
                    (Tier::of_tree((size, me), radix, root), Packed::scratch(input.len));
                let (mut input, levels) = (input, tiers.len());
                for (level, tier) in tiers.into_iter().enumerate() {
                    let output = if level + 1 < levels { &sum } else { output };
                    self.circulate(Whole { reducer, input, output, pieces, tier, me }).await;
                    input = output;
                }
            })
            .await;
        } else if choose::slices(size, input.len, root.is_none()) {
            Box::pin(self.reduce_in_slices(members, reducer, input, output, root)).await;
        } else {
            let tier = Tier::top((size, me), 1, root);
            self.circulate(Whole { reducer, input, output, pieces, tier, me }).await;
        }
    }

    #[inline(always)]
    pub(super) fn try_reduce(&mut self, operands: &Operands, root: Option<usize>) -> Option<()> {
        let (reducer, size, me) = (&operands.reducer, self.size(), self.rank());
        let (input, output) = &operands.as_they_lie()?;
        let is_flat = self.can_reduce_on_board(size, reducer)
            && choose::board_radix(size, input.len).is_none()
            && !choose::slices(size, input.len, root.is_none());
        let (pieces, tier) = (pieces_of(reducer, input), Tier::top((size, me), 1, root));
        is_flat.then_some(())?;
        self.try_round(Whole { reducer, input, output, pieces, tier, me })
    }

    /// Each rank combines the first `operands` ranks' data, if a scan uses the board.
    #[inline(always)]
    pub(super) fn scanning<'a>(
        &self,
        reducer: &'a Reducer,
        input: &'a Packed,
        output: &'a Packed,
        operands: usize,
    ) -> Option<impl Rounds + use<'a>> {
        let (size, me, pieces) = (self.size(), self.rank(), pieces_of(reducer, input));
        let tier = Tier { posts: me + 1 < size, sources: Members::of(0..operands) };
        (self.can_reduce_on_board(size, reducer) && choose::scans_on_board(size, input.len))
            .then_some(Whole { reducer, input, output, pieces, tier, me })
    }

    async fn reduce_in_slices(
        &mut self,
        members: Circle<'_>,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        let Circle { size, me, .. } = members;
        let share = even_shares(reducer, input.len, size);
        let reads = root.is_none_or(|root| root == me);
        let own = if reads { output.view(share(me)) } else { Packed::scratch(share(me).len()) };
        self.reduce_shares_on_board(members, reducer, input, &share, &own).await;
        match root {
            None => {
                let blocks = (0..size).map(|place| output.part(share(place))).collect();
                self.allgather_on_board((size, me), None, &Blocks::Listed(blocks)).await;
            }
            Some(root) => self.gather_shares(members, &own, &share, output, root).await,
        }
    }

    /// `output` is either our share of `input` or apart from it.
    #[inline(always)]
    pub(super) async fn reduce_shares_on_board(
        &mut self,
        members: Circle<'_>,
        reducer: &Reducer,
        input: &Packed,
        share: &(impl Fn(usize) -> Range<usize> + Sync),
        output: &Packed,
    ) {
        self.circulate(Shares::new(members, reducer, input, share, output)).await;
    }
}
