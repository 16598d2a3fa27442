//! Where the origins on a node queue orders for a target. Anyone who can reach the target's
//! memory may carry them out, one at a time and in their order.

use std::cell::UnsafeCell;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::access::Piece;
use super::gate::Gate;
use super::order::{Order, PIECE};
use super::space::Space;

/// Enough to keep two cores copying, and few enough to stay in their caches.
pub const SLOTS: usize = 8;

/// An order's number in the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// What a slot goes through for each of its tickets.
#[derive(Clone, Copy)]
enum Stage {
    Free,
    Posted,
    /// The same as `Free`, for the slot's next ticket.
    Done,
}

impl Ticket {
    fn index(self) -> usize {
        self.0 as usize % SLOTS
    }

    fn state(self, stage: Stage) -> u64 {
        self.0 / SLOTS as u64 * Stage::Done as u64 + stage as u64
    }
}

/// Set in the head while its order is being carried out.
const BUSY: u64 = 1 << 63;

/// The next ticket to carry out.
#[repr(align(128))]
struct Head(AtomicU64);

/// Only origins touch it, so for a lone origin it stays in the cache.
#[repr(align(128))]
struct Tail {
    next: AtomicU64,
    /// The slots whose answers have yet to be collected.
    is_kept: [AtomicBool; SLOTS],
}

#[repr(C)]
pub struct Mailbox {
    head: Head,
    tail: Tail,
    slots: [Slot; SLOTS],
    rooms: [UnsafeCell<Room>; SLOTS],
}

// SAFETY: a slot's state, the head and the tail say who may use its contents.
unsafe impl Sync for Mailbox {}

/// An order for one word fits one cache line, with its body and answer.
#[repr(C, align(128))]
struct Slot {
    state: AtomicU64,
    order: UnsafeCell<Order>,
    small: UnsafeCell<[u8; 40]>,
}

const _: () = assert!(std::mem::offset_of!(Slot, small) + 40 <= 64);

#[repr(align(64))]
struct Room([u8; 2 * PIECE]);

impl Mailbox {
    fn slot(&self, ticket: Ticket) -> &Slot {
        &self.slots[ticket.index()]
    }

    fn is(&self, ticket: Ticket, stage: Stage) -> bool {
        self.slot(ticket).state.load(Acquire) == ticket.state(stage)
    }

    fn set(&self, ticket: Ticket, stage: Stage) {
        self.slot(ticket).state.store(ticket.state(stage), Release);
    }

    /// The body and the answer of `order`.
    ///
    /// # Safety
    /// The ticket's slot is the caller's.
    #[inline]
    unsafe fn contents<'slot>(&self, ticket: Ticket, order: &Order) -> [&'slot mut [u8]; 2] {
        let (room, len) = (&self.rooms[ticket.index()], order.body_len());
        // SAFETY: passed on from the caller.
        let (small, room) = unsafe { (&mut *self.slot(ticket).small.get(), &mut (*room.get()).0) };
        let total = len + order.answer_len();
        let (body, answer) = small.get_mut(..total).unwrap_or(&mut room[..total]).split_at_mut(len);
        [body, answer]
    }

    /// Fails if there is no room. If the order wants an answer, the caller must collect it.
    #[inline]
    pub fn post(&self, piece: &Piece) -> Option<Ticket> {
        let Tail { next, is_kept } = &self.tail;
        let is_free =
            |ticket| self.is(ticket, Stage::Free) && !is_kept[ticket.index()].load(Acquire);
        let claim = |next| is_free(Ticket(next)).then_some(next + 1);
        let ticket = Ticket(next.fetch_update(Relaxed, Relaxed, claim).ok()?);
        is_kept[ticket.index()].store(piece.order.answer_len() > 0, Relaxed);
        // SAFETY: the slot is free, and only we have its ticket.
        unsafe {
            piece.write_body(self.contents(ticket, &piece.order)[0]);
            *self.slot(ticket).order.get() = piece.order;
        }
        self.set(ticket, Stage::Posted);
        Some(ticket)
    }

    pub fn is_done(&self, ticket: Ticket) -> bool {
        self.slot(ticket).state.load(Acquire) > ticket.state(Stage::Posted)
    }

    /// Fails until the order has been carried out.
    #[inline]
    pub fn collect(&self, ticket: Ticket, take: impl FnOnce(&[u8])) -> bool {
        let is_done = self.is_done(ticket);
        if is_done {
            // SAFETY: the slot is kept for us.
            take(unsafe { self.contents(ticket, &*self.slot(ticket).order.get()) }[1]);
            self.tail.is_kept[ticket.index()].store(false, Release);
        }
        is_done
    }

    /// Makes a test of whether every order has been carried out that was posted before now, and
    /// before any that is still being written.
    pub fn backlog(&self) -> impl Fn() -> bool {
        let end = (self.head.0.load(Relaxed) & !BUSY) + SLOTS as u64;
        move || {
            let head = self.head.0.load(Acquire);
            let is_idle = || !self.is(Ticket(head), Stage::Posted);
            // The slot may look idle because the head has moved on.
            head & !BUSY >= end
                || head & BUSY == 0 && is_idle() && self.head.0.load(Acquire) == head
        }
    }

    /// Carries out the next order, if there is one and nobody else has begun. Says whether it did.
    #[inline]
    pub fn serve(&self, space: &impl Space, gate: &Gate) -> io::Result<bool> {
        let head = &self.head.0;
        let ticket = Ticket(head.load(Relaxed));
        if ticket.0 & BUSY != 0
            || !self.is(ticket, Stage::Posted)
            || head.compare_exchange(ticket.0, ticket.0 | BUSY, Acquire, Relaxed).is_err()
        {
            return Ok(false);
        }
        // SAFETY: a posted slot belongs to whoever has made the head busy.
        let order = unsafe { *self.slot(ticket).order.get() };
        // SAFETY: as above.
        let [body, answer] = unsafe { self.contents(ticket, &order) };
        let outcome = order.carry_out(body, answer, space, gate);
        head.store(ticket.0 + u64::from(outcome.is_ok()), Release);
        outcome?;
        self.set(ticket, Stage::Done);
        Ok(true)
    }
}
