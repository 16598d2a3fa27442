//! The one pattern behind every shared-memory collective: in each round, post a piece and read
//! the pieces of others.

use std::ops::Range;

use super::choose;
use super::circle::powers;
use crate::datatype::Buffer;
use crate::transport::shm::{Board, Stamp};

/// Evenly spaced members of a board.
#[derive(Clone, Copy)]
pub(super) struct Members {
    first: usize,
    stride: usize,
    pub count: usize,
}

impl Members {
    #[inline(always)]
    pub fn of(range: Range<usize>) -> Self {
        Self { first: range.start, stride: 1, count: range.len() }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> usize {
        self.first + index * self.stride
    }

    /// Whether hearing from these shows that all `members` have come.
    #[inline(always)]
    pub fn covers(self, members: usize) -> bool {
        self.stride * self.count >= members
    }
}

/// One member's part in one step of bringing all members' posts together.
#[derive(Clone, Copy)]
pub(super) struct Tier {
    pub posts: bool,
    pub sources: Members,
}

impl Tier {
    /// The last step, in which `root` or everyone reads the members that are `stride` apart.
    #[inline(always)]
    pub fn top((members, me): (usize, usize), stride: usize, root: Option<usize>) -> Self {
        let count = if root.is_none_or(|root| root == me) { members.div_ceil(stride) } else { 0 };
        let posts = me % stride == 0 && root != Some(me);
        Self { posts, sources: Members { first: 0, stride, count } }
    }

    /// The steps of a tree, in each of which the first of `radix` members reads the others.
    pub fn of_tree(seat: (usize, usize), radix: usize, root: Option<usize>) -> Vec<Self> {
        let ((members, me), mut tiers) = (seat, Vec::new());
        for stride in powers(radix, members) {
            let first = me - me % (stride * radix);
            let count = if first == me { (members - me).div_ceil(stride).min(radix) } else { 0 };
            let posts = first != me && me % stride == 0;
            tiers.push(match stride * radix < members {
                true => Self { posts, sources: Members { first, stride, count } },
                false => Self::top(seat, stride, root),
            });
        }
        tiers
    }
}

/// One rank's part in the rounds.
pub(super) trait Rounds: Send {
    fn count(&self) -> usize;
    /// The size that we announce, if we post.
    fn total(&self) -> Option<usize>;
    fn len(&self, round: usize) -> usize;
    fn fill(&self, round: usize, shared: &mut [u8]);
    /// Work that can be done while the post travels.
    fn after_posting(&self, _round: usize) {}
    /// The members whose notices we read. Our own is skipped.
    fn sources(&self) -> Members;
    /// The size that `source` should announce.
    fn expected(&self, source: usize) -> usize;
    fn consume(&mut self, round: usize, posts: Posts);
}

/// The payloads of one round, all of which have arrived.
#[derive(Clone, Copy)]
pub(super) struct Posts<'board>(pub &'board Board, pub Stamp);

impl<'board> Posts<'board> {
    #[inline(always)]
    pub fn of(self, source: usize) -> &'board [u8] {
        self.0.read(source, self.1).expect("the round has arrived").1
    }
}

/// A rank's block for itself, which is copied piece by piece in the time that posts take to arrive.
pub(super) struct OwnBlock<'a> {
    from: &'a [u8],
    to: &'a Buffer,
}

impl<'a> OwnBlock<'a> {
    #[inline(always)]
    pub fn new(from: &'a Buffer, to: &'a Buffer) -> Option<Self> {
        from.as_bytes().filter(|from| from.len() == to.len()).map(|from| Self { from, to })
    }

    #[inline(always)]
    pub fn copy(&self, pieces: Pieces, round: usize) {
        let piece = pieces.of(self.from.len(), round);
        self.to.unpack(piece.start, &self.from[piece]);
    }
}

/// A length cut into pieces, of which there is at least one.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    pub size: usize,
    pub count: usize,
}

impl Pieces {
    #[inline(always)]
    pub fn new(len: usize, size: usize) -> Self {
        Self { size, count: if len <= size { 1 } else { len.div_ceil(size) } }
    }

    #[inline(always)]
    pub fn for_board(len: usize) -> Self {
        Self::new(len, choose::piece(len))
    }

    /// The last piece is short, or empty, so that ranks whose lengths differ differ in some piece.
    #[inline(always)]
    pub fn ending_short(len: usize, size: usize) -> Self {
        Self { size, count: if len < size { 1 } else { len / size + 1 } }
    }

    /// Where `reader`'s piece starts in a post that has one for each rank but the poster.
    #[inline(always)]
    pub fn place(self, poster: usize, reader: usize) -> usize {
        (reader - usize::from(reader > poster)) * self.size
    }

    /// The piece for `round` of something that is `len` long, which may be empty.
    #[inline(always)]
    pub fn of(self, len: usize, round: usize) -> Range<usize> {
        (round * self.size).min(len)..((round + 1) * self.size).min(len)
    }
}
