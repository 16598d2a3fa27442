//! Every choice of algorithm and piece size. Choices depend only on numbers that all ranks share,
//! and none changes a result.

use std::sync::{LazyLock, OnceLock};

use super::circle::powers;
use super::signature::roughly;
use crate::error::Result;
use crate::os::cpus;
use crate::p2p::node;
use crate::settings;
use crate::transport::shm::Board;

/// In the order of the setting's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    /// Up or down a k-nomial tree.
    Tree,
    /// Recursive doubling.
    Doubling,
    /// A scatter or reduce-scatter by recursive halving, and then a gather or allgather.
    Halving,
    Ring,
    Bruck,
    /// A message between every two ranks that have data for each other.
    Direct,
}

use Algorithm::*;

const ALGORITHMS: [Algorithm; 6] = [Tree, Doubling, Halving, Ring, Bruck, Direct];

#[derive(Clone, Copy)]
pub enum Task {
    Broadcast,
    Reduce,
    Allreduce,
    ReduceScatter,
    Allgather,
}

struct Forced {
    boards: bool,
    algorithm: Option<Algorithm>,
    radix: Option<usize>,
}

static FORCED: OnceLock<Forced> = OnceLock::new();

pub fn configure() -> Result {
    let algorithm = settings::COLLECTIVE_ALGORITHM.value()?.checked_sub(1);
    let forced = Forced {
        boards: settings::SHARED_COLLECTIVES.value()? != 0,
        algorithm: algorithm.map(|index| ALGORITHMS[index as usize]),
        radix: Some(1 << settings::COLLECTIVE_RADIX.value()?).filter(|&radix| radix > 1),
    };
    FORCED.get_or_init(|| forced);
    Ok(())
}

#[inline(always)]
fn forced() -> &'static Forced {
    FORCED.get().expect("MPI has been started")
}

pub fn boards_allowed() -> bool {
    forced().boards
}

/// A message's latency, as the bytes that could cross in that time. It is much the same for TCP
/// and for verbs.
const LATENCY: usize = 16 << 10;
/// What each further message of a step adds.
const OVERHEAD: usize = LATENCY / 4;
/// The most ranks among which every two may need a connection when another algorithm would do.
const FEW: usize = 16;
/// The segment in which data passes along a tree or a ring.
const SEGMENT: usize = 128 << 10;
/// The segment of other algorithms, which bounds their scratch space.
const LONG_SEGMENT: usize = 16 << 20;

/// The time that `algorithm` takes among `ranks`, in bytes, if it can do `task` at all.
fn cost(task: Task, algorithm: Algorithm, ranks: usize, bytes: usize) -> Option<usize> {
    let steps = |radix, ranks| powers(radix, ranks).count();
    let tree = |ranks: usize| {
        let radix = radix(bytes);
        let children: usize =
            powers(radix, ranks).map(|it| ((ranks - 1) / it).min(radix - 1)).sum();
        steps(radix, ranks) * LATENCY + children * (OVERHEAD + bytes)
    };
    // Ranks beyond the largest power of two cost one more pass over the data.
    let halving = steps(2, ranks) * (LATENCY + OVERHEAD)
        + if ranks.is_power_of_two() { bytes - bytes / ranks } else { 2 * bytes };
    let direct = LATENCY + (ranks - 1) * (OVERHEAD + bytes / ranks);
    let ring = (ranks - 1) * (LATENCY + OVERHEAD + bytes / ranks);
    let paired = ranks.trailing_zeros();
    Some(match (task, algorithm) {
        (Task::Broadcast | Task::Reduce, Tree) => tree(ranks),
        (Task::Broadcast, Ring) => (ranks - 1) * (LATENCY + OVERHEAD + bytes.min(SEGMENT)) + bytes,
        (Task::Allreduce | Task::ReduceScatter, Tree) => 2 * tree(ranks),
        (Task::Allreduce | Task::ReduceScatter, Doubling) => {
            paired as usize * (LATENCY + OVERHEAD + bytes) + 2 * tree(ranks >> paired)
        }
        (Task::Broadcast | Task::Reduce | Task::Allreduce | Task::ReduceScatter, Halving) => {
            2 * halving
        }
        (Task::Reduce | Task::Allreduce, Direct) => 2 * direct,
        (Task::ReduceScatter | Task::Allgather, Direct) => direct,
        (Task::Allgather, Ring) => ring,
        // Its partners are far apart, and contend for links that a ring's do not.
        (Task::Allgather, Bruck) => steps(2, ranks) * (LATENCY + OVERHEAD) + bytes * 3 / 2,
        _ => return None,
    })
}

/// Wide trees are shallow, but a parent sends the data once for each child. Only a power of two
/// keeps to the tree in which operands combine.
fn radix(bytes: usize) -> usize {
    forced().radix.unwrap_or(if bytes < OVERHEAD { 4 } else { 2 })
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub algorithm: Algorithm,
    pub radix: usize,
    /// Longer data passes through the algorithm, and through both levels, in pieces of this size.
    pub segment: usize,
}

impl Plan {
    /// For a node without a board, in a team that has several nodes.
    pub const WITHIN_NODE: Self = Self { algorithm: Tree, radix: 2, segment: SEGMENT };
}

/// How `ranks` do `task` over messages, on `blocks` times the length in the call's signature.
pub fn plan(task: Task, ranks: usize, len: usize, blocks: usize) -> Plan {
    let bytes = roughly(len) * blocks;
    let cost = |algorithm: Algorithm| Some((cost(task, algorithm, ranks, bytes)?, algorithm));
    let candidates = ALGORITHMS.into_iter().filter(|&it| it != Direct || ranks <= FEW);
    let best = || candidates.filter_map(cost).min_by_key(|&(cost, _)| cost);
    let (_, algorithm) =
        forced().algorithm.and_then(cost).or_else(best).expect("every task has an algorithm");
    // Each rank's part of a segment should be worth a message.
    let segment = match algorithm {
        Tree | Ring | Doubling => SEGMENT,
        _ => (ranks * SEGMENT).min(LONG_SEGMENT),
    };
    Plan { algorithm, radix: radix(bytes), segment }
}

/// How blocks that each have one sender and one receiver are passed along by other ranks.
#[derive(Clone, Copy)]
pub struct Relaying {
    pub radix: usize,
    /// A longer block goes directly: passing it along would cost more than a message of its own.
    pub longest: usize,
}

impl Relaying {
    pub fn of_everything() -> Self {
        Self { radix: radix(0), longest: usize::MAX }
    }
}

/// `None` if all blocks go directly. Ranks do not know each other's lengths, so those play no part.
#[inline(always)]
pub fn relaying(algorithm: Algorithm, ranks: usize, spans_nodes: bool) -> Option<Relaying> {
    match forced().algorithm {
        Some(Direct) => None,
        Some(forced) if forced == algorithm => Some(Relaying { radix: radix(0), longest: SEGMENT }),
        _ if ranks <= FEW || !spans_nodes => None,
        // In an all-to-all every link carries several blocks, and in a tree only the root's is busy.
        _ => Some(Relaying {
            radix: radix(0),
            longest: if algorithm == Bruck { OVERHEAD } else { 4 * LATENCY },
        }),
    }
}

/// The radix of the tree in which `ranks` on a board combine `bytes`, if they should not each read
/// every slot. Ranks that share CPUs would pay a context switch for each level.
#[inline(always)]
pub fn board_radix(ranks: usize, bytes: usize) -> Option<usize> {
    static CPUS: LazyLock<usize> = LazyLock::new(cpus::online);
    if ranks <= 2 || roughly(bytes) > 2 << 10 {
        return None;
    }
    forced().radix.or_else(|| (ranks > 16 && ranks <= *CPUS).then_some(8))
}

/// Whether a post has room for a piece of whole `unit`s for each of `ranks`.
#[inline(always)]
pub fn fits_board(ranks: usize, unit: usize) -> bool {
    unit.max(64).saturating_mul(ranks) <= Board::PAYLOAD
}

/// Up to this many bytes cross the board in one round.
pub const BRIEF: usize = 8 << 10;

/// The piece in which `bytes` cross the board. Small pieces let readers start early; large ones
/// need fewer rounds.
#[inline(always)]
pub fn piece(bytes: usize) -> usize {
    if bytes <= 8 * BRIEF { BRIEF } else { (bytes / 8).next_power_of_two().min(Board::PAYLOAD / 2) }
}

/// The piece, in whole `unit`s, when a post has one of `bytes` for each other rank.
#[inline(always)]
pub fn piece_for_each(ranks: usize, bytes: usize, unit: usize) -> usize {
    let (piece, others) = (piece(bytes), ranks - 1);
    if bytes <= piece && bytes * others <= Board::PAYLOAD {
        return bytes;
    }
    (piece.min(Board::PAYLOAD / others / 64 * 64) / unit).max(1) * unit
}

/// How many rounds of `len` bytes a rank posts before it reads. In a crowd, each wait costs a context
/// switch, and the caches. Ranks need not agree on this.
pub fn lead(len: usize) -> usize {
    if node().is_crowded() { Board::ROOM / len.max(1) } else { 2 }
}

/// The segment in which a scan passes along the ranks, which keeps its scratch space in cache.
pub const SCAN_SEGMENT: usize = 64 << 10;

/// Whether each rank of a scan should read all earlier ranks' posts. Recursive doubling reads less,
/// but in several steps, and it copies what it reads.
#[inline(always)]
pub fn scans_on_board(ranks: usize, bytes: usize) -> bool {
    ranks <= FEW / 2 || ranks <= FEW && roughly(bytes) <= 2 << 10
}

/// Whether each rank should reduce a slice, and not each reader the whole. Slices share out the
/// arithmetic and the reading, at the price of a second phase.
#[inline(always)]
pub fn slices(ranks: usize, bytes: usize, all_read: bool) -> bool {
    match (ranks, all_read) {
        (..=2, _) => false,
        (_, true) => bytes * ranks > 16 << 10,
        (_, false) => bytes * ranks > 256 << 10,
    }
}
