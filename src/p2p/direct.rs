//! Messages that go straight from one process's device memory to another's.
//!
//! In place of accepting an offer, a receiver invites the sender to its buffer. Either side may do
//! the copy, in the memory that the other lends; if neither can, the offer is accepted after all.

use std::time::{Duration, Instant};

use super::header::{Header, Kind};
use super::lane::{Numbered, Protocol, node};
use super::slots::Index;
use crate::cuda::{self, Loan};
use crate::datatype::Buffer;
use crate::transport::Process;

/// What a `Direct` frame says of the numbered message.
#[derive(Clone, Copy)]
enum Note {
    /// From the receiver, with a loan of its buffer if it can make one.
    Invited,
    /// The sender's three answers. The second comes with a loan.
    Delivered,
    Lent,
    Declined,
    /// The receiver has copied what was lent.
    Collected,
}
use Note::*;

/// A copy that takes this long has waited for the GPU to switch from another process.
const SWITCH: Duration = Duration::from_micros(100);
/// Up to this size, bouncing through the host takes less time than a switch.
const WORTH_A_DETOUR: usize = 2 << 20;
const MOST_DETOURS: u32 = 1024;

/// After a switch the next messages bounce: many more each time, until a copy is quick again.
#[derive(Default)]
pub struct Detours {
    next: u32,
    left: u32,
}

impl Detours {
    /// As [`Buffer::trade`].
    fn trade<const PACK: bool>(&mut self, buffer: &Buffer, loan: &Loan) -> bool {
        if loan.bytes() > WORTH_A_DETOUR {
            return buffer.trade::<PACK>(loan, false);
        } else if self.left > 0 {
            self.left -= 1;
            return buffer.trade::<PACK>(loan, true);
        }
        let start = Instant::now();
        let has_moved = buffer.trade::<PACK>(loan, false);
        // The first slow copy costs nothing, since it may only have opened the loan.
        *self = match start.elapsed() > SWITCH {
            true => Self { left: self.next, next: (8 * self.next).clamp(8, MOST_DETOURS) },
            false => Self::default(),
        };
        has_moved
    }
}

/// Whether `len` bytes are worth an offer, which lets them go straight if `peer` has a GPU too.
#[inline(always)]
pub fn may_go_straight(buffer: &Buffer, len: usize, peer: Process) -> bool {
    buffer.gpu().is_some() && len > cuda::SMALL && node().holds(peer)
}

impl Protocol {
    fn note(&mut self, (peer, number): Numbered, note: Note, loan: Option<Loan>) {
        let header = Header { signature: note as u32, ..Header::control(Kind::Direct, number) };
        let payload = Loan::to_words(loan).into_iter().flat_map(u64::to_le_bytes).collect();
        self.backlogged(peer).answers.push_back((header, payload));
    }

    /// Answers the offer that the receive at `index` has matched.
    #[inline(always)]
    pub fn answer_offer(&mut self, message: Numbered, index: Index) {
        let slot = self.slots.at(index);
        match &slot.buffer {
            Some(buffer)
                if may_go_straight(buffer, slot.status.bytes, message.0)
                    && slot.error.is_none() =>
            {
                self.invite(message, index)
            }
            _ => self.accept(message, index),
        }
    }

    fn accept(&mut self, (peer, number): Numbered, index: Index) {
        self.answer(peer, Kind::Accept, number);
        self.peers.get(peer).accepted.push_back(index);
    }

    #[cold]
    fn invite(&mut self, message: Numbered, index: Index) {
        let slot = self.slots.at(index);
        let loan = slot.buffer.as_ref().and_then(|buffer| buffer.lend(slot.status.bytes));
        self.invited.insert(message, index);
        self.note(message, Invited, loan);
    }

    #[cold]
    pub fn on_note(&mut self, message: Numbered, header: &Header, payload: &[u8]) {
        let words: Vec<_> =
            payload.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let loan = Loan::from_words(&words);
        match [Invited, Delivered, Lent, Declined, Collected][header.signature as usize] {
            Invited => self.on_invitation(message, loan),
            Collected => self.finish_offer(message),
            answer => {
                let index =
                    self.invited.remove(&message).expect("only our invitations are answered");
                let buffer = self.slots.at(index).buffer.as_ref();
                if buffer
                    .zip(loan)
                    .is_some_and(|(buffer, loan)| self.detours.trade::<false>(buffer, &loan))
                {
                    self.note(message, Collected, None);
                } else if !matches!(answer, Delivered) {
                    return self.accept(message, index);
                }
                self.slots.advance(index);
            }
        }
    }

    fn on_invitation(&mut self, message: Numbered, theirs: Option<Loan>) {
        let buffer = self.unaccepted[&message].data();
        let ours = buffer.lend(buffer.len());
        // Of two processes that share a GPU the lower does all copies, so that it need not switch.
        let leaves_it = |theirs: &Loan| {
            node().me > message.0 && ours.is_some_and(|ours| ours.shares_gpu_with(theirs))
        };
        if theirs.is_some_and(|theirs| {
            !leaves_it(&theirs) && self.detours.trade::<true>(buffer, &theirs)
        }) {
            self.note(message, Delivered, None);
            self.finish_offer(message);
        } else {
            self.note(message, if ours.is_some() { Lent } else { Declined }, ours);
        }
    }

    fn finish_offer(&mut self, message: Numbered) {
        self.unaccepted
            .remove(&message)
            .expect("only our offers are answered")
            .finish(&mut self.slots);
    }
}
