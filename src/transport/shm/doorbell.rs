//! How a waiting process sleeps, and how others wake it.
//!
//! A sleeper arms its bell, looks once more for work, and then sleeps. A sender publishes its work
//! and then looks at the bell. The sender has no fence between the two, since that would cost a
//! cache-line transfer per message; so it may see the bell unarmed while its work is still on the
//! way. The first sleep after arming is therefore only a nap, which that work cannot outlast.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use super::primitives::{AtomicU32, fence, sleep, wake_all};

pub const NAP: Duration = Duration::from_millis(1);
pub const LONG_SLEEP: Duration = Duration::from_millis(500);

/// Odd while armed. Ringing counts it up, so a sleeper cannot miss a ring that another undid.
#[repr(transparent)]
#[derive(Default)]
pub struct Doorbell(AtomicU32);

impl Doorbell {
    #[inline(always)]
    pub fn ring(&self) {
        compiler_fence(SeqCst);
        let state = self.0.load(Relaxed);
        if state % 2 == 1 {
            self.wake(state);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake(&self, armed: u32) {
        if self.0.compare_exchange(armed, armed.wrapping_add(1), Release, Relaxed).is_ok() {
            wake_all(&self.0);
        }
    }
}

/// One thread's way into sleep. Between calls of [`Self::rest`] it must look for work.
#[derive(Default)]
pub struct Sleeper {
    armed: u32,
    napped: bool,
}

impl Sleeper {
    pub fn has_napped(&self) -> bool {
        self.napped
    }

    /// Whether it has slept, and nobody has rung since it armed the bell.
    pub fn is_undisturbed(&self, bell: &Doorbell) -> bool {
        self.napped && bell.0.load(Acquire) == self.armed
    }

    pub fn rest(&mut self, bell: &Doorbell) {
        if self.armed % 2 == 1 && bell.0.load(Acquire) == self.armed {
            sleep(&bell.0, self.armed, if self.napped { LONG_SLEEP } else { NAP });
            self.napped = true;
        } else {
            *self = Self { armed: bell.0.fetch_or(1, Acquire) | 1, napped: false };
            fence(SeqCst);
        }
    }
}
