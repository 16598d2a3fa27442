//! The memory that a window's ranks share: a control block for each, and then any data.

use std::os::fd::AsFd;
use std::time::Duration;

use super::Flavor;
use super::gate::Gate;
use super::lock::EpochLock;
use super::mailbox::Mailbox;
use super::regions::Regions;
use crate::comm::Comm;
use crate::construct::collectively;
use crate::datatype::Buffer;
use crate::error::{Doing, Result};
use crate::os::handover::{self, Giver};
use crate::os::memory::SharedMemory;
use crate::p2p::{Mode, Status, poll_once};
use crate::{ensure, error};

pub const PAGE: usize = 4096;
/// How long rank 0 waits for a taker before it makes progress again.
const GLANCE: Duration = Duration::from_millis(1);
/// The tag with which a rank tells rank 0 that it could not come for the memory.
pub const ABSENT: u32 = 0;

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
    /// Collective on `parent`, whose duplicate is `comm`. It may fail on some ranks only, but
    /// leaves none waiting.
    pub fn share(parent: &Comm, comm: &Comm, layout: Layout) -> Result<Self> {
        let create = || SharedMemory::create(layout.size).doing("create shared memory");
        let file = match comm.rank() {
            _ if comm.size() == 1 => create()?,
            0 => {
                let ready = create()
                    .and_then(|file| Ok((file, Giver::listen().doing("open a Unix socket")?)));
                announce(parent, ready.as_ref().map_or(0, |(_, giver)| giver.name))?;
                let (file, giver) = ready?;
                give_to_all(comm, &giver, &file)?;
                file
            }
            _ => {
                let name = announce(parent, 0)?;
                ensure!(name != 0, Other, "rank 0 could not make the window's shared memory");
                handover::take(&handover::address(name))
                    .doing("get shared memory from rank 0")
                    .inspect_err(|_| {
                        _ = comm.channel.send(Mode::Standard, 0, ABSENT, &Buffer::EMPTY);
                    })?
            }
        };
        let size = layout.size;
        let memory = SharedMemory::map(file, size)
            .map_err(|error| error!(NoMem, "could not map {size} bytes: {error}"))?;
        Ok(Self { memory, layout })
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

/// Gives everyone rank 0's `name`.
fn announce(comm: &Comm, name: u128) -> Result<u128> {
    let words = [name as u64, (name >> 64) as u64];
    let words = collectively(comm, async |call| call.broadcast_words(&words, 0).await)?;
    Ok(u128::from(words[0]) | u128::from(words[1]) << 64)
}

fn give_to_all(comm: &Comm, giver: &Giver, file: impl AsFd) -> Result {
    for _ in 1..comm.size() {
        loop {
            if giver.has_taker_within(GLANCE) {
                break giver.give(file.as_fd()).doing("pass shared memory to a rank")?;
            }
            poll_once();
            if comm.channel.probe(None, Some(ABSENT)).is_some() {
                break comm.channel.receive(
                    None,
                    Some(ABSENT),
                    Buffer::EMPTY,
                    &mut Status::default(),
                )?;
            }
        }
    }
    Ok(())
}
