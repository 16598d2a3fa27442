//! The one pattern behind every shared-memory collective: in each round, post a piece and read
//! the pieces of others.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Call;
use super::team::{BOARDS_ALLOWED, BoardState};
use crate::datatype::Packed;
use crate::error;
use crate::error::Result;
use crate::p2p::node;
use crate::transport::shm::{Board, Notice, Stamp};

/// How many rounds a rank posts before it reads, so that it seldom has to wait.
const LEAD: usize = 2;
/// How often to look for a notice before asking whether its poster has given up. Asking slows the
/// poster down.
const PATIENCE: u32 = 256;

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
    /// Whether the ranks have a board. The first call to ask opens it, on every rank alike.
    #[inline(always)]
    pub(super) async fn has_board(&mut self) -> bool {
        if matches!(self.board, BoardState::Unopened) {
            self.board = Box::pin(self.open_board()).await;
        }
        matches!(self.board, BoardState::Open(_))
    }

    async fn open_board(&mut self) -> BoardState {
        const NONE: u32 = u32::MAX;
        let (team, size) = (self.team, self.size());
        if size == 1 {
            return BoardState::Unavailable;
        }
        // Persistent collectives can be many, and must not starve communicators.
        let spare = if team.fixed_tag.is_some() { 0.5 } else { 0.0 };
        let claims = self.rank() == 0 && BOARDS_ALLOWED.load(Relaxed);
        let claimed = claims.then(|| Board::claim(node(), size, spare)).flatten();
        let panels =
            Packed::from_words(claimed.unwrap_or(vec![NONE; size]).into_iter().map(u64::from));
        self.broadcast_by_messages(&panels.whole(), 0).await;
        if panels.words().any(|panel| panel == NONE.into()) {
            return BoardState::Unavailable;
        }
        let members = panels.words().map(|panel| panel as u32).zip(team.group().processes());
        // SAFETY: rank 0 claimed the panels for this team, and each rank opens them once.
        BoardState::Open(Box::new(unsafe { Board::open(node(), members, self.rank()) }))
    }

    /// Needs [`Self::has_board`].
    #[inline(always)]
    pub(super) async fn circulate(&mut self, mut rounds: impl Rounds) {
        if self.error.is_some() {
            return;
        }
        let BoardState::Open(mut board) = std::mem::take(&mut self.board) else {
            unreachable!("the board is open")
        };
        let outcome = self.take_part(&mut board, &mut rounds).await;
        (self.board, self.stamp) = (BoardState::Open(board), self.stamp.after(rounds.count()));
        self.note(outcome);
    }

    #[inline(always)]
    async fn take_part(&self, board: &mut Board, rounds: &mut impl Rounds) -> Result {
        let (count, signature, me) = (rounds.count(), self.ticket.signature.bits, self.rank());
        let mut posted = 0;
        for round in 0..count {
            while let Some(total) = rounds.total().filter(|_| posted < count.min(round + LEAD)) {
                let (stamp, notice, len) =
                    (self.stamp.after(posted), Notice { total, signature }, rounds.len(posted));
                let (board, rounds) = (&mut *board, &mut *rounds);
                self.until(move || {
                    board
                        .try_post(stamp, notice, len, |shared| rounds.fill(posted, shared))
                        .then_some(())
                })
                .await;
                posted += 1;
            }
            let stamp = self.stamp.after(round);
            for source in rounds.sources().filter(|&source| source != me) {
                let notice = self.notice(board, source, stamp).await?;
                self.agrees(source, notice.signature, notice.total, rounds.expected(source))?;
            }
            rounds.consume(round, Posts(board, stamp));
            if round + 1 < count {
                board.release(stamp);
            }
        }
        if rounds.sources().len() == self.size() {
            board.note_all_present(self.stamp);
        }
        Ok(())
    }

    #[inline(always)]
    async fn notice(&self, board: &Board, source: usize, stamp: Stamp) -> Result<Notice> {
        let mut looks = 0;
        let look = || board.read(source, stamp).map(|(notice, _)| notice);
        let notice = self.until(|| {
            if let Some(notice) = look() {
                return Some(Some(notice));
            }
            looks += 1;
            ((looks > PATIENCE || node().is_crowded()) && board.has_left(source, stamp)).then(look)
        });
        notice.await.ok_or_else(|| {
            error!(
                Other,
                "rank {source} left this collective early: its call, root or length differs"
            )
        })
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

    /// The piece for `round` of something that is `len` long, which may be empty.
    #[inline(always)]
    pub fn of(self, len: usize, round: usize) -> Range<usize> {
        (round * self.size).min(len)..((round + 1) * self.size).min(len)
    }
}
