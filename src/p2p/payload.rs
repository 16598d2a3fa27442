//! Writing users' data where another core will read it.

use std::mem::MaybeUninit;

use crate::datatype::Buffer;
use crate::os::copy;

/// Small enough to stay in the first-level cache.
const STAGE: usize = 8 << 10;

/// Packs `buffer` from `offset` on into `shared`.
#[inline(always)]
pub fn fill(shared: &mut [u8], buffer: &Buffer, offset: usize) {
    if shared.len() < copy::WORTHWHILE {
        buffer.pack(offset, shared);
    } else if let Some(bytes) = buffer.as_bytes() {
        copy::overwrite(shared, &bytes[offset..][..shared.len()]);
    } else {
        fill_whole_lines(shared, buffer, offset);
    }
}

fn fill_whole_lines(shared: &mut [u8], buffer: &Buffer, offset: usize) {
    if buffer.gpu().is_some() {
        return buffer.pack(offset, shared);
    }
    #[repr(align(64))]
    struct Stage([u8; STAGE]);
    let mut stage = MaybeUninit::<Stage>::uninit();
    for (index, piece) in shared.chunks_mut(STAGE).enumerate() {
        // SAFETY: `pack` writes every byte before any is read.
        let stage = unsafe {
            std::slice::from_raw_parts_mut((&raw mut (*stage.as_mut_ptr()).0).cast(), piece.len())
        };
        buffer.pack(offset + index * STAGE, stage);
        copy::overwrite(piece, stage);
    }
}
