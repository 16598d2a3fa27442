//! Barrier and broadcast.

use std::iter::{empty, once};

use super::choose::{self, Algorithm, Plan, Task};
use super::circle::{Circle, powers};
use super::halving::Block;
use super::rounds::{Members, Pieces, Posts, Rounds, Tier};
use super::{Brief, Call, Collective, Direct, Kind, Root, Signature};
use crate::datatype::{Buffer, Packed};
use crate::p2p::fill;

pub struct Barrier;

impl Collective for Barrier {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Barrier)
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        match call.seat_among(call.size()) {
            Some(seat) => call.attend(seat, None).await,
            None => Box::pin(call.barrier_by_levels()).await,
        }
        if call.team.is_inter() {
            Box::pin(call.trade_words(&[], 0)).await;
        }
    }
}

impl Brief for Barrier {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let seat = call.seat_among(call.size())?;
        choose::board_radix(seat.0, 0).is_none().then_some(())?;
        call.try_round(Attendance(Tier::top(seat, 1, None)))
    }
}

struct Attendance(Tier);

impl Rounds for Attendance {
    fn count(&self) -> usize {
        1
    }

    fn total(&self) -> Option<usize> {
        self.0.posts.then_some(0)
    }

    fn len(&self, _round: usize) -> usize {
        0
    }

    fn fill(&self, _round: usize, _shared: &mut [u8]) {}

    fn sources(&self) -> Members {
        self.0.sources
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
        Signature::of(Kind::Broadcast).rooted(self.root).sized(self.buffer.len())
    }

    fn direct(&self, call: &Call) -> Option<Direct<'_>> {
        Direct::broadcast(&self.buffer, self.root, call.rank())
    }

    fn may_use_board(&self) -> bool {
        self.root.needs_local_group()
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        let (buffer, other_group) = (&self.buffer, call.team.partners());
        let root = match self.root {
            Root::Local(root) => root,
            Root::Bystander => return,
            Root::Me => {
                return Box::pin(call.exchange(other_group, once((0, buffer.clone())), empty()))
                    .await;
            }
            Root::Remote(root) => {
                if call.rank() == 0 {
                    Box::pin(call.exchange(other_group, empty(), once((root, buffer.clone()))))
                        .await;
                }
                0
            }
        };
        call.broadcast(buffer, root).await;
    }
}

impl Brief for Broadcast {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let ((_, me), Root::Local(root)) = (call.seat_among(call.size())?, self.root) else {
            return None;
        };
        call.try_round(Announcement::new(&self.buffer, root, me))
    }
}

struct Announcement<'a> {
    buffer: &'a Buffer,
    pieces: Pieces,
    root: usize,
    is_root: bool,
}

impl<'a> Announcement<'a> {
    #[inline(always)]
    fn new(buffer: &'a Buffer, root: usize, me: usize) -> Self {
        Self { buffer, pieces: Pieces::for_board(buffer.len()), root, is_root: me == root }
    }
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

    fn sources(&self) -> Members {
        Members::of(self.root..self.root + 1)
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
    /// Returns on `root`, or on every member, once all the board's members have come.
    #[inline(always)]
    async fn attend(&mut self, seat: (usize, usize), root: Option<usize>) {
        let Some(radix) = choose::board_radix(seat.0, 0) else {
            return self.circulate(Attendance(Tier::top(seat, 1, root))).await;
        };
        Box::pin(async {
            for tier in Tier::of_tree(seat, radix, root) {
                self.circulate(Attendance(tier)).await;
            }
        })
        .await;
    }

    async fn barrier_by_levels(&mut self) {
        let levels = self.team.levels();
        match self.seat_among(levels.node.size) {
            Some(seat) => self.attend(seat, Some(0)).await,
            None => self.disseminate(levels.node).await,
        }
        if levels.leads() {
            self.disseminate(levels.leaders).await;
        }
        self.broadcast_in_node(levels.node, &Packed::scratch(0), 0).await;
    }

    /// Each round doubles the ranks that one has heard of.
    async fn disseminate(&mut self, circle: Circle<'_>) {
        for distance in powers(2, circle.size) {
            let [to, from] = [distance, circle.size - distance]
                .map(|step| once((circle.rank(circle.me + step), Buffer::EMPTY)));
            self.exchange(&self.team.local, to, from).await;
        }
    }

    #[inline(always)]
    pub(super) async fn broadcast(&mut self, buffer: &Buffer, root: usize) {
        match self.seat_among(self.size()) {
            Some((_, me)) => self.circulate(Announcement::new(buffer, root, me)).await,
            None => Box::pin(self.broadcast_by_levels(buffer, root)).await,
        }
    }

    async fn broadcast_by_levels(&mut self, buffer: &Buffer, root: usize) {
        let (levels, is_root) = (self.team.levels(), self.rank() == root);
        let (home, place) = levels.locate(root);
        let leaders = levels.leaders.starting_at(home);
        let plan = choose::plan(Task::Broadcast, leaders.size, buffer.len(), 1);
        let whole = buffer.contiguous().map(|_| Packed::writing(buffer));
        let segments = Pieces::ending_short(buffer.len(), plan.segment);
        for range in (0..segments.count).map(|round| segments.of(buffer.len(), round)) {
            let staged = || {
                let mut bytes = vec![0; range.len()];
                if is_root {
                    buffer.pack(range.start, &mut bytes);
                }
                Packed::from_bytes(bytes)
            };
            let segment = whole.as_ref().map_or_else(staged, |whole| whole.view(range.clone()));
            // The root's node has the data first, unless its leader can send it off before that.
            let leader_has_it = leaders.me > 0 || place == 0;
            if !leader_has_it {
                self.broadcast_in_node(levels.node, &segment, place).await;
            }
            if levels.leads() {
                self.broadcast_among(leaders, plan, &segment).await;
            }
            if leader_has_it {
                self.broadcast_in_node(levels.node, &segment, 0).await;
            }
            if whole.is_none() && !is_root && self.error.is_none() {
                buffer.unpack(range.start, segment.bytes());
            }
        }
    }

    pub(super) async fn broadcast_in_node(&mut self, node: Circle<'_>, data: &Packed, root: usize) {
        match self.seat_among(node.size) {
            Some(_) => self.circulate(Announcement::new(&data.whole(), root, node.me)).await,
            None => {
                self.broadcast_down_tree(node.starting_at(root), Plan::WITHIN_NODE.radix, data)
                    .await
            }
        }
    }

    /// From the circle's first place, as is the next.
    async fn broadcast_among(&mut self, circle: Circle<'_>, plan: Plan, data: &Packed) {
        match plan.algorithm {
            Algorithm::Halving => self.broadcast_by_halving(Block::of(circle, 1), data).await,
            Algorithm::Ring => {
                let next = Some(circle.me + 1).filter(|&next| next < circle.size);
                self.pass_on(circle, circle.me.checked_sub(1), next.as_slice(), data).await;
            }
            _ => self.broadcast_down_tree(circle, plan.radix, data).await,
        }
    }

    pub(super) async fn broadcast_down_tree(
        &mut self,
        circle: Circle<'_>,
        radix: usize,
        data: &Packed,
    ) {
        self.pass_on(circle, circle.parent(radix), &circle.children(radix), data).await;
    }

    /// The last of `to` has the most ranks behind it, and is served first.
    async fn pass_on(
        &mut self,
        circle: Circle<'_>,
        from: Option<usize>,
        to: &[usize],
        data: &Packed,
    ) {
        if let Some(from) = from {
            self.receive(circle.rank(from), data.whole()).await;
        }
        let sends = to.iter().rev().map(|&place| (circle.rank(place), data.whole()));
        let transfers = self.launch(&self.team.local, sends, empty());
        self.complete(&transfers).await;
    }
}
