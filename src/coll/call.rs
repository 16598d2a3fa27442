//! One rank's passage through one collective, and the messages that it exchanges on the way.

use std::iter::{empty, once};
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use super::board::FAILED;
use super::news::source;
use super::signature::Terms;
use super::team::{BoardState, Ticket};
use super::watch::{Trouble, Watch};
use super::{Signature, Team, audit};
use crate::datatype::Buffer;
use crate::error::{Class, Error, Result};
use crate::p2p::{Channel, Mode, Request, Status, Waiting};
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
    pub(super) accepts_short: bool,
    pub(super) error: Option<Error>,
}

/// A request under way, with the size that a receive expects.
type Transfer = (Request, Option<usize>);
pub(super) type Transfers = SmallVec<[Transfer; 4]>;

/// How many later transfers a rank checks each time that it finds the current one pending.
const LOOK_AHEAD: usize = 32;

impl<'team> Call<'team> {
    #[inline(always)]
    pub(super) fn new(team: &'team Team, ticket: Ticket, waiting: Waiting) -> Self {
        // By number, so that ranks stay in step even if only some of them use the board.
        let stamp = Stamp::opening(ticket.number);
        Self { team, ticket, waiting, board: None, stamp, accepts_short: false, error: None }
    }

    /// Whether the call can go ahead without [`Self::enter`].
    #[inline(always)]
    pub(super) fn enters_at_once(&mut self) -> bool {
        self.takes_turn() && !matches!(self.board, Some(BoardState::Unopened))
    }

    /// Waits for the call's turn, if it takes one. The first to take one opens the board.
    pub(super) async fn enter(&mut self) {
        self.waiting.until(self.team.local.lane, || self.takes_turn().then_some(())).await;
        if let Some(BoardState::Unopened) = self.board {
            let opened = self.open_board().await;
            *self.board.as_deref_mut().unwrap() = opened;
        }
    }

    #[inline(always)]
    fn takes_turn(&mut self) -> bool {
        let Some(turn) = self.ticket.turn else { return true };
        let is_ours = turn == self.team.current_turn.load(Acquire);
        // SAFETY: it is our turn until we finish.
        self.board = is_ours.then(|| unsafe { &mut *self.team.board.get() });
        is_ours
    }

    #[inline(always)]
    pub(super) fn finish(mut self) -> Result {
        let Ticket { signature, number, turn, .. } = self.ticket;
        if let Some(turn) = turn {
            self.leave_board();
            self.team.current_turn.store(turn + 1, Release);
        }
        if let Some(account) = self.team.account.as_ref().filter(|_| signature.is_one_way()) {
            account.record(number, signature);
        }
        self.error.map_or(Ok(()), Err)
    }

    /// After an error, the call's steps deliver nothing.
    pub fn outcome_so_far(&self) -> Result {
        self.error.clone().map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn leave_board(&mut self) {
        if let Some(BoardState::Open(board)) = self.board {
            let signature = if self.error.is_some() { FAILED } else { self.ticket.signature };
            board.declare(self.stamp, signature.0);
            board.release(self.stamp.end_of_turn());
            board.prepare(Stamp::opening(self.ticket.number + 2));
        }
    }

    /// Keeps the first error. The lane must not be locked.
    #[inline(always)]
    pub(super) fn note(&mut self, outcome: Result<(), impl Into<Trouble>>) {
        if let Err(trouble) = outcome {
            self.fail(trouble.into());
        }
    }

    #[cold]
    fn fail(&mut self, trouble: Trouble) {
        if self.error.is_some() {
            return;
        }
        self.error = Some(match trouble {
            Trouble::Heard(error) => error,
            Trouble::Ours(error) => {
                self.watch().tell_all(&error);
                error
            }
        });
        audit::waive();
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

    #[inline(always)]
    pub(super) fn terms(&self) -> Terms {
        Terms { signature: self.ticket.signature, accepts_short: self.accepts_short }
    }

    #[inline(always)]
    pub(super) fn watch(&self) -> Watch<'team> {
        Watch { team: self.team, tag: self.ticket.tag, signature: self.ticket.signature }
    }

    /// Starts messages to and from ranks of `channel`.
    #[inline(always)]
    pub(super) fn launch(
        &mut self,
        channel: &Channel,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Transfers {
        let mut transfers = Transfers::new();
        if self.error.is_none() {
            let outcome = self.start(channel, self.ticket.tag, sends, receives, &mut transfers);
            self.note(outcome);
        }
        transfers
    }

    #[inline(always)]
    pub(super) fn start(
        &self,
        channel: &Channel,
        tag: u32,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
        transfers: &mut Transfers,
    ) -> Result {
        let (signature, mut port) = (self.ticket.signature.0, channel.lock());
        for (dest, buffer) in sends {
            if !port.send_at_once(dest, tag, signature, &buffer) {
                let request = port.request(None)?;
                port.start_send(request, Mode::Standard, dest, tag, signature, &buffer);
                transfers.push((request, None));
            }
        }
        for (source, buffer) in receives {
            let expected = buffer.len();
            let quick = self.waiting == Waiting::InPlace && expected <= Endpoint::WHOLE;
            let fits = |status: &Status| self.accepts(status, expected);
            if !(quick && port.receive_at_once(Some(source), Some(tag), &buffer, fits).is_some()) {
                let request = port.request(None)?;
                port.start_receive(request, Some(source), Some(tag), buffer);
                transfers.push((request, Some(expected)));
            }
        }
        Ok(())
    }

    /// For [`super::Brief`] calls, within the local group, as is the next.
    #[inline(always)]
    pub(super) fn try_send(&self, dest: usize, buffer: &Buffer) -> Option<()> {
        let Ticket { tag, signature, .. } = self.ticket;
        self.team.local.lock().send_at_once(dest, tag, signature.0, buffer).then_some(())
    }

    #[inline(always)]
    pub(super) fn try_receive(&self, source: usize, buffer: &Buffer) -> Option<()> {
        let (tag, fits) = (self.ticket.tag, |status: &Status| self.accepts(status, buffer.len()));
        self.team.local.lock().receive_at_once(Some(source), Some(tag), buffer, fits).map(drop)
    }

    #[inline(always)]
    fn accepts(&self, message: &Status, expected: usize) -> bool {
        self.terms().accept(Signature(message.signature), message.bytes, expected)
    }

    /// After an error, it cancels what it can.
    #[inline(always)]
    pub(super) async fn complete(&mut self, transfers: &[Transfer]) {
        for (index, &(request, expected)) in transfers.iter().enumerate() {
            if self.error.is_none() {
                let mut later = transfers[index + 1..].chunks(LOOK_AHEAD).cycle();
                let ended = || match request.is_pending() {
                    true => self.look_around(later.next().unwrap_or_default()).err().map(Err),
                    false => Some(Ok(())),
                };
                let outcome = self.waiting.until(request.lane(), ended).await;
                self.note(outcome);
            }
            if self.error.is_some() && request.is_pending() {
                self.note(request.cancel());
                self.waiting.until(request.lane(), || (!request.is_pending()).then_some(())).await;
            }
            let mut status = Status::default();
            let outcome = request.finish(&mut status);
            match expected.filter(|_| self.error.is_none()) {
                Some(expected) => self.note(self.judge(outcome, &status, expected)),
                None => self.note(outcome),
            }
        }
    }

    /// A rank that disagrees may have sent what we were going to look at `later`, and not what we
    /// wait for now.
    #[inline(never)]
    fn look_around(&self, later: &[Transfer]) -> Result<(), Trouble> {
        for &(request, expected) in later {
            if let Some(expected) = expected.filter(|_| !request.is_pending()) {
                let mut status = Status::default();
                self.judge(request.peek(&mut status), &status, expected)?;
            }
        }
        self.watch().look()
    }

    /// A truncated message may be one of another call, which is then the better thing to say.
    #[inline(always)]
    fn judge(&self, received: Result, status: &Status, expected: usize) -> Result {
        let (terms, theirs) = (self.terms(), Signature(status.signature));
        match received {
            Ok(()) if self.accepts(status, expected) => Ok(()),
            Err(error)
                if error.class() != Class::Truncate
                    || terms.signature.differs_only_in_length(theirs) =>
            {
                Err(error)
            }
            _ => Err(terms.objection(source(status), theirs, status.bytes, expected)),
        }
    }

    pub(super) async fn exchange(
        &mut self,
        channel: &Channel,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) {
        let transfers = self.launch(channel, sends, receives);
        self.complete(&transfers).await;
    }

    /// Within the local group, as are the next two.
    pub(super) async fn send(&mut self, dest: usize, buffer: Buffer) {
        self.exchange(&self.team.local, once((dest, buffer)), empty()).await;
    }

    pub(super) async fn receive(&mut self, source: usize, buffer: Buffer) {
        self.exchange(&self.team.local, empty(), once((source, buffer))).await;
    }

    pub(super) async fn swap(&mut self, partner: usize, ours: Buffer, theirs: Buffer) {
        self.exchange(&self.team.local, once((partner, ours)), once((partner, theirs))).await;
    }

    /// Checks the length of a block from `rank` that was no message of its own.
    #[inline(always)]
    pub(super) fn check_block(&mut self, rank: usize, bytes: usize, expected: usize) {
        let terms = self.terms();
        if !terms.accept(terms.signature, bytes, expected) {
            self.fail(terms.objection(rank, terms.signature, bytes, expected).into());
        }
    }

    /// Copies a rank's block to itself, under the rules for a message.
    #[inline(always)]
    pub(super) fn copy_own(&mut self, from: &Buffer, to: &Buffer) {
        to.copy_from(from);
        self.check_block(self.rank(), from.len(), to.len());
    }
}
