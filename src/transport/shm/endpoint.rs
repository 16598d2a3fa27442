//! Frames over shared memory: a ring per pair for headers, and a pool per sender for payloads.
//!
//! A long message rather takes a shuttle, which stays with its receiver. That one's next message
//! then overwrites lines that its core holds already. A process without a shuttle uses its pool.

use std::sync::atomic::Ordering::Relaxed;

use super::Node;
use super::doorbell::Doorbell;
use super::layout::{LINE, POOL, SHUTTLE, SHUTTLES, SPILL};
use super::primitives::AtomicU32;
use super::ring::{Reader, Ring, Writer};
use crate::os::copy;
use crate::transport::{Arena, HeaderBytes, Part, Process, Transport};

const INLINE: usize = 32;
/// How many cells ahead a sender claims the one that it will write.
const RING_LEAD: u64 = 8;
/// Shorter messages gain nothing from a shuttle.
const WORTH_A_SHUTTLE: usize = 2 << 10;

/// With its flag, one cache line. A payload that does not fit is replaced by its [`Place`].
#[repr(C)]
struct Body {
    header: HeaderBytes,
    payload: [u8; INLINE],
}

#[derive(Clone, Copy)]
struct Place {
    offset: usize,
    /// The shuttle whose last payload this is.
    gift: Option<usize>,
}

impl Body {
    #[inline(always)]
    fn place(&self) -> Place {
        let word = |index: usize| u64::from_le_bytes(self.payload.as_chunks().0[index]) as usize;
        Place { offset: word(0), gift: Some(word(1)).filter(|&shuttle| shuttle > 0) }
    }

    #[inline(always)]
    fn set_place(&mut self, Place { offset, gift }: Place) {
        let words = [offset, gift.unwrap_or(0)].map(|word| (word as u64).to_le_bytes());
        self.payload[..16].copy_from_slice(words.as_flattened());
    }
}

struct Outlet {
    writer: Writer<Body>,
    doorbell: &'static Doorbell,
    spill: Arena<u64>,
    /// The shuttle that is being filled, and how far.
    loading: Option<(usize, usize)>,
}

impl Outlet {
    /// `None` while the ring is full.
    #[inline(always)]
    fn next_ticket(&mut self) -> Option<u64> {
        self.writer.has_room().then(|| self.writer.written() + 1)
    }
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
    /// The place among them of the one that [`Self::any_sender`] gave last.
    last_served: usize,
    /// A ticket is a peer, and the count of cells that it must have consumed.
    pool: Arena<(Process, u64)>,
    /// The offsets of those that we hold, with the one read last on top.
    shuttles: Vec<usize>,
}

impl Endpoint {
    /// # Safety
    /// A process makes one endpoint per lane.
    pub unsafe fn new(node: &'static Node, lane: usize) -> Self {
        let (place, processes) =
            (node.place_of_member(node.me), 0..=*node.members().last().unwrap());
        let first_shuttle = SHUTTLES * node.layout.end(lane, place);
        Self {
            node,
            lane,
            place,
            outlets: processes.clone().map(|_| None).collect(),
            inlets: processes.map(|_| None).collect(),
            senders: sender_list(node, lane, node.me).1,
            last_served: 0,
            pool: Arena::new(POOL),
            shuttles: (0..SHUTTLES)
                .map(|it| node.layout.shuttles.offset(first_shuttle + it))
                .collect(),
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
            return self.connect(peer);
        }
        self.outlets[peer as usize].as_mut().unwrap()
    }

    #[cold]
    fn connect(&mut self, peer: Process) -> &mut Outlet {
        let (count, senders) = sender_list(self.node, self.lane, peer);
        senders[count.fetch_add(1, Relaxed) as usize].store(self.node.me + 1, Relaxed);
        // SAFETY: only this endpoint writes to the ring, and it connects once.
        let writer = unsafe { Writer::new(self.ring(self.node.me, peer)) };
        let (doorbell, spill) = (self.node.doorbell(peer), Arena::new(SPILL));
        self.outlets[peer as usize].insert(Box::new(Outlet {
            writer,
            doorbell,
            spill,
            loading: None,
        }))
    }

    #[cold]
    fn accept(&mut self, peer: Process) {
        // SAFETY: only this endpoint reads the ring, and it accepts once.
        let reader = unsafe { Reader::new(self.ring(peer, self.node.me)) };
        let doorbell = self.node.doorbell(peer);
        self.inlets[peer as usize] = Some(Box::new(Inlet { reader, doorbell }));
    }

    /// A peer whose next frame shows within about that many `glances`. Peers take turns.
    pub fn any_sender(&mut self, glances: usize) -> Option<Process> {
        (0..glances / 8).find_map(|_| {
            self.last_served += 1;
            let peer = self.sender(self.last_served).or_else(|| {
                self.last_served = 0;
                self.sender(0)
            });
            peer.filter(|&peer| self.peek(peer).is_some())
        })
    }

    /// As [`Self::lease`], for a whole message that takes no shuttle.
    fn lease_short(&mut self, peer: Process, len: usize) -> Option<usize> {
        let ticket = self.outlet(peer).next_ticket()?;
        self.lease_own(peer, ticket, len, 0).map(|(offset, _)| offset)
    }

    /// Finds room for the next frame of `part` to `peer`, and says how many bytes it takes.
    fn lease(&mut self, peer: Process, Part { bytes, address }: Part) -> Option<(Place, usize)> {
        let outlet = self.outlet(peer);
        let (ticket, loading) = (outlet.next_ticket()?, &mut outlet.loading);
        // Other frames may come between those of a message.
        let (loading, len) =
            (loading.take_if(|_| bytes.start > 0), bytes.len().min(piece(bytes.end)));
        let skew = if bytes.end > Self::WHOLE { address % LINE } else { 0 };
        let fresh = || self.shuttles.pop_if(|_| bytes.len() >= WORTH_A_SHUTTLE).map(|it| (it, 0));
        let Some((shuttle, filled)) = loading.or_else(fresh) else {
            let (offset, len) = self.lease_own(peer, ticket, len, skew)?;
            return Some((Place { offset, gift: None }, len));
        };
        let goes_on = bytes.len() - len > INLINE && filled + len < SHUTTLE;
        if goes_on {
            self.outlet(peer).loading = Some((shuttle, filled + len));
        }
        Some((Place { offset: shuttle + skew + filled, gift: (!goes_on).then_some(shuttle) }, len))
    }

    /// The offset and number of up to `len` bytes in the pool or the spill area.
    #[inline(always)]
    fn lease_own(
        &mut self,
        peer: Process,
        ticket: u64,
        len: usize,
        skew: usize,
    ) -> Option<(usize, usize)> {
        let (node, lane, place, outlets) = (self.node, self.lane, self.place, &mut self.outlets);
        let layout = &node.layout;
        let released = |(peer, count): (Process, u64)| {
            outlets[peer as usize].as_mut().is_some_and(|outlet| outlet.writer.has_consumed(count))
        };
        match self.pool.lease(skew + len, (peer, ticket), released) {
            Ok(start) => Some((layout.pools.offset(layout.end(lane, place)) + start + skew, len)),
            Err((holder, _)) if holder == peer => None,
            Err(_) => {
                let Outlet { writer, spill, .. } = self.outlet(peer);
                let len = len.min(SPILL / 2);
                let start = spill.lease(len, ticket, |count| writer.has_consumed(count)).ok()?;
                let pair = layout.pair(lane, place, node.place_of_member(peer));
                Some((layout.spills.offset(pair) + start, len))
            }
        }
    }
}

/// The payloads into which a message of `total` bytes is cut, which divide a shuttle. Small ones let
/// the receiver start early; large ones cost fewer cache-line handovers.
#[inline(always)]
fn piece(total: usize) -> usize {
    match total >> 10 {
        ..=32 => Endpoint::WHOLE,
        33..=256 => 32 << 10,
        _ => 64 << 10,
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
    const IS_TRUSTED: bool = true;

    #[inline(always)]
    fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        part: Part,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        let (place, len) = match part.bytes.len() {
            len @ ..=INLINE => (None, len),
            len if len < WORTH_A_SHUTTLE && part.bytes.start == 0 => {
                (Some(Place { offset: self.lease_short(peer, len)?, gift: None }), len)
            }
            _ => self.lease(peer, part).map(|(place, len)| (Some(place), len))?,
        };
        let memory = self.node.memory();
        let outlet = self.outlet(peer);
        let body = outlet.writer.draft()?;
        fill(match place {
            None => &mut body.payload[..len],
            // SAFETY: the lease makes these bytes ours until the frame is published.
            Some(place) => unsafe { memory.bytes_mut(place.offset, len) },
        });
        place.inspect(|&place| body.set_place(place));
        body.header = *header;
        outlet.writer.publish(len as u32);
        outlet.doorbell.ring();
        copy::claim(outlet.writer.ahead(RING_LEAD).cast());
        Some(len)
    }

    #[inline(always)]
    fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])> {
        let reader = &self.inlets[peer as usize].as_ref()?.reader;
        let (len, body) = reader.peek()?;
        let len = len as usize;
        if len <= INLINE {
            return Some((&body.header, &body.payload[..len]));
        }
        if len >= Self::WHOLE {
            copy::foresee(reader.following().cast());
        }
        // SAFETY: the sender leaves these bytes alone until the frame is consumed.
        Some((&body.header, unsafe { self.node.memory().slice(body.place().offset, len) }))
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
        if let Some((len, body)) = inlet.reader.peek()
            && len as usize > INLINE
            && let Some(shuttle) = body.place().gift
        {
            self.shuttles.push(shuttle);
        }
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
