//! A call's way to its board, and through the rounds there.

use std::iter::empty;

use super::call::Transfers;
use super::rounds::{OwnBlock, Posts, Rounds};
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
