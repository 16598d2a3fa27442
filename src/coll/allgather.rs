//! Allgather, with blocks of one size or of many.

use std::ops::Range;

use super::board::{Pieces, Posts, Rounds};
use super::{Blocks, Call, Collective, Kind, Signature, choose};
use crate::datatype::{Buffer, Packed};
use crate::p2p::fill;

pub struct Allgather {
    /// `None` if our block is in place already.
    pub send: Option<Buffer>,
    pub blocks: Blocks,
}

impl Collective for Allgather {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Allgather)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        call.accepts_short = self.blocks.is_listed();
        match (&call.team.remote, &self.send) {
            (Some(remote), Some(send)) => {
                let ranks = 0..remote.peers.size();
                let sends = ranks.clone().map(|rank| (rank, send.clone()));
                let transfers =
                    call.launch(remote, sends, ranks.map(|rank| (rank, self.blocks.get(rank))));
                call.complete(&transfers).await;
            }
            _ => call.allgather(self.send.as_ref(), &self.blocks).await,
        }
    }
}

struct Collection<'a> {
    own: &'a Buffer,
    /// Our block, if it has to be copied there.
    own_place: Option<&'a Buffer>,
    blocks: &'a Blocks,
    pieces: Pieces,
    me: usize,
    ranks: usize,
}

impl Rounds for Collection<'_> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        Some(self.own.len())
    }

    fn len(&self, round: usize) -> usize {
        self.pieces.of(self.own.len(), round).len()
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        let piece = self.pieces.of(self.own.len(), round);
        fill(shared, self.own, piece.start);
    }

    fn sources(&self) -> Range<usize> {
        0..self.ranks
    }

    fn expected(&self, source: usize) -> usize {
        self.blocks.len(source)
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        if let (Some(place), Some(start)) = (self.own_place, self.own.contiguous()) {
            // Piece by piece, while posting has left it in cache.
            let piece = self.pieces.of(self.own.len(), round);
            // SAFETY: the piece lies within the buffer.
            place.unpack(piece.start, unsafe {
                std::slice::from_raw_parts(start.add(piece.start), piece.len())
            });
        }
        for source in (0..self.ranks).filter(|&source| source != self.me) {
            let piece = posts.of(source);
            if !piece.is_empty() {
                self.blocks.get(source).unpack(round * self.pieces.size, piece);
            }
        }
    }
}

impl Call<'_> {
    #[inline(always)]
    pub(super) async fn allgather(&mut self, send: Option<&Buffer>, blocks: &Blocks) {
        let (team, me, ranks, has_board) = (self.team, self.rank(), self.size(), self.has_board());
        let place = blocks.get(me);
        let piecemeal = send.is_some_and(|send| {
            has_board
                && send.contiguous().is_some()
                && !send.is_empty()
                && send.len() == place.len()
        });
        if let Some(send) = send.filter(|_| !piecemeal) {
            self.copy_own(send, &place);
        }
        let own = send.unwrap_or(&place);
        if !has_board {
            let sends = self.others().map(|rank| (rank, own.clone()));
            let transfers =
                self.launch(&team.local, sends, self.others().map(|rank| (rank, blocks.get(rank))));
            return self.complete(&transfers).await;
        }
        let longest = (0..ranks).map(|rank| blocks.len(rank)).max().unwrap_or(0);
        let pieces = Pieces::new(longest, choose::piece(longest));
        self.circulate(Collection {
            own,
            own_place: piecemeal.then_some(&place),
            blocks,
            pieces,
            me,
            ranks,
        })
        .await;
    }

    /// Every local rank's words, in rank order. All must pass equally many.
    pub async fn allgather_words(&mut self, words: &[u64]) -> Vec<u64> {
        let all = Packed::from_words(words.repeat(self.size()));
        let len = size_of_val(words);
        self.allgather(None, &Blocks::Regular { first: all.part(0..len), stride: len as isize })
            .await;
        all.words().collect()
    }
}
