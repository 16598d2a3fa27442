//! Reaching a target on another node. An access only sends its orders, and a flush awaits them.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use super::access::Access;
use super::frame::Frame;
use super::host::Key;
use super::ledger::{Completion, Mark, Sent};
use super::wire::{self, Expectation, Wire};
use super::{LockKind, Operation};
use crate::datatype::{Buffer, Representation};
use crate::error;
use crate::error::Result;
use crate::transport::{Identity, Process, representation};

pub struct Far {
    key: Key,
    rank: u32,
    process: Process,
    pub(super) representation: Representation,
}

impl Far {
    pub fn new(key: Key, rank: usize, process: Process) -> Self {
        Self { key, rank: rank as u32, process, representation: representation(process) }
    }

    /// Data travels in the target's representation, so the target converts nothing.
    #[inline(never)]
    pub fn perform(&self, access: &Access) -> Result {
        let [given, wanted] =
            &[access.given, access.wanted].map(|buffer| buffer.packed_in(self.representation));
        let packed_in = |operation: &Operation| operation.packed_in(self.representation);
        let operation = access.operation.map(packed_in);
        let access = Access { given, wanted, operation: operation.as_ref(), ..*access };
        access.pieces().try_for_each(|piece| {
            let part = piece.offset..piece.offset + piece.order.answer_len();
            let wanted = (!part.is_empty()).then(|| (wanted.clone(), part));
            let sent = self.sent(access.place.base().addr(), wanted);
            let frame = Frame::Order(self.key, piece.order);
            self.send(frame, Some(sent), piece.order.body_len(), |body| piece.write_body(body))
        })
    }

    fn sent(&self, address: usize, wanted: Option<(Buffer, Range<usize>)>) -> Sent {
        Sent { key: self.key, rank: self.rank as usize, address, wanted }
    }

    fn send(
        &self,
        frame: Frame,
        mut sent: Option<Sent>,
        len: usize,
        fill: impl Fn(&mut [u8]),
    ) -> Result {
        wire::wait_for(|wire| {
            if !(wire.ledger.has_room(self.process) && wire.send(self.process, frame, len, &fill)) {
                return loss(wire, self.process);
            }
            sent.take().into_iter().for_each(|sent| wire.ledger.enter(self.process, sent));
            Some(Ok(()))
        })
    }

    pub fn lock(&self, kind: LockKind) -> Result {
        self.send(Frame::Lock(self.key, kind), None, 0, |_| {})?;
        wire::wait_for(|wire| match wire.ledger.take_grant(self.process, self.key) {
            true => Some(Ok(())),
            false => loss(wire, self.process),
        })
    }

    /// It follows the orders that were sent before, and a flush awaits it like them.
    pub fn unlock(&self, kind: LockKind) -> Result {
        self.send(Frame::Unlock(self.key, kind), Some(self.sent(0, None)), 0, |_| {})
    }

    pub fn outstanding(&self, completion: Completion) -> Outstanding {
        let mark = wire::lock().ledger.mark(self.process, self.key, completion);
        Outstanding { key: self.key, marks: mark.into_iter().collect() }
    }
}

/// The orders of a window that were under way at some time.
pub struct Outstanding {
    key: Key,
    marks: Vec<Mark>,
}

impl Outstanding {
    pub(super) fn everywhere(key: Key, completion: Completion) -> Self {
        let ledger = &wire::lock().ledger;
        let mark = |process| ledger.mark(process, key, completion);
        Self { key, marks: ledger.processes().filter_map(mark).collect() }
    }

    fn outcome(&mut self, wire: &mut Wire) -> Option<Result> {
        while self.marks.pop_if(|mark| wire.ledger.has_reached(*mark)).is_some() {}
        match self.marks.last() {
            Some(mark) => loss(wire, mark.process),
            None => Some(wire.ledger.take_refusal(self.key)),
        }
    }

    pub(super) fn wait(mut self) -> Result {
        wire::wait_for(|wire| self.outcome(wire))
    }

    /// For a task.
    pub async fn completion(mut self) -> Result {
        let _expectation = Expectation::new();
        poll_fn(|_| self.outcome(&mut wire::lock()).map_or(Poll::Pending, Poll::Ready)).await
    }
}

fn loss(wire: &mut Wire, process: Process) -> Option<Result> {
    let (reason, name) = (wire.loss_of(process)?, Identity::of(process));
    Some(Err(error!(ProcAborted, "the connection to {name} is lost: {reason}")))
}
