//! Array sections, which `mpi_f08` passes as buffers.
//!
//! One with gaps travels through the C call as the marked address of its descriptor. The call then
//! finds its data as if the section were a contiguous copy, but copies nothing.

use std::ffi::c_void;

use crate::datatype::{Buffer, Datatype};
use crate::ensure;
use crate::error::Result;
use crate::sync::Shared;

use super::Name;

/// No address has this top byte, nor has the difference of two.
const MARK: usize = 0x80 << 56;

/// The start of gfortran's descriptor. `rank` dimensions follow it.
#[repr(C)]
pub struct Section {
    first: *mut u8,
    _offset: isize,
    element_size: usize,
    _version: i32,
    rank: u8,
    /// The bytes in one unit of a stride.
    span: isize,
}

#[repr(C)]
struct Dimension {
    stride: isize,
    lower: isize,
    upper: isize,
}

impl Section {
    /// # Safety
    /// `descriptor` is gfortran's, and lasts as long as the result is used.
    #[inline(always)]
    pub unsafe fn address(descriptor: *const c_void) -> *mut u8 {
        // SAFETY: the caller's promise.
        let section = unsafe { &*descriptor.cast::<Self>() };
        let (mut size, mut has_gaps) = (section.element_size as isize, false);
        for (count, stride) in section.dimensions() {
            has_gaps |= count > 1 && stride != size;
            size = size.wrapping_mul(count as isize);
        }
        if has_gaps && size > 0 {
            std::ptr::without_provenance_mut(descriptor.expose_provenance() | MARK)
        } else {
            section.first
        }
    }

    /// The section that a buffer's address stands for, if it has gaps.
    pub(super) fn at<'call>(address: *mut u8) -> Option<&'call Self> {
        let descriptor = address.addr() ^ MARK;
        // SAFETY: see `Decode`. Only `Self::address` makes such an address.
        (descriptor >> 56 == 0).then(|| unsafe { &*std::ptr::with_exposed_provenance(descriptor) })
    }

    /// Counts, and strides in bytes. The last count of an assumed-size array is zero.
    #[inline(always)]
    fn dimensions(&self) -> impl Iterator<Item = (usize, isize)> {
        let after = std::ptr::from_ref(self).wrapping_add(1).cast::<Dimension>();
        // SAFETY: a descriptor has them.
        let dimensions = unsafe { std::slice::from_raw_parts(after, self.rank.into()) };
        dimensions.iter().map(|Dimension { stride, lower, upper }| {
            ((upper - lower + 1).max(0) as usize, stride * self.span)
        })
    }

    pub(super) fn first(&self) -> *mut u8 {
        self.first
    }

    /// `count` items that start `offset` bytes into a contiguous copy.
    pub(super) fn buffer(
        &self,
        name: Name,
        offset: isize,
        count: usize,
        datatype: &Shared<Datatype>,
    ) -> Result<Buffer> {
        let element = Datatype::byte().contiguous(self.element_size)?;
        let shape =
            self.dimensions().try_fold(element, |inner, (n, stride)| inner.strided(n, stride))?;
        let items = datatype.contiguous(count)?;
        let (bounds, size) = (items.true_bounds(), shape.size());
        let (start, end) =
            (bounds.lower.saturating_add(offset), bounds.upper.saturating_add(offset));
        ensure!(
            start >= 0 && end as usize <= size,
            Buffer,
            "{name} is an array section of {size} bytes, and the call needs bytes {start} to {end}"
        );
        let placed = Shared::new(items.within(&shape, offset)?);
        // SAFETY: the data lies within the section.
        Ok(unsafe { Buffer::new(self.first, 1, placed.packed_in(datatype.representation())) })
    }
}
