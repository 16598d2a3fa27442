//! Starting sends and receives, several under one lock if need be.

use super::header::{Header, Kind};
use super::lane::Engine;
use super::matching::Envelope;
use super::{Channel, Mode, Request, Status, Waiting};
use crate::datatype::Buffer;
use crate::error::{Result, Scope};
use crate::sync::{Guard, Shared};

/// A channel whose lane is locked. Drop it before waiting.
pub struct Port<'channel> {
    pub(super) channel: &'channel Channel,
    pub(super) engine: Guard<'static, Engine>,
}

impl Port<'_> {
    /// An inactive request, whose errors go to `scope`.
    #[inline(always)]
    pub fn request(&mut self, scope: Option<&Shared<Scope>>) -> Result<Request> {
        self.engine.protocol.slots.allocate(scope)
    }

    #[inline(always)]
    fn header(&self, mode: Mode, tag: u32, signature: u32, buffer: &Buffer) -> Header {
        let kind = if mode == Mode::Standard { Kind::Eager } else { Kind::Synchronous };
        let envelope = Envelope { context: self.channel.context.0, source: self.channel.rank, tag };
        Header { kind, envelope, value: buffer.len() as u64, signature }
    }

    /// Sends in standard mode if that needs no request, and says whether it did.
    #[inline(always)]
    pub fn send_at_once(&mut self, dest: usize, tag: u32, signature: u32, buffer: &Buffer) -> bool {
        let header = self.header(Mode::Standard, tag, signature, buffer);
        self.engine.send_at_once(self.channel.peers.process(dest), &header, buffer).is_some()
    }

    #[inline(always)]
    pub fn start_send(
        &mut self,
        request: Request,
        mode: Mode,
        dest: usize,
        tag: u32,
        signature: u32,
        buffer: &Buffer,
    ) {
        let header = self.header(mode, tag, signature, buffer);
        self.engine.start_send(request.index(), self.channel.peers.process(dest), header, buffer);
    }

    #[inline(always)]
    pub fn start_receive(
        &mut self,
        request: Request,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: Buffer,
    ) {
        self.engine.protocol.start_receive(
            request.index(),
            self.channel.wanted(source, tag),
            buffer,
        );
        if self.channel.spans_jobs {
            self.engine.watch_senders(request.index(), &self.channel.peers);
        }
        self.engine.flush();
    }

    /// Receives without a request, if the message is eager and has come; or if it is small, comes
    /// soon, and the lane has nothing else to do. One that is not welcome stays where it is.
    #[inline(always)]
    pub fn receive_at_once(
        &mut self,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: &Buffer,
        is_welcome: impl Fn(&Status) -> bool,
    ) -> Option<Status> {
        let (engine, wanted) = (&mut *self.engine, self.channel.wanted(source, tag));
        if !engine.protocol.unexpected.is_empty()
            && let Some(outcome) = engine.receive_arrived(wanted, &buffer.clone(), &is_welcome)
        {
            return outcome.ok();
        }
        if !(engine.protocol.posted.is_empty() && engine.protocol.backlog.is_empty()) {
            return None;
        }
        let glances = Waiting::InPlace.glances();
        let peer = match source {
            Some(source) => self.channel.peers.process(source),
            None if self.channel.spans_nodes => return None,
            None => engine.transport.near.any_sender(glances)?,
        };
        engine.transport.linger(peer, glances);
        engine.receive_next(peer, wanted, buffer, is_welcome)
    }
}
