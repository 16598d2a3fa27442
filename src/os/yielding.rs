//! Yielding the CPU, for as long as that pays.
//!
//! Among waiting ranks a yield comes back in a microsecond. Beside a process that computes, it
//! gives away a whole time slice, whereas a sleeper is run as soon as it is woken.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const SLOW: Duration = Duration::from_micros(600);
/// Each slow yield doubles the time for which we abstain, and quick ones wear it down.
const ABSTINENCE_MICROS: RangeInclusive<u64> = 100..=64_000;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static ABSTINENCE: AtomicU64 = AtomicU64::new(0);
/// Both are microseconds after [`EPOCH`].
static RESUMPTION: AtomicU64 = AtomicU64::new(0);
static CALM: AtomicU64 = AtomicU64::new(0);

fn micros(instant: Instant) -> u64 {
    (instant - *EPOCH).as_micros() as u64
}

/// Whether yields have been quick for long enough to rule out a process that computes beside us.
pub fn has_paid_lately(now: Instant) -> bool {
    micros(now) >= CALM.load(Relaxed)
}

/// Yields at the time `now`, and returns the time after. `None` tells the caller to sleep instead.
pub fn try_yield(now: Instant) -> Option<Instant> {
    let abstinence = ABSTINENCE.load(Relaxed);
    if abstinence > *ABSTINENCE_MICROS.start() && micros(now) < RESUMPTION.load(Relaxed) {
        return None;
    }
    std::thread::yield_now();
    let back = Instant::now();
    if back - now > SLOW {
        let abstinence =
            (2 * abstinence).clamp(*ABSTINENCE_MICROS.start(), *ABSTINENCE_MICROS.end());
        ABSTINENCE.store(abstinence, Relaxed);
        RESUMPTION.store(micros(back) + abstinence, Relaxed);
        CALM.fetch_max(micros(back) + 32 * abstinence, Relaxed);
    } else if abstinence >= 32 {
        ABSTINENCE.store(abstinence - abstinence / 32, Relaxed);
    }
    Some(back)
}
