//! The buffers of a collective that has one for each rank.

use crate::datatype::Buffer;

/// One buffer per rank.
pub enum Blocks {
    /// Each like the first, and `stride` bytes after the one before.
    Regular {
        first: Buffer,
        stride: isize,
    },
    /// Each as long as the first, in a layout of its own.
    Alike(Vec<Buffer>),
    Listed(Vec<Buffer>),
}

impl Blocks {
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Buffer {
        match self {
            Self::Alike(blocks) | Self::Listed(blocks) => blocks[rank].clone(),
            // SAFETY: whoever made the blocks has one for every rank.
            Self::Regular { first, stride } => unsafe {
                first.shifted(stride.wrapping_mul(rank as isize))
            },
        }
    }

    #[inline(always)]
    pub(super) fn len(&self, rank: usize) -> usize {
        match self {
            Self::Alike(blocks) | Self::Listed(blocks) => blocks[rank].len(),
            Self::Regular { first, .. } => first.len(),
        }
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(self, Self::Listed(_))
    }
}
