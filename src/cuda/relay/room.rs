//! Where the host keeps the device data of an enqueued call.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::{Memory, Relay};
use crate::error::Result;

pub struct Room {
    pub len: usize,
    place: Place,
    arrived: AtomicUsize,
}

enum Place {
    Pinned {
        address: usize,
        _memory: Arc<Memory>,
    },
    /// Allocated only when the stream gets there, and reached by way of the slot.
    Heap(Mutex<Vec<u8>>),
}

impl Room {
    pub(super) fn pinned(&self) -> Option<usize> {
        if let Place::Pinned { address, .. } = self.place { Some(address) } else { None }
    }

    /// The first byte, which stays where it is.
    pub fn start(&self) -> Result<*mut u8> {
        match &self.place {
            Place::Pinned { address, .. } => Ok(with_exposed_provenance_mut(*address)),
            Place::Heap(bytes) => {
                let mut bytes = bytes.lock().unwrap();
                bytes.try_reserve_exact(self.len)?;
                Ok(bytes.as_mut_ptr())
            }
        }
    }

    /// # Safety
    /// So many bytes have been written from the start on, and stay as they are.
    pub unsafe fn set_arrived(&self, bytes: usize) {
        self.arrived.store(bytes.min(self.len), Relaxed);
    }

    pub fn arrived(&self) -> &[u8] {
        let len = self.arrived.load(Relaxed);
        let start = (len > 0).then(|| self.start().expect("it has been written"));
        // SAFETY: whoever set the length vouched for the bytes.
        start.map_or(&[], |start| unsafe { std::slice::from_raw_parts(start, len) })
    }
}

/// Pinned memory for rooms. It is handed out in the order of the stream, long before it is used.
pub(super) struct Rooms {
    all: Range<usize>,
    /// By address.
    taken: Vec<(Range<usize>, Weak<Room>)>,
}

impl Rooms {
    pub const BYTES: usize = 12 << 20;
    /// Keeps the search for a gap short.
    const MOST: usize = 256;
    const ALIGNMENT: usize = 256;

    pub fn at(address: usize) -> Self {
        Self { all: address..address + Self::BYTES, taken: Vec::new() }
    }

    /// The first gap of `len` bytes: how many rooms lie before it, and its address.
    fn gap(&mut self, len: usize) -> Option<(usize, usize)> {
        self.taken.retain(|(_, room)| room.strong_count() > 0);
        let ranges = || self.taken.iter().map(|(range, _)| range);
        let starts = [self.all.start].into_iter().chain(ranges().map(|range| range.end));
        let ends = ranges().map(|range| range.start).chain([self.all.end]);
        let (index, (start, _)) =
            starts.zip(ends).enumerate().find(|(_, (start, end))| end - start >= len)?;
        (len > 0 && self.taken.len() < Self::MOST).then_some((index, start))
    }
}

impl Relay {
    pub fn room(&mut self, len: usize) -> Arc<Room> {
        let room = |place| Arc::new(Room { len, place, arrived: AtomicUsize::new(0) });
        let size = len.next_multiple_of(Rooms::ALIGNMENT);
        let Some((index, address)) = self.rooms.gap(size) else {
            return room(Place::Heap(Mutex::default()));
        };
        let room = room(Place::Pinned { address, _memory: self.memory.clone() });
        self.rooms.taken.insert(index, (address..address + size, Arc::downgrade(&room)));
        room
    }

    /// Lets later calls have its memory.
    ///
    /// # Safety
    /// Nothing uses the room once the stream has passed the call that is being enqueued.
    pub unsafe fn vacate(&mut self, room: &Room) {
        self.rooms.taken.retain(|(_, taken)| !std::ptr::eq(taken.as_ptr(), room));
    }
}
