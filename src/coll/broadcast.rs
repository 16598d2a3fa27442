//! Barrier and broadcast.

use std::iter::{once, successors};
use std::ops::Range;

use super::board::{Pieces, Posts, Rounds};
use super::{Call, Collective, Kind, Root, Signature, choose};
use crate::datatype::{Buffer, Packed};
use crate::p2p::fill;

pub struct Barrier;

impl Collective for Barrier {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Barrier)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        if call.has_board() {
            call.circulate(Attendance(call.size())).await;
        } else {
            Box::pin(call.barrier_by_messages()).await;
        }
        if call.team.is_inter() {
            Box::pin(call.trade_words(&[], 0)).await;
        }
    }
}

struct Attendance(usize);

impl Rounds for Attendance {
    fn count(&self) -> usize {
        1
    }

    fn total(&self) -> Option<usize> {
        Some(0)
    }

    fn len(&self, _round: usize) -> usize {
        0
    }

    fn fill(&self, _round: usize, _shared: &mut [u8]) {}

    fn sources(&self) -> Range<usize> {
        0..self.0
    }

    fn expected(&self, _source: usize) -> usize {
        0
    }

    fn consume(&mut self, _round: usize, _posts: Posts) {}
}

pub struct Broadcast {
    pub buffer: Buffer,
    pub root: Root,
}

impl Collective for Broadcast {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Broadcast).rooted(self.root)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let (buffer, other_group) = (&self.buffer, call.team.partners());
        let root = match self.root {
            Root::Local(root) => root,
            Root::Bystander => return,
            Root::Me => return Box::pin(call.send(other_group, 0, buffer)).await,
            Root::Remote(root) => {
                if call.rank() == 0 {
                    Box::pin(call.receive(other_group, root, buffer)).await;
                }
                0
            }
        };
        call.broadcast(buffer, root).await;
    }
}

struct Announcement<'a> {
    buffer: &'a Buffer,
    pieces: Pieces,
    root: usize,
    is_root: bool,
}

impl Rounds for Announcement<'_> {
    fn count(&self) -> usize {
        self.pieces.count
    }

    fn total(&self) -> Option<usize> {
        self.is_root.then_some(self.buffer.len())
    }

    fn len(&self, round: usize) -> usize {
        self.pieces.of(self.buffer.len(), round).len()
    }

    #[inline(always)]
    fn fill(&self, round: usize, shared: &mut [u8]) {
        fill(shared, self.buffer, round * self.pieces.size);
    }

    fn sources(&self) -> Range<usize> {
        self.root..self.root + 1
    }

    fn expected(&self, _source: usize) -> usize {
        self.buffer.len()
    }

    #[inline(always)]
    fn consume(&mut self, round: usize, posts: Posts) {
        if !self.is_root {
            self.buffer.unpack(round * self.pieces.size, posts.of(self.root));
        }
    }
}

impl Call<'_> {
    #[inline(always)]
    pub(super) async fn broadcast(&mut self, buffer: &Buffer, root: usize) {
        if !self.has_board() {
            return Box::pin(self.broadcast_by_messages(buffer, root)).await;
        }
        let pieces = Pieces::new(buffer.len(), choose::piece(buffer.len()));
        self.circulate(Announcement { buffer, pieces, root, is_root: self.rank() == root }).await;
    }

    /// Down a binomial tree.
    pub(super) async fn broadcast_by_messages(&mut self, buffer: &Buffer, root: usize) {
        let (team, size) = (self.team, self.size());
        let place = (self.rank() + size - root) % size;
        let reach = if place == 0 { size.next_power_of_two() } else { 1 << place.trailing_zeros() };
        if place > 0 {
            self.receive(&team.local, (place - reach + root) % size, buffer).await;
        }
        let children = (0..reach.ilog2())
            .rev()
            .map(|level| place + (1 << level))
            .filter(|&child| child < size);
        let transfers = self.launch(
            &team.local,
            children.map(|child| ((child + root) % size, buffer.clone())),
            None.into_iter(),
        );
        self.complete(&transfers).await;
    }

    /// By dissemination: each round doubles the ranks that one has heard of.
    async fn barrier_by_messages(&mut self) {
        let (team, rank, size, nothing) = (self.team, self.rank(), self.size(), Packed::scratch(0));
        for distance in successors(Some(1), |distance| Some(2 * distance)) {
            if distance >= size {
                break;
            }
            let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
            self.exchange(&team.local, once((to, nothing.whole())), once((from, nothing.whole())))
                .await;
        }
    }

    /// On an intercommunicator, trades rank 0's data for that of the other group's rank 0.
    pub(super) async fn trade_leaders(&mut self, ours: &Buffer, theirs: &Buffer) {
        if self.rank() == 0 {
            self.exchange(self.team.partners(), once((0, ours.clone())), once((0, theirs.clone())))
                .await;
        }
    }

    /// Gives every rank the `count` words that the other group's rank 0 holds.
    pub async fn trade_words(&mut self, ours: &[u64], count: usize) -> Vec<u64> {
        let (ours, theirs) =
            (Packed::from_words(ours.iter().copied()), Packed::from_words(vec![0; count]));
        self.trade_leaders(&ours.whole(), &theirs.whole()).await;
        self.broadcast(&theirs.whole(), 0).await;
        theirs.words().collect()
    }

    /// Gives every rank of the local group `root`'s words. All must pass equally many.
    pub async fn broadcast_words(&mut self, words: &[u64], root: usize) -> Vec<u64> {
        let words = Packed::from_words(words.iter().copied());
        self.broadcast(&words.whole(), root).await;
        words.words().collect()
    }
}
