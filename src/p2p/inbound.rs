//! The receiver's half of the protocols.

use smallvec::SmallVec;

use super::Status;
use super::header::{Header, Kind};
use super::lane::{Engine, Protocol};
use super::matching::{Envelope, Enveloped};
use super::slots::Index;
use crate::datatype::Buffer;
use crate::transport::{HeaderBytes, Process, Transport};

/// What an unexpected message costs besides its data.
pub const ENVELOPE_COST: usize = size_of::<Arrival>();

/// How much to take from one peer before others get a turn, and what a frame counts for.
const BYTES_PER_TURN: usize = 256 << 10;
const FRAME_COST: usize = 1 << 10;

pub struct Posted {
    envelope: Envelope,
    pub index: Index,
}

/// A message that came before its receive.
pub struct Arrival {
    header: Header,
    peer: Process,
    number: u64,
    data: SmallVec<[u8; 16]>,
}

/// A message with data is queued only once it is whole; until then, each frame tries to match it.
pub enum Inflow {
    Matched { index: Index, received: usize, total: usize },
    Unmatched(Arrival),
}

impl Inflow {
    /// The bytes that have yet to come.
    pub fn missing(&self) -> usize {
        match self {
            Self::Matched { received, total, .. } => total - received,
            Self::Unmatched(arrival) => arrival.header.len() - arrival.data.len(),
        }
    }
}

impl Enveloped for Posted {
    #[inline(always)]
    fn envelope(&self) -> Envelope {
        self.envelope
    }
}

impl Enveloped for Arrival {
    #[inline(always)]
    fn envelope(&self) -> Envelope {
        self.header.envelope
    }
}

impl Arrival {
    pub fn status(&self) -> Status {
        self.header.status()
    }

    fn cost(&self) -> usize {
        ENVELOPE_COST + self.data.len()
    }
}

impl Engine {
    /// Takes frames from every peer, and says whether there were any.
    #[inline(always)]
    pub fn drain_all(&mut self) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(peer) = self.transport.near.sender(index) {
            let near = &mut self.transport.near;
            moved |= near.peek(peer).is_some() && self.protocol.drain(near, peer);
            index += 1;
        }
        moved | (self.transport.far.is_some() && self.drain_remote())
    }

    /// Receives the oldest unexpected message that `wanted` accepts. `Err` means that there is one,
    /// but it needs a request.
    #[inline(never)]
    pub fn receive_arrived(
        &mut self,
        wanted: Envelope,
        buffer: &Buffer,
        is_welcome: impl Fn(&Status) -> bool,
    ) -> Option<Result<Status, ()>> {
        let position = self.protocol.unexpected.find_message(wanted)?;
        let Arrival { header, data, .. } = self.protocol.unexpected.get(position);
        if header.kind != Kind::Eager || !buffer.takes(data.len()) || !is_welcome(&header.status())
        {
            return Some(Err(()));
        }
        buffer.unpack(0, data);
        let status = self.protocol.take_unexpected(position).status();
        self.flush();
        Some(Ok(status))
    }

    /// Receives `peer`'s next frame if it is a whole message that `wanted` accepts. No earlier
    /// receive or message may be in the way.
    #[inline(always)]
    pub fn receive_next(
        &mut self,
        peer: Process,
        wanted: Envelope,
        buffer: &Buffer,
        is_welcome: impl Fn(&Status) -> bool,
    ) -> Option<Status> {
        let (header, payload) = self.transport.peek(peer)?;
        let header = Header::of_whole_message(header, payload)?;
        if !(wanted.accepts(header.envelope)
            && buffer.takes(payload.len())
            && is_welcome(&header.status()))
        {
            return None;
        }
        buffer.unpack(0, payload);
        self.transport.consume(peer);
        self.protocol.peers.get(peer).announced_from += 1;
        Some(header.status())
    }
}

impl Protocol {
    #[inline(never)]
    pub fn drain<T: Transport>(&mut self, transport: &mut T, peer: Process) -> bool {
        let (mut budget, mut delivered) = (BYTES_PER_TURN, false);
        while budget > 0
            && let Some((header, payload)) = transport.peek(peer)
        {
            if !T::IS_TRUSTED && !self.admits(peer, &Header::decode(header), payload.len()) {
                transport.reject(peer);
                return true;
            }
            // The same step twice, so that the compiler knows the commonest case.
            let is_taken = match Header::of_whole_message(header, payload) {
                Some(header) => self.on_frame(peer, header, payload, &mut delivered),
                None => self.on_any_frame(peer, header, payload, &mut delivered),
            };
            if !is_taken {
                break;
            }
            budget = budget.saturating_sub(payload.len() + FRAME_COST);
            transport.consume(peer);
        }
        budget < BYTES_PER_TURN
    }

    /// Says whether it took the frame. Once data has been `delivered` it leaves an unexpected
    /// message: the caller may well post that one's receive next, which would save a copy.
    #[inline(always)]
    pub fn on_frame(
        &mut self,
        peer: Process,
        header: Header,
        payload: &[u8],
        delivered: &mut bool,
    ) -> bool {
        if !header.kind.announces() {
            *delivered |= header.kind.carries_data();
            self.on_other_frame(peer, header, payload);
            return true;
        }
        let receive = self.take_posted(header.envelope);
        if receive.is_none() && *delivered {
            return false;
        }
        let announced = &mut self.peers.get(peer).announced_from;
        *announced += 1;
        let number = *announced;
        match receive {
            Some(index) => self.deliver(index, peer, number, &header, payload),
            None => {
                let room = if header.kind == Kind::Offer { 0 } else { header.len() };
                let data = SmallVec::with_capacity(room.min(self.eager_limit));
                self.keep(Arrival { header, peer, number, data }, payload);
            }
        }
        *delivered |= receive.is_some();
        true
    }

    #[inline(never)]
    fn on_any_frame(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        payload: &[u8],
        delivered: &mut bool,
    ) -> bool {
        self.on_frame(peer, Header::decode(header), payload, delivered)
    }

    #[inline(always)]
    pub fn start_receive(&mut self, index: Index, wanted: Envelope, buffer: Buffer) {
        self.slots.at(index).await_message(wanted, buffer);
        match self.unexpected.find_message(wanted) {
            None => self.posted.push(Posted { envelope: wanted, index }),
            Some(position) => {
                let arrival = self.take_unexpected(position);
                self.deliver_arrival(index, &arrival);
            }
        }
    }

    /// Takes the posted receive at `index` out of matching.
    pub fn withdraw(&mut self, index: Index, envelope: Envelope) {
        let position = self.posted.find_exact(envelope, |posted| posted.index == index);
        self.posted.remove(position.expect("a posted receive is in the queue"));
    }

    #[inline(always)]
    fn take_posted(&mut self, message: Envelope) -> Option<Index> {
        self.posted.find_receive(message).map(|position| self.posted.remove(position).index)
    }

    #[inline(always)]
    pub fn take_unexpected(&mut self, position: usize) -> Arrival {
        let arrival = self.unexpected.remove(position);
        self.unexpected_bytes -= arrival.cost();
        if !self.throttled.is_empty() && self.unexpected_bytes <= self.unexpected_limit / 2 {
            self.resume_senders();
        }
        arrival
    }

    #[cold]
    fn resume_senders(&mut self) {
        while let Some(peer) = self.throttled.pop() {
            self.peers.get(peer).is_throttled = false;
            self.answer(peer, Kind::Resume, 0);
        }
    }

    /// Gives the receive at `index`, which has its buffer, a message that came earlier.
    pub fn deliver_arrival(&mut self, index: Index, arrival: &Arrival) {
        self.deliver(index, arrival.peer, arrival.number, &arrival.header, &arrival.data);
    }

    #[inline(always)]
    fn deliver(&mut self, index: Index, peer: Process, number: u64, header: &Header, data: &[u8]) {
        let slot = self.slots.at(index);
        if header.kind == Kind::Eager && data.len() == header.len() {
            slot.receive_whole(header.status(), data);
            if slot.advance() {
                self.slots.depart(index);
            }
            return;
        }
        slot.matched(header.status());
        match header.kind {
            Kind::Eager => {}
            Kind::Offer => return self.answer_offer((peer, number), index, data),
            _ => self.answer(peer, Kind::Accept, number),
        }
        self.store(peer, index, 0, header.len(), data);
    }

    #[inline(always)]
    fn store(&mut self, peer: Process, index: Index, offset: usize, total: usize, data: &[u8]) {
        self.slots.at(index).store(offset, data);
        match offset + data.len() {
            received if received == total => self.slots.advance(index),
            received => {
                self.peers.get(peer).inflow = Some(Inflow::Matched { index, received, total })
            }
        }
    }

    #[inline(never)]
    fn keep(&mut self, mut arrival: Arrival, payload: &[u8]) {
        let peer = arrival.peer;
        arrival.data.extend_from_slice(payload);
        if arrival.header.kind != Kind::Offer && arrival.data.len() < arrival.header.len() {
            self.peers.get(peer).inflow = Some(Inflow::Unmatched(arrival));
            return;
        }
        self.unexpected_bytes += arrival.cost();
        self.unexpected.push(arrival);
        if self.unexpected_bytes > self.unexpected_limit
            && !std::mem::replace(&mut self.peers.get(peer).is_throttled, true)
        {
            self.throttled.push(peer);
            self.answer(peer, Kind::Throttle, 0);
        }
    }

    #[inline(never)]
    fn on_other_frame(&mut self, process: Process, header: Header, payload: &[u8]) {
        let (peer, message) = (self.peers.get(process), (process, header.value));
        match header.kind {
            Kind::Bulk => {
                let index = peer.accepted.pop_front().expect("bulk data follows an accepted offer");
                self.store(process, index, 0, header.len(), payload);
            }
            Kind::More => match peer.inflow.take().expect("more data follows a first frame") {
                Inflow::Matched { index, received, total } => {
                    self.store(process, index, received, total, payload)
                }
                Inflow::Unmatched(arrival) => match self.take_posted(arrival.envelope()) {
                    None => self.keep(arrival, payload),
                    Some(index) => {
                        self.deliver_arrival(index, &arrival);
                        self.on_other_frame(process, header, payload);
                    }
                },
            },
            Kind::Accept => self.on_accept(message),
            Kind::Direct => self.on_note(message, &header, payload),
            Kind::Cancel => {
                let meant = |arrival: &Arrival| (arrival.peer, arrival.number) == message;
                let position = self.unexpected.find_exact(header.envelope, meant);
                let dropped = position.map(|position| self.take_unexpected(position));
                self.answer(
                    process,
                    dropped.map_or(Kind::NotCancelled, |_| Kind::Cancelled),
                    header.value,
                );
            }
            Kind::Cancelled | Kind::NotCancelled => {
                self.on_cancel_answer(message, header.kind == Kind::Cancelled)
            }
            Kind::Throttle => (peer.throttles_us, peer.allowance) = (true, 0),
            Kind::Resume => peer.throttles_us = false,
            Kind::Eager | Kind::Synchronous | Kind::Offer | Kind::Unknown => {
                unreachable!("these announce a message, or are not admitted")
            }
        }
    }
}
