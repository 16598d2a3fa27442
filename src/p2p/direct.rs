//! Messages that go straight from one process's device memory to another's.
//!
//! An offer comes with a loan of the sender's buffer, from which the receiver copies. Or else the
//! receiver invites the sender to its own. If neither can do the copy, the offer is accepted after all.

use std::time::{Duration, UNIX_EPOCH};

use super::header::{Header, Kind};
use super::lane::{Numbered, Protocol, node};
use super::slots::Index;
use super::wake_other_threads;
use crate::cuda::{self, Loan, Moment, Stage};
use crate::datatype::{Buffer, Trade};
use crate::transport::Process;

/// What a `Direct` frame says of the numbered message.
#[derive(Clone, Copy)]
enum Note {
    /// The receiver has read what was lent.
    Collected,
    /// The receiver lends its buffer.
    Invited,
    /// The sender's two answers to that.
    Delivered,
    Declined,
}
use Note::*;

/// The payload of an offer or an invitation.
#[derive(Clone, Copy)]
struct Terms {
    loan: Loan,
    /// Whether the lender would bounce the data off the host.
    bounces: bool,
    /// When they were made.
    time: Duration,
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Terms {
    fn of(buffer: &Buffer, len: usize) -> Option<Self> {
        Some(Self {
            loan: buffer.lend(len)?,
            bounces: buffer.should_bounce(len, false),
            time: now(),
        })
    }

    fn encode(self) -> Box<[u8]> {
        let words = [self.bounces.into(), self.time.as_micros() as u64];
        words
            .into_iter()
            .chain(Loan::to_words(Some(self.loan)))
            .flat_map(u64::to_le_bytes)
            .collect()
    }

    fn decode(payload: &[u8]) -> Option<Self> {
        let words: &[_; 2 + Loan::WORDS] = payload.as_chunks().0.first_chunk()?;
        let [bounces, time, loan @ ..] = words.map(u64::from_le_bytes);
        let time = Duration::from_micros(time);
        Some(Self { loan: Loan::from_words(&loan)?, bounces: bounces != 0, time })
    }

    fn bounces_with(&self, buffer: &Buffer) -> bool {
        buffer.should_bounce(self.loan.bytes(), self.bounces)
    }

    /// # Safety
    /// As for [`Buffer::trade`].
    unsafe fn trade<const PACK: bool>(&self, buffer: &Buffer) -> Option<Trade> {
        let moment = Moment::after(now().saturating_sub(self.time));
        // SAFETY: passed on from the caller.
        unsafe { buffer.trade::<PACK>(&self.loan, self.bounces_with(buffer), moment) }
    }
}

/// A receiver's copy. Progress goes on meanwhile, so the two copies of an exchange overlap.
pub struct Copying {
    trade: Trade,
    index: Index,
    /// Until the sender has been told that its buffer is free.
    message: Option<Numbered>,
}

/// Whether `len` bytes are worth an offer, which lets them go straight if `peer` has a GPU too.
#[inline(always)]
pub fn may_go_straight(buffer: &Buffer, len: usize, peer: Process) -> bool {
    buffer.gpu().is_some() && len > cuda::SMALL && node().holds(peer)
}

/// The payload of an offer of `data`.
pub fn terms(data: &Buffer, peer: Process) -> Box<[u8]> {
    let terms = may_go_straight(data, data.len(), peer).then(|| Terms::of(data, data.len()));
    terms.flatten().map(Terms::encode).unwrap_or_default()
}

impl Protocol {
    fn note(&mut self, (peer, number): Numbered, note: Note, payload: Box<[u8]>) {
        let header = Header { signature: note as u32, ..Header::control(Kind::Direct, number) };
        self.backlogged(peer).answers.push_back((header, payload));
    }

    /// Answers the offer that the receive at `index` has matched.
    #[inline(always)]
    pub fn answer_offer(&mut self, message: Numbered, index: Index, payload: &[u8]) {
        let slot = self.slots.at(index);
        match &slot.buffer {
            Some(buffer)
                if may_go_straight(buffer, slot.status.bytes, message.0)
                    && slot.error.is_none() =>
            {
                self.collect_or_invite(message, index, Terms::decode(payload))
            }
            _ => self.accept(message, index),
        }
    }

    fn accept(&mut self, (peer, number): Numbered, index: Index) {
        self.answer(peer, Kind::Accept, number);
        self.peers.get(peer).accepted.push_back(index);
    }

    #[cold]
    fn collect_or_invite(&mut self, message: Numbered, index: Index, theirs: Option<Terms>) {
        let slot = self.slots.at(index);
        let buffer = slot.buffer.as_ref().expect("it is a GPU's");
        let ours = Terms::of(buffer, slot.status.bytes);
        let collect = |theirs: Terms| {
            let shares_gpu = ours.is_some_and(|ours| ours.loan.shares_gpu_with(&theirs.loan));
            // Of two processes that share a GPU, the lower does whatever the GPU would switch for.
            let is_ours_to_do =
                !shares_gpu || node().me <= message.0 || theirs.bounces_with(buffer);
            // SAFETY: each request completes only when the copy has finished with its buffer.
            is_ours_to_do.then(|| unsafe { theirs.trade::<false>(buffer) })?
        };
        if let Some(trade) = theirs.and_then(collect) {
            self.copying.push_back(Copying { trade, index, message: Some(message) });
            // Progress looks at copies only while there is a backlog, and a GPU wakes nobody.
            self.backlogged(message.0);
            wake_other_threads();
        } else if let Some(ours) = ours {
            self.invited.insert(message, index);
            self.note(message, Invited, ours.encode());
        } else {
            self.accept(message, index);
        }
    }

    #[cold]
    pub fn follow_copies(&mut self) {
        while let Some(Copying { trade, index, message }) = self.copying.front_mut() {
            let (stage, index) = (trade.stage(), *index);
            if let Some(message) = message.take_if(|_| !matches!(stage, Ok(Stage::Reading))) {
                self.note(message, Collected, Box::default());
            }
            if matches!(stage, Ok(Stage::Reading | Stage::Writing)) {
                return;
            }
            self.copying.pop_front();
            self.slots.at(index).error = stage.err();
            self.slots.advance(index);
        }
    }

    #[cold]
    pub fn on_note(&mut self, message: Numbered, header: &Header, payload: &[u8]) {
        let mut invited = || self.invited.remove(&message).expect("only invitations are answered");
        match [Collected, Invited, Delivered, Declined][header.signature as usize] {
            Collected => self.finish_offer(message),
            Invited => self.on_invitation(message, Terms::decode(payload)),
            Delivered => {
                let index = invited();
                self.slots.advance(index);
            }
            Declined => {
                let index = invited();
                self.accept(message, index);
            }
        }
    }

    fn on_invitation(&mut self, message: Numbered, theirs: Option<Terms>) {
        let data = self.unaccepted[&message].data();
        // SAFETY: we wait for the copy, and the receiver waits for us.
        let start = |theirs: Terms| unsafe { theirs.trade::<true>(data) };
        if theirs.and_then(start).is_some_and(|trade| trade.finish().is_ok()) {
            self.note(message, Delivered, Box::default());
            self.finish_offer(message);
        } else {
            self.note(message, Declined, Box::default());
        }
    }

    fn finish_offer(&mut self, message: Numbered) {
        self.unaccepted
            .remove(&message)
            .expect("only our offers are answered")
            .finish(&mut self.slots);
    }
}
