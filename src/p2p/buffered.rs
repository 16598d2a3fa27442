//! Buffered sends, which copy their data aside and so never wait.

use std::collections::BTreeMap;

use super::{Channel, Mode, Request};
use crate::datatype::Buffer;
use crate::error::Result;

/// Memory that the program has attached. Our records are kept elsewhere, so a message takes only
/// its packed size: less than any ABI's `MPI_BSEND_OVERHEAD` allows for.
pub struct SendBuffer {
    pub address: usize,
    pub size: usize,
    /// Sends under way, by offset, with their lengths.
    sends: BTreeMap<usize, (usize, Request)>,
}

impl SendBuffer {
    /// # Safety
    /// The memory is this value's until [`Self::is_drained`] and it is dropped.
    pub unsafe fn new(start: *mut u8, size: usize) -> Self {
        Self { address: start.expose_provenance(), size, sends: BTreeMap::new() }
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
        let Some(offset) = self.room_at_end(len).or_else(|| self.first_gap(len)) else {
            return Ok(false);
        };
        // SAFETY: no other send uses this part of the attached memory.
        let copy = unsafe {
            Buffer::bytes(std::ptr::with_exposed_provenance_mut(self.address + offset), len)
        };
        copy.copy_from(data);
        let mut port = channel.lock();
        let request = port.request(None)?;
        port.start_send(request, Mode::Standard, dest, tag, 0, &copy);
        if let Some(receipt) = receipt {
            let slots = &mut port.engine.protocol.slots;
            slots.activate(receipt.index(), 0).undo = slots.at(request.index()).undo;
        }
        drop(port);
        if request.finish_plain().is_none() {
            self.sends.insert(offset, (len.max(1), request));
        }
        Ok(true)
    }

    fn room_at_end(&self, len: usize) -> Option<usize> {
        let end = self.sends.last_key_value().map_or(0, |(offset, (len, _))| offset + len);
        (end + len <= self.size).then_some(end)
    }

    fn first_gap(&mut self, len: usize) -> Option<usize> {
        self.is_drained();
        let mut end = 0;
        for (&offset, &(taken, _)) in &self.sends {
            if end + len.max(1) <= offset {
                return Some(end);
            }
            end = offset + taken;
        }
        self.room_at_end(len)
    }

    pub fn is_drained(&mut self) -> bool {
        self.sends.retain(|_, (_, request)| request.finish_plain().is_none());
        self.sends.is_empty()
    }
}
