//! Sharing a GPU with other processes.
//!
//! A GPU takes about 140 µs to switch from one process's kernels, or copies within its memory, to
//! another's. Its copy engines serve all at once, but only to and from the host. So a process that
//! keeps meeting switches leaves the GPU to the others for a while, and [bounces](super::bounce) its copies.

use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use super::Gpu;

/// Up to this many bytes, a bounce takes less time than a switch.
const WORTH_A_BOUNCE: usize = 2 << 20;
/// Work on so few bytes that takes this long has waited for a switch.
const SWITCH: Duration = Duration::from_micros(100);
/// So many copies that need not bounce make up for one switch.
const SWITCH_COST: u32 = 8;
const MOST_CREDIT: u32 = 3 * SWITCH_COST;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);

/// When work comes up. A process keeps a [`Standing`] for each kind of moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Any,
    /// Another process has been waiting for us, maybe while the GPU switched to our own kernels.
    Late,
}

impl Moment {
    pub fn after(wait: Duration) -> Self {
        if wait < SWITCH { Self::Any } else { Self::Late }
    }
}

/// How this process has fared on the GPU. Credit lets the one that has it keep it.
#[derive(Default)]
pub(super) struct Standing {
    credit: u32,
    pause: Duration,
    pause_end: Option<Instant>,
}

impl Standing {
    fn learn(&mut self, start: Instant, end: Instant) {
        if end - start < SWITCH {
            self.credit += 1;
            if self.credit >= MOST_CREDIT {
                *self = Self { credit: MOST_CREDIT, ..Self::default() };
            }
        } else if let Some(credit) = self.credit.checked_sub(SWITCH_COST) {
            self.credit = credit;
        } else {
            // It takes one switch to come back, even to a GPU that nobody else wants any more.
            self.credit = SWITCH_COST;
            self.pause = (8 * self.pause).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            // Processes that came back together would only meet again.
            let eighths = 8 + (end - start).subsec_nanos() % 7;
            self.pause_end = Some(end + self.pause * eighths / 8);
        }
    }

    fn pauses_at(&self, now: Instant) -> bool {
        self.pause_end.is_some_and(|end| now < end)
    }
}

impl Gpu {
    fn standing(self, moment: Moment) -> MutexGuard<'static, Standing> {
        self.context().standings[moment as usize].lock().unwrap()
    }

    /// Whether work on `len` bytes had better keep to the copy engines for now.
    pub fn is_contended(self, moment: Moment, len: usize) -> bool {
        len <= WORTH_A_BOUNCE && self.standing(moment).pauses_at(Instant::now())
    }

    /// Learns from the time of `work`, which is one kernel or copy on `len` bytes of this GPU.
    pub fn watching<T>(self, moment: Moment, len: usize, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        if len <= WORTH_A_BOUNCE {
            self.standing(moment).learn(start, Instant::now());
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_with_switches_unless_quick_copies_have_paid_for_them() {
        let (mut standing, start) = (Standing::default(), Instant::now());
        let end = start + SWITCH;
        for pause in [1, 8, 64, 64].map(Duration::from_millis) {
            standing.learn(start, end);
            assert!(standing.pauses_at(end + pause / 2) && !standing.pauses_at(end + 2 * pause));
            standing.learn(start, end);
        }
        (0..100).for_each(|_| standing.learn(start, start));
        for is_paid_for in [true, true, true, false] {
            standing.learn(start, end);
            assert_eq!(standing.pauses_at(end), !is_paid_for);
        }
    }
}
