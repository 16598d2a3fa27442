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

    #[inline(always)]
    pub(super) fn longest(&self) -> usize {
        match self {
            Self::Alike(blocks) | Self::Listed(blocks) => {
                blocks.iter().map(Buffer::len).max().unwrap_or(0)
            }
            Self::Regular { first, .. } => first.len(),
        }
    }

    /// The blocks of all `ranks` as one run of host memory, if that is how they lie.
    pub(super) fn joined(&self, ranks: usize) -> Option<Buffer> {
        self.adjoining(ranks).filter(|run| run.gpu().is_none())
    }

    /// Like [`Self::joined`], but the memory may be a GPU's.
    pub(super) fn adjoining(&self, ranks: usize) -> Option<Buffer> {
        let Self::Regular { first, stride } = self else { return None };
        let start = first.run().filter(|_| *stride == first.len() as isize)?;
        // SAFETY: whoever made the blocks has one for every rank.
        Some(unsafe { Buffer::bytes(start, ranks * first.len()) }.within(first))
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(self, Self::Listed(_))
    }
}
