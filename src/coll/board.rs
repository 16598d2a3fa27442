//! The one pattern behind every shared-memory collective: in each round, post a piece and read
//! the pieces of others.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::signature::Terms;
use super::team::{BOARDS_ALLOWED, BoardState};
use super::{Call, Kind, Signature, choose};
use crate::datatype::Packed;
use crate::error::Result;
use crate::fail;
use crate::p2p::node;
use crate::transport::shm::{Board, Notice, Stamp};

/// One rank's part in the rounds.
pub(super) trait Rounds: Send {
    fn count(&self) -> usize;
    /// The size that we announce, if we post.
    fn total(&self) -> Option<usize>;
    fn len(&self, round: usize) -> usize;
    fn fill(&self, round: usize, shared: &mut [u8]);
    /// The ranks whose notices we read. Our own rank is skipped.
    fn sources(&self) -> Range<usize>;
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

impl Call<'_> {
    /// The same on every rank.
    #[inline(always)]
    pub(super) fn has_board(&self) -> bool {
        matches!(self.board, Some(BoardState::Open(_)))
    }

    pub(super) async fn open_board(&mut self) -> BoardState {
        const NONE: u32 = u32::MAX;
        let (team, size) = (self.team, self.size());
        if size == 1 || team.local.spans_nodes {
            return BoardState::Unavailable;
        }
        // Persistent collectives can be many, and must not starve communicators.
        let spare = if team.is_persistent { 0.5 } else { 0.0 };
        let claims = self.rank() == 0 && BOARDS_ALLOWED.load(Relaxed);
        let claimed = claims.then(|| Board::claim(node(), size, spare)).flatten();
        let panels =
            Packed::from_words(claimed.unwrap_or(vec![NONE; size]).into_iter().map(u64::from));
        // Ranks of an intercommunicator that only stand by do not know which call this is.
        let signature =
            std::mem::replace(&mut self.ticket.signature, Signature::of(Kind::Construct));
        self.broadcast_by_messages(&panels.whole(), 0).await;
        self.ticket.signature = signature;
        if panels.words().any(|panel| panel == NONE.into()) {
            return BoardState::Unavailable;
        }
        let members = panels.words().map(|panel| panel as u32).zip(team.group().processes());
        // SAFETY: rank 0 claimed the panels for this team, and each rank opens them once.
        BoardState::Open(Box::new(unsafe { Board::open(node(), members, self.rank()) }))
    }

    /// Needs [`Self::has_board`].
    #[inline(always)]
    pub(super) async fn circulate(&mut self, rounds: impl Rounds) {
        let (terms, me, ranks, lane) =
            (self.terms(), self.rank(), self.size(), self.team.local.lane);
        let (Some(BoardState::Open(board)), None) = (&mut self.board, &self.error) else { return };
        if !self.stamp.is_opening() {
            // A call of many phases would otherwise run out of slots.
            board.release(self.stamp.previous());
        }
        let (first, count, glances) = (self.stamp, rounds.count(), self.waiting.glances());
        let mut circulation =
            Circulation { board, rounds, terms, first, me, glances, posted: 0, round: 0, heard: 0 };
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
        if outcome.is_ok() && circulation.rounds.sources().len() == ranks {
            circulation.board.note_all_present(first);
        }
        drop(circulation);
        self.stamp = first.after(count);
        self.note(outcome);
    }
}

/// How far a rank has come.
struct Circulation<'board, R> {
    board: &'board mut Board,
    rounds: R,
    terms: Terms,
    first: Stamp,
    me: usize,
    glances: usize,
    posted: usize,
    round: usize,
    /// How many of this round's sources have been checked.
    heard: usize,
}

impl<R: Rounds> Circulation<'_, R> {
    /// Gives `None` when it has to wait.
    #[inline(always)]
    fn finish_round(&mut self) -> Result<Option<()>> {
        let (count, stamp) = (self.rounds.count(), self.first.after(self.round));
        if let Some(total) = self.rounds.total() {
            let notice = Notice { total, signature: self.terms.signature.bits };
            let due = if count == 1 { 1 } else { count.min(self.round + choose::lead()) };
            while self.posted < due {
                let (rounds, round) = (&self.rounds, self.posted);
                if !self.board.try_post(
                    self.first.after(round),
                    notice,
                    rounds.len(round),
                    #[inline(always)]
                    |shared| rounds.fill(round, shared),
                ) {
                    break;
                }
                self.posted += 1;
            }
            if self.posted <= self.round {
                return Ok(None);
            }
        }
        let sources = self.rounds.sources();
        for source in sources.start + self.heard..sources.end {
            if source != self.me {
                let Some(notice) = self.notice(source, stamp)? else { return Ok(None) };
                self.terms.check(
                    source,
                    notice.signature,
                    notice.total,
                    self.rounds.expected(source),
                )?;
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
    fn notice(&mut self, source: usize, stamp: Stamp) -> Result<Option<Notice>> {
        self.board.linger(source, stamp, self.glances);
        if let Some((notice, _)) = self.board.read(source, stamp) {
            return Ok(Some(notice));
        }
        // The wait has turned out long, and from now on it must make progress too.
        self.glances = self.glances.min(16);
        if self.board.has_left(source, stamp) && self.board.read(source, stamp).is_none() {
            fail!(
                Other,
                "rank {source} left this collective early: its call, root or length differs"
            );
        }
        Ok(None)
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
