//! A channel: the messages of one context, between ranks of a group.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::inbound::Arrival;
use super::lane::{Lane, node};
use super::matching::Envelope;
use super::{Port, Request, Status};
use crate::datatype::{Buffer, Representation};
use crate::error::{Result, Scope};
use crate::group::Group;
use crate::sync::{Shared, threaded};
use crate::transport::{Identity, LANES, any_foreign, is_foreign};

/// Keeps one communicator's messages from another's. From the top: the process that made it, that
/// process's serial number, the lane, and the purpose. Nobody has to agree that one is free.
/// Each job counts from a random place, so two jobs' contexts meet with odds of one in 2^60 each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Context(pub u64);

impl Context {
    const PURPOSES: u64 = 8;
    const SERIAL_BITS: u32 = 36;
    const STEP: u64 = Self::PURPOSES * LANES as u64;

    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(Self::STEP);
    /// For groups that have no communicator in common.
    pub const INTRODUCTIONS: Self = Self(2 * Self::STEP);
    /// For a spawned world, while it meets its parent.
    pub const BIRTH: Self = Self(3 * Self::STEP);

    pub fn fresh() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(4);
        let serial = SERIAL.fetch_add(1, Relaxed);
        let lane = if threaded() { serial % LANES as u64 } else { 0 };
        Self(
            (u64::from(node().me) << Self::SERIAL_BITS | serial) * Self::STEP
                + lane * Self::PURPOSES,
        )
        .shifted(Identity::own().job)
    }

    fn shifted(self, steps: u64) -> Self {
        Self(self.0.wrapping_add(steps.wrapping_mul(Self::STEP)))
    }

    /// For one sender's messages, among processes that have no ranks in common.
    pub fn for_sender(self, Identity { job, rank }: Identity) -> Self {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        self.shifted(job.wrapping_add(rank.into()).wrapping_mul(SCATTER))
    }

    /// That of the communicator itself, whatever the purpose.
    pub fn base(self) -> Self {
        Self(self.0 - self.0 % Self::PURPOSES)
    }

    pub fn is_for_collectives(self) -> bool {
        let base = self.base();
        [base.for_collectives(), base.for_remote_collectives(), base.for_construction()]
            .contains(&self)
    }

    pub fn for_collectives(self) -> Self {
        Self(self.0 + 1)
    }

    /// For collectives between an intercommunicator's two groups.
    pub fn for_remote_collectives(self) -> Self {
        Self(self.0 + 2)
    }

    /// For making communicators of part of this one's ranks.
    pub fn for_construction(self) -> Self {
        Self(self.0 + 3)
    }

    /// For matching partitioned requests, and for their data.
    pub fn for_partitions(self) -> [Self; 2] {
        [Self(self.0 + 4), Self(self.0 + 5)]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
}

/// Sources and tags of `None` are wildcards.
#[derive(Clone)]
pub struct Channel {
    pub lane: &'static Lane,
    pub context: Context,
    /// The source that our messages give.
    pub rank: u32,
    /// The ranks that we address.
    pub peers: Shared<Group>,
    /// Whether any of them is in another job.
    pub spans_jobs: bool,
    /// That of the packed bytes in users' messages.
    pub representation: Representation,
    /// Whether any of them shares no memory with us, as those of other jobs do not.
    pub spans_nodes: bool,
}

impl Channel {
    pub fn new(context: Context, rank: usize, peers: Shared<Group>) -> Self {
        let index = (context.0 / Context::PURPOSES) as usize % LANES;
        let lane = Lane::open(index);
        let spans_nodes = lane.reaches_out(index, &peers);
        Self {
            lane,
            context,
            rank: rank as u32,
            representation: Representation::NATIVE,
            spans_jobs: spans_nodes && any_foreign() && peers.processes().any(is_foreign),
            spans_nodes,
            peers,
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Port<'_> {
        Port { channel: self, engine: self.lane.engine.lock() }
    }

    #[inline(always)]
    pub(super) fn wanted(&self, source: Option<usize>, tag: Option<u32>) -> Envelope {
        let source = source.map_or(Envelope::ANY, |source| source as u32);
        Envelope { context: self.context.0, source, tag: tag.unwrap_or(Envelope::ANY) }
    }

    #[inline(always)]
    pub fn send(&self, mode: Mode, dest: usize, tag: u32, buffer: &Buffer) -> Result {
        if mode == Mode::Standard && self.lock().send_at_once(dest, tag, 0, buffer) {
            return Ok(());
        }
        self.send_by_request(mode, dest, tag, buffer)
    }

    #[inline(never)]
    fn send_by_request(&self, mode: Mode, dest: usize, tag: u32, buffer: &Buffer) -> Result {
        let mut port = self.lock();
        let request = port.request(None)?;
        port.start_send(request, mode, dest, tag, 0, buffer);
        drop(port);
        request.wait(&mut Status::default())
    }

    #[inline(always)]
    pub fn receive(
        &self,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: Buffer,
        status: &mut Status,
    ) -> Result {
        if let Some(received) = self.lock().receive_at_once(source, tag, &buffer, |_| true) {
            *status = received;
            return Ok(());
        }
        self.receive_by_request(source, tag, buffer, status)
    }

    #[inline(never)]
    fn receive_by_request(
        &self,
        source: Option<usize>,
        tag: Option<u32>,
        buffer: Buffer,
        status: &mut Status,
    ) -> Result {
        let mut port = self.lock();
        let request = port.request(None)?;
        port.start_receive(request, source, tag, buffer);
        drop(port);
        request.wait(status)
    }

    /// Waits until every request of `scope` is complete, freed ones too.
    pub fn wait_for_requests(&self, scope: &Shared<Scope>) {
        let pending = || self.lane.engine.lock().protocol.slots.any_pending_in(scope);
        super::wait_until(Some(self.lane), || (!pending()).then_some(()));
    }

    pub fn probe(&self, source: Option<usize>, tag: Option<u32>) -> Option<Status> {
        let unexpected = &mut self.lane.engine.lock().protocol.unexpected;
        unexpected
            .find_message(self.wanted(source, tag))
            .map(|position| unexpected.get(position).status())
    }

    /// As [`Self::probe`] for any source, but only for a message whose signature is not `usual`.
    #[inline(always)]
    pub fn probe_unusual(&self, tag: u32, usual: u32) -> Option<Status> {
        let unexpected = &mut self.lane.engine.lock().protocol.unexpected;
        unexpected
            .pick_message(self.wanted(None, Some(tag)), |it| it.status().signature != usual)
            .map(|position| unexpected.get(position).status())
    }

    /// Takes a message out of matching, for [`Message::start_receive`].
    pub fn claim(
        &self,
        source: Option<usize>,
        tag: Option<u32>,
        scope: &Shared<Scope>,
    ) -> Option<Message> {
        let protocol = &mut self.lane.engine.lock().protocol;
        let position = protocol.unexpected.find_message(self.wanted(source, tag))?;
        Some(Message {
            lane: self.lane,
            arrival: protocol.take_unexpected(position),
            scope: scope.clone(),
            representation: self.representation,
        })
    }
}

/// A message that a matched probe has claimed.
pub struct Message {
    lane: &'static Lane,
    arrival: Arrival,
    pub scope: Shared<Scope>,
    pub representation: Representation,
}

impl Message {
    pub fn status(&self) -> Status {
        self.arrival.status()
    }

    /// Call it once.
    pub fn start_receive(&self, buffer: Buffer) -> Result<Request> {
        let mut engine = self.lane.engine.lock();
        let request = engine.protocol.slots.allocate(Some(&self.scope))?;
        engine.protocol.slots.activate(request.index(), 1).buffer = Some(buffer);
        engine.protocol.deliver_arrival(request.index(), &self.arrival);
        engine.flush();
        Ok(request)
    }
}
