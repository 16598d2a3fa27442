//! Peers that share no memory with us.

use std::time::Duration;

use rustix::event::epoll::EventFlags;

use super::header::{Header, Kind};
use super::inbound::Inflow;
use super::lane::{Engine, Lane, node};
use super::{poll_once, wait_until};
use crate::datatype::Buffer;
use crate::group::Group;
use crate::transport::shm::Endpoint;
use crate::transport::socket::{self, Sockets, is_listening};
use crate::transport::{LANES, Process, Transport, is_foreign};

/// No descriptor tells when a peer's host has acknowledged our last bytes.
const SETTLING_PAUSE: Duration = Duration::from_micros(500);

impl Lane {
    /// Says whether any of `peers` is on another node, and prepares this lane for that.
    pub(super) fn reaches_out(&self, index: usize, peers: &Group) -> bool {
        let reaches_out = is_listening() && peers.processes().any(|peer| !node().holds(peer));
        if reaches_out {
            let far = &mut self.engine.lock().transport.far;
            let far = far.get_or_insert_with(|| Box::new(Sockets::new(index)));
            far.sequel = Header::control(Kind::More, 0).encode();
        }
        reaches_out
    }
}

fn connected_lanes() -> impl Iterator<Item = &'static Lane> {
    (0..if is_listening() { LANES } else { 0 }).filter_map(Lane::opened)
}

/// Says whether `action` holds of every lane's sockets.
fn all_sockets(mut action: impl FnMut(&mut Sockets) -> bool) -> bool {
    connected_lanes()
        .all(|lane| lane.engine.lock().transport.far.as_deref_mut().is_none_or(&mut action))
}

pub(super) fn prepare_to_sleep() {
    all_sockets(|far| {
        socket::wake_when(far.prepare_to_sleep(), EventFlags::IN);
        true
    });
}

/// Waits until other nodes and jobs need nothing more of this process to receive what it has sent.
pub fn leave_other_nodes() {
    socket::retire();
    let sends_to_other_jobs = |lane: &Lane| {
        let protocol = &lane.engine.lock().protocol;
        let offered_to = protocol.unaccepted.keys().map(|(peer, _)| peer);
        protocol.backlog.iter().chain(offered_to).any(|&peer| is_foreign(peer))
    };
    wait_until(None, || (!connected_lanes().any(sends_to_other_jobs)).then_some(()));
    all_sockets(|far| {
        far.say_farewell();
        true
    });
    while !all_sockets(|far| far.is_settled()) {
        std::thread::sleep(SETTLING_PAUSE);
        poll_once();
    }
}

/// The bytes of a send that is better not copied.
pub(super) fn lendable(data: &Buffer) -> Option<&[u8]> {
    data.as_bytes().filter(|bytes| bytes.len() > Endpoint::WHOLE)
}

impl Engine {
    /// Takes frames from other nodes and jobs, and says whether anything happened.
    #[inline(never)]
    pub fn drain_remote(&mut self) -> bool {
        let Some(far) = &mut self.transport.far else { return false };
        let (mut moved, mut index) = (far.poll(), 0);
        while let Some(far) = &mut self.transport.far
            && let Some(peer) = far.sender(index)
        {
            moved |= self.protocol.drain(&mut **far, peer) | self.continue_inflow(peer);
            index += 1;
        }
        if self.transport.far.as_ref().is_some_and(|far| !far.losses.is_empty()) {
            self.take_losses();
            return true;
        }
        moved
    }

    /// Takes more of the message that is arriving from `peer`, straight into its buffer if it can.
    fn continue_inflow(&mut self, peer: Process) -> bool {
        let Self { transport, protocol } = self;
        let (Some(far), inflow @ Some(_)) =
            (&mut transport.far, &mut protocol.peers.get(peer).inflow)
        else {
            return false;
        };
        if let Some(Inflow::Matched { index, received, total }) = inflow
            && let Some(buffer) = &protocol.slots.at(*index).buffer
            && let Some(start) = buffer.contiguous().filter(|_| *total <= buffer.len())
        {
            // SAFETY: the bytes are the buffer's, which is ours until the receive is complete.
            let whole = unsafe { std::slice::from_raw_parts_mut(start, *total) };
            let count = far.continue_frame(peer, Some(&mut whole[*received..]));
            *received += count;
            if received == total {
                protocol.slots.advance(*index);
                *inflow = None;
            }
            return count > 0;
        }
        far.continue_frame(peer, None);
        protocol.drain(&mut **far, peer)
    }
}
