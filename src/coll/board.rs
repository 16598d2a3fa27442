//! The one pattern behind every shared-memory collective: in each round, post a piece and read
//! the pieces of others.

use std::iter::empty;
use std::ops::Range;

use super::call::Transfers;
use super::circle::powers;
use super::signature::Terms;
use super::team::{BoardState, OPENING};
use super::watch::{Trouble, Watch};
use super::{Call, Signature, choose};
use crate::datatype::{Buffer, Packed};
use crate::error;
use crate::error::Result;
use crate::p2p::{node, yield_briefly};
use crate::transport::shm::{Board, Notice, Stamp};

/// What a member declares when it leaves with an error, of which there will be news.
pub(super) const FAILED: Signature = Signature(u32::MAX);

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
    fn covers(self, members: usize) -> bool {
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
pub(super) struct Posts<'board>(&'board Board, Stamp);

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

impl Call<'_> {
    /// Copies the block at once if it cannot be done by pieces.
    #[inline(always)]
    pub(super) fn own_block<'a>(
        &mut self,
        from: &'a Buffer,
        to: &'a Buffer,
    ) -> Option<OwnBlock<'a>> {
        let block = OwnBlock::new(from, to);
        if block.is_none() {
            self.copy_own(from, to);
        }
        block
    }

    /// Our seat on the board, if there is one for that many ranks: all, or those on our node. They
    /// agree on this.
    #[inline(always)]
    pub(super) fn seat_among(&self, ranks: usize) -> Option<(usize, usize)> {
        let Some(BoardState::Open(board)) = &self.board else { return None };
        Some(board.seat()).filter(|&(members, _)| members == ranks)
    }

    /// The node's leader claims the panels and tells the others. That message belongs to no call,
    /// so ranks agree on the board even if they disagree on their first call.
    pub(super) async fn open_board(&mut self) -> BoardState {
        const UNHEARD: u64 = u64::MAX;
        const NONE: u32 = u32::MAX;
        let (team, neighbours) = (self.team, self.team.neighbours());
        let (size, tag) = (neighbours.size, team.first_tag + OPENING);
        if size == 1 || !choose::boards_allowed() {
            return BoardState::Unavailable;
        }
        let mut transfers = Transfers::new();
        let (panels, started);
        if neighbours.me == 0 {
            // Persistent collectives can be many, and must not starve communicators.
            let claimed = Board::claim(node(), size, if team.is_persistent { 0.5 } else { 0.0 });
            panels =
                Packed::from_words(claimed.unwrap_or(vec![NONE; size]).into_iter().map(u64::from));
            let sends = neighbours.others().map(|place| (neighbours.rank(place), panels.whole()));
            started = self.start(&team.local, tag, sends, empty(), &mut transfers);
        } else {
            panels = Packed::from_words(vec![UNHEARD; size]);
            let mut port = team.local.lock();
            started = port.request(None).map(|request| {
                port.start_receive(request, Some(neighbours.rank(0)), Some(tag), panels.whole());
                transfers.push((request, None));
            });
        }
        self.note(started);
        self.complete(&transfers).await;
        match panels.words().next() {
            Some(UNHEARD) => return BoardState::Unopened,
            Some(panel) if panel == NONE.into() => return BoardState::Unavailable,
            _ => {}
        }
        let processes = (0..size).map(|place| team.group().process(neighbours.rank(place)));
        let members = panels.words().map(|panel| panel as u32).zip(processes);
        // SAFETY: the leader claimed the panels for this team, and each member opens them once.
        BoardState::Open(Box::new(unsafe { Board::open(node(), members, neighbours.me) }))
    }

    /// Needs a seat.
    #[inline(always)]
    pub(super) async fn circulate(&mut self, rounds: impl Rounds) {
        let (terms, watch, lane) = (self.terms(), self.watch(), self.team.local.lane);
        let (Some(BoardState::Open(board)), None) = (&mut self.board, &self.error) else { return };
        if !self.stamp.is_opening() {
            // A call of many phases would otherwise run out of slots.
            board.release(self.stamp.previous());
        }
        let (first, count, glances) = (self.stamp, rounds.count(), self.waiting.glances());
        let mut circulation = Circulation {
            board,
            rounds,
            terms,
            watch,
            first,
            glances,
            declared: false,
            posted: 0,
            round: 0,
            heard: 0,
        };
        let mut outcome = Ok(());
        while outcome.is_ok() && circulation.round < count {
            outcome = self
                .waiting
                .until(
                    lane,
                    #[inline(always)]
                    || circulation.finish_round().transpose(),
                )
                .await;
        }
        if outcome.is_ok() && circulation.rounds.sources().covers(circulation.board.seat().0) {
            circulation.board.note_all_present(first);
        }
        drop(circulation);
        self.stamp = first.after(count);
        self.note(outcome);
    }

    /// As [`Self::circulate`], for [`super::Brief`] calls.
    #[inline(always)]
    pub(super) fn try_round(&mut self, mut rounds: impl Rounds) -> Option<()> {
        let (terms, stamp, glances) = (self.terms(), self.stamp, self.waiting.glances());
        let (Some(BoardState::Open(board)), 1) = (&mut self.board, rounds.count()) else {
            return None;
        };
        if let Some(total) = rounds.total() {
            post(board, &rounds, stamp, 0, Notice { total, signature: terms.signature.0 })?;
        }
        let (sources, (members, me)) = (rounds.sources(), board.seat());
        let others = (0..sources.count).map(|index| sources.get(index)).filter(move |&it| it != me);
        for source in others.clone() {
            board.linger(source, stamp, glances);
            if board.read(source, stamp).is_none() {
                let (board, others) = (&**board, others.clone());
                yield_briefly(move || others.clone().all(|it| board.read(it, stamp).is_some()));
            }
            let (Notice { total, signature }, _) = board.read(source, stamp)?;
            terms.accept(Signature(signature), total, rounds.expected(source)).then_some(())?;
        }
        rounds.consume(0, Posts(board, stamp));
        if sources.covers(members) {
            board.note_all_present(stamp);
        }
        Some(())
    }
}

/// Gives `None` if there is no room yet.
#[inline(always)]
fn post(
    board: &mut Board,
    rounds: &impl Rounds,
    first: Stamp,
    round: usize,
    notice: Notice,
) -> Option<()> {
    board
        .try_post(
            first.after(round),
            notice,
            rounds.len(round),
            #[inline(always)]
            |shared| rounds.fill(round, shared),
        )
        .then(
            #[inline(always)]
            || rounds.after_posting(round),
        )
}

/// How far a rank has come.
struct Circulation<'board, R> {
    board: &'board mut Board,
    rounds: R,
    terms: Terms,
    watch: Watch<'board>,
    first: Stamp,
    glances: usize,
    declared: bool,
    posted: usize,
    round: usize,
    /// How many of this round's sources have been checked.
    heard: usize,
}

impl<R: Rounds> Circulation<'_, R> {
    /// Gives `None` when it has to wait.
    #[inline(always)]
    fn finish_round(&mut self) -> Result<Option<()>, Trouble> {
        let (count, stamp) = (self.rounds.count(), self.first.after(self.round));
        if let Some(total) = self.rounds.total() {
            let notice = Notice { total, signature: self.terms.signature.0 };
            let due = if count == 1 {
                1
            } else {
                count.min(self.round + choose::lead(self.rounds.len(0)))
            };
            while self.posted < due
                && post(self.board, &self.rounds, self.first, self.posted, notice).is_some()
            {
                self.posted += 1;
            }
            if self.posted <= self.round {
                return self.watch.look().map(|()| None);
            }
        }
        let (sources, (_, me)) = (self.rounds.sources(), self.board.seat());
        while self.heard < sources.count {
            let source = sources.get(self.heard);
            if source != me {
                let Some(Notice { total, signature }) = self.notice(source, stamp)? else {
                    return Ok(None);
                };
                let (theirs, expected) = (Signature(signature), self.rounds.expected(source));
                if !self.terms.accept(theirs, total, expected) {
                    let rank = self.watch.team.neighbours().rank(source);
                    return Err(self.terms.objection(rank, theirs, total, expected).into());
                }
            }
            self.heard += 1;
        }
        self.rounds.consume(self.round, Posts(self.board, stamp));
        (self.round, self.heard) = (self.round + 1, 0);
        if self.round < count {
            self.board.release(stamp);
        }
        Ok(Some(()))
    }

    #[inline(always)]
    fn notice(&mut self, source: usize, stamp: Stamp) -> Result<Option<Notice>, Trouble> {
        self.board.linger(source, stamp, self.glances);
        if let Some((notice, _)) = self.board.read(source, stamp) {
            return Ok(Some(notice));
        }
        // The wait has turned out long, and from now on it must make progress too.
        self.glances = self.glances.min(16);
        if !std::mem::replace(&mut self.declared, true) {
            self.board.declare_waiting(stamp, self.terms.signature.0);
        }
        check_on(self.board, source, stamp, self.watch).map(|()| None)
    }
}

/// Fails if `source` will never post at `stamp`.
#[inline(never)]
fn check_on(board: &Board, source: usize, stamp: Stamp, watch: Watch) -> Result<(), Trouble> {
    watch.look()?;
    let has_left = board.has_left(source, stamp);
    let declared = board.declared(source, stamp).map(Signature);
    let differs = declared.filter(|&theirs| theirs != watch.signature);
    if declared == Some(FAILED)
        || !has_left && differs.is_none()
        || board.read(source, stamp).is_some()
    {
        return Ok(());
    }
    let (rank, call) = (watch.team.neighbours().rank(source), watch.signature.name());
    Err(Trouble::Ours(match differs {
        Some(theirs) => watch.signature.objection(rank, theirs),
        None => error!(Other, "rank {rank} has gone on while this rank waits for it in {call}"),
    }))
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
