//! Reductions over messages, and in two levels. Every algorithm keeps to the tree of `fold`: first
//! within each node, and then across the nodes.

use std::iter::empty;
use std::ops::Range;

use super::fold::{even_shares, whole_units};
use crate::coll::Call;
use crate::coll::choose::{self, Algorithm, Plan, Task};
use crate::coll::circle::{Circle, powers};
use crate::coll::halving::Block;
use crate::coll::nodes::Levels;
use crate::coll::rounds::Pieces;
use crate::datatype::{Buffer, Packed};
use crate::reduce::Reducer;

/// Who gets a result.
#[derive(Clone, Copy)]
pub(super) enum Readers {
    All,
    Leaders,
    Root(usize),
}

impl<'team> Call<'team> {
    /// Operands that do not commute can combine by node only if that keeps them in rank order.
    fn levels_for(&self, reducer: &Reducer) -> Levels<'team> {
        let levels = self.team.levels();
        match reducer.is_commutative() || !levels.is_interleaved() {
            true => levels,
            false => Levels::flat(self.team.everyone()),
        }
    }

    pub(super) async fn reduce_by_levels(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        readers: Readers,
    ) {
        let levels @ Levels { node, leaders, .. } = self.levels_for(reducer);
        let (task, goal, reads) = match readers {
            Readers::All => (Task::Allreduce, None, true),
            Readers::Leaders => (Task::Allreduce, None, levels.leads()),
            Readers::Root(root) => (Task::Reduce, Some(levels.locate(root)), root == self.rank()),
        };
        let plan = choose::plan(task, leaders.size, input.len, 1);
        let segments = Pieces::ending_short(input.len, whole_units(reducer, plan.segment));
        let scratch = Packed::scratch(if reads { 0 } else { segments.size.min(input.len) });
        for round in 0..segments.count {
            let segment = segments.of(input.len, round);
            let sum =
                &if reads { output.view(segment.clone()) } else { scratch.view(0..segment.len()) };
            let mut ours = &input.view(segment);
            if self.can_reduce_on_board(node.size, reducer) {
                self.reduce_on_board(node, reducer, ours, sum, Some(0)).await;
                ours = sum;
            } else if node.size > 1 {
                self.reduce_up_tree(node, Plan::WITHIN_NODE.radix, reducer, ours, sum, 0).await;
                ours = sum;
            }
            if levels.leads() {
                self.reduce_among(leaders, plan, reducer, ours, sum, goal.map(|(home, _)| home))
                    .await;
            }
            match goal {
                Some((home, place @ 1..)) if home == leaders.me && levels.leads() => {
                    self.send(node.rank(place), sum.whole()).await;
                }
                Some((_, 1..)) if reads => self.receive(node.rank(0), sum.whole()).await,
                None if matches!(readers, Readers::All) => {
                    self.broadcast_in_node(node, sum, 0).await
                }
                _ => {}
            }
        }
    }

    /// `output` is apart from `input`.
    pub(super) async fn reduce_shares_by_levels(
        &mut self,
        reducer: &Reducer,
        input: &Packed,
        share: &(impl Fn(usize) -> Range<usize> + Sync),
        output: &Packed,
    ) {
        let levels @ Levels { node, leaders, .. } = self.levels_for(reducer);
        let plan = choose::plan(Task::ReduceScatter, leaders.size, input.len, 1);
        if leaders.size == self.size() && plan.algorithm == Algorithm::Direct {
            return self.reduce_shares_directly(leaders, reducer, input, share, output).await;
        }
        let all = Packed::scratch(if levels.leads() { input.len } else { 0 });
        self.reduce_by_levels(reducer, input, &all, Readers::Leaders).await;
        if !levels.leads() {
            return self.receive(node.rank(0), output.whole()).await;
        }
        let shares =
            node.others().map(|place| node.rank(place)).map(|it| (it, all.part(share(it))));
        let transfers = self.launch(&self.team.local, shares, empty());
        self.combine(reducer, &[&all.view(share(self.rank()))], output, 0..output.len);
        self.complete(&transfers).await;
    }

    /// Leaves the result in `output` on the place `root`, or on all. Others may write it too.
    async fn reduce_among(
        &mut self,
        circle: Circle<'_>,
        Plan { algorithm, radix, .. }: Plan,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: Option<usize>,
    ) {
        match (algorithm, root) {
            _ if circle.size == 1 => self.combine(reducer, &[input], output, 0..input.len),
            (Algorithm::Halving, _) => {
                let block = Block::of(circle, reducer.unit());
                self.reduce_by_halving(block, reducer, input, output).await;
                match root {
                    Some(root) => self.gather_halves(block, output, root).await,
                    None => self.allgather_halves(block, output, false).await,
                }
            }
            (Algorithm::Direct, _) => {
                let share = even_shares(reducer, input.len, circle.size);
                let own = output.view(share(circle.me));
                self.reduce_shares_directly(circle, reducer, input, &share, &own).await;
                let bound = |place| share(place).start;
                match root {
                    Some(root) => self.gather_shares(circle, &own, &share, output, root).await,
                    None => self.allgather_among(circle, algorithm, output, &bound).await,
                }
            }
            (_, Some(root)) => {
                self.reduce_up_tree(circle, radix, reducer, input, output, root).await
            }
            (_, None) => {
                // Doubling needs a partner for everyone, so a tree takes over when a size turns odd.
                let paired = if algorithm == Algorithm::Doubling {
                    1 << circle.size.trailing_zeros()
                } else {
                    1
                };
                let (mut ours, rest) = (input, circle.every(paired));
                let theirs = Packed::scratch(input.len);
                for partner in powers(2, paired).map(|bit| circle.me ^ bit) {
                    self.swap(circle.rank(partner), ours.whole(), theirs.whole()).await;
                    let operands =
                        if circle.me < partner { [ours, &theirs] } else { [&theirs, ours] };
                    self.combine(reducer, &operands, output, 0..input.len);
                    ours = output;
                }
                self.reduce_up_tree(rest, radix, reducer, ours, output, 0).await;
                self.broadcast_down_tree(rest, radix, output).await;
            }
        }
    }

    /// The groups of a k-nomial tree are the same for every root, and only who holds their result
    /// differs: the place whose last digits are the root's. Partners are thus few over all roots.
    async fn reduce_up_tree(
        &mut self,
        circle: Circle<'_>,
        radix: usize,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
        root: usize,
    ) {
        let (Circle { me, size, .. }, mut ours) = (circle, input);
        let holder = |mut place: usize, mut span: usize| {
            while span > 1 {
                span /= radix;
                place = Some(place + root / span % radix * span)
                    .filter(|&it| it < size)
                    .unwrap_or(place);
            }
            place
        };
        for span in powers(radix, size) {
            let start = me - me % (span * radix);
            let head = holder(start, span * radix);
            if head != me {
                return self.send(circle.rank(head), ours.whole()).await;
            }
            let groups = (start..size.min(start + span * radix)).step_by(span);
            let holders: Vec<_> = groups.map(|group| holder(group, span)).collect();
            self.combine_from(circle, &holders, reducer, ours, output, empty()).await;
            ours = output;
        }
    }

    /// `output` is either our share of `input` or apart from it.
    async fn reduce_shares_directly(
        &mut self,
        circle: Circle<'_>,
        reducer: &Reducer,
        input: &Packed,
        share: &(impl Fn(usize) -> Range<usize> + Sync),
        output: &Packed,
    ) {
        let (places, ours): (Vec<_>, _) =
            ((0..circle.size).collect(), input.view(share(circle.me)));
        let sends: Vec<_> =
            circle.others().map(|place| (circle.rank(place), input.part(share(place)))).collect();
        self.combine_from(circle, &places, reducer, &ours, output, sends).await;
    }

    /// Combines an operand from each of `places`, ours among them, while `sends` go out.
    async fn combine_from(
        &mut self,
        circle: Circle<'_>,
        places: &[usize],
        reducer: &Reducer,
        ours: &Packed,
        output: &Packed,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
    ) {
        let room = |&place: &usize| (place != circle.me).then(|| Packed::scratch(ours.len));
        let theirs: Vec<_> = places.iter().map(room).collect();
        let receives = places.iter().zip(&theirs);
        let receives = receives
            .filter_map(|(&place, room)| Some((circle.rank(place), room.as_ref()?.whole())));
        let transfers = self.launch(&self.team.local, sends, receives);
        self.complete(&transfers).await;
        let operands: Vec<_> = theirs.iter().map(|room| room.as_ref().unwrap_or(ours)).collect();
        self.combine(reducer, &operands, output, 0..ours.len);
    }

    /// Brings each place's `own` share to `output` on `root`, which has its own there already.
    pub(super) async fn gather_shares(
        &mut self,
        circle: Circle<'_>,
        own: &Packed,
        share: &(impl Fn(usize) -> Range<usize> + Sync),
        output: &Packed,
        root: usize,
    ) {
        if circle.me != root {
            return self.send(circle.rank(root), own.whole()).await;
        }
        let shares = circle.others().map(|place| (circle.rank(place), output.part(share(place))));
        let transfers = self.launch(&self.team.local, empty(), shares);
        self.complete(&transfers).await;
    }
}
