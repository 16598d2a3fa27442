//! Frames over shared memory: a ring per pair for headers, and a pool per sender for payloads.

use std::sync::atomic::Ordering::Relaxed;

use super::Node;
use super::doorbell::Doorbell;
use super::layout::{POOL, SPILL};
use super::primitives::AtomicU32;
use super::ring::{Reader, Ring, Writer};
use crate::transport::{Arena, HeaderBytes, Process, Transport};

const INLINE: usize = 32;

/// With its flag, one cache line. A payload that does not fit is replaced by its offset.
#[repr(C)]
struct Body {
    header: HeaderBytes,
    payload: [u8; INLINE],
}

struct Outlet {
    writer: Writer<Body>,
    doorbell: &'static Doorbell,
    spill: Arena<u64>,
}

struct Inlet {
    reader: Reader<Body>,
    doorbell: &'static Doorbell,
}

pub struct Endpoint {
    node: &'static Node,
    lane: usize,
    /// Our place on the node.
    place: usize,
    outlets: Vec<Option<Box<Outlet>>>,
    inlets: Vec<Option<Box<Inlet>>>,
    senders: &'static [AtomicU32],
    /// A ticket is a peer, and the count of cells that it must have consumed.
    pool: Arena<(Process, u64)>,
}

impl Endpoint {
    /// # Safety
    /// A process makes one endpoint per lane.
    pub unsafe fn new(node: &'static Node, lane: usize) -> Self {
        let (place, processes) =
            (node.place_of_member(node.me), 0..=*node.members().last().unwrap());
        Self {
            node,
            lane,
            place,
            outlets: processes.clone().map(|_| None).collect(),
            inlets: processes.map(|_| None).collect(),
            senders: sender_list(node, lane, node.me).1,
            pool: Arena::new(POOL),
        }
    }

    fn ring(&self, sender: Process, receiver: Process) -> Ring<Body> {
        let (layout, memory) = (&self.node.layout, self.node.memory());
        let [sender, receiver] = [sender, receiver].map(|end| self.node.place_of_member(end));
        let pair = layout.pair(self.lane, sender, receiver);
        // SAFETY: the layout puts these types there.
        unsafe {
            Ring {
                cells: memory.slice(layout.rings.offset(pair), layout.cells_per_ring),
                consumed: memory.at(layout.positions.offset(pair)),
            }
        }
    }

    #[inline(always)]
    fn outlet(&mut self, peer: Process) -> &mut Outlet {
        if self.outlets[peer as usize].is_none() {
            self.connect(peer);
        }
        self.outlets[peer as usize].as_mut().unwrap()
    }

    #[cold]
    fn connect(&mut self, peer: Process) {
        let (count, senders) = sender_list(self.node, self.lane, peer);
        senders[count.fetch_add(1, Relaxed) as usize].store(self.node.me + 1, Relaxed);
        // SAFETY: only this endpoint writes to the ring, and it connects once.
        let writer = unsafe { Writer::new(self.ring(self.node.me, peer)) };
        let (doorbell, spill) = (self.node.doorbell(peer), Arena::new(SPILL));
        self.outlets[peer as usize] = Some(Box::new(Outlet { writer, doorbell, spill }));
    }

    #[cold]
    fn accept(&mut self, peer: Process) {
        // SAFETY: only this endpoint reads the ring, and it accepts once.
        let reader = unsafe { Reader::new(self.ring(peer, self.node.me)) };
        let doorbell = self.node.doorbell(peer);
        self.inlets[peer as usize] = Some(Box::new(Inlet { reader, doorbell }));
    }

    /// Finds room for up to `len` bytes of the next frame to `peer`: their offset and number.
    fn lease(&mut self, peer: Process, len: usize) -> Option<(usize, usize)> {
        let writer = &mut self.outlet(peer).writer;
        let ticket = writer.has_room().then(|| writer.written() + 1)?;
        let (node, lane, place, outlets) = (self.node, self.lane, self.place, &mut self.outlets);
        let layout = &node.layout;
        let released = |(peer, count): (Process, u64)| {
            outlets[peer as usize].as_mut().is_some_and(|outlet| outlet.writer.has_consumed(count))
        };
        match self.pool.lease(len, (peer, ticket), released) {
            Ok(start) => Some((layout.pools.offset(layout.end(lane, place)) + start, len)),
            Err((holder, _)) if holder == peer => None,
            Err(_) => {
                let Outlet { writer, spill, .. } = self.outlet(peer);
                let len = len.min(SPILL / 2);
                let start = spill.lease(len, ticket, |count| writer.has_consumed(count)).ok()?;
                Some((
                    layout.spills.offset(layout.pair(lane, place, node.place_of_member(peer)))
                        + start,
                    len,
                ))
            }
        }
    }
}

/// The count and the entries of `process`'s list. An entry is the sender plus one.
fn sender_list(
    node: &Node,
    lane: usize,
    process: Process,
) -> (&'static AtomicU32, &'static [AtomicU32]) {
    let offset =
        node.layout.sender_lists.offset(node.layout.end(lane, node.place_of_member(process)));
    // SAFETY: the layout puts this type there.
    unsafe { node.memory().slice(offset, 1 + node.members().len()) }.split_first().unwrap()
}

impl Transport for Endpoint {
    const WHOLE: usize = SPILL / 2;

    #[inline]
    fn piece(&self, total: usize) -> usize {
        // Small pieces let the receiver start early; large ones cost fewer cache-line handovers.
        (total / 4).next_power_of_two().clamp(Self::WHOLE, 64 << 10)
    }

    #[inline(always)]
    fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        let (offset, len) = if len <= INLINE { (0, len) } else { self.lease(peer, len)? };
        let memory = self.node.memory();
        let outlet = self.outlet(peer);
        let body = outlet.writer.draft()?;
        fill(if len <= INLINE {
            &mut body.payload[..len]
        } else {
            // SAFETY: the lease makes these bytes ours until the frame is published.
            unsafe { memory.bytes_mut(offset, len) }
        });
        if len > INLINE {
            body.payload[..8].copy_from_slice(&(offset as u64).to_le_bytes());
        }
        body.header = *header;
        outlet.writer.publish(len as u32);
        outlet.doorbell.ring();
        Some(len)
    }

    #[inline(always)]
    fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])> {
        let (len, body) = self.inlets[peer as usize].as_ref()?.reader.peek()?;
        let len = len as usize;
        if len <= INLINE {
            return Some((&body.header, &body.payload[..len]));
        }
        let offset = u64::from_le_bytes(*body.payload.first_chunk().unwrap());
        // SAFETY: the sender leaves these bytes alone until the frame is consumed.
        Some((&body.header, unsafe { self.node.memory().slice(offset as usize, len) }))
    }

    #[inline(always)]
    fn linger(&self, peer: Process, glances: usize) {
        if let Some(inlet) = &self.inlets[peer as usize] {
            (0..glances).any(|_| inlet.reader.peek().is_some());
        }
    }

    #[inline(always)]
    fn consume(&mut self, peer: Process) {
        let inlet = self.inlets[peer as usize].as_mut().expect("a frame has been shown");
        inlet.reader.consume();
        // The sender may be asleep, waiting for room.
        inlet.doorbell.ring();
    }

    #[inline(always)]
    fn sender(&mut self, index: usize) -> Option<Process> {
        let sender = self.senders.get(index)?.load(Relaxed).checked_sub(1)?;
        if self.inlets[sender as usize].is_none() {
            self.accept(sender);
        }
        Some(sender)
    }
}
