//! Shows packed data to a user's function in its datatype's own layout.

use std::ops::Range;
use std::slice;

use smallvec::{SmallVec, smallvec};

use super::kernel::assign;
use super::{Op, STAGED_BYTES};
use crate::datatype::{Buffer, Datatype, Packed};
use crate::ensure;
use crate::error::Result;
use crate::handle::Id;
use crate::sync::Shared;

/// Room for an item that spreads over less than this is taken for granted.
const MODEST_SPREAD: usize = 1 << 26;

const LONGEST_CALL: usize = i32::MAX as usize;

#[derive(Clone)]
pub struct UserReducer {
    pub op: Shared<Op>,
    pub datatype: Shared<Datatype>,
    /// The fewest items that the function is given at a time.
    pub batch: usize,
    handle: Id,
}

impl UserReducer {
    /// Refuses an item too spread out to stage, as one of absolute addresses can be.
    pub fn new(op: &Shared<Op>, datatype: &Shared<Datatype>, handle: Id) -> Result<Self> {
        let spread = Room::bounds(datatype, 1).len();
        ensure!(
            spread < MODEST_SPREAD || Vec::<[u8; 2]>::new().try_reserve_exact(spread).is_ok(),
            NoMem,
            "a user operation needs copies of an item that spreads over {spread} bytes"
        );
        Ok(Self { op: op.clone(), datatype: datatype.clone(), batch: 1, handle })
    }

    /// See [`super::Reducer::accumulate`]. An array section has a layout of its own.
    pub fn accumulate(&self, input: &Buffer, inout: &Buffer) {
        if [input, inout].iter().all(|buffer| Shared::ptr_eq(buffer.datatype(), &self.datatype)) {
            return self.call(input.base(), inout.base(), inout.len() / self.datatype.size());
        }
        let [left, right] = [input, inout].map(Packed::copy_of);
        // SAFETY: both hold that many bytes of whole items.
        unsafe { self.combine(left.at(0), right.at(0), right.at(0), left.len) };
        right.deliver(inout);
    }

    /// `inout = input op inout`, on `count` items in the datatype's layout.
    fn call(&self, input: *const u8, inout: *mut u8, count: usize) {
        if let Op::User { call, .. } = &*self.op {
            for first in (0..count).step_by(LONGEST_CALL) {
                let offset = self.datatype.extent().wrapping_mul(first as isize);
                let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
                call(input, inout, LONGEST_CALL.min(count - first), self.handle);
            }
        }
    }

    /// See [`super::Reducer::combine`].
    pub unsafe fn combine(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        if bytes == 0 {
            return;
        }
        let datatype = &self.datatype;
        let base = |packed: *const u8| packed.wrapping_offset(-datatype.true_bounds().lower);
        let aligned = |packed| base(packed).addr() & (datatype.alignment() - 1) == 0;
        // SAFETY: the caller's promise.
        unsafe {
            if datatype.is_dense() && aligned(left) && aligned(out) && left != out {
                assign(right, out, bytes);
                self.call(base(left), base(out).cast_mut(), bytes / datatype.size());
            } else {
                self.stage(left, right, out, bytes);
            }
        }
    }

    unsafe fn stage(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        let (size, extent) = (self.datatype.size(), self.datatype.extent());
        let items =
            (STAGED_BYTES / size.max(extent.unsigned_abs())).max(self.batch).min(bytes / size);
        let mut rooms = [(); 2].map(|()| Room::new(&self.datatype, items));
        let [input, inout] = rooms.each_mut().map(Room::base);
        for offset in (0..bytes).step_by(items * size) {
            let len = (items * size).min(bytes - offset);
            // SAFETY: each room holds `items`, and the piece lies within `bytes`.
            unsafe {
                let buffer = |base| Buffer::new(base, items, &self.datatype);
                buffer(input).unpack(0, slice::from_raw_parts(left.add(offset), len));
                buffer(inout).unpack(0, slice::from_raw_parts(right.add(offset), len));
                self.call(input, inout, len / size);
                buffer(inout).pack(0, slice::from_raw_parts_mut(out.add(offset), len));
            }
        }
    }
}

/// Aligned memory for some items, with their padding, which C's struct assignment touches.
struct Room {
    words: SmallVec<[u128; 16]>,
    lowest: isize,
}

impl Room {
    fn new(datatype: &Datatype, items: usize) -> Self {
        let bounds = Self::bounds(datatype, items);
        Self { words: smallvec![0; bounds.len().div_ceil(size_of::<u128>())], lowest: bounds.start }
    }

    fn bounds(datatype: &Datatype, items: usize) -> Range<isize> {
        let (bounds, data) = (datatype.bounds(), datatype.true_bounds());
        let reach = (items - 1) as isize * datatype.extent();
        let lowest = (bounds.lower.min(data.lower) + reach.min(0)) & -(size_of::<u128>() as isize);
        lowest..bounds.upper.max(data.upper) + reach.max(0)
    }

    fn base(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast::<u8>().wrapping_offset(-self.lowest)
    }
}
