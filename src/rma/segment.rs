//! The memory that a window's ranks on one node share: a control block for each, and then any data.

use super::Flavor;
use super::gate::Gate;
use super::lock::EpochLock;
use super::mailbox::Mailbox;
use super::regions::Regions;
use crate::comm::Comm;
use crate::construct::share_memory;
use crate::error::Result;
use crate::os::memory::SharedMemory;
use crate::p2p::node;
use crate::transport::Process;

pub const PAGE: usize = 4096;

#[repr(C)]
pub struct Control {
    pub lock: EpochLock,
    /// Processor atomics on the rank's data pass it together, and any other update alone.
    pub gate: Gate,
}

/// What the segment holds for one rank. It must not outlive the segment.
#[derive(Clone, Copy)]
pub struct Part {
    pub control: &'static Control,
    pub mailbox: Option<&'static Mailbox>,
    pub regions: Option<&'static Regions>,
    /// This process's way through its gates.
    pub door: usize,
}

pub struct Segment {
    memory: SharedMemory,
    members: Box<[Process]>,
    own: usize,
    /// These three are offsets.
    mailboxes: Option<usize>,
    regions: Option<usize>,
    data: usize,
}

impl Segment {
    /// As [`share_memory`].
    pub fn share(parent: &Comm, comm: &Comm, flavor: Flavor, data_bytes: usize) -> Result<Self> {
        let mut end = 0;
        let mut take = |each: usize| {
            let start = end;
            end = (start + comm.size() * each).next_multiple_of(PAGE);
            start
        };
        take(size_of::<Control>());
        let mailboxes =
            (!flavor.is_mapped() && comm.size() > 1).then(|| take(size_of::<Mailbox>()));
        let regions = (flavor == Flavor::Dynamic).then(|| take(size_of::<Regions>()));
        let memory = share_memory(parent, comm, end + data_bytes)?;
        let members = comm.group().processes().collect();
        Ok(Self { memory, members, own: comm.rank(), mailboxes, regions, data: end })
    }

    pub fn part(&self, member: usize) -> Part {
        // SAFETY: arrays of these types start at these offsets.
        unsafe {
            Part {
                control: self.element(0, member),
                mailbox: self.mailboxes.map(|start| self.element(start, member)),
                regions: self.regions.map(|start| self.element(start, member)),
                door: self.own,
            }
        }
    }

    pub fn own_part(&self) -> Part {
        self.part(self.own)
    }

    unsafe fn element<T>(&self, array: usize, index: usize) -> &'static T {
        // SAFETY: passed on from the caller.
        unsafe { self.memory.at(array + index * size_of::<T>()) }
    }

    /// The address of the data in this process.
    pub fn data(&self) -> usize {
        self.memory.checked(self.data, 0).expose_provenance()
    }

    /// For those that wait for a lock.
    pub fn wake_members(&self) {
        self.members.iter().for_each(|&member| node().doorbell(member).ring());
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the window and its host, which hold the parts, have let go.
        unsafe { self.memory.unmap() }
    }
}
