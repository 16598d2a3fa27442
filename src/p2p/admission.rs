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
            Kind::Eager | Kind::Synchronous => announces,
            Kind::Offer => announces && payload == 0,
            Kind::Bulk => opens && !peer.accepted.is_empty(),
            Kind::More => missing.is_some_and(|missing| payload <= missing),
            Kind::Accept => {
                self.unaccepted.contains_key(&message) || self.half_sent(message).is_some()
            }
            Kind::Cancelled | Kind::NotCancelled => self.cancelling.contains_key(&message),
            Kind::Cancel | Kind::Throttle | Kind::Resume => true,
            Kind::Direct | Kind::Unknown => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::datatype::Buffer;

    const PEER: Process = 1;
    const ROOM: usize = 6;

    /// Mostly frames that could be sound, in any order.
    fn frame() -> impl Strategy<Value = (Header, Vec<u8>)> {
        let field = || prop_oneof![9 => 0..2u32, 1 => Just(Envelope::ANY)];
        let value = prop_oneof![9 => 0..9u64, 1 => 0..1u64 << 56];
        (0..16u8, field(), field(), value, 0..5usize).prop_map(|(kind, source, tag, value, len)| {
            let envelope = Envelope { context: 0, source, tag };
            let mut bytes = Header { envelope, ..Header::control(Kind::Eager, value) }.encode();
            *bytes.last_mut().unwrap() = kind;
            (Header::decode(&bytes), vec![1; len])
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn admitted_frames_do_no_harm(steps in prop::collection::vec((frame(), 0..20u32), 0..300)) {
            let mut protocol = Protocol { eager_limit: 64, ..Protocol::default() };
            let mut memory = [0; 2 * ROOM];
            for ((header, payload), tag) in steps {
                if tag < 2 {
                    // SAFETY: the memory outlives the loop.
                    let buffer = unsafe { Buffer::bytes(memory.as_mut_ptr(), ROOM) };
                    let index = protocol.slots.allocate(None).unwrap().index();
                    protocol.start_receive(index, Envelope { context: 0, source: Envelope::ANY, tag }, buffer);
                }
                if protocol.admits(PEER, &header, payload.len()) {
                    protocol.on_frame(PEER, header, &payload, &mut false);
                }
            }
            prop_assert_eq!(&memory[ROOM..], [0; ROOM]);
        }
    }
}
