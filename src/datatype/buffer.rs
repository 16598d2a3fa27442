//! A user's buffer, seen as a stream of packed bytes.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::copy::{Ends, Turns};
use super::device::Residence;
use super::nest::{Body, Nest};
use super::{Datatype, Measure};
use crate::error::Result;
use crate::sync::Shared;

/// What is staged at a time between two layouts. It leaves room in the first cache for both.
pub(super) const SCRATCH_BYTES: usize = 8192;

#[derive(Clone)]
pub struct Buffer {
    /// The first item's lowest byte.
    pub(super) start: *mut u8,
    pub(super) len: usize,
    /// `None` for plain bytes.
    pub(super) datatype: Option<Shared<Datatype>>,
    /// `None` in host memory.
    pub(super) residence: Option<Residence>,
}

// SAFETY: whoever made the buffer vouched for its memory, on any thread.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub const EMPTY: Self =
        Self { start: std::ptr::null_mut(), len: 0, datatype: None, residence: None };

    /// `base` may be null, for `MPI_BOTTOM`.
    ///
    /// # Safety
    /// The packed length must fit an `isize`. Whenever this or a clone is packed or unpacked, the
    /// bytes concerned must be readable or writable, and overlap nothing else in that call.
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Shared<Datatype>) -> Self {
        let len = count * datatype.size;
        Self {
            start: base.wrapping_offset(datatype.true_bounds.lower),
            len,
            datatype: Some(datatype.clone()),
            residence: None,
        }
    }

    /// # Safety
    /// As for [`Self::new`].
    #[inline(always)]
    pub unsafe fn bytes(start: *mut u8, len: usize) -> Self {
        Self { start, len, datatype: None, residence: None }
    }

    /// Packed bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether a message of `len` bytes fits and, where there are gaps, ends with a whole element.
    #[inline(always)]
    pub fn takes(&self, len: usize) -> bool {
        len <= self.len && (len == self.len || self.run().is_some() || self.is_boundary(len))
    }

    #[cold]
    fn is_boundary(&self, offset: usize) -> bool {
        self.datatype().remeasure(offset, Measure::Bytes, Measure::Elements).is_some()
    }

    /// The first byte, if the stream is one run in host memory. It may be null if the stream is empty.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.is_contiguous().then_some(self.start)
    }

    /// The stream, if it is [`Self::contiguous`] and not empty.
    #[inline(always)]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        let start = self.contiguous().filter(|_| self.len > 0)?;
        // SAFETY: whoever made the buffer vouched for these bytes.
        Some(unsafe { std::slice::from_raw_parts(start, self.len) })
    }

    #[inline(always)]
    fn is_contiguous(&self) -> bool {
        self.residence.is_none() && self.run().is_some()
    }

    /// Like [`Self::contiguous`], but the memory may be a GPU's.
    #[inline(always)]
    pub fn run(&self) -> Option<*mut u8> {
        let is_run =
            self.datatype.as_ref().is_none_or(|datatype| self.len <= datatype.contiguous_up_to);
        is_run.then_some(self.start)
    }

    /// The same layout, `offset` bytes further on.
    ///
    /// # Safety
    /// As for [`Self::new`].
    #[inline(always)]
    pub unsafe fn shifted(&self, offset: isize) -> Self {
        Self { start: self.start.wrapping_offset(offset), ..self.clone() }
    }

    /// These packed bytes, as a buffer that converts nothing.
    #[cold]
    pub fn slice(&self, bytes: Range<usize>) -> Result<Self> {
        assert!(bytes.end <= self.len, "access past a buffer's end");
        let plain = Datatype::byte().contiguous(bytes.len())?;
        let placed = Shared::new(plain.within(self.datatype(), bytes.start as isize)?);
        // SAFETY: the bytes are among this buffer's.
        Ok(unsafe { Self::new(self.base(), 1, &placed) }.within(self))
    }

    pub fn datatype(&self) -> &Shared<Datatype> {
        self.datatype.as_ref().unwrap_or_else(|| Datatype::byte())
    }

    /// The address that the datatype's displacements count from.
    pub fn base(&self) -> *mut u8 {
        self.start.wrapping_offset(self.datatype().true_bounds.lower.wrapping_neg())
    }

    /// Fills `out` from the stream's byte `offset` on.
    #[inline(always)]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: `out` is writable.
        unsafe { self.transfer::<true>(offset, out.as_mut_ptr(), out.len()) }
    }

    /// Stores `data` from the stream's byte `offset` on.
    #[inline(always)]
    pub fn unpack(&self, offset: usize, data: &[u8]) {
        // SAFETY: `data` is only read.
        unsafe { self.transfer::<false>(offset, data.as_ptr().cast_mut(), data.len()) }
    }

    /// Copies as much of `other` as fits.
    #[inline(always)]
    pub fn copy_from(&self, other: &Self) {
        let len = self.len.min(other.len);
        if self.is_contiguous() {
            // SAFETY: a contiguous buffer is its own packed stream.
            unsafe { other.transfer::<true>(0, self.start, len) }
        } else {
            self.scatter_from(other, len);
        }
    }

    fn scatter_from(&self, other: &Self, len: usize) {
        // SAFETY: a contiguous buffer is its own packed stream; scratch is read only once filled.
        unsafe {
            if other.is_contiguous() {
                return self.transfer::<false>(0, other.start, len);
            } else if self.gpu().or(other.gpu()).is_some() {
                return self.copy_with_gpu(other, len);
            }
            let mut scratch = MaybeUninit::<[u8; SCRATCH_BYTES]>::uninit();
            for offset in (0..len).step_by(SCRATCH_BYTES) {
                let piece = SCRATCH_BYTES.min(len - offset);
                other.walk::<true>(offset, scratch.as_mut_ptr().cast(), piece);
                self.walk::<false>(offset, scratch.as_mut_ptr().cast(), piece);
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn transfer<const PACK: bool>(
        &self,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) {
        assert!(offset <= self.len && len <= self.len - offset, "access past a buffer's end");
        // SAFETY: the range is within the buffer, and the caller vouches for `packed`.
        unsafe {
            if self.is_contiguous() {
                Ends::<PACK> { memory: self.start.wrapping_add(offset), packed }.run(len);
            } else {
                self.walk::<PACK>(offset, packed, len);
            }
        }
    }

    #[inline(never)]
    unsafe fn walk<const PACK: bool>(&self, offset: usize, packed: *mut u8, len: usize) {
        let (datatype, ends) = (self.datatype(), Ends::<PACK> { memory: self.base(), packed });
        // SAFETY: the caller has checked the range.
        unsafe {
            match (&datatype.layout, self.residence) {
                _ if datatype.converts() => self.convert::<PACK>(offset, packed, len),
                (_, Some(residence)) => self.stage::<PACK>(residence, offset, packed, len),
                // A whole vector, the commonest short message, needs no cursor.
                (&Nest { offset: first, count, stride, unit, body: Body::Run(_) }, _)
                    if offset == 0 && len == datatype.size =>
                {
                    ends.at(first, 0).vector(Turns { count, stride, unit });
                }
                _ => ends.walk(datatype.cursor(offset, len)),
            }
        }
    }
}
