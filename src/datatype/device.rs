//! Buffers in a GPU's memory.
//!
//! The host cannot touch one, so it never counts as contiguous. Whatever moves its data therefore
//! packs and unpacks, and stages without knowing.

use std::ops::Range;
use std::ptr::without_provenance_mut;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use smallvec::SmallVec;

use super::{Buffer, Stripe};
use crate::cuda::{self, Gpu, Loan, Mapping, Moment, Move, Pass, Stage};
use crate::error::Result;

/// What passes through the host at a time between two buffers.
const PIECE: usize = 256 << 10;
/// Up to this size, bouncing takes hardly longer than a copy on the GPU, and risks no switch.
const ALWAYS_BOUNCED: usize = 16 << 10;

/// How bytes get from one place in device memory to another.
#[derive(Clone, Copy)]
enum Route {
    Local(Moment),
    BetweenGpus,
    Bounce,
}

/// A copy within device memory. A bounce may still be under way, but any other is done.
pub struct Trade {
    bouncing: Option<Gpu>,
    /// Another process's memory, if it takes part.
    _mapping: Option<Mapping>,
}

impl Trade {
    pub fn stage(&self) -> Result<Stage> {
        self.bouncing.map_or(Ok(Stage::Done), Gpu::bounce_stage)
    }

    pub fn finish(self) -> Result {
        self.bouncing.map_or(Ok(()), Gpu::finish_bounces)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Residence {
    gpu: Gpu,
    /// Whether each run must be looked up: some lie on the host, in another GPU, or across allocations.
    is_scattered: bool,
    pass: Option<Pass>,
}

impl Buffer {
    /// Finds out whether the memory is a GPU's. Until then, a buffer is taken to be the host's.
    #[inline(always)]
    pub fn located(self) -> Result<Self> {
        let gpu = cuda::locate(self.start)?.filter(|_| self.len > 0);
        Ok(self.on(gpu))
    }

    /// As [`Self::located`], for a datatype of absolute addresses, which may lead anywhere.
    pub fn located_part_by_part(self) -> Result<Self> {
        if !cuda::is_loaded() {
            return Ok(self);
        }
        let (datatype, mut homes) = (self.datatype(), SmallVec::<[_; 2]>::new());
        let mut spans_allocations = false;
        for Stripe { offset, len, count, stride } in datatype.stripes(0, datatype.size()) {
            let last = offset + (count as isize - 1) * stride;
            let ends = [offset.min(last), offset.max(last) + len as isize - 1]
                .map(|offset| self.base().wrapping_offset(offset));
            spans_allocations |= cuda::allocation_end(ends[0]) != cuda::allocation_end(ends[1]);
            for end in ends {
                let home = cuda::locate(end)?;
                if !homes.contains(&home) {
                    homes.push(home);
                }
            }
        }
        let is_scattered = spans_allocations || homes.len() > 1;
        let residence = |&gpu| Residence { gpu, is_scattered, pass: None };
        Ok(Self { residence: homes.iter().flatten().next().map(residence), ..self })
    }

    #[inline(always)]
    fn on(self, gpu: Option<Gpu>) -> Self {
        Self {
            residence: gpu.map(|gpu| Residence { gpu, is_scattered: false, pass: None }),
            ..self
        }
    }

    /// For a buffer that has been cut out of `whole`.
    #[inline(always)]
    pub fn within(self, whole: &Self) -> Self {
        Self { residence: whole.residence.map(|it| Residence { pass: None, ..it }), ..self }
    }

    #[inline(always)]
    pub fn gpu(&self) -> Option<Gpu> {
        self.residence.map(|residence| residence.gpu)
    }

    /// The GPU, if kernels and other processes may take the bytes as they are.
    pub fn native_gpu(&self) -> Option<Gpu> {
        self.residence.filter(|it| !it.is_scattered && !self.converts()).map(|it| it.gpu)
    }

    /// The GPU and the address, if the stream is one run in its memory.
    pub fn device_run(&self) -> Option<(Gpu, usize)> {
        self.native_gpu().zip(self.run().map(<*mut u8>::addr))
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
        Residence { gpu, is_scattered, pass }: Residence,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) {
        let (gather, end) = (|range, slot| self.gather(range, slot), offset + len);
        // SAFETY: the caller's promise, and that of whoever made the buffer.
        cuda::defer(unsafe {
            match pass {
                _ if len == 0 => Ok(()),
                _ if is_scattered => self.stage_each_run::<PACK>(offset, packed, len),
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

    /// # Safety
    /// As for [`Self::stage`].
    unsafe fn stage_each_run<const PACK: bool>(
        &self,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) -> Result {
        let mut place = packed;
        for Move { from, from_stride, len, count, .. } in self.gather(offset..offset + len, 0) {
            for run in 0..count as isize {
                let mut start = self.start.with_addr(from).wrapping_offset(run * from_stride);
                let end = start.addr() + len;
                while start.addr() < end {
                    let len = cuda::allocation_end(start).unwrap_or(end).min(end) - start.addr();
                    // SAFETY: the bytes are this buffer's, and have their place among the packed.
                    unsafe { Self::bytes(start, len).located()?.transfer::<PACK>(0, place, len) };
                    (start, place) = (start.wrapping_add(len), place.wrapping_add(len));
                }
            }
        }
        Ok(())
    }

    /// Copies `len` bytes, where neither buffer is a run in host memory and one is a GPU's.
    #[cold]
    pub(super) fn copy_with_gpu(&self, from: &Self, len: usize) {
        if let Some(gpu) = self.native_gpu().filter(|&gpu| from.native_gpu() == Some(gpu)) {
            let bounces = self.should_bounce(len, false) && from.should_bounce(len, false);
            let route = if bounces { Route::Bounce } else { Route::Local(Moment::Any) };
            // SAFETY: we wait.
            let started = unsafe { self.start_copy(gpu, from, len, route) };
            return cuda::defer(started.and_then(Trade::finish));
        }
        let (mut ends, mut scratch) = ([from.clone(), self.clone()], vec![0; PIECE.min(len)]);
        ends.iter_mut().for_each(|end| end.begin_pass(len));
        for offset in (0..len).step_by(PIECE) {
            let piece = &mut scratch[..PIECE.min(len - offset)];
            ends[0].pack(offset, piece);
            ends[1].unpack(offset, piece);
        }
    }

    /// Whether `len` bytes had better bounce off the host than be copied within the GPU. Another
    /// process may have `advised` that.
    pub fn should_bounce(&self, len: usize, advised: bool) -> bool {
        len <= ALWAYS_BOUNCED
            || self
                .device_run()
                .is_some_and(|(gpu, _)| advised || gpu.is_contended(Moment::Any, len))
    }

    /// # Safety
    /// Both buffers last until the trade is done.
    unsafe fn start_copy(&self, gpu: Gpu, from: &Self, len: usize, route: Route) -> Result<Trade> {
        // SAFETY: both buffers have that many bytes.
        let copied = unsafe {
            match (route, self.run(), from.run()) {
                (Route::Bounce, ..) | (_, None, None) => {
                    let ends = [from, self].map(|end| |range, wall| end.gather(range, wall));
                    gpu.start_bounce(len, ends)?;
                    return Ok(Trade { bouncing: Some(gpu), _mapping: None });
                }
                (Route::Local(moment), Some(to), Some(_)) => {
                    gpu.watching(moment, len, || gpu.copy(from.gather(0..len, to.addr())))
                }
                (_, Some(to), _) => gpu.copy(from.gather(0..len, to.addr())),
                (.., Some(from)) => gpu.copy(self.gather(0..len, from.addr()).map(Move::reversed)),
            }
        };
        copied.map(|()| Trade { bouncing: None, _mapping: None })
    }

    /// The first `len` bytes, for another process on this machine to read or write.
    pub fn lend(&self, len: usize) -> Option<Loan> {
        let (gpu, address) = self.device_run()?;
        gpu.lend(address, len)
    }

    /// Starts to pack into all of `loan`, or else to unpack from it, if the driver allows that.
    ///
    /// # Safety
    /// Both last until the trade has finished with them.
    pub unsafe fn trade<const PACK: bool>(
        &self,
        loan: &Loan,
        bounces: bool,
        moment: Moment,
    ) -> Option<Trade> {
        assert!(loan.bytes() <= self.len, "access past a buffer's end");
        let gpu = self.native_gpu()?;
        let mapping = gpu.borrow(loan)?;
        let may_have_gpu =
            |len| moment == Moment::Late && len > ALWAYS_BOUNCED && !gpu.is_contended(moment, len);
        let route = match loan.is_on(gpu) {
            true if !bounces => Route::Local(Moment::Any),
            true if may_have_gpu(loan.bytes()) => Route::Local(moment),
            true => Route::Bounce,
            false => Route::BetweenGpus,
        };
        // SAFETY: passed on from the caller.
        unsafe {
            let lent =
                Self::bytes(without_provenance_mut(mapping.address), loan.bytes()).on(Some(gpu));
            let (to, from) = if PACK { (&lent, self) } else { (self, &lent) };
            let trade = to.start_copy(gpu, from, loan.bytes(), route).ok()?;
            Some(Trade { _mapping: Some(mapping), ..trade })
        }
    }
}
