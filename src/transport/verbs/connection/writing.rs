//! The sender's half of a connection.

use super::{Connection, Probe};
use crate::transport::verbs::bindings::IBV_ACCESS_REMOTE_READ;
use crate::transport::verbs::device::Registration;
use crate::transport::verbs::packet::{BUFFER, HEAD, Kind, WINDOW};
use crate::transport::verbs::queues::Queues;

/// Registering less than this takes longer than copying it.
const SHORTEST_LOAN: usize = 256 << 10;

#[derive(Default)]
pub enum Lending {
    #[default]
    Idle,
    Out(Registration),
    Repaid(usize),
    /// So many bytes must be copied.
    Declined(usize),
}

#[derive(Default)]
pub struct Sender {
    /// The number of the next packet, and that of the first which may be unread.
    pub next: u32,
    pub credited: u32,
    pub lending: Lending,
    /// Whether the last write was cut short.
    pub wants_room: bool,
    pub reader_dozes: bool,
}

impl Connection {
    fn can_send(&self, queues: &Queues) -> bool {
        let Sender { next, credited, .. } = self.sender;
        // Packets that wait for an absent reader must leave a buffer for other peers' notices.
        next.wrapping_sub(credited) < WINDOW && self.can_post(queues) && queues.free.len() > 1
    }

    fn send(&mut self, queues: &mut Queues, kind: Kind, payload: [&[u8]; 2]) {
        self.post(queues, kind, self.sender.next, payload);
        self.sender.next = self.sender.next.wrapping_add(1);
    }

    /// Says so once, when a write that was cut short can go on, or the probe has arrived.
    pub fn has_new_room(&mut self, queues: &Queues) -> bool {
        let has_room = match self.sender.lending {
            Lending::Out(_) => false,
            Lending::Repaid(_) => true,
            Lending::Idle | Lending::Declined(_) => self.can_send(queues),
        };
        if self.probe == Probe::Sent && self.is_settled() {
            self.probe = Probe::Arrived;
            return true;
        }
        has_room && std::mem::take(&mut self.sender.wants_room)
    }

    /// As [`Pipe::write`](crate::transport::pipe::Pipe::write).
    pub fn write(&mut self, queues: &mut Queues, bytes: &[u8], lent: &[u8]) -> usize {
        let longest = self.peer_card.longest.min(self.pair.card.longest) as usize;
        let may_lend = queues.device.scarce_memory.is_none()
            && (SHORTEST_LOAN..=longest).contains(&lent.len());
        let taken = match std::mem::take(&mut self.sender.lending) {
            Lending::Idle if may_lend => {
                let taken = self.copy(queues, [bytes, &[]]);
                if taken == bytes.len() && self.can_send(queues) {
                    self.lend(queues, lent);
                }
                taken
            }
            Lending::Idle => self.copy(queues, [bytes, lent]),
            Lending::Repaid(len) => len,
            Lending::Declined(len) => {
                let taken = self.copy(queues, [bytes, lent]);
                if taken < len {
                    self.sender.lending = Lending::Declined(len - taken);
                }
                taken
            }
            out @ Lending::Out(_) => {
                self.sender.lending = out;
                0
            }
        };
        self.sender.wants_room = taken < bytes.len() + lent.len();
        taken
    }

    fn copy(&mut self, queues: &mut Queues, [mut first, mut second]: [&[u8]; 2]) -> usize {
        let mut taken = 0;
        while !(first.is_empty() && second.is_empty()) && self.can_send(queues) {
            let front = first.split_off(..first.len().min(BUFFER - HEAD)).unwrap();
            let back = second.split_off(..second.len().min(BUFFER - HEAD - front.len())).unwrap();
            self.send(queues, Kind::Bytes, [front, back]);
            taken += front.len() + back.len();
        }
        taken
    }

    fn lend(&mut self, queues: &mut Queues, bytes: &[u8]) {
        self.sender.lending = match queues.device.register(bytes, IBV_ACCESS_REMOTE_READ) {
            Err(_) => Lending::Declined(bytes.len()),
            Ok(loan) => {
                let terms = [loan.address(), loan.remote_key().into(), loan.len() as u64];
                self.send(queues, Kind::Loan, [terms.map(u64::to_le_bytes).as_flattened(), &[]]);
                Lending::Out(loan)
            }
        };
    }
}
