//! Buffers in a GPU's memory.
//!
//! The host cannot touch one, so it never counts as contiguous. Whatever moves its data therefore
//! packs and unpacks, and stages without knowing.

use std::ops::Range;
use std::ptr::without_provenance_mut;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::{Buffer, Stripe};
use crate::cuda::{self, Gpu, Loan, Move, Pass};
use crate::error::Result;

/// What passes through the host at a time between two buffers.
const PIECE: usize = 256 << 10;
/// Up to this size, bouncing takes hardly longer than a copy on the GPU, and risks no switch.
const ALWAYS_BOUNCED: usize = 32 << 10;

#[derive(Clone, Copy)]
pub(super) struct Residence {
    gpu: Gpu,
    pass: Option<Pass>,
}

impl Buffer {
    /// Finds out whether the memory is a GPU's. Until then, a buffer is taken to be the host's.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        let gpu = cuda::locate(self.start)?.filter(|_| self.len > 0);
        Ok(self.on(gpu))
    }

    #[inline(always)]
    pub fn on(self, gpu: Option<Gpu>) -> Self {
        Self { residence: gpu.map(|gpu| Residence { gpu, pass: None }), ..self }
    }

    #[inline(always)]
    pub fn gpu(&self) -> Option<Gpu> {
        self.residence.map(|residence| residence.gpu)
    }

    /// The GPU, if kernels and other processes may take the bytes as they are.
    pub fn native_gpu(&self) -> Option<Gpu> {
        self.gpu().filter(|_| !self.converts())
    }

    /// The GPU and the address, if the stream is one run in its memory.
    pub fn device_run(&self) -> Option<(Gpu, usize)> {
        self.gpu().zip(self.run().map(<*mut u8>::addr))
    }

    /// Lets a GPU's copies overlap the transfer of the first `len` bytes. The caller then packs or
    /// unpacks all of those, once and in order.
    #[inline(always)]
    pub fn begin_pass(&mut self, len: usize) {
        if let Some(residence) = &mut self.residence
            && !self.datatype.as_ref().is_some_and(|datatype| datatype.converts())
        {
            (residence.pass, self.len) = (Some(Pass::fresh()), self.len.min(len));
        }
    }

    /// The moves that pack a range of the stream at `packed`.
    pub fn gather(&self, range: Range<usize>, mut packed: usize) -> impl Iterator<Item = Move> {
        let (start, len) = (range.start, range.len());
        let run = self.run().map(|first| Move::run(first.addr() + start, packed, len));
        let stripes = run.is_none().then(|| self.datatype().stripes(start, len));
        let stripes =
            stripes.into_iter().flatten().map(move |Stripe { offset, len, count, stride }| {
                let (from, to) = (self.base().addr().wrapping_add_signed(offset), packed);
                packed += len * count;
                Move { from, to, from_stride: stride, to_stride: len as isize, len, count }
            });
        run.into_iter().chain(stripes).filter(|one| one.len > 0)
    }

    /// # Safety
    /// `packed` has `len` bytes of host memory, which are writable if this packs.
    #[cold]
    pub(super) unsafe fn stage<const PACK: bool>(
        &self,
        Residence { gpu, pass }: Residence,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) {
        let (gather, end) = (|range, slot| self.gather(range, slot), offset + len);
        // SAFETY: the caller's promise, and that of whoever made the buffer.
        cuda::defer(unsafe {
            match pass {
                _ if len == 0 => Ok(()),
                _ if PACK => {
                    let pass = pass.map(|pass| (pass, self.len));
                    gpu.download(pass, offset, from_raw_parts_mut(packed, len), gather)
                }
                _ => {
                    let is_last = pass.is_none() || end == self.len;
                    gpu.upload(offset, from_raw_parts(packed, len), is_last, gather)
                }
            }
        });
    }

    /// Copies `len` bytes, where neither buffer is a run in host memory and one is a GPU's.
    #[cold]
    pub(super) fn copy_with_gpu(&self, from: &Self, len: usize) {
        if let Some(gpu) = self.native_gpu().filter(|&gpu| from.native_gpu() == Some(gpu)) {
            return cuda::defer(self.copy_within(gpu, from, len, false));
        }
        let (mut ends, mut scratch) = ([from.clone(), self.clone()], vec![0; PIECE.min(len)]);
        ends.iter_mut().for_each(|end| end.begin_pass(len));
        for offset in (0..len).step_by(PIECE) {
            let piece = &mut scratch[..PIECE.min(len - offset)];
            ends[0].pack(offset, piece);
            ends[1].unpack(offset, piece);
        }
    }

    fn copy_within(&self, gpu: Gpu, from: &Self, len: usize, must_bounce: bool) -> Result {
        let may_go_straight = !must_bounce && len > ALWAYS_BOUNCED;
        // SAFETY: both buffers have that many bytes.
        unsafe {
            match [self, from].map(|end| end.run().filter(|_| may_go_straight)) {
                [Some(to), _] => gpu.copy(from.gather(0..len, to.addr())),
                [_, Some(from)] => gpu.copy(self.gather(0..len, from.addr()).map(Move::reversed)),
                _ => gpu.bounce(len, |is_ours, range, slot| {
                    if is_ours { self } else { from }.gather(range, slot)
                }),
            }
        }
    }

    /// The first `len` bytes, for another process on this machine to read or write.
    pub fn lend(&self, len: usize) -> Option<Loan> {
        let (gpu, address) = self.device_run()?;
        gpu.lend(address, len)
    }

    /// Packs into all of `loan`, or else unpacks from it. Says whether the driver allowed that.
    pub fn trade<const PACK: bool>(&self, loan: &Loan, must_bounce: bool) -> bool {
        assert!(loan.bytes() <= self.len, "access past a buffer's end");
        let Some(gpu) = self.native_gpu() else { return false };
        gpu.borrow(loan).is_some_and(|mapping| {
            // SAFETY: the lender vouches for its bytes.
            let lent =
                unsafe { Self::bytes(without_provenance_mut(mapping.address), loan.bytes()) }
                    .on(Some(gpu));
            let (to, from) = if PACK { (&lent, self) } else { (self, &lent) };
            to.copy_within(gpu, from, loan.bytes(), must_bounce).is_ok()
        })
    }
}
