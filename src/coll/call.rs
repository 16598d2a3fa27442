//! One rank's passage through one collective, and the messages that it exchanges on the way.

use std::iter::{empty, once};
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use super::signature::Terms;
use super::team::BoardState;
use super::{Team, Ticket};
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::p2p::{Channel, Mode, Origin, Request, Status, Waiting};
use crate::transport::Transport;
use crate::transport::shm::{Endpoint, Stamp};

pub struct Call<'team> {
    pub(super) team: &'team Team,
    pub(super) ticket: Ticket,
    pub(super) waiting: Waiting,
    /// Ours if the call takes a turn.
    pub(super) board: Option<&'team mut BoardState>,
    /// The next free step on the board.
    pub(super) stamp: Stamp,
    /// Gather, scatter and the v forms let a block be shorter than its place, as other MPIs do.
    pub(super) accepts_short: bool,
    pub(super) error: Option<Error>,
}

/// Requests under way, with the size that a receive expects.
pub(super) type Transfers = SmallVec<[(Request, Option<usize>); 4]>;

impl<'team> Call<'team> {
    /// Waits for the call's turn, if it takes one. The first to take one opens the board.
    pub async fn enter(team: &'team Team, ticket: Ticket, waiting: Waiting) -> Self {
        let mut call =
            waiting.until(team.local.lane, || Self::in_turn(team, ticket, waiting)).await;
        if let Some(BoardState::Unopened) = call.board {
            let opened = call.open_board().await;
            *call.board.as_deref_mut().unwrap() = opened;
        }
        call
    }

    #[inline(always)]
    pub(super) fn enter_at_once(
        team: &'team Team,
        ticket: Ticket,
        waiting: Waiting,
    ) -> Option<Self> {
        Self::in_turn(team, ticket, waiting)
            .filter(|call| !matches!(call.board, Some(BoardState::Unopened)))
    }

    #[inline(always)]
    fn in_turn(team: &'team Team, ticket: Ticket, waiting: Waiting) -> Option<Self> {
        if ticket.turn.is_some_and(|turn| turn != team.current_turn.load(Acquire)) {
            return None;
        }
        // SAFETY: it is our turn until we finish.
        let board = ticket.turn.map(|_| unsafe { &mut *team.board.get() });
        let stamp = Stamp::opening(ticket.turn.unwrap_or(0));
        Some(Self { team, ticket, waiting, board, stamp, accepts_short: false, error: None })
    }

    #[inline(always)]
    pub fn finish(mut self) -> Result {
        if let Some(turn) = self.ticket.turn {
            self.leave_board();
            self.team.current_turn.store(turn + 1, Release);
        }
        self.error.map_or(Ok(()), Err)
    }

    /// After an error, what the call's steps deliver is not to be trusted.
    pub fn outcome_so_far(&self) -> Result {
        self.error.clone().map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn leave_board(&mut self) {
        if let Some(BoardState::Open(board)) = self.board {
            board.release(self.stamp.end_of_turn());
        }
    }

    /// Keeps the first error. Later board steps are skipped, and later messages carry the news.
    #[inline(always)]
    pub(super) fn note(&mut self, outcome: Result) {
        if let Err(error) = outcome {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.ticket.signature = self.ticket.signature.failed();
        self.leave_board();
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.team.rank()
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.team.size
    }

    /// The other ranks, starting after ours so that not everyone addresses the same one first.
    #[inline(always)]
    pub(super) fn others(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        (self.rank() + 1..self.size()).chain(0..self.rank())
    }

    /// What this call expects of others.
    #[inline(always)]
    pub(super) fn terms(&self) -> Terms {
        Terms { signature: self.ticket.signature, accepts_short: self.accepts_short }
    }

    #[inline(always)]
    fn check_received(&self, status: &Status, expected: usize) -> Result {
        let Origin::Rank { rank, .. } = status.origin else { return Ok(()) };
        self.terms().check(rank as usize, status.signature, status.bytes, expected)
    }

    /// Starts messages to and from ranks of `channel`.
    #[inline(always)]
    pub(super) fn launch(
        &mut self,
        channel: &Channel,
        sends: impl Iterator<Item = (usize, Buffer)>,
        receives: impl Iterator<Item = (usize, Buffer)>,
    ) -> Transfers {
        let (tag, signature) = (self.ticket.tag, self.ticket.signature.bits);
        let (mut transfers, mut port) = (Transfers::new(), channel.lock());
        for (dest, buffer) in sends {
            if !port.send_at_once(dest, tag, signature, &buffer) {
                let request = port.request(None).map(|request| {
                    port.start_send(request, Mode::Standard, dest, tag, signature, &buffer);
                    transfers.push((request, None));
                });
                self.note(request);
            }
        }
        for (source, buffer) in receives {
            let expected = buffer.len();
            let quick = self.waiting == Waiting::InPlace && expected <= Endpoint::WHOLE;
            let outcome =
                match quick.then(|| port.receive_at_once(Some(source), Some(tag), &buffer)) {
                    Some(Some(status)) => self.check_received(&status, expected),
                    _ => port.request(None).map(|request| {
                        port.start_receive(request, Some(source), Some(tag), buffer);
                        transfers.push((request, Some(expected)));
                    }),
                };
            self.note(outcome);
        }
        transfers
    }

    #[inline(always)]
    pub(super) async fn complete(&mut self, transfers: &Transfers) {
        for &(request, expected) in transfers {
            let mut status = Status::default();
            let outcome = request.completion(self.waiting, &mut status).await;
            self.note(outcome.and_then(|()| {
                expected.map_or(Ok(()), |bytes| self.check_received(&status, bytes))
            }));
        }
    }

    pub(super) async fn exchange(
        &mut self,
        channel: &Channel,
        sends: impl Iterator<Item = (usize, Buffer)>,
        receives: impl Iterator<Item = (usize, Buffer)>,
    ) {
        let transfers = self.launch(channel, sends, receives);
        self.complete(&transfers).await;
    }

    pub(super) async fn send(&mut self, channel: &Channel, dest: usize, buffer: &Buffer) {
        self.exchange(channel, once((dest, buffer.clone())), empty()).await;
    }

    pub(super) async fn receive(&mut self, channel: &Channel, source: usize, buffer: &Buffer) {
        self.exchange(channel, empty(), once((source, buffer.clone()))).await;
    }

    /// Copies a rank's block to itself, under the rules for a message.
    #[inline(always)]
    pub(super) fn copy_own(&mut self, from: &Buffer, to: &Buffer) {
        to.copy_from(from);
        self.note(self.terms().check(
            self.rank(),
            self.ticket.signature.bits,
            from.len(),
            to.len(),
        ));
    }
}
