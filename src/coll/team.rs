//! What a communicator's collectives share: channels, an order, nodes, and a board.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::audit::Account;
use super::circle::Circle;
use super::nodes::{Levels, Nodes};
use super::{Brief, Call, Collective, Kind, Signature};
use crate::cuda;
use crate::error::Result;
use crate::group::Group;
use crate::p2p::{Channel, Context, Request, Status, Waiting, block_on};
use crate::sync::Shared;
use crate::transport::shm::Board;

/// Blocking calls count through one range of this many tags, and nonblocking calls through the next.
/// Each persistent collective has a single tag in the third.
const TAGS: u32 = 1 << 28;
/// Added to a call's tag, for news of an error in it.
pub(super) const NEWS: u32 = 4 * TAGS;
/// Added to a team's first tag, for the message that opens its board.
pub(super) const OPENING: u32 = 8 * TAGS;

pub struct Team {
    pub(super) local: Channel,
    pub(super) remote: Option<Channel>,
    pub(super) size: usize,
    pub(super) first_tag: u32,
    /// A persistent collective has a team to itself.
    pub(super) is_persistent: bool,
    /// `None` if the local group is on one node.
    nodes: Option<Shared<OnceLock<Nodes>>>,
    pub(super) account: Option<Account>,
    nonblocking: OnceLock<Shared<Self>>,
    calls: Counter,
    forks: Counter,
    turns: Counter,
    /// The messages that a root's unfinished [`Brief`] attempt has dealt with for good.
    pub(super) head_start: Counter,
    pub(super) current_turn: AtomicU64,
    /// That of the ranks on our node. It belongs to the call whose turn it is.
    pub(super) board: UnsafeCell<BoardState>,
}

// SAFETY: `current_turn` admits one call at a time to the board.
unsafe impl Sync for Team {}

#[derive(Default)]
pub(super) enum BoardState {
    #[default]
    Unopened,
    Open(Box<Board>),
    Unavailable,
}

/// MPI has programs order their collective calls on a communicator, so counting needs no atomics.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    fn peek(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn next(&self) -> u64 {
        let count = self.peek();
        self.0.store(count + 1, Relaxed);
        count
    }

    #[inline(always)]
    pub fn take(&self) -> usize {
        let count = self.peek();
        self.0.store(0, Relaxed);
        count as usize
    }
}

/// A call's place in its team's order. Whoever takes one must perform the call, once.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub signature: Signature,
    pub number: u64,
    pub tag: u32,
    /// Its place among the calls that may use the board.
    pub turn: Option<u64>,
}

/// A place among a team's calls, for steps of the library's own. Whoever takes one must run it.
pub struct Turn(Shared<Team>, Ticket);

impl Turn {
    pub fn take(team: &Shared<Team>, kind: Kind) -> Self {
        Self(team.clone(), team.ticket(Signature::of(kind), true))
    }

    pub async fn run<T>(
        self,
        waiting: Waiting,
        steps: impl AsyncFnOnce(&mut Call) -> T,
    ) -> Result<T> {
        self.0.perform(self.1, waiting, steps).await
    }
}

impl Team {
    pub fn new(
        context: Context,
        rank: usize,
        group: Shared<Group>,
        remote: Option<Shared<Group>>,
    ) -> Self {
        let remote =
            remote.map(|remote| Channel::new(context.for_remote_collectives(), rank, remote));
        let local = Channel::new(context.for_collectives(), rank, group);
        let nodes = local.spans_nodes.then(|| Shared::new(OnceLock::new()));
        Self::over(local, remote, nodes, 0)
    }

    fn over(
        local: Channel,
        remote: Option<Channel>,
        nodes: Option<Shared<OnceLock<Nodes>>>,
        first_tag: u32,
    ) -> Self {
        let (nonblocking, calls, forks, turns, head_start, current_turn, board) =
            Default::default();
        Self {
            size: local.peers.size(),
            account: Account::open(&local, first_tag).filter(|_| remote.is_none()),
            local,
            remote,
            first_tag,
            is_persistent: first_tag >= 2 * TAGS,
            nodes,
            nonblocking,
            calls,
            forks,
            turns,
            head_start,
            current_turn,
            board,
        }
    }

    fn twin(&self, first_tag: u32) -> Shared<Self> {
        let Self { local, remote, nodes, .. } = self;
        Shared::new(Self::over(local.clone(), remote.clone(), nodes.clone(), first_tag))
    }

    /// Nonblocking calls keep an order of their own. The standard asks for one order, but MPICH
    /// does not, and programs such as mpi4py's tests lean on that.
    pub fn nonblocking(&self) -> &Shared<Self> {
        self.nonblocking.get_or_init(|| self.twin(TAGS))
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.local.rank as usize
    }

    /// Whether a blocking or nonblocking call that may use the board is under way.
    pub fn is_busy(&self) -> bool {
        self.turns.peek() > self.current_turn.load(Relaxed)
            || self.nonblocking.get().is_some_and(|twin| twin.is_busy())
    }

    pub fn group(&self) -> &Shared<Group> {
        &self.local.peers
    }

    #[inline(always)]
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    /// The ranks that a collective's arrays are indexed by.
    #[inline(always)]
    pub(super) fn partners(&self) -> &Channel {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    #[inline(always)]
    pub(super) fn everyone(&self) -> Circle<'_> {
        Circle::all(self.size, self.rank())
    }

    /// For calls that cannot run on one board. On one node, they are flat.
    pub(super) fn levels(&self) -> Levels<'_> {
        match &self.nodes {
            Some(nodes) => Levels::on(nodes.get_or_init(|| Nodes::of(self.group())), self.rank()),
            None => Levels::flat(self.everyone()),
        }
    }

    /// The ranks on our node, in the order of the board's members.
    pub(super) fn neighbours(&self) -> Circle<'_> {
        if self.nodes.is_some() { self.levels().node } else { self.everyone() }
    }

    #[inline(always)]
    fn ticket(&self, signature: Signature, takes_turn: bool) -> Ticket {
        let number = self.calls.next();
        Ticket {
            signature,
            number,
            tag: self.tag(number),
            turn: takes_turn.then(|| self.turns.next()),
        }
    }

    #[inline(always)]
    fn tag(&self, number: u64) -> u32 {
        self.first_tag + if self.is_persistent { 0 } else { number as u32 % TAGS }
    }

    #[inline(always)]
    fn ticket_for(&self, collective: &impl Collective) -> Ticket {
        self.ticket(collective.signature(), collective.may_use_board())
    }

    async fn perform<T>(
        &self,
        ticket: Ticket,
        waiting: Waiting,
        steps: impl AsyncFnOnce(&mut Call) -> T,
    ) -> Result<T> {
        let mut call = Call::new(self, ticket, waiting);
        if !call.enters_at_once() {
            Box::pin(call.enter()).await;
        }
        let value = steps(&mut call).await;
        call.finish().map(|()| value)
    }

    /// Runs steps of the library's own as one blocking collective.
    pub fn collectively<T>(
        &self,
        kind: Kind,
        steps: impl AsyncFnOnce(&mut Call) -> T,
    ) -> Result<T> {
        block_on(self.perform(self.ticket(Signature::of(kind), true), Waiting::InPlace, steps))
    }

    /// As [`Self::perform`], but with no future around the algorithm's own, for speed.
    #[inline(always)]
    pub fn run(&self, collective: &impl Collective) -> Result {
        let mut call = Call::new(self, self.ticket_for(collective), Waiting::InPlace);
        if !call.enters_at_once() {
            block_on(Box::pin(call.enter()));
        }
        block_on(carry_out(collective, &mut call));
        call.finish()
    }

    /// As [`Self::run`], if the call is over after a brief wait. If not, it has yet to be run.
    #[inline(always)]
    pub fn run_briefly(&self, collective: &impl Brief) -> Option<()> {
        let (signature, number) = (collective.signature(), self.calls.peek());
        let turn = collective.may_use_board().then(|| self.turns.peek());
        let ticket = Ticket { signature, number, tag: self.tag(number), turn };
        let mut call = Call::new(self, ticket, Waiting::InPlace);
        (!self.is_inter() && call.enters_at_once()).then_some(())?;
        collective.try_run(&mut call)?;
        self.ticket(signature, turn.is_some());
        call.finish().ok()
    }

    pub fn start(team: &Shared<Self>, collective: Shared<impl Collective>, request: Request) {
        let (team, ticket) = (team.clone(), team.ticket_for(&*collective));
        request.run(async move {
            let steps = async move |call: &mut Call| carry_out(&*collective, call).await;
            team.perform(ticket, Waiting::InTask, steps).await.map(|()| Status::default())
        });
    }

    /// Ranks may start persistent collectives in different orders, so each gets a team of its own.
    pub fn persist(&self, collective: impl Collective, request: Request) {
        let team = self.twin(2 * TAGS + self.forks.next() as u32 % TAGS);
        let collective = Shared::new(collective);
        request.persist(move |request| {
            Self::start(&team, collective.clone(), request);
            Ok(())
        });
    }
}

#[inline(always)]
async fn carry_out(collective: &impl Collective, call: &mut Call<'_>) {
    if !(cuda::is_in_use() && Box::pin(call.go_straight(collective)).await) {
        collective.run(call).await;
    }
}
