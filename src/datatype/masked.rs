//! Copy loops for processors with AVX-512's byte masks, which touch no byte outside the layout.
//!
//! Each has [`super::copy`]'s contract, and may decline the work.

use std::arch::x86_64::*;

use super::copy::{Ends, Member, Turns};

const VECTOR_BYTES: usize = 64;
/// With fewer runs than this, plain moves have finished before masks are set up.
const FEWEST_RUNS: usize = 48;
const FEWEST_UNEVEN_RUNS: usize = 8;
/// Plain moves keep up with a vector that holds fewer turns of a single run.
const FEWEST_TURNS_PER_VECTOR: usize = 4;

fn supported() -> bool {
    is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("bmi2")
}

#[inline(always)]
fn first_bytes(len: usize) -> u64 {
    !u64::MAX.unbounded_shl(len as u32)
}

impl<const PACK: bool> Ends<PACK> {
    /// Copies several narrow turns at a time, and returns how many turns it has copied.
    #[inline(always)]
    pub unsafe fn narrow_turns(
        self,
        members: impl ExactSizeIterator<Item = Member>,
        turns: Turns,
    ) -> usize {
        let (stride, runs) = (turns.stride as usize, members.len());
        if !(1..=VECTOR_BYTES).contains(&stride) || turns.count * runs < FEWEST_RUNS {
            return 0;
        }
        let together = VECTOR_BYTES / stride;
        if (runs == 1 && together < FEWEST_TURNS_PER_VECTOR) || !supported() {
            return 0;
        }
        let mut members = members.peekable();
        let origin = members.peek().map_or(0, |first| first.offset);
        let (mut mask, mut end) = (0, 0);
        for Member { offset, len, .. } in members {
            let start = offset.wrapping_sub(origin) as usize;
            if start < end || start.saturating_add(len) > stride {
                return 0;
            }
            (mask, end) = (mask | first_bytes(len) << start, start + len);
        }
        let mask = (0..together).fold(0, |all, turn| all | mask << (turn * stride));
        let (stride, unit) = ((together * stride) as isize, together * turns.unit);
        let vectors = Turns { count: turns.count / together, stride, unit };
        // SAFETY: the mask names the members' bytes, which ascend; the processor is able.
        unsafe { self.at(origin, 0).compressed(mask, vectors) };
        vectors.count * together
    }

    /// Copies one turn with no branch on the length of a short run, and says whether it has.
    #[inline]
    pub unsafe fn uneven_runs(self, members: impl ExactSizeIterator<Item = Member>) -> bool {
        let accepted = members.len() >= FEWEST_UNEVEN_RUNS && supported();
        if accepted {
            // SAFETY: the caller's promise; the processor is able.
            unsafe { self.masked_runs(members) };
        }
        accepted
    }

    #[target_feature(enable = "avx512vbmi2,bmi2")]
    unsafe fn compressed(mut self, mask: u64, vectors: Turns) {
        let packed_mask = first_bytes(vectors.unit);
        for _ in 0..vectors.count {
            let (memory, packed) = (self.memory.cast(), self.packed.cast());
            // SAFETY: the masks name only bytes that the caller vouches for.
            unsafe {
                if PACK {
                    let spread = _mm512_maskz_loadu_epi8(mask, memory);
                    _mm512_mask_storeu_epi8(
                        packed,
                        packed_mask,
                        _mm512_mask_compress_epi8(spread, mask, spread),
                    );
                } else {
                    let tight = _mm512_maskz_loadu_epi8(packed_mask, packed);
                    _mm512_mask_storeu_epi8(
                        memory,
                        mask,
                        _mm512_mask_expand_epi8(tight, mask, tight),
                    );
                }
            }
            self = self.at(vectors.stride, vectors.unit);
        }
    }

    #[target_feature(enable = "avx512vbmi2,bmi2")]
    unsafe fn masked_runs(self, members: impl Iterator<Item = Member>) {
        for Member { offset, start, len } in members {
            let (from, to) = self.at(offset, start).source_and_target();
            // SAFETY: the masks name only the run's bytes.
            unsafe {
                if len > VECTOR_BYTES {
                    to.copy_from_nonoverlapping(from, len);
                } else {
                    let mask = _bzhi_u64(u64::MAX, len as u32);
                    _mm512_mask_storeu_epi8(
                        to.cast(),
                        mask,
                        _mm512_maskz_loadu_epi8(mask, from.cast()),
                    );
                }
            }
        }
    }
}
