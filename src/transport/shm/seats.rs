//! Spreading a node's ranks evenly over their CPUs, without binding them.
//!
//! Linux does not move a process that keeps yielding, since its cache always looks hot. So six
//! ranks may share one CPU, and two another, for the length of a job. Ranks therefore count
//! themselves on each CPU, and one that finds its own CPU the fuller moves itself.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::getpid;
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::primitives::AtomicU32;

/// Looking for an emptier CPU takes a system call, so it is done once in this many visits.
const SURVEY_INTERVAL: u32 = 64;

thread_local! {
    /// Other threads may end at any time, and their seats would stay taken.
    static IS_MAIN: bool = gettid() == getpid();
    static SEAT: Cell<Option<usize>> = const { Cell::new(None) };
    static VISITS: Cell<u32> = const { Cell::new(0) };
}

/// For each CPU, the ranks that were awake on it when they last waited.
pub struct Seats(pub(super) &'static [AtomicU32]);

impl Seats {
    /// Counts this rank where it runs. If `may_move` agrees, it may move to an emptier CPU.
    pub fn visit(&self, may_move: impl FnOnce() -> bool) {
        let cpu = sched_getcpu();
        if !IS_MAIN.with(bool::clone) || cpu >= self.0.len() {
            return;
        }
        if SEAT.get() != Some(cpu) {
            self.0[cpu].fetch_add(1, Relaxed);
            self.leave();
            SEAT.set(Some(cpu));
        }
        VISITS.set(VISITS.get().wrapping_add(1));
        if VISITS.get().is_multiple_of(SURVEY_INTERVAL) && self.taken(cpu) > 1 && may_move() {
            // A rank that may not change its affinity stays where it is.
            _ = self.move_from(cpu);
        }
    }

    pub fn leave(&self) {
        if let Some(cpu) = SEAT.take() {
            self.0[cpu].fetch_sub(1, Relaxed);
        }
    }

    fn taken(&self, cpu: usize) -> u32 {
        self.0[cpu].load(Relaxed)
    }

    fn move_from(&self, cpu: usize) -> rustix::io::Result<()> {
        let allowed = sched_getaffinity(None)?;
        let choices = (0..CpuSet::MAX_CPU).filter(|&other| allowed.is_set(other));
        let choices = choices.take(allowed.count() as usize);
        let emptiest = choices.map(|other| (self.taken(other), other.abs_diff(cpu), other)).min();
        // Taking the seat first keeps two ranks from moving into one gap.
        if let Some((taken, _, target)) = emptiest
            && taken + 1 < self.taken(cpu)
            && self.0[target].compare_exchange(taken, taken + 1, Relaxed, Relaxed).is_ok()
        {
            self.leave();
            SEAT.set(Some(target));
            let mut only = CpuSet::new();
            only.set(target);
            sched_setaffinity(None, &only)?;
            sched_setaffinity(None, &allowed)?;
        }
        Ok(())
    }
}
