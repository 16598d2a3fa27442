//! Yielding the CPU, for as long as that pays.
//!
//! Among waiting ranks a yield comes back in a microsecond. Beside a process that computes, it
//! gives away a whole time slice, whereas a sleeper is run as soon as it is woken.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

const SLOW: Duration = Duration::from_micros(600);
/// A slow yield counts this much, and a quick one takes off 1: a lone interruption does not matter.
const WEIGHT: u32 = 16;
const ABSTINENCE: Duration = Duration::from_millis(40);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static SUSPICION: AtomicU32 = AtomicU32::new(0);
/// Microseconds after [`EPOCH`].
static RESUMPTION: AtomicU64 = AtomicU64::new(0);

/// Says whether it yielded. If not, the caller should sleep.
pub fn try_yield(now: Instant) -> bool {
    let micros = |instant: Instant| (instant - *EPOCH).as_micros() as u64;
    let suspicion = SUSPICION.load(Relaxed);
    if suspicion > 2 * WEIGHT && micros(now) < RESUMPTION.load(Relaxed) {
        return false;
    }
    std::thread::yield_now();
    let back = Instant::now();
    if back - now > SLOW {
        SUSPICION.store((suspicion + WEIGHT).min(4 * WEIGHT), Relaxed);
        RESUMPTION.store(micros(back + ABSTINENCE), Relaxed);
    } else if suspicion > 0 {
        SUSPICION.store(suspicion - 1, Relaxed);
    }
    true
}
