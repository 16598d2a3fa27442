//! Peers in other jobs. Unlike those of our own, they can end while we go on.

use super::inbound::Inflow;
use super::lane::{Engine, Lane, Protocol, node};
use super::matching::Envelope;
use super::slots::{Index, Undo};
use super::{Channel, wait_until};
use crate::error;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::sync::Shared;
use crate::transport::socket::{Sockets, is_listening};
use crate::transport::{Identity, LANES, Process, Transport, is_foreign};

/// A receive that was posted on a channel to another job. It may have been matched since.
pub struct Awaited {
    envelope: Envelope,
    peers: Shared<Group>,
}

fn lost(sockets: &mut Sockets, peer: Process) -> Option<Error> {
    let reason = is_foreign(peer).then(|| sockets.loss_of(peer))??;
    Some(error!(ProcAborted, "the connection to {} is lost: {reason}", Identity::of(peer)))
}

/// The error for a receive whose every possible sender is lost.
fn hopeless(sockets: &mut Sockets, wanted: Envelope, peers: &Group) -> Option<Error> {
    if wanted.source != Envelope::ANY {
        return lost(sockets, peers.process(wanted.source as usize));
    }
    peers.processes().try_fold(None, |_, peer| lost(sockets, peer).map(Some))?
}

impl Lane {
    /// Says whether any of `peers` is on another node, and prepares this lane for that.
    pub(super) fn reaches_out(&self, index: usize, peers: &Group) -> bool {
        let reaches_out = is_listening() && peers.processes().any(|peer| !node().holds(peer));
        if reaches_out {
            self.engine.lock().transport.far.get_or_insert_with(|| Box::new(Sockets::new(index)));
        }
        reaches_out
    }
}

fn connected_lanes() -> impl Iterator<Item = &'static Lane> {
    (0..if is_listening() { LANES } else { 0 }).filter_map(Lane::opened)
}

pub(super) fn prepare_to_sleep() {
    for lane in connected_lanes() {
        lane.engine.lock().transport.far.as_deref().inspect(|far| far.prepare_to_sleep());
    }
}

/// Waits until other jobs need nothing more of this process to receive what it has sent.
pub fn finish_foreign_sends() {
    let is_sending = |lane: &Lane| {
        let Engine { transport, protocol } = &*lane.engine.lock();
        let offered_to = protocol.unaccepted.keys().map(|(peer, _)| peer);
        protocol.backlog.iter().chain(offered_to).any(|&peer| !node().holds(peer))
            || transport.far.as_ref().is_some_and(|far| far.is_congested())
    };
    wait_until(None, || (!connected_lanes().any(is_sending)).then_some(()));
}

impl Channel {
    /// Waits until `look` finds a message from `source`, or none can come.
    pub fn wait_for_message<T>(
        &self,
        source: Option<usize>,
        mut look: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        let loss = || {
            let mut engine = self.spans_jobs.then(|| self.lane.engine.lock())?;
            hopeless(engine.transport.far.as_mut()?, self.wanted(source, None), &self.peers)
        };
        // The loss comes first, since another thread may take in the last message between the two.
        wait_until(Some(self.lane), || {
            let loss = loss();
            look().map(Ok).or(loss.map(Err))
        })
    }
}

impl Engine {
    /// Takes frames from other jobs, and says whether anything happened.
    #[inline(never)]
    pub fn drain_foreign(&mut self) -> bool {
        let Some(far) = &mut self.transport.far else { return false };
        let polled = far.poll();
        let (mut moved, mut index) = (matches!(polled, Ok(true)), 0);
        while let Some(peer) = self.transport.far.as_mut().and_then(|far| far.sender(index)) {
            moved |= self.drain(peer);
            index += 1;
        }
        let Self { transport, protocol } = self;
        let Some(far) = &mut transport.far else { return moved };
        if let Err(cause) = polled {
            let error = error!(Other, "could not take a connection from another job: {cause}");
            protocol.fail_awaited(|_| Some(error.clone()));
        }
        if far.losses.is_empty() {
            return moved;
        }
        for peer in std::mem::take(&mut far.losses) {
            lost(far, peer).inspect(|error| protocol.abandon(peer, error));
        }
        protocol.fail_awaited(|awaited| hopeless(far, awaited.envelope, &awaited.peers));
        true
    }

    /// Has the receive at `index`, which has just started, fail when its senders are lost.
    #[cold]
    pub fn watch_senders(&mut self, index: Index, peers: &Shared<Group>) {
        let Self { transport, protocol } = self;
        let (Some(far), Undo::Posted(envelope)) =
            (&mut transport.far, protocol.slots.at(index).undo)
        else {
            return;
        };
        match hopeless(far, envelope, peers) {
            Some(error) => protocol.fail_posted(index, envelope, &error),
            None => _ = protocol.awaited.insert(index, Awaited { envelope, peers: peers.clone() }),
        }
    }
}

impl Protocol {
    fn fail(&mut self, index: Index, error: &Error) {
        self.slots.at(index).error = Some(error.clone());
        self.slots.advance(index);
    }

    fn fail_posted(&mut self, index: Index, envelope: Envelope, error: &Error) {
        self.withdraw(index, envelope);
        self.slots.at(index).undo = Undo::Nothing;
        self.fail(index, error);
    }

    fn fail_awaited(&mut self, mut verdict: impl FnMut(&Awaited) -> Option<Error>) {
        for (index, awaited) in std::mem::take(&mut self.awaited) {
            let undo = self.slots.at(index).undo;
            if matches!(undo, Undo::Posted(envelope) if envelope == awaited.envelope) {
                match verdict(&awaited) {
                    Some(error) => self.fail_posted(index, awaited.envelope, &error),
                    None => _ = self.awaited.insert(index, awaited),
                }
            }
        }
    }

    /// Fails every transfer that is under way with `process`.
    fn abandon(&mut self, process: Process, error: &Error) {
        let peer = self.peers.get(process);
        peer.answers.clear();
        let unaccepted = self.unaccepted.extract_if(|message, _| message.0 == process);
        let sends =
            std::mem::take(&mut peer.outbox).into_iter().chain(unaccepted.map(|(_, send)| send));
        let mut failed: Vec<_> = sends.filter_map(|send| send.request()).collect();
        failed.extend(std::mem::take(&mut peer.accepted));
        if let Some(Inflow::Matched { index, .. }) = peer.inflow.take() {
            failed.push(index);
        }
        failed.into_iter().for_each(|index| self.fail(index, error));
        for (_, index) in self.cancelling.extract_if(|message, _| message.0 == process) {
            self.slots.advance(index);
        }
    }
}
