//! A lane: one set of rings, queues and requests under one lock.

use std::collections::VecDeque;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::direct::Copying;
use super::foreign::Awaited;
use super::header::Header;
use super::inbound::{Arrival, Inflow, Posted};
use super::matching::Queue;
use super::outbound::Outgoing;
use super::slots::{Index, Slots};
use super::task::Task;
use crate::error::Result;
use crate::settings;
use crate::sync::Lock;
use crate::transport::shm::Node;
use crate::transport::{LANES, Process, Router};

struct Setup {
    node: &'static Node,
    eager_limit: usize,
    unexpected_limit: usize,
}

static SETUP: OnceLock<Setup> = OnceLock::new();
static ALL: [OnceLock<Lane>; LANES] = [const { OnceLock::new() }; LANES];

pub fn start(node: &'static Node) -> Result {
    let eager_limit = settings::EAGER_LIMIT.value()? as usize;
    let unexpected_limit = settings::UNEXPECTED_LIMIT.value()? as usize;
    SETUP.get_or_init(|| Setup { node, eager_limit, unexpected_limit });
    Ok(())
}

#[inline(always)]
fn setup() -> &'static Setup {
    SETUP.get().expect("MPI has been started")
}

#[inline(always)]
pub fn node() -> &'static Node {
    setup().node
}

#[repr(align(128))]
pub struct Lane {
    pub(super) engine: Lock<Engine>,
    /// Apart from the engine, since a task calls into it.
    pub(super) tasks: Lock<Vec<Task>>,
}

impl Lane {
    pub(super) fn open(index: usize) -> &'static Self {
        ALL[index].get_or_init(|| {
            let Setup { node, eager_limit, unexpected_limit } = *setup();
            // SAFETY: each lane is opened once.
            let transport = unsafe { Router::new(node, index) };
            let protocol = Protocol {
                slots: Slots::new(index),
                eager_limit,
                unexpected_limit,
                ..Protocol::default()
            };
            Self { engine: Lock::new(Engine { transport, protocol }), tasks: Lock::default() }
        })
    }

    #[inline(always)]
    pub(super) fn opened(index: usize) -> Option<&'static Self> {
        ALL[index].get()
    }
}

pub struct Engine {
    pub transport: Router,
    pub protocol: Protocol,
}

/// A message's sender or receiver, and its number between the two.
pub type Numbered = (Process, u64);

#[derive(Default)]
pub struct Protocol {
    pub slots: Slots,
    pub posted: Queue<Posted>,
    pub unexpected: Queue<Arrival>,
    pub peers: Peers,
    /// The peers for which frames are waiting.
    pub backlog: Vec<Process>,
    /// Sends that wait for `Accept`.
    pub unaccepted: FxHashMap<Numbered, Outgoing>,
    /// Receives that have invited the sender to their device memory.
    pub invited: FxHashMap<Numbered, Index>,
    pub copying: VecDeque<Copying>,
    /// Sends that wait for the answer to `Cancel`.
    pub cancelling: FxHashMap<Numbered, Index>,
    /// The peers that we have asked to send only offers.
    pub throttled: Vec<Process>,
    pub awaited: FxHashMap<Index, Awaited>,
    pub unexpected_bytes: usize,
    pub unexpected_limit: usize,
    pub eager_limit: usize,
}

#[derive(Default)]
pub struct Peers(Vec<Option<Box<Peer>>>);

impl Peers {
    pub fn known(&self) -> impl Iterator<Item = &Peer> {
        self.0.iter().flatten().map(|peer| &**peer)
    }

    #[inline(always)]
    pub fn get(&mut self, process: Process) -> &mut Peer {
        if !matches!(self.0.get(process as usize), Some(Some(_))) {
            return self.meet(process as usize);
        }
        self.0[process as usize].as_mut().unwrap()
    }

    #[cold]
    fn meet(&mut self, process: usize) -> &mut Peer {
        self.0.resize_with(self.0.len().max(process + 1), || None);
        self.0[process].insert(Box::default())
    }
}

#[derive(Default)]
pub struct Peer {
    pub announced_to: u64,
    pub announced_from: u64,
    /// The bytes that we may send eagerly before we next look for a `Throttle`.
    pub allowance: usize,
    pub throttles_us: bool,
    pub is_throttled: bool,
    pub in_backlog: bool,
    /// Answers overtake data, or two large messages could not cross.
    pub answers: VecDeque<(Header, Box<[u8]>)>,
    pub outbox: VecDeque<Outgoing>,
    /// The message whose data is arriving.
    pub inflow: Option<Inflow>,
    /// Receives whose offers we accepted, in the order in which their data will come.
    pub accepted: VecDeque<Index>,
}
