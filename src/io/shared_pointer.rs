//! The shared file pointer: one word in memory that all ranks map.

use std::sync::atomic::AtomicUsize;

use crate::comm::Comm;
use crate::construct::share_memory;
use crate::error::Result;
use crate::os::memory::SharedMemory;

/// Most programs never use it, so failing to make it is an error only for those that do.
pub struct SharedPointer(Result<SharedMemory>);

impl SharedPointer {
    /// Collective on `parent`, whose duplicate is `comm`. It cannot wait for the first use, when
    /// rank 0 may be outside MPI.
    pub fn new(parent: &Comm, comm: &Comm) -> Self {
        Self(share_memory(parent, comm, size_of::<AtomicUsize>()))
    }

    pub fn get(&self) -> Result<&AtomicUsize> {
        // SAFETY: every rank treats the memory as this type.
        self.0.as_ref().map(|memory| unsafe { memory.at(0) }).map_err(Clone::clone)
    }
}

impl Drop for SharedPointer {
    fn drop(&mut self) {
        if let Ok(memory) = &mut self.0 {
            // SAFETY: references from `get` borrow this.
            unsafe { memory.unmap() }
        }
    }
}
