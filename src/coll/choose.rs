//! Every choice of algorithm and piece size. Choices depend only on numbers that all ranks share,
//! and none changes a result.

use crate::transport::shm::Board;

/// The piece in which `bytes` cross the board. Small pieces let readers start early; large ones
/// need fewer rounds.
#[inline(always)]
pub fn piece(bytes: usize) -> usize {
    (bytes / 8).next_power_of_two().clamp(8 << 10, Board::PAYLOAD / 2)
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
