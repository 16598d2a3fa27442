//! What the driver knows of an address.

use std::ffi::c_int;

use super::Gpu;
use super::driver::{Handle, driver};
use super::presence::{loaded, may_be_loaded};
use crate::error::Result;

const DEVICE_MEMORY: usize = 2;
const SYNC_MEMOPS: c_int = 6;

/// An allocation in device or managed memory.
pub struct Allocation {
    /// Null for memory that belongs to the whole device.
    context: Handle,
    ordinal: c_int,
    /// The process never uses this number for another allocation.
    pub id: usize,
    pub start: usize,
    pub len: usize,
    pub can_export: bool,
    synchronous: bool,
}

impl Allocation {
    pub fn at(address: usize) -> Option<Self> {
        // Memory type, context, ordinal, buffer id, range start and size, legacy IPC.
        const NAMES: [c_int; 8] = [2, 1, 9, 7, 11, 12, 10, SYNC_MEMOPS];
        // Some values are narrower than a word, and every machine with CUDA is little-endian.
        let mut values = [0; NAMES.len()];
        let places = values.each_mut().map(std::ptr::from_mut);
        // SAFETY: there is a place for each name. A driver that has not started has no memory.
        unsafe {
            loaded()?.pointer_attributes(NAMES.len() as _, NAMES.as_ptr(), places.as_ptr(), address)
        }
        .ok()?;
        let [kind, context, ordinal, id, start, len, can_export, synchronous] = values;
        (kind == DEVICE_MEMORY).then_some(Self {
            context,
            ordinal: ordinal as c_int,
            id,
            start,
            len,
            can_export: can_export != 0,
            synchronous: synchronous != 0,
        })
    }
}

/// Where the device allocation that holds `address` ends. The driver's copies cannot go further.
pub fn allocation_end(address: *const u8) -> Option<usize> {
    Allocation::at(address.addr()).map(|allocation| allocation.start + allocation.len)
}

/// The GPU that holds `address`, unless the host does.
#[inline(always)]
pub fn locate(address: *const u8) -> Result<Option<Gpu>> {
    if may_be_loaded() { ask_driver(address.addr()) } else { Ok(None) }
}

#[cold]
#[inline(never)]
fn ask_driver(address: usize) -> Result<Option<Gpu>> {
    let Some(allocation) = Allocation::at(address) else { return Ok(None) };
    if allocation.can_export && !allocation.synchronous {
        // Without it, cudaMemcpy may return before the data is there, and programs written for
        // other MPIs do not expect that.
        // SAFETY: the attribute is a boolean.
        unsafe { driver().set_pointer_attribute(&1, SYNC_MEMOPS, address)? };
    }
    match allocation.context {
        0 => Gpu::primary(allocation.ordinal),
        context => Gpu::of(context),
    }
    .map(Some)
}
