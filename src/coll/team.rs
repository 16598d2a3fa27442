//! What a communicator's collectives share: channels, an order, and a board.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::{Call, Collective, Signature};
use crate::error::Result;
use crate::group::Group;
use crate::p2p::{Channel, Context, Request, Status, Waiting, block_on};
use crate::settings;
use crate::sync::Shared;
use crate::transport::shm::Board;

/// Blocking calls count through one range of this many tags, and nonblocking calls through the next.
/// Each persistent collective has a single tag after those.
const TAGS: u32 = 1 << 29;

pub(super) static BOARDS_ALLOWED: AtomicBool = AtomicBool::new(true);

pub fn configure() -> Result {
    BOARDS_ALLOWED.store(settings::SHARED_COLLECTIVES.value()? != 0, Relaxed);
    Ok(())
}

pub struct Team {
    pub(super) local: Channel,
    pub(super) remote: Option<Channel>,
    pub(super) size: usize,
    first_tag: u32,
    /// A persistent collective has a team to itself.
    pub(super) is_persistent: bool,
    nonblocking: OnceLock<Shared<Self>>,
    calls: Counter,
    forks: Counter,
    turns: Counter,
    pub(super) current_turn: AtomicU64,
    /// Belongs to the call whose turn it is.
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
struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    fn next(&self) -> u64 {
        let count = self.0.load(Relaxed);
        self.0.store(count + 1, Relaxed);
        count
    }
}

/// A call's place in its team's order. Whoever takes one must enter the call, once.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub(super) signature: Signature,
    pub(super) tag: u32,
    pub(super) turn: Option<u64>,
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
        Self::over(Channel::new(context.for_collectives(), rank, group), remote, 0)
    }

    fn over(local: Channel, remote: Option<Channel>, first_tag: u32) -> Self {
        let (nonblocking, calls, forks, turns, current_turn, board) = Default::default();
        Self {
            size: local.peers.size(),
            local,
            remote,
            first_tag,
            is_persistent: first_tag >= 2 * TAGS,
            nonblocking,
            calls,
            forks,
            turns,
            current_turn,
            board,
        }
    }

    fn twin(&self, first_tag: u32) -> Shared<Self> {
        Shared::new(Self::over(self.local.clone(), self.remote.clone(), first_tag))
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
    pub fn ticket(&self, signature: Signature) -> Ticket {
        let tag =
            self.first_tag + if self.is_persistent { 0 } else { self.calls.next() as u32 % TAGS };
        Ticket { signature, tag, turn: signature.takes_turn().then(|| self.turns.next()) }
    }

    #[inline(always)]
    async fn perform(
        &self,
        ticket: Ticket,
        waiting: Waiting,
        collective: &impl Collective,
    ) -> Result {
        let mut call = match Call::enter_at_once(self, ticket, waiting) {
            Some(call) => call,
            None => Box::pin(Call::enter(self, ticket, waiting)).await,
        };
        collective.run(&mut call).await;
        call.finish()
    }

    #[inline(always)]
    pub fn run(&self, collective: &impl Collective) -> Result {
        block_on(self.perform(self.ticket(collective.signature()), Waiting::InPlace, collective))
    }

    pub fn start(team: &Shared<Self>, collective: Shared<impl Collective>, request: Request) {
        let (team, ticket) = (team.clone(), team.ticket(collective.signature()));
        request.run(async move {
            team.perform(ticket, Waiting::InTask, &*collective).await.map(|()| Status::default())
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
