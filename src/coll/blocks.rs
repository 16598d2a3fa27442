//! The buffers of a collective that has one for each rank.

use crate::datatype::Buffer;

/// One buffer per rank.
pub enum Blocks {
    /// Each like the first, which has `count` elements, and straight after the one before.
    Regular {
        first: Buffer,
        count: usize,
    },
    Listed(Vec<Buffer>),
}

impl Blocks {
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Buffer {
        match self {
            Self::Listed(blocks) => blocks[rank].clone(),
            Self::Regular { first, count } => {
                let datatype = first.datatype();
                let offset = ((rank * count) as isize).wrapping_mul(datatype.extent());
                // SAFETY: whoever made the blocks has one for every rank.
                unsafe { Buffer::new(first.base().wrapping_offset(offset), *count, datatype) }
            }
        }
    }

    #[inline(always)]
    pub(super) fn len(&self, rank: usize) -> usize {
        match self {
            Self::Listed(blocks) => blocks[rank].len(),
            Self::Regular { first, .. } => first.len(),
        }
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(self, Self::Listed(_))
    }
}
