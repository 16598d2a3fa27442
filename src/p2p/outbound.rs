//! The sender's half of the protocols.

use super::direct::{may_go_straight, terms};
use super::header::{Header, Kind};
use super::inbound::ENVELOPE_COST;
use super::lane::{Engine, Numbered, Peer, Protocol};
use super::payload::fill;
use super::remote::lendable;
use super::slots::{Index, Slots, Undo};
use crate::datatype::Buffer;
use crate::transport::shm::Endpoint;
use crate::transport::{Part, Process, Transport};

/// How much a sender may send eagerly without looking at what the receiver says.
const ALLOWANCE: usize = 1 << 20;

/// A send, or a `Cancel`, that has frames left to go.
pub struct Outgoing {
    header: Header,
    number: u64,
    /// Both are absent for a `Cancel`.
    send: Option<(Index, Buffer)>,
    sent: usize,
    /// Whether it stays unfinished, once its frames have gone, until `Accept` comes.
    awaits_accept: bool,
}

impl Outgoing {
    fn new(header: Header, number: u64, send: Option<(Index, Buffer)>) -> Self {
        let awaits_accept = matches!(header.kind, Kind::Synchronous | Kind::Offer);
        Self { header, number, send, sent: 0, awaits_accept }
    }

    pub fn request(&self) -> Option<Index> {
        self.send.as_ref().map(|&(index, _)| index)
    }

    pub fn data(&self) -> &Buffer {
        &self.send.as_ref().expect("it is a send").1
    }

    pub fn finish(self, slots: &mut Slots) {
        self.request().inspect(|&index| slots.advance(index));
    }
}

impl Engine {
    /// Sends an eager message if that takes one frame and no waiting, and returns its number.
    #[inline(always)]
    pub fn send_at_once(
        &mut self,
        process: Process,
        header: &Header,
        buffer: &Buffer,
    ) -> Option<u64> {
        let (len, eager_limit) = (header.len(), self.protocol.eager_limit);
        let peer = self.protocol.peers.get(process);
        if len > Endpoint::WHOLE.min(eager_limit) || !peer.outbox.is_empty() {
            return None;
        }
        let allowance = peer.allowance.checked_sub(len + ENVELOPE_COST)?;
        self.transport.send(
            process,
            &header.encode(),
            Part::whole(len),
            #[inline(always)]
            |payload| fill(payload, buffer, 0),
        )?;
        peer.allowance = allowance;
        peer.announced_to += 1;
        Some(peer.announced_to)
    }

    /// Starts the request at `index` on a message of kind `Eager` or `Synchronous`.
    #[inline(always)]
    pub fn start_send(&mut self, index: Index, peer: Process, header: Header, buffer: &Buffer) {
        if header.kind == Kind::Eager
            && let Some(number) = self.send_at_once(peer, &header, buffer)
        {
            let undo = Undo::Announced { peer, envelope: header.envelope, number };
            self.protocol.slots.activate(index, 0).undo = undo;
        } else {
            self.queue_send(index, peer, header, buffer.clone());
        }
    }

    #[inline(never)]
    fn queue_send(&mut self, index: Index, peer: Process, mut header: Header, mut buffer: Buffer) {
        buffer.begin_pass(header.len());
        if may_go_straight(&buffer, header.len(), peer) {
            // The later rank of an exchange has used a shared GPU last. By copying first it also
            // finishes first, and its next kernel needs no switch.
            self.drain_all();
            header.kind = Kind::Offer;
        } else if header.len() > self.protocol.eager_limit {
            header.kind = Kind::Offer;
        } else {
            self.spend_allowance(peer, header.len() + ENVELOPE_COST);
        }
        let state = self.protocol.backlogged(peer);
        state.announced_to += 1;
        let (envelope, number) = (header.envelope, state.announced_to);
        state.outbox.push_back(Outgoing::new(header, number, Some((index, buffer))));
        self.protocol.slots.activate(index, 1).undo = Undo::Announced { peer, envelope, number };
        self.flush_to(peer);
    }

    /// When the allowance is spent, looks for a `Throttle`, and renews it if none has come.
    fn spend_allowance(&mut self, process: Process, cost: usize) {
        let peer = self.protocol.peers.get(process);
        if let Some(left) = peer.allowance.checked_sub(cost) {
            peer.allowance = left;
            return;
        }
        if peer.announced_to > 0 {
            self.drain_all();
        }
        let peer = self.protocol.peers.get(process);
        peer.allowance = if peer.throttles_us { 0 } else { ALLOWANCE };
    }

    /// Sends what there is room for, and says whether anything went.
    #[inline(always)]
    pub fn flush(&mut self) -> bool {
        !self.protocol.backlog.is_empty() && self.flush_backlog()
    }

    #[inline(never)]
    fn flush_backlog(&mut self) -> bool {
        let is_copying = !self.protocol.copying.is_empty();
        if is_copying {
            self.protocol.follow_copies();
        }
        let mut backlog = std::mem::take(&mut self.protocol.backlog);
        let mut moved = is_copying;
        backlog.retain(|&process| {
            moved |= self.flush_to(process);
            let peer = self.protocol.peers.get(process);
            peer.in_backlog = is_copying || !(peer.answers.is_empty() && peer.outbox.is_empty());
            peer.in_backlog
        });
        self.protocol.backlog = backlog;
        moved
    }

    fn flush_to(&mut self, process: Process) -> bool {
        let Self { transport, protocol: Protocol { peers, slots, unaccepted, .. } } = self;
        let peer = peers.get(process);
        let mut moved = false;
        while let Some((answer, data)) = peer.answers.front() {
            let write = |payload: &mut [u8]| payload.copy_from_slice(data);
            if transport.send(process, &answer.encode(), Part::whole(data.len()), write).is_none() {
                return moved;
            }
            peer.answers.pop_front();
            moved = true;
        }
        // Stopping now and then lets a rank that also receives keep its peer busy.
        let mut budget = ALLOWANCE / 4;
        while let Some(Outgoing { header, send, sent, awaits_accept, .. }) = peer.outbox.front_mut()
            && budget > 0
        {
            if peer.throttles_us && header.kind.announces() {
                (header.kind, *awaits_accept) = (Kind::Offer, true);
            }
            let (kind, total) = (header.kind, header.len());
            let start = send.as_ref().and_then(|(_, data)| data.contiguous());
            let part = match kind.carries_data() {
                true => Part { bytes: *sent..total, address: start.map_or(0, <*mut u8>::addr) },
                false => Part::whole(0),
            };
            let write =
                |payload: &mut [u8]| send.iter().for_each(|(_, data)| fill(payload, data, *sent));
            let data =
                send.as_ref().filter(|_| !part.bytes.is_empty() && !transport.is_near(process));
            let taken = match (data.and_then(|(_, data)| lendable(data)), &mut transport.far) {
                _ if kind == Kind::Offer => {
                    let terms = terms(&send.as_ref().expect("it is a send").1, process);
                    let write = |payload: &mut [u8]| payload.copy_from_slice(&terms);
                    transport
                        .send(process, &header.encode(), Part::whole(terms.len()), write)
                        .map(|_| 0)
                }
                (Some(bytes), Some(far)) => far.lend(process, &header.encode(), &bytes[*sent..]),
                _ => transport.send(process, &header.encode(), part, write),
            };
            let Some(len) = taken else { break };
            (moved, *sent, budget) = (true, *sent + len, budget.saturating_sub(len));
            if kind.carries_data() && *sent < total {
                header.kind = Kind::More;
                continue;
            }
            let outgoing = peer.outbox.pop_front().unwrap();
            if outgoing.awaits_accept {
                unaccepted.insert((process, outgoing.number), outgoing);
            } else {
                outgoing.finish(slots);
            }
        }
        moved
    }
}

impl Protocol {
    /// The peer, marked as having frames to send.
    pub fn backlogged(&mut self, process: Process) -> &mut Peer {
        let peer = self.peers.get(process);
        if !std::mem::replace(&mut peer.in_backlog, true) {
            self.backlog.push(process);
        }
        peer
    }

    pub fn answer(&mut self, peer: Process, kind: Kind, number: u64) {
        self.backlogged(peer).answers.push_back((Header::control(kind, number), Box::default()));
    }

    /// The synchronous send of that number, if only some of its data has gone.
    pub fn half_sent(&mut self, (peer, number): Numbered) -> Option<&mut Outgoing> {
        let next = self.peers.get(peer).outbox.front_mut()?;
        (next.number == number && next.awaits_accept && next.header.kind == Kind::More)
            .then_some(next)
    }

    pub fn on_accept(&mut self, message: Numbered) {
        let Some(mut outgoing) = self.unaccepted.remove(&message) else {
            self.half_sent(message).expect("only our sends are accepted").awaits_accept = false;
            return;
        };
        if outgoing.header.kind != Kind::Offer {
            return outgoing.finish(&mut self.slots);
        }
        (outgoing.header.kind, outgoing.awaits_accept) = (Kind::Bulk, false);
        self.backlogged(message.0).outbox.push_back(outgoing);
    }

    pub fn cancel(&mut self, index: Index) {
        let slot = self.slots.at(index);
        match std::mem::take(&mut slot.undo) {
            Undo::Nothing => {}
            Undo::Posted(envelope) => {
                slot.status.cancelled = true;
                self.withdraw(index, envelope);
                self.slots.advance(index);
            }
            Undo::Announced { peer, envelope, number } => {
                slot.outstanding += 1;
                self.cancelling.insert((peer, number), index);
                // It goes behind the message's data, so the receiver has all of that by then.
                let header = Header { envelope, ..Header::control(Kind::Cancel, number) };
                self.backlogged(peer).outbox.push_back(Outgoing::new(header, number, None));
            }
        }
    }

    pub fn on_cancel_answer(&mut self, message: Numbered, cancelled: bool) {
        let index = self.cancelling.remove(&message).expect("only our cancels are answered");
        self.slots.at(index).status.cancelled = cancelled;
        if cancelled && let Some(outgoing) = self.unaccepted.remove(&message) {
            outgoing.finish(&mut self.slots);
        }
        self.slots.advance(index);
    }
}
