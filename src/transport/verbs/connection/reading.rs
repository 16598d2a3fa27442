//! The reader's half of a connection.

use std::collections::VecDeque;
use std::{io, slice};

use super::{Connection, Pending, slot_in};
use crate::transport::verbs::bindings::IBV_ACCESS_LOCAL_WRITE;
use crate::transport::verbs::device::Registration;
use crate::transport::verbs::packet::{self, HEAD, Head, Kind, WINDOW};
use crate::transport::verbs::pair::{Remote, Request};
use crate::transport::verbs::queues::Queues;

/// A numbered packet, in a receive buffer or else in the ring.
#[derive(Clone, Copy)]
pub struct Packet {
    pub head: Head,
    pub buffer: Option<usize>,
    pub start: *mut u8,
}

#[derive(Default)]
pub enum Fetching {
    #[default]
    Idle,
    Into(Registration),
    Done(usize),
}

#[derive(Default)]
pub struct Reader {
    /// The number of the next packet, and the last that the sender has been told.
    pub next: u32,
    pub reported: u32,
    /// How much of the next packet has been read.
    pub offset: usize,
    pub arrived: VecDeque<Packet>,
    pub fetching: Fetching,
    pub dozes: bool,
}

impl Connection {
    fn next_packet(&self) -> Option<Packet> {
        let next = self.reader.next;
        self.reader.arrived.front().copied().filter(|packet| packet.head.number == next).or_else(
            || {
                let start = slot_in(self.pair.card.ring?, next) as *mut u8;
                // SAFETY: the ring is ours.
                unsafe { packet::sealed(start, next) }.map(|head| Packet {
                    head,
                    buffer: None,
                    start,
                })
            },
        )
    }

    fn finish_packet(&mut self, queues: &mut Queues, packet: Packet) {
        match packet.buffer {
            Some(buffer) => {
                self.reader.arrived.pop_front();
                self.check(queues.receive_in(buffer));
            }
            // SAFETY: the slot is ours until we give credit. Numbers come round, so it is unsealed.
            None => unsafe { packet.start.write_bytes(0, HEAD) },
        }
        let Reader { next, reported, offset, .. } = &mut self.reader;
        (*next, *offset) = (next.wrapping_add(1), 0);
        if next.wrapping_sub(*reported) >= WINDOW / 2 {
            *reported = *next;
            self.notify(queues, Kind::Credit);
        }
    }

    pub fn is_readable(&self) -> bool {
        let is_fetching = matches!(self.reader.fetching, Fetching::Into(_));
        self.failure.is_some() || (!is_fetching && self.next_packet().is_some())
    }

    /// As [`Pipe::read`](crate::transport::pipe::Pipe::read). A loan is taken up only if `into` is lent.
    pub fn read(
        &mut self,
        queues: &mut Queues,
        into: &mut [u8],
        is_lent: bool,
    ) -> io::Result<usize> {
        let mut filled = 0;
        while filled < into.len()
            && let Some(packet) = self.next_packet()
        {
            // SAFETY: the packet is whole, and stays until it is finished.
            let payload = unsafe { slice::from_raw_parts(packet.start.add(HEAD), packet.head.len) };
            if packet.head.kind == Kind::Loan {
                let place = is_lent.then_some(&mut *into);
                match if filled == 0 { self.fetch(queues, payload, place) } else { None } {
                    Some(count) => filled = count,
                    None => break,
                }
            } else {
                let unread = &payload[self.reader.offset..];
                let count = unread.len().min(into.len() - filled);
                into[filled..][..count].copy_from_slice(&unread[..count]);
                (filled, self.reader.offset) = (filled + count, self.reader.offset + count);
                if count < unread.len() {
                    break;
                }
            }
            self.finish_packet(queues, packet);
        }
        if filled == 0 { self.health().map(|()| 0) } else { Ok(filled) }
    }

    /// Once the loan is dealt with, gives how many bytes it has put at `place`.
    fn fetch(
        &mut self,
        queues: &mut Queues,
        terms: &[u8],
        place: Option<&mut [u8]>,
    ) -> Option<usize> {
        match self.reader.fetching {
            Fetching::Idle if self.can_post(queues) => {}
            Fetching::Idle | Fetching::Into(_) => return None,
            Fetching::Done(len) => {
                self.reader.fetching = Fetching::Idle;
                return Some(len);
            }
        }
        let accept = || {
            let [address, key, len] = *terms.as_chunks().0.first_chunk()?;
            let [address, key, len] = [address, key, len].map(u64::from_le_bytes);
            let place =
                place.filter(|_| queues.device.scarce_memory.is_none())?.get_mut(..len as usize)?;
            let place = queues.device.register(place, IBV_ACCESS_LOCAL_WRITE).ok()?;
            Some((Remote { address, key: key as u32 }, place))
        };
        let Some((loan, place)) = accept() else {
            self.notify(queues, Kind::Declined);
            return Some(0);
        };
        // SAFETY: the place is lent to us until it is filled, and registered as long.
        unsafe {
            self.request(queues, Request::Read(loan), place.part(0, place.len()), Pending::Fetched)
        };
        self.reader.fetching = Fetching::Into(place);
        None
    }
}
