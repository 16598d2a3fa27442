//! All-to-all. With blocks of one size, every rank knows the number of rounds and it uses the board.

use super::rounds::{Members, OwnBlock, Pieces, Posts, Rounds};
use super::{Blocks, Brief, Call, Collective, Direct, Kind, Signature, choose};
use crate::p2p::fill;

pub struct Alltoall {
    /// `None` in place.
    pub send: Option<Blocks>,
    pub receive: Blocks,
}

impl Collective for Alltoall {
    fn signature(&self) -> Signature {
        Signature::of(if self.receive.is_listed() { Kind::Alltoallv } else { Kind::Alltoall })
    }

    fn direct(&self, call: &Call) -> Option<Direct<'_>> {
        Direct::alltoall(self.send.as_ref(), &self.receive, call.size())
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let (send, receive) = (self.send.as_ref().unwrap_or(&self.receive), &self.receive);
        let (me, ranks) = (call.rank(), call.size());
        call.accepts_short = receive.is_listed();
        if let Some(pieces) = call.transposing(send) {
            let (from, to) = (send.get(me), receive.get(me));
            let own_block = if self.send.is_some() { call.own_block(&from, &to) } else { None };
            call.circulate(Transpose { send, receive, own_block, pieces, me, ranks }).await;
        } else {
            call.alltoall_by_messages(self.send.as_ref(), receive).await;
        }
    }
}

impl Brief for Alltoall {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let (send, receive, me, ranks) =
            (self.send.as_ref()?, &self.receive, call.rank(), call.size());
        let (pieces, from, to) = (call.transposing(send)?, send.get(me), receive.get(me));
        let own_block = Some(OwnBlock::new(&from, &to)?);
        call.try_round(Transpose { send, receive, own_block, pieces, me, ranks })
    }
}

impl Call<'_> {
    /// The pieces in which the blocks cross the board, if they do.
    #[inline(always)]
    fn transposing(&self, send: &Blocks) -> Option<Pieces> {
        let (ranks, me) = self.seat_among(self.size())?;
        (!self.team.is_inter() && choose::fits_board(ranks, 1))
            .then(|| Pieces::new(send.len(me), choose::piece_for_each(ranks, send.len(me), 1)))
    }
}

/// A post holds a piece for every other rank. A piece is posted before its place is overwritten.
struct Transpose<'a> {
    send: &'a Blocks,
    receive: &'a Blocks,
    own_block: Option<OwnBlock<'a>>,
    pieces: Pieces,
    me: usize,
    ranks: usize,
}

impl Rounds for Transpose<'_> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        Some(self.send.len(self.me))
    }

    fn len(&self, _round: usize) -> usize {
        (self.ranks - 1) * self.pieces.size
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        let piece = self.pieces.of(self.send.len(self.me), round);
        for rank in (0..self.ranks).filter(|&rank| rank != self.me) {
            fill(
                &mut shared[self.pieces.place(self.me, rank)..][..piece.len()],
                &self.send.get(rank),
                piece.start,
            );
        }
    }

    #[inline(always)]
    fn after_posting(&self, round: usize) {
        if let Some(own) = &self.own_block {
            own.copy(self.pieces, round);
        }
    }

    fn sources(&self) -> Members {
        Members::of(0..self.ranks)
    }

    fn expected(&self, source: usize) -> usize {
        self.receive.len(source)
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        let piece = self.pieces.of(self.receive.len(self.me), round);
        for rank in (0..self.ranks).filter(|&rank| rank != self.me) {
            let ours = &posts.of(rank)[self.pieces.place(rank, self.me)..][..piece.len()];
            self.receive.get(rank).unpack(piece.start, ours);
        }
    }
}
