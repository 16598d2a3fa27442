//! What a lane's connections share: a completion queue, a receive queue and registered buffers.

use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

use super::bindings::*;
use super::device::{Device, Registration, done, made};
use super::packet::{BUFFER, RING};

/// How many buffers receive, and how many send.
const MOST_BUFFERS: usize = 128;
const FEWEST_BUFFERS: usize = 2;
/// The share of scarce locked memory that one lane's buffers take.
const SHARE: usize = 8;
/// A lane looks at every ring each time that it polls.
const MOST_RINGS: usize = 16;
const MOST_IN_FLIGHT: usize = 1024;
/// The identifier of a work request that is not a receive. That of a receive is its buffer.
pub const OUTGOING: u64 = u64::MAX;

/// They last as long as the process.
pub struct Queues {
    pub device: &'static Device,
    pub completions: *mut ibv_cq,
    pub receives: *mut ibv_srq,
    channel: *mut ibv_comp_channel,
    pub buffers: Registration,
    /// The buffers that are free for sending.
    pub free: Vec<usize>,
    /// How many more requests the completion queue has room for.
    pub room: usize,
    pub rings: Option<Registration>,
    rings_given: usize,
}

fn registered(device: &'static Device, len: usize, access: u32) -> io::Result<Registration> {
    // SAFETY: the kernel picks an unused address, and the advice concerns only that range.
    let start = unsafe {
        let start =
            mmap_anonymous(null_mut(), len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)?;
        // After a fork, older kernels could leave the device with the child's pages.
        madvise(start, len, Advice::LinuxDontFork)?;
        start
    };
    device.register(std::ptr::slice_from_raw_parts(start.cast(), len), access)
}

impl Queues {
    pub fn new(device: &'static Device, wants_rings: bool) -> io::Result<Self> {
        let Device { verbs, context, domain, limits, scarce_memory, .. } = *device;
        let affordable =
            scarce_memory.map_or(usize::MAX, |bytes| bytes as usize / SHARE / BUFFER / 2);
        let count = affordable.clamp(FEWEST_BUFFERS, MOST_BUFFERS).min(limits.max_srq_wr as usize);
        let count = count.min(limits.max_cqe as usize / 2);
        let room = (8 * count).min(MOST_IN_FLIGHT).min(limits.max_cqe as usize - count);
        let buffers = registered(device, 2 * count * BUFFER, IBV_ACCESS_LOCAL_WRITE)?;
        let rings = (wants_rings && scarce_memory.is_none()).then(|| {
            registered(device, MOST_RINGS * RING, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
        });
        let (rings, free) = (rings.transpose()?, (count..2 * count).collect());
        let attr = ibv_srq_attr { max_wr: count as u32, max_sge: 1, srq_limit: 0 };
        let mut wish = ibv_srq_init_attr { srq_context: null_mut(), attr };
        // SAFETY: each object is made from live ones.
        let (channel, completions, receives) = unsafe {
            let channel =
                made(verbs.ibv_create_comp_channel(context), "make a completion channel")?;
            let completions =
                verbs.ibv_create_cq(context, (count + room) as _, null_mut(), channel, 0);
            let completions = made(completions, "make a completion queue")?;
            (
                channel,
                completions,
                made(verbs.ibv_create_srq(domain, &mut wish), "make a receive queue")?,
            )
        };
        let queues = Self {
            device,
            completions,
            receives,
            channel,
            buffers,
            free,
            room,
            rings,
            rings_given: 0,
        };
        rustix::io::ioctl_fionbio(queues.descriptor(), true)?;
        (0..count).try_for_each(|buffer| queues.receive_in(buffer))?;
        Ok(queues)
    }

    pub fn operations(&self) -> &ibv_context_ops {
        // SAFETY: the context stays open.
        unsafe { &(*self.device.context).ops }
    }

    pub fn buffer(&self, index: usize) -> *mut u8 {
        self.buffers.part(index * BUFFER, BUFFER).addr as _
    }

    pub fn receive_in(&self, buffer: usize) -> io::Result<()> {
        let mut part = self.buffers.part(buffer * BUFFER, BUFFER);
        let mut request =
            ibv_recv_wr { wr_id: buffer as u64, next: null_mut(), sg_list: &mut part, num_sge: 1 };
        let post = self.operations().post_srq_recv.expect("the device has shared receive queues");
        // SAFETY: the buffer is registered, and nobody uses it until it completes.
        done(unsafe { post(self.receives, &mut request, &mut null_mut()) }, "post a receive")
    }

    /// The address of a ring that nobody has had, while there are any.
    pub fn take_ring(&mut self) -> Option<u64> {
        let rings = self.rings.as_ref().filter(|_| self.rings_given < MOST_RINGS)?;
        self.rings_given += 1;
        Some(rings.part((self.rings_given - 1) * RING, RING).addr)
    }

    pub fn poll<'a>(&self, place: &'a mut [MaybeUninit<ibv_wc>]) -> &'a [ibv_wc] {
        let poll = self.operations().poll_cq.expect("every device has completion queues");
        // SAFETY: the call fills as many as it says.
        unsafe {
            let count = poll(self.completions, place.len() as _, place.as_mut_ptr().cast());
            std::slice::from_raw_parts(place.as_ptr().cast(), count.max(0) as usize)
        }
    }

    /// Readable from the first completion after [`Self::arm`] until the next call of that.
    pub fn descriptor(&self) -> BorrowedFd<'static> {
        // SAFETY: the channel is never closed.
        unsafe { BorrowedFd::borrow_raw((*self.channel).fd) }
    }

    pub fn arm(&self) {
        let verbs = self.device.verbs;
        let notify = self.operations().req_notify_cq.expect("every device has completion queues");
        // SAFETY: the channel serves only our queue, and does not block.
        unsafe {
            let (mut queue, mut context) = zeroed();
            while verbs.ibv_get_cq_event(self.channel, &mut queue, &mut context) == 0 {
                verbs.ibv_ack_cq_events(queue, 1);
            }
            notify(self.completions, 0);
        }
    }
}
