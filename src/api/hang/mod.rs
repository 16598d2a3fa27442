//! A rank's part in explaining a hang: it tells our launcher once it has slept for a while, and
//! answers the launcher's probes. `launch::hang` draws the conclusions.

mod account;
mod call;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::os::{background, status};
use crate::p2p::stall;
use crate::pmi::hang::{Probe, Word};
use crate::pmi::{Client, Pmi1};
use crate::sync::threaded;
use crate::{cuda, job, rma, settings};

/// A little less than a long sleep, so that each of those ends in a check.
const INTERVAL: Duration = Duration::from_millis(400);

static EPISODES: AtomicU64 = AtomicU64::new(0);
static MEETINGS: AtomicU64 = AtomicU64::new(0);

/// A thread's present wait.
#[derive(Clone, Copy, Default)]
struct Vigil {
    last_check: Option<Instant>,
    /// The episode, and whether we were helpless, as the launcher last heard it.
    told: Option<(u64, bool)>,
    /// We answer it after one more look for work.
    probe: Option<Probe>,
}

thread_local!(static VIGIL: Cell<Vigil> = Cell::default());

fn launcher() -> Option<&'static Pmi1> {
    job::launcher().and_then(Client::ours)
}

pub(super) fn start() -> Result {
    if settings::END_DEADLOCKS.value()? == 0 {
        admit_outsiders();
    }
    if let Some(launcher) = launcher() {
        stall::set_watchman(may_sleep);
        launcher.say(&Word::Ready);
    }
    Ok(())
}

/// After this, no wait in the job counts as proof of a deadlock.
pub(super) fn admit_outsiders() {
    launcher().inspect(|launcher| launcher.say(&Word::Outsiders));
}

/// For a wait on a socket to another world, whose bytes in flight nobody counts.
pub(super) fn meeting<T>(meet: impl FnOnce() -> T) -> T {
    MEETINGS.fetch_add(1, Relaxed);
    let outcome = meet();
    MEETINGS.fetch_sub(1, Relaxed);
    outcome
}

fn may_sleep(is_undisturbed: bool) -> bool {
    let mut vigil = VIGIL.get();
    match launcher() {
        Some(launcher) if is_undisturbed => vigil.go_on(launcher),
        _ => vigil = Vigil { probe: vigil.probe, ..Vigil::default() },
    }
    VIGIL.set(vigil);
    vigil.probe.is_none() || !is_undisturbed
}

impl Vigil {
    fn go_on(&mut self, launcher: &Pmi1) {
        let answers = self.probe.take();
        if answers.is_none() {
            if self.last_check.get_or_insert_with(Instant::now).elapsed() < INTERVAL {
                return;
            }
            (self.last_check, self.probe) = (Some(Instant::now()), launcher.take_probe());
            if self.probe.is_some() {
                return;
            }
        }
        let is_helpless = is_helpless();
        let known = self.told.filter(|&(_, was_helpless)| was_helpless == is_helpless);
        if known.is_none() || answers.is_some() {
            let episode = known.map_or_else(|| EPISODES.fetch_add(1, Relaxed), |(it, _)| it);
            self.told = Some((episode, is_helpless));
            let wave = answers.map_or(0, |probe| probe.wave);
            let account = answers.filter(|probe| probe.wants_account).map(|_| account::give());
            launcher.say(&Word::Waiting { episode, wave, is_helpless, account });
        }
    }
}

/// Whatever can end a wait without another rank's doing must be ruled out here. What has to be
/// polled needs no mention, since no thread sleeps meanwhile.
fn is_helpless() -> bool {
    let number = |key| status::field("self/status", key)?.parse::<usize>().ok();
    let is_only_caller = !threaded() || number("Threads:") == Some(1 + background::count());
    let is_debugged = number("TracerPid:").is_some_and(|tracer| tracer != 0);
    let awaits_a_socket = MEETINGS.load(Relaxed) > 0 || rma::expects_an_answer();
    is_only_caller
        && !cuda::has_streams()
        && !is_debugged
        && !awaits_a_socket
        && stall::is_settled()
}
