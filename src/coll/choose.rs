//! Every choice of algorithm and piece size. Choices depend only on numbers that all ranks share,
//! and none changes a result.

use crate::p2p::node;
use crate::transport::shm::Board;

/// The piece in which `bytes` cross the board. Small pieces let readers start early; large ones
/// need fewer rounds.
#[inline(always)]
pub fn piece(bytes: usize) -> usize {
    (bytes / 8).next_power_of_two().clamp(8 << 10, Board::PAYLOAD / 2)
}

/// The piece, in whole `unit`s, when a post has one of `bytes` for each other rank; if that fits.
#[inline(always)]
pub fn piece_for_each(ranks: usize, bytes: usize, unit: usize) -> Option<usize> {
    let (piece, others) = (piece(bytes), ranks - 1);
    if bytes <= piece && bytes * others <= Board::PAYLOAD {
        return Some(bytes);
    }
    let room = Board::PAYLOAD / others.max(1);
    (room >= unit.max(64)).then(|| (piece.min(room / 64 * 64) / unit).max(1) * unit)
}

/// How many rounds a rank posts before it reads. In a crowd, each wait costs a context switch.
/// Ranks need not agree on this.
pub fn lead() -> usize {
    if node().is_crowded() { Board::PAYLOADS_AT_ONCE } else { 2 }
}

/// The segment in which a scan passes along the ranks, which keeps its scratch space in cache.
pub const SCAN_SEGMENT: usize = 64 << 10;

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
