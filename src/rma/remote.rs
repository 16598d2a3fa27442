//! Reaching memory that only its owner maps.
//!
//! A target that waits in MPI answers its mailbox sooner than the kernel copies. One that does not
//! is reached through the kernel, or by its helper thread where the kernel refuses.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::gate::{Gate, Patience};
use super::helper::{Contact, serve_in_turn};
use super::mailbox::Mailbox;
use super::order::{Access, Order, PIECE, Staging};
use crate::error::Result;
use crate::fail;
use crate::os::foreign::{MOST_BYTES, MOST_STRETCHES, Stretch};
use crate::p2p::node;

/// How long a target may take to begin on an order. The kernel's cost grows with the bytes, so
/// the wait may too.
fn attention(bytes: usize) -> Duration {
    Duration::from_nanos(3000 + bytes.min(1 << 20) as u64 / 20)
}

/// Reading the clock would delay most answers, so we first look this many times.
const GLANCES: usize = 32;
/// After a target has let an order lie, the next ones bypass it: twice as many each time, up to this.
const MOST_BYPASSES: u32 = 64;
/// The kernel pins pages anew for each stretch. For more than this, waking the helper is quicker.
const FEW_STRETCHES: usize = 64;

pub struct Remote {
    mailbox: &'static Mailbox,
    contact: Contact,
    readable: OnceLock<bool>,
    /// A program may lose the right at any time.
    refused: AtomicBool,
    bypasses: AtomicU32,
    bypasses_left: AtomicU32,
}

/// Who carries out an order. The first two may decline, and the piece is then tried again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Target,
    Kernel,
    Helper,
}

type Stretches = SmallVec<[Stretch; 4]>;

impl Remote {
    pub fn new(mailbox: &'static Mailbox, contact: Contact) -> Self {
        let (readable, refused, bypasses, bypasses_left) = Default::default();
        Self { mailbox, contact, readable, refused, bypasses, bypasses_left }
    }

    #[inline(never)]
    pub fn perform(&self, access: &Access, gate: &Gate) -> Result {
        let Access { place, given, wanted, operation, .. } = *access;
        let plain = operation.is_none()
            && [place, given, wanted].iter().all(|buffer| buffer.contiguous().is_some());
        let (mut staging, mut stretches, mut offset) = (Staging::default(), Stretches::new(), 0);
        while offset < access.len {
            let route = self.route();
            let most = if plain && route == Route::Kernel { MOST_BYTES } else { PIECE };
            let end = offset + list_stretches(access, offset, most, &mut stretches);
            let done = access.staged(&mut staging, offset..end, |given, wanted| {
                let order = &mut Order { stretches: &stretches, given, wanted, operation };
                match route {
                    Route::Target => Ok(self.by_target(order, attention(access.len - offset))),
                    Route::Kernel if stretches.len() <= FEW_STRETCHES => {
                        self.by_kernel(order, gate)
                    }
                    Route::Kernel | Route::Helper => {
                        self.by_helper(order);
                        Ok(true)
                    }
                }
            })?;
            if done {
                offset = end;
            }
        }
        Ok(())
    }

    fn route(&self) -> Route {
        match self.bypasses_left.load(Relaxed) {
            0 if !node().is_crowded() => return Route::Target,
            left => self.bypasses_left.store(left.saturating_sub(1), Relaxed),
        }
        let readable = *self.readable.get_or_init(|| self.contact.is_readable());
        if readable && !self.refused.load(Relaxed) { Route::Kernel } else { Route::Helper }
    }

    /// Says whether the target took the order in time.
    fn by_target(&self, order: &mut Order, limit: Duration) -> bool {
        let taken =
            self.mailbox.post(order) && (self.begins_within(limit) || !self.mailbox.withdraw());
        if taken {
            self.wait_until(|| self.mailbox.collect(order.wanted));
        }
        let bypasses =
            if taken { 0 } else { (2 * self.bypasses.load(Relaxed)).clamp(1, MOST_BYPASSES) };
        self.bypasses.store(bypasses, Relaxed);
        self.bypasses_left.store(bypasses, Relaxed);
        taken
    }

    fn begins_within(&self, limit: Duration) -> bool {
        let mut since = None;
        loop {
            // The target may be waiting for us in the same way.
            if (0..GLANCES).any(|_| !serve_in_turn() && self.mailbox.is_begun()) {
                return true;
            } else if since.get_or_insert_with(Instant::now).elapsed() > limit {
                return false;
            }
        }
    }

    /// Says whether the kernel allowed it.
    fn by_kernel(&self, order: &mut Order, gate: &Gate) -> Result<bool> {
        match order.carry_out(&self.contact.memory(), gate) {
            Ok(()) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ESRCH)) => {
                fail!(RmaRange, "could not reach the target's memory: {error}")
            }
            Err(_) => {
                self.refused.store(true, Relaxed);
                Ok(false)
            }
        }
    }

    fn by_helper(&self, order: &mut Order) {
        self.wait_until(|| self.mailbox.post(order));
        self.contact.wake_helper();
        self.wait_until(|| self.mailbox.collect(order.wanted));
    }

    fn wait_until(&self, mut done: impl FnMut() -> bool) {
        let mut patience = Patience::default();
        while !done() {
            if !serve_in_turn() && patience.pause() {
                self.contact.wake_helper();
            }
        }
    }
}

/// Lists where the next piece lies in the target, and returns its length.
fn list_stretches(access: &Access, offset: usize, most: usize, stretches: &mut Stretches) -> usize {
    let (place, mut len) = (access.place, access.piece(offset, most).len());
    stretches.clear();
    if let Some(start) = place.contiguous() {
        stretches.push(Stretch { address: start.addr() + offset, len });
        return len;
    }
    let address = |offset| place.base().addr().wrapping_add_signed(offset);
    loop {
        let runs = place.datatype().runs(offset, len).take(MOST_STRETCHES);
        stretches.extend(runs.map(|run| Stretch { address: address(run.offset), len: run.len }));
        len = stretches.iter().map(|stretch| stretch.len).sum();
        if len % access.unit() == 0 {
            return len;
        }
        // The list filled up between the halves of a pair.
        len -= len % access.unit();
        stretches.clear();
    }
}
