//! Buffered sends, which copy their data aside and so never wait.

use std::collections::BTreeMap;

use super::{Channel, Mode, Request};
use crate::datatype::{Buffer, Packed};
use crate::error::Result;
use crate::sync::{Lock, Shared};

/// The place for a buffer that the process, a session and a communicator each have.
pub type Attachment = Lock<Option<Shared<Lock<SendBuffer>>>>;

/// Memory that the program has attached. Our records are kept elsewhere, so a message takes only
/// its packed size: less than any ABI's `MPI_BSEND_OVERHEAD` allows for.
#[derive(Default)]
pub struct SendBuffer {
    /// The address and the size. Without them, each message gets memory of its own.
    pub memory: Option<(usize, usize)>,
    /// How many messages have been put here.
    pub total: usize,
    /// Sends under way, by offset in `memory`, or else by number.
    sends: BTreeMap<usize, Underway>,
    /// How many sends were left when all were last looked at.
    survivors: usize,
}

struct Underway {
    number: usize,
    len: usize,
    request: Request,
    _own_memory: Option<Packed>,
}

impl SendBuffer {
    /// # Safety
    /// The memory is this value's until it [has sent](Self::has_sent) everything and is dropped.
    pub unsafe fn new(start: *mut u8, size: usize) -> Self {
        Self { memory: Some((start.expose_provenance(), size)), ..Self::default() }
    }

    /// Says whether there was room. If not, progress may make some.
    ///
    /// `receipt` is complete at once, and cancelling it cancels the message.
    pub fn try_send(
        &mut self,
        channel: &Channel,
        dest: usize,
        tag: u32,
        data: &Buffer,
        receipt: Option<Request>,
    ) -> Result<bool> {
        let len = data.len();
        let Some((place, copy, own_memory)) = self.find_room(len) else { return Ok(false) };
        let copy = copy.located()?;
        copy.copy_from(data);
        let mut port = channel.lock();
        let request = port.request(None)?;
        port.start_send(request, Mode::Standard, dest, tag, 0, &copy);
        if let Some(receipt) = receipt {
            let slots = &mut port.engine.protocol.slots;
            slots.activate(receipt.index(), 0).undo = slots.at(request.index()).undo;
        }
        drop(port);
        if request.finish_plain(|_| {}).is_none() {
            let (number, len) = (self.total, len.max(1));
            self.sends.insert(place, Underway { number, len, request, _own_memory: own_memory });
        }
        self.total += 1;
        Ok(true)
    }

    fn find_room(&mut self, len: usize) -> Option<(usize, Buffer, Option<Packed>)> {
        let Some((address, size)) = self.memory else {
            // Looking ever less often keeps the cost of a send constant.
            if self.sends.len() >= 2 * self.survivors {
                self.forget_sent();
            }
            let own = Packed::try_scratch(len).ok()?;
            return Some((self.total, own.whole(), Some(own)));
        };
        let offset = self.room_at_end(len, size).or_else(|| self.first_gap(len, size))?;
        let start = std::ptr::with_exposed_provenance_mut(address + offset);
        // SAFETY: no other send uses this part of the attached memory.
        Some((offset, unsafe { Buffer::bytes(start, len) }, None))
    }

    fn room_at_end(&self, len: usize, size: usize) -> Option<usize> {
        let end = self.sends.last_key_value().map_or(0, |(offset, send)| offset + send.len);
        (end + len <= size).then_some(end)
    }

    fn first_gap(&mut self, len: usize, size: usize) -> Option<usize> {
        self.forget_sent();
        let mut end = 0;
        for (&offset, send) in &self.sends {
            if end + len.max(1) <= offset {
                return Some(end);
            }
            end = offset + send.len;
        }
        self.room_at_end(len, size)
    }

    fn forget_sent(&mut self) {
        self.sends.retain(|_, send| send.request.finish_plain(|_| {}).is_none());
        self.survivors = self.sends.len();
    }

    /// Whether the first `count` messages that were put here have left.
    pub fn has_sent(&mut self, count: usize) -> bool {
        self.forget_sent();
        self.sends.values().all(|send| send.number >= count)
    }
}
