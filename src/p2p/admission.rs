//! Checking a frame that has come over a network against the state of the protocol.

use super::header::{Header, Kind};
use super::lane::Protocol;
use super::matching::Envelope;
use crate::transport::Process;

impl Protocol {
    /// Whether a sound peer could have sent this frame now.
    pub fn admits(&mut self, process: Process, header: &Header, payload: usize) -> bool {
        let (peer, message) = (self.peers.get(process), (process, header.value));
        let missing = peer.inflow.as_ref().map(|inflow| inflow.missing());
        let Envelope { source, tag, .. } = header.envelope;
        let opens = missing.is_none() && payload <= header.len();
        let announces = opens && source != Envelope::ANY && tag != Envelope::ANY;
        match header.kind {
            Kind::Eager => announces,
            Kind::Synchronous => announces && payload == header.len(),
            Kind::Offer => announces && payload == 0,
            Kind::Bulk => opens && !peer.accepted.is_empty(),
            Kind::More => missing.is_some_and(|missing| payload <= missing),
            Kind::Accept => self.unaccepted.contains_key(&message),
            Kind::Cancelled | Kind::NotCancelled => self.cancelling.contains_key(&message),
            Kind::Cancel | Kind::Throttle | Kind::Resume => true,
            Kind::Direct | Kind::Unknown => false,
        }
    }
}
