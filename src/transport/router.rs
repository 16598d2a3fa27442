//! Chooses the transport for each peer: shared memory within the node, and sockets beyond it.

use super::shm::{Endpoint, Node};
use super::socket::Sockets;
use super::{HeaderBytes, Part, Process, Transport};

/// Its methods are [`Transport`]'s.
pub struct Router {
    pub near: Endpoint,
    /// Present once the lane has a channel to another node or job.
    pub far: Option<Box<Sockets>>,
    node: &'static Node,
}

const _: () = assert!(Sockets::WHOLE >= Endpoint::WHOLE);

impl Router {
    /// # Safety
    /// A process makes one router per lane.
    pub unsafe fn new(node: &'static Node, lane: usize) -> Self {
        // SAFETY: passed on from the caller.
        let near = unsafe { Endpoint::new(node, lane) };
        Self { near, far: None, node }
    }

    #[inline(always)]
    pub fn is_near(&self, peer: Process) -> bool {
        self.far.is_none() || self.node.holds(peer)
    }

    #[inline(always)]
    pub fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        part: Part,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        if self.is_near(peer) {
            return self.near.send(peer, header, part, fill);
        }
        // A copy, so that the other branch can keep the header in registers.
        self.far.as_mut()?.send(peer, &{ *header }, part, fill)
    }

    #[inline(always)]
    pub fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])> {
        if self.is_near(peer) { self.near.peek(peer) } else { self.far.as_ref()?.peek(peer) }
    }

    /// Frames from other nodes show only when progress reads them.
    #[inline(always)]
    pub fn linger(&self, peer: Process, glances: usize) {
        if self.is_near(peer) {
            self.near.linger(peer, glances);
        }
    }

    #[inline(always)]
    pub fn consume(&mut self, peer: Process) {
        if self.is_near(peer) {
            self.near.consume(peer);
        } else if let Some(far) = &mut self.far {
            far.consume(peer);
        }
    }
}
