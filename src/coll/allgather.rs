//! Allgather, with blocks of one size or of many.

use std::iter::{empty, once};
use std::ops::Range;

use super::choose::{self, Algorithm, Task};
use super::circle::{Circle, powers};
use super::rounds::{Members, OwnBlock, Pieces, Posts, Rounds};
use super::{Blocks, Brief, Call, Collective, Direct, Kind, Signature};
use crate::datatype::{Buffer, Packed};
use crate::p2p::fill;

pub struct Allgather {
    /// `None` if our block is in place already.
    pub send: Option<Buffer>,
    pub blocks: Blocks,
    /// An intercommunicator's groups may differ in length.
    pub is_inter: bool,
}

impl Collective for Allgather {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Allgather).sized(if self.is_inter { 0 } else { self.blocks.longest() })
    }

    fn direct(&self, call: &Call) -> Option<Direct<'_>> {
        Direct::allgather(self.send.as_ref(), &self.blocks, call)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        call.accepts_short = self.blocks.is_listed();
        match &self.send {
            Some(send) if self.is_inter => {
                Box::pin(call.allgather_across(send, &self.blocks)).await
            }
            send => call.allgather(send.as_ref(), &self.blocks).await,
        }
    }
}

impl Brief for Allgather {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let seat = call.seat_among(call.size())?;
        let (place, send) = (self.blocks.get(seat.1), self.send.as_ref());
        let own_block = match send {
            Some(send) => Some(OwnBlock::new(send, &place)?),
            None => None,
        };
        call.try_round(Collection::new(seat, send.unwrap_or(&place), own_block, &self.blocks))
    }
}

struct Collection<'a> {
    own: &'a Buffer,
    own_block: Option<OwnBlock<'a>>,
    blocks: &'a Blocks,
    pieces: Pieces,
    me: usize,
    ranks: usize,
}

impl<'a> Collection<'a> {
    #[inline(always)]
    fn new(
        (ranks, me): (usize, usize),
        own: &'a Buffer,
        own_block: Option<OwnBlock<'a>>,
        blocks: &'a Blocks,
    ) -> Self {
        Self { own, own_block, blocks, pieces: Pieces::for_board(blocks.longest()), me, ranks }
    }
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
        self.blocks.len(source)
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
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
        match self.seat_among(self.size()) {
            Some(seat) => self.allgather_on_board(seat, send, blocks).await,
            None => Box::pin(self.allgather_by_levels(send, blocks)).await,
        }
    }

    /// There is a block for each member.
    #[inline(always)]
    pub(super) async fn allgather_on_board(
        &mut self,
        seat: (usize, usize),
        send: Option<&Buffer>,
        blocks: &Blocks,
    ) {
        let place = blocks.get(seat.1);
        let own_block = send.and_then(|send| self.own_block(send, &place));
        self.circulate(Collection::new(seat, send.unwrap_or(&place), own_block, blocks)).await;
    }

    /// The blocks travel side by side, node after node.
    async fn allgather_by_levels(&mut self, send: Option<&Buffer>, blocks: &Blocks) {
        let (levels, me, ranks) = (self.team.levels(), self.rank(), self.size());
        let (node, leaders, place) = (levels.node, levels.leaders, blocks.get(me));
        if let Some(send) = send {
            self.copy_own(send, &place);
        }
        let mut bounds = vec![0];
        (0..ranks).for_each(|index| bounds.push(bounds[index] + blocks.len(levels.member(index))));
        let joined = blocks.joined(ranks).filter(|_| !levels.is_interleaved());
        let all = joined.as_ref().map_or_else(|| Packed::scratch(bounds[ranks]), Packed::writing);
        let (block, first) =
            (|index: usize| all.part(bounds[index]..bounds[index + 1]), levels.start(leaders.me));
        if levels.leads() {
            if joined.is_none() {
                block(first).copy_from(&place);
            }
            let receives = node.others().map(|place| (node.rank(place), block(first + place)));
            let transfers = self.launch(&self.team.local, empty(), receives);
            self.complete(&transfers).await;
            let plan = choose::plan(Task::Allgather, leaders.size, blocks.longest(), ranks);
            let bound = |node| bounds[levels.start(node)];
            self.allgather_among(leaders, plan.algorithm, &all, &bound).await;
        } else {
            self.send(node.rank(0), place).await;
        }
        self.broadcast_in_node(node, &all, 0).await;
        if joined.is_none() && self.error.is_none() {
            for index in (0..ranks).filter(|&index| index != first + node.me) {
                blocks.get(levels.member(index)).copy_from(&block(index));
            }
        }
    }

    /// Each place's part of `all` starts at its `bound`.
    pub(super) async fn allgather_among(
        &mut self,
        circle: Circle<'_>,
        algorithm: Algorithm,
        all: &Packed,
        bound: &(impl Fn(usize) -> usize + Sync),
    ) {
        let Circle { me, size, .. } = circle;
        // The parts of places that follow each other around the circle: one message, or two.
        let parts = |partner: usize, places: Range<usize>| {
            let (start, rank) = (places.start % size, circle.rank(partner));
            let end = start + places.len();
            let wrapped = (end > size).then(|| (rank, all.part(0..bound(end - size))));
            once((rank, all.part(bound(start)..bound(end.min(size))))).chain(wrapped)
        };
        // How far away the partners are, and the first and number of the parts that we pass on.
        let steps: Vec<_> = match algorithm {
            Algorithm::Bruck => {
                powers(2, size).map(|held| (held, me, held.min(size - held))).collect()
            }
            Algorithm::Ring => (1..size).map(|step| (1, me + step - 1, 1)).collect(),
            _ => (1..size).map(|distance| (distance, me, 1)).collect(),
        };
        let mut transfers = Vec::new();
        for (distance, first, count) in steps {
            let sends = parts(me + size - distance, first..first + count);
            let receives = parts(me + distance, first + distance..first + distance + count);
            transfers.extend(self.launch(&self.team.local, sends, receives));
            if algorithm != Algorithm::Direct {
                self.complete(&std::mem::take(&mut transfers)).await;
            }
        }
        self.complete(&transfers).await;
    }

    /// On an intercommunicator.
    async fn allgather_across(&mut self, send: &Buffer, blocks: &Blocks) {
        let remote = self.team.partners();
        let ranks = 0..remote.peers.size();
        if choose::relaying(Algorithm::Tree, self.size().max(ranks.len()), true).is_some() {
            return self.relay_to_other_group(send, blocks).await;
        }
        let sends = ranks.clone().map(|rank| (rank, send.clone()));
        let transfers = self.launch(remote, sends, ranks.map(|rank| (rank, blocks.get(rank))));
        self.complete(&transfers).await;
    }
}
