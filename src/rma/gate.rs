//! A lock in shared memory for short sections, which readers pass without disturbing each other.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::Duration;

use crate::p2p::node;

/// Readers spread over this many doors, all of which a writer looks at. A door takes one reader at
/// a time, so that leaving is a plain store.
const DOORS: usize = 8;

#[repr(align(64))]
struct Flag(AtomicBool);

impl Flag {
    #[inline(always)]
    fn raise(&self) {
        while self.0.swap(true, SeqCst) {
            self.wait_until_lowered();
        }
    }

    #[inline(always)]
    fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }

    #[inline(always)]
    fn lower(&self) {
        self.0.store(false, Release);
    }

    #[cold]
    fn wait_until_lowered(&self) {
        let mut patience = Patience::default();
        while self.is_raised() {
            patience.pause();
        }
    }
}

/// Its holders wait for nothing, so those who wait for it need make no progress.
#[repr(C)]
pub struct Gate {
    writer: Flag,
    doors: [Flag; DOORS],
}

impl Gate {
    /// `door` is any number that differs between processes.
    #[inline(always)]
    pub fn pass(&self, door: usize) -> Passage<'_> {
        let door = &self.doors[door % DOORS];
        door.raise();
        while self.writer.is_raised() {
            door.lower();
            self.writer.wait_until_lowered();
            door.raise();
        }
        Passage(door)
    }

    #[inline]
    pub fn exclusive<T>(&self, work: impl FnOnce() -> T) -> T {
        self.writer.raise();
        self.doors.iter().filter(|door| door.is_raised()).for_each(Flag::wait_until_lowered);
        let value = work();
        self.writer.lower();
        value
    }
}

/// Keeps writers out while it lasts.
pub struct Passage<'gate>(&'gate Flag);

impl Drop for Passage<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.lower();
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
