//! How the two ends of a socket set up a queue pair, and learn whether it works.
//!
//! Each sends its card, then whether it has connected, then whether its probe arrived. Active ports
//! need not be on one fabric, so both can still agree to stay with the socket.

use std::io;

use super::pair::Card;
use super::{Channel, Fabric};
use crate::transport::Process;
use crate::transport::pipe::Pipe;

const CONNECTED: usize = Card::BYTES + 1;
const PROBED: usize = CONNECTED + 1;

pub struct Meeting {
    channel: io::Result<Channel>,
    heard: [u8; PROBED],
    hearing: usize,
    said: usize,
}

impl Meeting {
    pub fn new(fabric: io::Result<&Fabric>, peer: Process) -> Self {
        let channel = fabric.and_then(|fabric| fabric.open(peer));
        Self { channel, heard: [0; _], hearing: 0, said: 0 }
    }

    /// Says whether it is over. An error is the socket's.
    pub fn advance(&mut self, socket: &mut impl Pipe) -> io::Result<bool> {
        if self.said == 0 {
            let card = self.channel.as_ref().map(|channel| channel.card).unwrap_or_default();
            self.said += socket.write(&card.to_bytes(), &[])?;
        }
        if self.hearing < PROBED {
            self.hearing += socket.read(&mut self.heard[self.hearing..])?;
        }
        if self.said == Card::BYTES && self.hearing >= Card::BYTES {
            let card = Card::from_bytes(self.heard.first_chunk().unwrap());
            self.step(card.number != 0, |channel| channel.connect(card));
            self.report(socket)?;
        }
        if self.said == CONNECTED && self.hearing >= CONNECTED {
            let mut is_over = true;
            self.step(self.heard[CONNECTED - 1] == 1, |channel| {
                channel.probe();
                channel.is_settled().map(|is_settled| is_over = is_settled)
            });
            if is_over {
                self.report(socket)?;
            }
        }
        let is_over = self.said == PROBED && self.hearing == PROBED;
        self.step(!is_over || self.heard[PROBED - 1] == 1, |_| Ok(()));
        Ok(is_over)
    }

    /// Once it is over.
    pub fn outcome(self) -> io::Result<Channel> {
        self.channel
    }

    fn step(&mut self, peer_is_fine: bool, step: impl FnOnce(&Channel) -> io::Result<()>) {
        let Ok(channel) = &self.channel else { return };
        let outcome = if peer_is_fine {
            step(channel)
        } else {
            Err(io::Error::other("the peer's device has failed"))
        };
        let _ = outcome.map_err(|error| self.channel = Err(error));
    }

    fn report(&mut self, socket: &mut impl Pipe) -> io::Result<()> {
        socket.write(&[self.channel.is_ok().into()], &[]).map(|count| self.said += count)
    }
}
