//! The memory that a window's ranks share: a control block for each, and then any data.

use super::Flavor;
use super::gate::Gate;
use super::lock::EpochLock;
use super::mailbox::Mailbox;
use super::regions::Regions;
use crate::comm::Comm;
use crate::construct::share_memory;
use crate::error::Result;
use crate::os::memory::SharedMemory;

pub const PAGE: usize = 4096;

#[repr(C)]
pub struct Control {
    pub lock: EpochLock,
    /// Processor atomics on the rank's data pass it together, and any other update alone.
    pub gate: Gate,
}

#[derive(Clone, Copy)]
pub struct Layout {
    mailboxes: usize,
    regions: usize,
    data: usize,
    size: usize,
}

impl Layout {
    pub fn new(flavor: Flavor, ranks: usize, data_bytes: usize) -> Self {
        let after = |start: usize, each: usize| (start + ranks * each).next_multiple_of(PAGE);
        let mailboxes = after(0, size_of::<Control>());
        let regions = after(mailboxes, if flavor.is_mapped() { 0 } else { size_of::<Mailbox>() });
        let data = after(regions, if flavor == Flavor::Dynamic { size_of::<Regions>() } else { 0 });
        Self { mailboxes, regions, data, size: data + data_bytes }
    }
}

/// The references that it gives must not outlive it.
pub struct Segment {
    memory: SharedMemory,
    layout: Layout,
}

impl Segment {
    /// As [`share_memory`].
    pub fn share(parent: &Comm, comm: &Comm, layout: Layout) -> Result<Self> {
        Ok(Self { memory: share_memory(parent, comm, layout.size)?, layout })
    }

    pub fn control(&self, rank: usize) -> &'static Control {
        // SAFETY: the layout puts this type there.
        unsafe { self.memory.at(rank * size_of::<Control>()) }
    }

    pub fn mailbox(&self, rank: usize) -> &'static Mailbox {
        // SAFETY: the layout puts this type there.
        unsafe { self.memory.at(self.layout.mailboxes + rank * size_of::<Mailbox>()) }
    }

    pub fn regions(&self, rank: usize) -> &'static Regions {
        // SAFETY: the layout puts this type there.
        unsafe { self.memory.at(self.layout.regions + rank * size_of::<Regions>()) }
    }

    /// The address of the data in this process.
    pub fn data(&self) -> usize {
        self.memory.checked(self.layout.data, 0).expose_provenance()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the window and the helper, which hold the references, have let go.
        unsafe { self.memory.unmap() }
    }
}
