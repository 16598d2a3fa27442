//! Recursive halving, and its reverse. Nearest places pair first, as in the tree of `fold`.
//!
//! A circle of any size is a row of blocks whose sizes are falling powers of two. Each block halves
//! the data among its members. That tree makes the later blocks' result one operand of an earlier
//! block, so results pass down the row to the first.

use std::ops::Range;

use super::Call;
use super::circle::{Circle, powers};
use crate::datatype::{Buffer, Packed};
use crate::reduce::Reducer;

/// Our block of a circle.
#[derive(Clone, Copy)]
pub(super) struct Block<'team> {
    circle: Circle<'team>,
    start: usize,
    size: usize,
    /// Our place within it.
    me: usize,
    /// The size of the next block, or 0.
    next: usize,
    /// The bytes that cannot be split.
    unit: usize,
}

impl<'team> Block<'team> {
    pub fn of(circle: Circle<'team>, unit: usize) -> Self {
        let size = 1 << (circle.size ^ circle.me).ilog2();
        let (me, rest) = (circle.me % size, circle.size % size);
        let next = rest.checked_ilog2().map_or(0, |bits| 1 << bits);
        Self { circle, start: circle.me - me, size, me, next, unit }
    }

    /// Places count on into the next block.
    fn rank(self, place: usize) -> usize {
        self.circle.rank(self.start + place)
    }

    /// The rank that has our place in the block before ours.
    fn senior(self) -> Option<usize> {
        let size = (self.start > 0).then(|| 1 << self.start.trailing_zeros())?;
        Some(self.circle.rank(self.circle.me - size))
    }

    /// What `place` holds of `len` bytes, once they are shared out among `holders`.
    fn range(self, len: usize, place: usize, holders: usize) -> Range<usize> {
        let units = powers(2, holders).fold(0..len / self.unit, |Range { start, end }, bit| {
            let middle = start.midpoint(end);
            if place & bit == 0 { start..middle } else { middle..end }
        });
        units.start * self.unit..units.end * self.unit
    }

    fn part(self, data: &Packed, place: usize, holders: usize) -> Buffer {
        data.part(self.range(data.len, place, holders))
    }

    fn bits_falling(self) -> impl Iterator<Item = usize> {
        (0..self.size.ilog2()).rev().map(|level| 1 << level)
    }
}

impl Call<'_> {
    /// Leaves each member of the first block with its part of the result in `output`.
    pub(super) async fn reduce_by_halving(
        &mut self,
        block: Block<'_>,
        reducer: &Reducer,
        input: &Packed,
        output: &Packed,
    ) {
        let (me, theirs, mut ours) = (block.me, Packed::scratch(input.len), input);
        for bit in powers(2, block.size) {
            let (partner, kept) = (me ^ bit, block.range(input.len, me, 2 * bit));
            let given = block.part(ours, partner, 2 * bit);
            self.swap(block.rank(partner), given, theirs.part(kept.clone())).await;
            let operands = if me < partner { [ours, &theirs] } else { [&theirs, ours] };
            self.combine(reducer, &operands, output, kept);
            ours = output;
        }
        if block.next > 0 {
            if me < block.next {
                self.receive(block.rank(block.size + me), block.part(&theirs, me, block.next))
                    .await;
            }
            self.scatter_by_halving(block, &theirs, block.next).await;
            self.combine(reducer, &[ours, &theirs], output, block.range(input.len, me, block.size));
        }
        if let Some(senior) = block.senior() {
            self.send(senior, block.part(ours, me, block.size)).await;
        }
    }

    /// Shares out among the whole block what its first `holders` hold.
    async fn scatter_by_halving(&mut self, block: Block<'_>, data: &Packed, holders: usize) {
        for bit in powers(2, block.size).filter(|&bit| bit >= holders && block.me < 2 * bit) {
            let (partner, part) =
                (block.rank(block.me ^ bit), block.part(data, block.me | bit, 2 * bit));
            if block.me < bit {
                self.send(partner, part).await;
            } else {
                self.receive(partner, part).await;
            }
        }
    }

    /// From the circle's first place.
    pub(super) async fn broadcast_by_halving(&mut self, block: Block<'_>, data: &Packed) {
        if block.start == 0 {
            self.scatter_by_halving(block, data, 1).await;
        }
        self.allgather_halves(block, data, true).await;
    }

    /// Gives the whole circle the parts that the first block holds. The first place is sent nothing
    /// if it `has_all`: a broadcast must not write its root's buffer.
    pub(super) async fn allgather_halves(
        &mut self,
        block: Block<'_>,
        data: &Packed,
        has_all: bool,
    ) {
        let me = block.me;
        if let Some(senior) = block.senior() {
            self.receive(senior, block.part(data, me, block.size)).await;
        }
        for bit in block.bits_falling() {
            let partner = me ^ bit;
            let [send, receive] = [(me, partner), (partner, me)].map(|(from, to)| {
                (!has_all || block.start + to > 0)
                    .then(|| (block.rank(partner), block.part(data, from, 2 * bit)))
            });
            self.exchange(&self.team.local, send, receive).await;
            if bit == block.next && me < bit {
                self.send(block.rank(block.size + me), block.part(data, me, bit)).await;
            }
        }
    }

    /// Gives the place `root` the parts that the first block holds.
    pub(super) async fn gather_halves(&mut self, block: Block<'_>, data: &Packed, root: usize) {
        let first_size = 1 << block.circle.size.ilog2();
        let (me, collector) = (block.circle.me, root % first_size);
        if block.start > 0 {
            if me == root {
                self.receive(block.circle.rank(collector), data.whole()).await;
            }
            return;
        }
        for bit in block.bits_falling() {
            if (me ^ collector) & bit != 0 {
                return self.send(block.rank(me ^ bit), block.part(data, me, 2 * bit)).await;
            }
            self.receive(block.rank(me ^ bit), block.part(data, me ^ bit, 2 * bit)).await;
        }
        if me != root {
            self.send(block.rank(root), data.whole()).await;
        }
    }
}
