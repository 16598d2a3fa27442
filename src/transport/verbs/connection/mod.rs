//! One stream of bytes each way over a queue pair.
//!
//! Small packets are written into the reader's ring, others are sent to its receive queue, and long
//! runs of bytes are lent to be read in place. Numbers put the three in one order.

mod reading;
mod writing;

use std::collections::VecDeque;
use std::ffi::CStr;
use std::{io, slice};

use self::reading::{Fetching, Packet, Reader};
use self::writing::{Lending, Sender};
use super::bindings::*;
use super::packet::{self, BUFFER, HEAD, Head, Kind, SLOT, WINDOW};
use super::pair::{Card, Pair, Remote, Request};
use super::queues::{OUTGOING, Queues};
use crate::transport::Process;
use crate::transport::pipe::GARBLED;

/// What a request's completion means.
enum Pending {
    Nothing,
    FreeBuffer(usize),
    Fetched,
}

#[derive(Default, PartialEq)]
enum Probe {
    /// The peer may not have connected yet.
    #[default]
    Unsent,
    Sent,
    Arrived,
}

pub struct Connection {
    /// It comes first, so that the device has stopped before any memory is let go.
    pair: Pair,
    pub peer: Process,
    peer_card: Card,
    probe: Probe,
    pending: VecDeque<Pending>,
    /// Unnumbered packets that have had no room yet.
    notices: VecDeque<Kind>,
    sender: Sender,
    reader: Reader,
    failure: Option<io::Error>,
}

impl Connection {
    pub fn new(pair: Pair, peer: Process) -> Self {
        let (peer_card, probe, pending, notices, sender, reader, failure) = Default::default();
        Self { pair, peer, peer_card, probe, pending, notices, sender, reader, failure }
    }

    pub fn connect(&mut self, peer: Card) -> io::Result<()> {
        self.peer_card = peer;
        self.pair.connect(&peer)
    }

    pub fn probe(&mut self, queues: &mut Queues) {
        if self.probe == Probe::Unsent {
            self.probe = Probe::Sent;
            self.notify(queues, Kind::Nudge);
        }
    }

    pub fn health(&self) -> io::Result<()> {
        self.failure.as_ref().map_or(Ok(()), |it| Err(io::Error::new(it.kind(), it.to_string())))
    }

    /// Gives back what it holds of the lane's.
    pub fn close(self, queues: &mut Queues) {
        drop(self.pair);
        for pending in self.pending {
            queues.room += 1;
            if let Pending::FreeBuffer(buffer) = pending {
                queues.free.push(buffer);
            }
        }
        let buffers = self.reader.arrived.iter().filter_map(|packet| packet.buffer);
        buffers.for_each(|buffer| _ = queues.receive_in(buffer));
    }

    pub fn fail(&mut self, error: io::Error) {
        self.failure.get_or_insert(error);
    }

    fn check(&mut self, outcome: io::Result<()>) {
        let _ = outcome.map_err(|error| self.fail(error));
    }

    /// Whether the peer's device has acknowledged everything.
    pub fn is_settled(&self) -> bool {
        self.pending.is_empty() && self.notices.is_empty()
    }

    /// Whether it needs looking at, even if no completion comes.
    pub fn is_busy(&self) -> bool {
        self.pair.card.ring.is_some() || self.sender.wants_room || !self.notices.is_empty()
    }

    pub fn complete(&mut self, queues: &mut Queues, completion: &ibv_wc) {
        let &ibv_wc { wr_id, status, byte_len, .. } = completion;
        if status != IBV_WC_SUCCESS {
            // SAFETY: every status has a name that lasts.
            let status = unsafe { CStr::from_ptr(queues.device.verbs.ibv_wc_status_str(status)) };
            self.fail(io::Error::other(format!(
                "{} says: {}",
                queues.device,
                status.to_string_lossy()
            )));
        }
        if wr_id != OUTGOING {
            let len = if status == IBV_WC_SUCCESS { byte_len as usize } else { 0 };
            return self.receive(queues, wr_id as usize, len);
        }
        let Some(pending) = self.pending.pop_front() else { return };
        queues.room += 1;
        match (pending, &self.reader.fetching) {
            (Pending::FreeBuffer(buffer), _) => queues.free.push(buffer),
            (Pending::Fetched, Fetching::Into(place)) if status == IBV_WC_SUCCESS => {
                self.reader.fetching = Fetching::Done(place.len());
                self.notify(queues, Kind::Repaid);
            }
            _ => {}
        }
    }

    fn receive(&mut self, queues: &mut Queues, buffer: usize, len: usize) {
        let start = queues.buffer(buffer);
        // SAFETY: the device has written that much of the buffer.
        let head = Head::read(unsafe { slice::from_raw_parts(start, len) });
        let Sender { next, credited, lending, reader_dozes, .. } = &mut self.sender;
        match (head, &*lending) {
            (Some(head @ Head { kind: Kind::Bytes | Kind::Loan, .. }), _) => {
                self.reader.dozes = false;
                return self.reader.arrived.push_back(Packet { head, buffer: Some(buffer), start });
            }
            (Some(Head { kind: Kind::Credit, number, .. }), _) => *credited = number,
            (Some(Head { kind: Kind::Doze, number, .. }), _) => {
                (*credited, *reader_dozes) = (number, true);
                if number != *next {
                    self.notify(queues, Kind::Nudge);
                }
            }
            (Some(Head { kind: Kind::Repaid, .. }), Lending::Out(loan)) => {
                *lending = Lending::Repaid(loan.len())
            }
            (Some(Head { kind: Kind::Declined, .. }), Lending::Out(loan)) => {
                *lending = Lending::Declined(loan.len())
            }
            (Some(Head { kind: Kind::Nudge, .. }), _) => {}
            _ => self.fail(io::Error::other(GARBLED)),
        }
        self.check(queues.receive_in(buffer));
    }

    fn can_post(&self, queues: &Queues) -> bool {
        let has_room = self.pending.len() < self.pair.depth && queues.room > 0;
        has_room && !queues.free.is_empty() && self.failure.is_none()
    }

    /// Needs [`Self::can_post`].
    fn post(&mut self, queues: &mut Queues, kind: Kind, number: u32, payload: [&[u8]; 2]) {
        let head = Head { kind, number, len: payload[0].len() + payload[1].len() };
        let buffer = *queues.free.last().expect("there is room");
        // SAFETY: a free buffer is ours, and no packet is longer.
        let packet = unsafe { slice::from_raw_parts_mut(queues.buffer(buffer), head.extent()) };
        head.write(packet);
        let (first, second) = packet[HEAD..][..head.len].split_at_mut(payload[0].len());
        first.copy_from_slice(payload[0]);
        second.copy_from_slice(payload[1]);
        let is_numbered = matches!(kind, Kind::Bytes | Kind::Loan);
        let must_wake = is_numbered && std::mem::take(&mut self.sender.reader_dozes);
        let request = match self.peer_card.ring {
            Some(ring) if is_numbered && !must_wake && packet.len() <= SLOT => {
                packet::seal(packet);
                Request::Write(Remote { address: slot_in(ring, number), ..ring })
            }
            _ => Request::Send,
        };
        let keeps_buffer = packet.len() > self.pair.inline;
        let pending = if keeps_buffer {
            Pending::FreeBuffer(queues.free.pop().unwrap())
        } else {
            Pending::Nothing
        };
        let memory = queues.buffers.part(buffer * BUFFER, packet.len());
        // SAFETY: the buffer is registered, and not free again until the device is done with it.
        unsafe { self.request(queues, request, memory, pending) };
    }

    /// # Safety
    /// As for [`Pair::post`].
    unsafe fn request(
        &mut self,
        queues: &mut Queues,
        request: Request,
        memory: ibv_sge,
        pending: Pending,
    ) {
        queues.room -= 1;
        self.pending.push_back(pending);
        // SAFETY: passed on from the caller.
        self.check(unsafe { self.pair.post(queues, request, memory) });
    }

    fn notify(&mut self, queues: &mut Queues, kind: Kind) {
        self.notices.push_back(kind);
        self.send_notices(queues);
    }

    pub fn send_notices(&mut self, queues: &mut Queues) {
        while !self.notices.is_empty() && self.can_post(queues) {
            let kind = self.notices.pop_front().unwrap();
            self.post(queues, kind, self.reader.next, [&[]; 2]);
        }
    }

    pub fn prepare_to_sleep(&mut self, queues: &mut Queues) {
        let is_connected = self.probe != Probe::Unsent;
        if is_connected
            && self.pair.card.ring.is_some()
            && !std::mem::replace(&mut self.reader.dozes, true)
        {
            self.notify(queues, Kind::Doze);
        }
    }
}

fn slot_in(ring: Remote, number: u32) -> u64 {
    ring.address + u64::from(number % WINDOW) * SLOT as u64
}
