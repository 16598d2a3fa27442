//! Reaching memory on this node that only its owner maps.
//!
//! A target that waits in MPI serves its mailbox sooner than the kernel copies. For one that does
//! not, the origin serves it through the kernel, or wakes its helper thread where the kernel refuses.

use std::io;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::access::Access;
use super::gate::Patience;
use super::helper::Contact;
use super::host::serve_in_turn;
use super::mailbox::{Mailbox, SLOTS, Ticket};
use super::order::PIECE;
use super::segment::Part;
use super::space::TOO_SCATTERED;
use crate::os::foreign::{Foreign, MOST_BYTES, Stretch};
use crate::p2p::node;

/// How long a target may take to begin on an order. The kernel's cost grows with the bytes, so
/// the wait may too.
fn attention(bytes: usize) -> Duration {
    Duration::from_nanos(3000 + bytes.min(1 << 20) as u64 / 20)
}

/// Reading the clock would delay most answers, so we first look this many times.
const GLANCES: u32 = 64;
/// After a target has let an order lie, the next accesses do not wait for it: twice as many each
/// time, up to this.
const MOST_BYPASSES: u32 = 64;

pub struct Near {
    pub part: Part,
    mailbox: &'static Mailbox,
    contact: Contact,
    readable: OnceLock<bool>,
    /// A program may lose the right at any time.
    refused: AtomicBool,
    bypasses: AtomicU32,
    bypasses_left: AtomicU32,
}

/// An access under way.
struct Visit<'call> {
    near: &'call Near,
    access: &'call Access<'call>,
    /// The orders whose answers are still to be collected, and their offsets.
    asked: SmallVec<[(Ticket, usize); SLOTS]>,
    /// Whether we have stopped expecting the target to serve.
    is_bypassing: bool,
}

impl Near {
    pub fn new(part: Part, contact: Contact) -> Self {
        let (readable, refused, bypasses, bypasses_left) = Default::default();
        let mailbox = part.mailbox.expect("unmapped memory has a mailbox");
        Self { part, mailbox, contact, readable, refused, bypasses, bypasses_left }
    }

    /// With `may_linger`, orders that want nothing are left for the target to find.
    #[inline(never)]
    pub fn perform(&self, access: &Access, may_linger: bool) {
        let bypasses_left = self.bypasses_left.load(Relaxed);
        let is_bypassing = bypasses_left > 0 || node().is_crowded();
        let mut visit = Visit { near: self, access, asked: SmallVec::new(), is_bypassing };
        visit.run(may_linger);
        if is_bypassing {
            return self.bypasses_left.store(bypasses_left.saturating_sub(1), Relaxed);
        }
        let doubled = (2 * self.bypasses.load(Relaxed)).clamp(1, MOST_BYPASSES);
        let bypasses = if visit.is_bypassing { doubled } else { 0 };
        self.bypasses.store(bypasses, Relaxed);
        self.bypasses_left.store(bypasses, Relaxed);
    }

    /// `None` if the kernel does not do it.
    fn by_kernel<T>(&self, work: impl FnOnce(Foreign) -> io::Result<T>) -> Option<T> {
        let readable = *self.readable.get_or_init(|| self.contact.is_readable());
        match (readable && !self.refused.load(Relaxed)).then(|| work(self.contact.memory()))? {
            Err(error) if error.kind() != TOO_SCATTERED => self.refused.store(true, Relaxed),
            outcome => return outcome.ok(),
        }
        None
    }
}

impl Visit<'_> {
    #[inline(always)]
    fn run(&mut self, may_linger: bool) {
        let (access, mailbox, mut last) = (self.access, self.near.mailbox, None);
        for piece in access.pieces() {
            if self.is_bypassing && self.copies_the_rest(piece.offset) {
                return;
            }
            let ticket = self.wait_for(|_| mailbox.post(&piece));
            if !access.wanted.is_empty() {
                self.asked.push((ticket, piece.offset));
            }
            last = Some(ticket);
        }
        match last {
            _ if !access.wanted.is_empty() => self.wait_until(|visit| visit.asked.is_empty()),
            Some(ticket) if !may_linger => self.wait_until(|_| mailbox.is_done(ticket)),
            _ => {}
        }
    }

    /// Has the kernel copy a long put or get without gaps, which saves the copy in the mailbox.
    #[cold]
    fn copies_the_rest(&mut self, offset: usize) -> bool {
        let Access { place, len, given, wanted, operation } = *self.access;
        let ours = if given.is_empty() { wanted } else { given };
        let (Some(theirs), Some(ours), None) = (place.contiguous(), ours.contiguous(), operation)
        else {
            return false;
        };
        if len - offset <= PIECE || self.near.by_kernel(|_| Ok(())).is_none() {
            return false;
        }
        let is_served = self.near.mailbox.backlog();
        self.wait_until(|visit| visit.asked.is_empty() && is_served());
        let copy = |memory: Foreign, offset: usize| {
            let stretch =
                Stretch { address: theirs.addr() + offset, len: MOST_BYTES.min(len - offset) };
            // SAFETY: the bytes are within the origin's buffer, which the program leaves to us.
            unsafe {
                match given.is_empty() {
                    true => {
                        memory.read(&[stretch], from_raw_parts_mut(ours.add(offset), stretch.len))
                    }
                    false => {
                        memory.write(&[stretch], from_raw_parts(ours.add(offset), stretch.len))
                    }
                }
            }
        };
        let mut offsets = (offset..len).step_by(MOST_BYTES);
        self.near.by_kernel(|memory| offsets.try_for_each(|offset| copy(memory, offset))).is_some()
    }

    #[inline(always)]
    fn wait_until(&mut self, done: impl Fn(&Self) -> bool) {
        self.wait_for(|visit| done(visit).then_some(()));
    }

    /// Collects answers, and sees to it that the mailbox is served, until `ready` gives a value.
    #[inline(always)]
    fn wait_for<T>(&mut self, ready: impl Fn(&Self) -> Option<T>) -> T {
        let mut urging = Urging::default();
        loop {
            if let Some(&(ticket, offset)) = self.asked.first()
                && self.near.mailbox.collect(ticket, |data| self.access.wanted.unpack(offset, data))
            {
                self.asked.remove(0);
                urging = Urging::default();
            } else if let Some(value) = ready(self) {
                return value;
            // The target may be waiting for us in the same way.
            } else if !serve_in_turn() {
                self.urge(&mut urging);
            }
        }
    }

    #[inline(never)]
    fn urge(&mut self, Urging { glances, since, patience, has_woken }: &mut Urging) {
        let near @ Near { part, mailbox, contact, .. } = self.near;
        if !self.is_bypassing {
            *glances += 1;
            let mut is_late =
                || since.get_or_insert_with(Instant::now).elapsed() > attention(self.access.len);
            if *glances < GLANCES || !is_late() {
                return;
            }
        }
        match near.by_kernel(|memory| mailbox.serve(&memory, &part.control.gate)) {
            Some(true) => self.is_bypassing = true,
            Some(false) => _ = patience.pause(),
            None if !std::mem::replace(has_woken, true) || patience.pause() => {
                self.is_bypassing = true;
                contact.wake_helper();
            }
            None => {}
        }
    }
}

/// What has been done since the mailbox last moved.
#[derive(Default)]
struct Urging {
    glances: u32,
    since: Option<Instant>,
    patience: Patience,
    has_woken: bool,
}
