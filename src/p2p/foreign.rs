//! Peers in other jobs. Unlike those of our own, they can end while we go on.

use super::inbound::Inflow;
use super::lane::{Engine, Protocol};
use super::matching::Envelope;
use super::slots::{Index, Undo};
use super::{Channel, wait_until};
use crate::error;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::sync::Shared;
use crate::transport::socket::Sockets;
use crate::transport::{Identity, Process, is_foreign};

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
    /// Fails what waits for the peers that have just been lost.
    #[cold]
    pub fn take_losses(&mut self) {
        let Self { transport, protocol } = self;
        let Some(far) = &mut transport.far else { return };
        for peer in std::mem::take(&mut far.losses) {
            lost(far, peer).inspect(|error| protocol.abandon(peer, error));
        }
        protocol.fail_awaited(|awaited| hopeless(far, awaited.envelope, &awaited.peers));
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
