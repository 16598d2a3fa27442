//! A lock in shared memory for short sections, which readers pass without disturbing each other.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use crate::p2p::node;

/// Readers spread over this many cache lines, all of which a writer looks at.
const DOORS: usize = 8;

#[repr(align(64))]
pub struct Line<T>(pub T);

/// Its holders wait for nothing, so those who wait for it need make no progress.
#[repr(C)]
pub struct Gate {
    closed: Line<AtomicBool>,
    inside: [Line<AtomicU32>; DOORS],
}

impl Gate {
    /// `door` is any number that differs between processes.
    #[inline(always)]
    pub fn shared<T>(&self, door: usize, work: impl FnOnce() -> T) -> T {
        let inside = &self.inside[door % DOORS].0;
        loop {
            inside.fetch_add(1, SeqCst);
            if !self.closed.0.load(SeqCst) {
                break;
            }
            inside.fetch_sub(1, Release);
            self.wait_until_open();
        }
        let value = work();
        inside.fetch_sub(1, Release);
        value
    }

    #[inline]
    pub fn exclusive<T>(&self, work: impl FnOnce() -> T) -> T {
        while self.closed.0.swap(true, SeqCst) {
            self.wait_until_open();
        }
        let mut patience = Patience::default();
        while self.inside.iter().any(|inside| inside.0.load(SeqCst) > 0) {
            patience.pause();
        }
        let value = work();
        self.closed.0.store(false, Release);
        value
    }

    #[cold]
    fn wait_until_open(&self) {
        let mut patience = Patience::default();
        while self.closed.0.load(Relaxed) {
            patience.pause();
        }
    }
}

/// Waits for a thread that is busy on our behalf. Only one that has been stopped makes us sleep.
#[derive(Default)]
pub struct Patience(u32);

impl Patience {
    const SPINS: u32 = 200;
    const YIELDS: u32 = 2000;
    const NAP: Duration = Duration::from_millis(1);

    /// Says whether it slept.
    pub fn pause(&mut self) -> bool {
        self.0 = self.0.saturating_add(1);
        match self.0 {
            ..Self::SPINS if !node().is_crowded() => std::hint::spin_loop(),
            ..Self::YIELDS => std::thread::yield_now(),
            _ => std::thread::sleep(Self::NAP),
        }
        self.0 >= Self::YIELDS
    }
}
