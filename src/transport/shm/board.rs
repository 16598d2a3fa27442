//! A board: shared slots on which each member of a group posts notices for all the others.
//!
//! A member writes only its own panel. It holds a page of slots, a stamp that says how far the
//! member has read, and an arena for payloads that don't fit a slot.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Node;
use super::doorbell::Doorbell;
use super::layout::PANEL;
use super::primitives::{AtomicU32, AtomicU64};
use crate::os::copy;
use crate::transport::{Arena, Process};

const INLINE: usize = 32;
const OPENING_SLOTS: u64 = 32;
const LATER_SLOTS: u64 = 31;
const SLOTS: usize = (OPENING_SLOTS + LATER_SLOTS) as usize;
const STEP_BITS: u32 = 26;

/// A step within a turn. Members take turns in the same order, so one that gives up in the middle
/// of a turn is in step again at the next.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

impl Stamp {
    #[inline(always)]
    pub fn opening(turn: u64) -> Self {
        Self((turn + 1) << STEP_BITS)
    }

    #[inline(always)]
    pub fn after(self, steps: usize) -> Self {
        Self(self.0 + steps as u64)
    }

    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    #[inline(always)]
    pub fn end_of_turn(self) -> Self {
        Self(self.0 | ((1 << STEP_BITS) - 1))
    }

    #[inline(always)]
    pub fn is_opening(self) -> bool {
        self.0.is_multiple_of(1 << STEP_BITS)
    }

    /// It wraps.
    #[inline(always)]
    fn turn(self) -> u32 {
        (self.0 >> STEP_BITS) as u32
    }

    /// Openings have slots of their own, so short turns can run far ahead of slow readers.
    #[inline(always)]
    fn slot(self) -> usize {
        let (turn, step) = (self.0 >> STEP_BITS, self.0 % (1 << STEP_BITS));
        let slot = match step {
            0 => turn % OPENING_SLOTS,
            _ => OPENING_SLOTS + (11 * turn + step) % LATER_SLOTS,
        };
        slot as usize
    }
}

/// What travels with a payload, for the reader to check.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Notice {
    pub total: usize,
    pub signature: u32,
}

impl Notice {
    /// Into or out of shared memory's byte order.
    #[inline(always)]
    fn to_le(self) -> Self {
        Self { total: self.total.to_le(), signature: self.signature.to_le() }
    }
}

#[repr(C, align(64))]
struct Slot {
    stamp: AtomicU64,
    body: UnsafeCell<Body>,
}

/// Its numbers are little-endian.
#[repr(C)]
struct Body {
    notice: Notice,
    offset: u32,
    len: u32,
    inline: [u8; INLINE],
}

#[repr(C)]
struct Head {
    slots: [Slot; SLOTS],
    /// The member needs no notice up to this stamp any more.
    released: AtomicU64,
    /// The turn that the member last waited in or left, above its signature.
    presence: AtomicU64,
    /// In the first member's panel only, and written by all: see [`Board::gpu_users`].
    gpu_users: std::sync::atomic::AtomicU64,
}

// SAFETY: a body is written only while no reader wants it.
unsafe impl Sync for Head {}

struct Member {
    panel: usize,
    offset: usize,
    head: &'static Head,
    doorbell: &'static Doorbell,
}

pub struct Board {
    node: &'static Node,
    members: Box<[Member]>,
    me: usize,
    arena: Arena<Stamp>,
    /// The stamps in our slots. Reading the slots themselves would pull them from the readers.
    posted: [Stamp; SLOTS],
    /// What every member is known to have released.
    floor: Stamp,
    pub has_used_gpu: bool,
}

impl Board {
    /// The largest payload. Several fit a panel, so that posting overlaps reading.
    pub const PAYLOAD: usize = PANEL / 8;
    /// Payloads of that many bytes in all fit, whatever the head and the arena's wrapping take.
    pub const ROOM: usize = 6 * Self::PAYLOAD;

    /// Claims a panel per member, leaving at least the fraction `spare` of all panels to others.
    pub fn claim(node: &Node, members: usize, spare: f64) -> Option<Vec<u32>> {
        let claims = claims(node);
        let usable = (claims.len() as f64 * (1.0 - spare)) as usize;
        // The count is one too high, so that the last member out can clean before it frees.
        let take = |&panel: &usize| {
            let claim = &claims[panel];
            claim.load(Relaxed) == 0
                && claim.compare_exchange(0, members as u32 + 1, Acquire, Relaxed).is_ok()
        };
        let panels: Vec<_> =
            (0..usable).filter(take).take(members).map(|panel| panel as u32).collect();
        if panels.len() < members {
            panels.iter().for_each(|&panel| claims[panel as usize].store(0, Release));
            return None;
        }
        Some(panels)
    }

    /// # Safety
    /// The panels come from one [`Self::claim`], and each member opens them once, as a different `me`.
    pub unsafe fn open(
        node: &'static Node,
        members: impl Iterator<Item = (u32, Process)>,
        me: usize,
    ) -> Self {
        let member = |(panel, process)| {
            let offset = node.layout.panels.offset(panel as usize);
            // SAFETY: the layout puts a panel there.
            let head = unsafe { node.memory().at(offset) };
            Member { panel: panel as usize, offset, head, doorbell: node.doorbell(process) }
        };
        let (members, arena) =
            (members.map(member).collect(), Arena::new(PANEL - size_of::<Head>()));
        Self {
            node,
            members,
            me,
            arena,
            posted: [Stamp::default(); _],
            floor: Stamp::default(),
            has_used_gpu: false,
        }
    }

    /// How many members there are, and which we are.
    #[inline(always)]
    pub fn seat(&self) -> (usize, usize) {
        (self.members.len(), self.me)
    }

    /// A word that starts at zero, for the members that have passed device memory.
    pub fn gpu_users(&self) -> &std::sync::atomic::AtomicU64 {
        &self.members[0].head.gpu_users
    }

    /// Posts `len` bytes that `fill` writes, unless slow readers leave no room. Doing so again does nothing.
    #[inline(always)]
    pub fn try_post(
        &mut self,
        stamp: Stamp,
        notice: Notice,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let Self { members, me, floor, .. } = self;
        // Ranks that share a core share its caches. With a core each, fresh lines are faster.
        if len > INLINE && stamp.is_opening() && self.node.is_crowded() {
            self.arena.rewind(|stamp| stamp <= *floor);
        }
        let mut released = |stamp| {
            if *floor < stamp {
                *floor = lowest_released(members, *me);
            }
            *floor >= stamp
        };
        if self.posted[stamp.slot()] == stamp {
            return true;
        } else if !released(self.posted[stamp.slot()]) {
            return false;
        }
        let own = &members[*me];
        let slot = &own.head.slots[stamp.slot()];
        // SAFETY: everyone has released the slot's last notice.
        let body = unsafe { &mut *slot.body.get() };
        if len <= INLINE {
            fill(&mut body.inline[..len]);
        } else {
            let Ok(start) = self.arena.lease(len, stamp, released) else { return false };
            let offset = size_of::<Head>() + start;
            // SAFETY: the lease makes these bytes ours until the notice is published.
            fill(unsafe { self.node.memory().bytes_mut(own.offset + offset, len) });
            body.offset = (offset as u32).to_le();
        }
        (body.notice, body.len) = (notice.to_le(), (len as u32).to_le());
        slot.stamp.store(stamp.0, Release);
        self.posted[stamp.slot()] = stamp;
        self.wake_members();
        true
    }

    /// Another member's notice, if it is posted. We must not have released `stamp`.
    #[inline(always)]
    pub fn read(&self, member: usize, stamp: Stamp) -> Option<(Notice, &[u8])> {
        let member = &self.members[member];
        let slot = &member.head.slots[stamp.slot()];
        if slot.stamp.load(Acquire) != stamp.0 {
            return None;
        }
        // SAFETY: the writer leaves a published notice alone until everyone has released it.
        let body = unsafe { &*slot.body.get() };
        let len = u32::from_le(body.len) as usize;
        let payload = body.inline.get(..len).unwrap_or_else(|| {
            // SAFETY: as above.
            unsafe {
                self.node.memory().slice(member.offset + u32::from_le(body.offset) as usize, len)
            }
        });
        Some((body.notice.to_le(), payload))
    }

    /// Looks for `member`'s notice up to `glances` times, in the tightest loop there is.
    #[inline(always)]
    pub fn linger(&self, member: usize, stamp: Stamp, glances: usize) {
        let slot = &self.members[member].head.slots[stamp.slot()];
        (0..glances).any(|_| slot.stamp.load(Relaxed) == stamp.0);
    }

    /// Whether `member` has left `stamp`'s turn, or skipped it, and so will post no more in it.
    pub fn has_left(&self, member: usize, stamp: Stamp) -> bool {
        self.members[member].head.released.load(Acquire) >= stamp.end_of_turn().0
    }

    /// Lets members that wait for us see which call we make in `stamp`'s turn.
    #[inline(always)]
    pub fn declare(&self, stamp: Stamp, signature: u32) {
        let presence = u64::from(stamp.turn()) << u32::BITS | u64::from(signature);
        self.members[self.me].head.presence.store(presence, Relaxed);
    }

    /// As [`Self::declare`], before a wait. It also shows that we are past any turns that we skipped.
    #[inline(always)]
    pub fn declare_waiting(&self, stamp: Stamp, signature: u32) {
        self.declare(stamp, signature);
        self.members[self.me].head.released.store(stamp.previous().0, Release);
    }

    /// The signature that `member` has declared, if its latest is for `stamp`'s turn.
    pub fn declared(&self, member: usize, stamp: Stamp) -> Option<u32> {
        let presence = self.members[member].head.presence.load(Relaxed);
        ((presence >> u32::BITS) as u32 == stamp.turn()).then_some(presence as u32)
    }

    #[inline(always)]
    pub fn release(&mut self, stamp: Stamp) {
        self.members[self.me].head.released.store(stamp.0, Release);
        self.wake_members();
    }

    /// Fetches the slot for `stamp` back from its last readers, ahead of the post.
    #[inline(always)]
    pub fn prepare(&self, stamp: Stamp) {
        copy::claim(std::ptr::from_ref(&self.members[self.me].head.slots[stamp.slot()]).cast());
    }

    /// Everyone has posted in `stamp`'s turn, which saves asking them about earlier turns.
    #[inline(always)]
    pub fn note_all_present(&mut self, stamp: Stamp) {
        self.floor = self.floor.max(Stamp(stamp.end_of_turn().0 - (1 << STEP_BITS)));
    }

    #[inline(always)]
    fn wake_members(&self) {
        self.members.iter().for_each(|member| member.doorbell.ring());
    }
}

fn lowest_released(members: &[Member], me: usize) -> Stamp {
    let others = members.iter().enumerate().filter(|&(index, _)| index != me);
    Stamp(others.map(|(_, member)| member.head.released.load(Acquire)).min().unwrap_or(u64::MAX))
}

fn claims(node: &Node) -> &'static [AtomicU32] {
    let claims = node.layout.panel_claims;
    // SAFETY: the layout puts this type there.
    unsafe { node.memory().slice(claims.offset(0), claims.count) }
}

impl Drop for Board {
    /// Payload pages stay, for the next board: touching new ones is slow.
    fn drop(&mut self) {
        let claims = claims(self.node);
        if claims[self.members[0].panel].fetch_sub(1, AcqRel) > 2 {
            return;
        }
        for member in &self.members {
            member.head.slots.iter().for_each(|slot| slot.stamp.store(0, Relaxed));
            member.head.released.store(0, Relaxed);
            member.head.presence.store(0, Relaxed);
            member.head.gpu_users.store(0, Relaxed);
            claims[member.panel].store(0, Release);
        }
    }
}
