//! Moving everything along, and waiting politely when nothing moves.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::lane::{Lane, node};
use super::request::unlock_and_free_departed;
use crate::os::yielding;
use crate::sync::threaded;
use crate::transport::LANES;
use crate::transport::shm::Sleeper;

/// Idle rounds before a rank that has a CPU to itself starts to offer it to others.
const SPINS: u32 = 1000;
/// How long a rank yields before it sleeps. Waking takes a few hundredths of this.
const YIELDING: Duration = Duration::from_millis(2);
const BRIEF_YIELDS: u32 = 4;
/// A thread looks at other threads' lanes once in this many idle rounds.
const VISITING_INTERVAL: u32 = 64;

static CHORE: OnceLock<fn() -> bool> = OnceLock::new();

/// Gives threads something to do when nothing moves. `chore` says whether it found any work.
pub fn set_idle_chore(chore: fn() -> bool) {
    CHORE.get_or_init(|| chore);
}

#[inline(always)]
fn do_chore() -> bool {
    CHORE.get().is_some_and(|chore| chore())
}

/// Tells other threads that what they wait for may have happened.
#[inline(always)]
pub fn wake_other_threads() {
    if threaded() {
        node().own_doorbell().ring();
    }
}

impl Lane {
    /// Says whether anything moved. A lane that another thread holds is left to that thread.
    #[inline(always)]
    fn progress(&self) -> bool {
        let Some(mut engine) = self.engine.try_lock() else { return false };
        let moved = engine.drain_all() | engine.flush();
        unlock_and_free_departed(engine);
        let moved = moved | self.poll_tasks();
        if moved {
            wake_other_threads();
        }
        moved
    }
}

#[inline(always)]
fn progress_all() -> bool {
    (0..LANES).filter_map(Lane::opened).fold(false, |moved, lane| lane.progress() | moved)
}

/// The progress that a call such as `MPI_Test` makes. Loops of such calls give way in a crowd.
#[inline]
pub fn poll_once() {
    if !progress_all() && !do_chore() && node().is_crowded() {
        std::thread::yield_now();
    }
}

/// Makes progress, mostly on `lane`, until `ready` gives a value.
#[inline(always)]
pub fn wait_until<T>(lane: Option<&Lane>, mut ready: impl FnMut() -> Option<T>) -> T {
    let mut waiter = Waiter::default();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        waiter.round(lane);
    }
}

#[derive(Default)]
pub struct Waiter {
    idle_rounds: u32,
    /// When the first yield began, and when the last one ended.
    yielding: Option<(Instant, Instant)>,
    sleeper: Option<Sleeper>,
}

impl Waiter {
    #[inline(never)]
    pub fn round(&mut self, lane: Option<&Lane>) {
        let spinning = self.idle_rounds < SPINS && !node().is_crowded();
        self.idle_rounds = self.idle_rounds.saturating_add(1);
        let stays_home = spinning && !self.idle_rounds.is_multiple_of(VISITING_INTERVAL);
        if lane.filter(|_| stays_home).map_or_else(progress_all, Lane::progress) || do_chore() {
            *self = Self::default();
        } else if !spinning {
            self.give_way();
        }
    }

    fn give_way(&mut self) {
        if let Some(sleeper) = &mut self.sleeper {
            if !super::stall::may_sleep(sleeper.is_undisturbed(node().own_doorbell())) {
                return;
            }
            if sleeper.has_napped() {
                node().seats().leave();
            }
            super::remote::prepare_to_sleep();
            return sleeper.rest(node().own_doorbell());
        }
        if !self.yields() {
            self.sleeper = Some(Sleeper::default());
        }
    }

    /// Says whether yielding still pays.
    fn yields(&mut self) -> bool {
        let (start, last) = self.yielding.get_or_insert_with(|| [Instant::now(); 2].into());
        node().seats().visit(|| yielding::has_paid_lately(*last));
        let now = yielding::try_yield(*last).filter(|&now| now - *start < YIELDING);
        now.map(|now| *last = now).is_some()
    }
}

/// In a crowd, lets others run a few times until `has_come`. It makes no progress meanwhile.
#[inline(never)]
pub fn yield_briefly(has_come: impl Fn() -> bool) {
    let (mut waiter, turns) =
        (Waiter::default(), if node().is_crowded() { BRIEF_YIELDS } else { 0 });
    (0..turns).any(|_| !waiter.yields() || has_come());
}
