//! The phases in which a job ends, and what moves it from one to the next.

use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::Signal;

use super::Job;
use crate::launch::Failure;
use crate::launch::protocol::{Finish, Order};
use crate::launch::server::Server;
use crate::launch::signals::{self, Caught};

/// After a failure, how long ranks have to finish by themselves, as when rank 0 explains an abort.
pub const LAST_WORDS: Duration = Duration::from_millis(200);
/// From the signal that asks ranks to end to `SIGKILL`, and from then until we give up on agents.
const GRACE: Duration = Duration::from_secs(1);
/// When the ranks are done, how long a silent process that they left may keep their output open.
const SILENCE: Duration = Duration::from_secs(1);
/// How long ranks have to say what they wait for. Those that sleep look twice a second.
const INQUEST: Duration = Duration::from_secs(2);
/// In a deadlock every rank will answer, however slow its machine.
const DEADLOCK_INQUEST: Duration = Duration::from_secs(30);

const DEADLOCKED: u8 = 123;
/// The status that `timeout` gives.
const TIMED_OUT: u8 = 124;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Running,
    /// Every rank has exited, but some process still holds its output.
    Trailing,
    /// The job hangs, and the ranks say how.
    Asking,
    Failing,
    Terminating,
    /// The agents send the last of the output, and leave.
    Closing(Finish),
    /// Only our own reader is left to wait for.
    Flushing,
    Over,
}

impl Job {
    pub(super) fn look_for_a_hang(&mut self) {
        let Server { inquiry, ranks, replies, .. } = &mut self.server;
        match self.phase {
            Phase::Running if inquiry.proves_deadlock(ranks, replies) => {
                let message = "deadlock: every rank waits for something that can no longer happen";
                self.ask(Failure::new(DEADLOCKED, message.into()), Signal::TERM);
            }
            Phase::Asking if inquiry.has_all_accounts(ranks) => self.conclude(),
            _ => {}
        }
    }

    /// Ends the job with a report on what each rank waits for.
    fn ask(&mut self, failure: Failure, signal: Signal) {
        self.server.inquiry.ask_for_accounts(&self.server.ranks, &mut self.server.replies);
        self.verdict = Some((failure, signal));
        self.enter(Phase::Asking);
        self.look_for_a_hang();
    }

    fn conclude(&mut self) {
        let Some((mut failure, signal)) = self.verdict.take() else { return };
        failure.message += &self.server.inquiry.report(&self.server.ranks);
        self.report(failure);
        self.enter(Phase::Failing);
        self.terminate(signal, false);
    }

    pub(super) fn meet_deadlines(&mut self) {
        let now = Instant::now();
        if let Some((_, index)) = self.lost.take_if(|(at, _)| *at <= now)
            && !self.server.is_withdrawn(index)
        {
            self.fail(self.server.ranks[index].failure(1, "ended without calling MPI_Finalize"));
        }
        if let Some((_, limit)) = self.timeout.take_if(|(at, _)| *at <= now) {
            let message = format!("the job timed out after {} s", limit.as_secs_f64());
            self.interrupt_a_hang(Failure::new(TIMED_OUT, message), Signal::TERM);
        }
        if self.phase_ends.take_if(|at| *at <= now).is_some() {
            match self.phase {
                Phase::Asking => self.conclude(),
                Phase::Failing => self.terminate(Signal::TERM, false),
                Phase::Terminating => self.enter(Phase::Closing(Finish::Killing)),
                Phase::Trailing => self.enter(Phase::Closing(Finish::Now)),
                Phase::Closing(_) => self.crew.abandon(),
                _ => self.enter(Phase::Over),
            }
        }
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        let length = match phase {
            Phase::Running | Phase::Over => None,
            Phase::Trailing => Some(SILENCE),
            Phase::Asking => Some(if self.interrupted { INQUEST } else { DEADLOCK_INQUEST }),
            Phase::Failing => {
                self.crew.obey(Order::Finish(Finish::WhenIdle));
                Some(LAST_WORDS)
            }
            Phase::Terminating => Some(GRACE),
            Phase::Closing(finish) => {
                self.crew.obey(Order::Finish(finish));
                (finish == Finish::Killing).then_some(GRACE)
            }
            Phase::Flushing => {
                (0..self.server.ranks.len()).for_each(|rank| self.output.end(rank));
                self.interrupted.then_some(LAST_WORDS)
            }
        };
        (self.phase, self.phase_ends) = (phase, length.map(|length| Instant::now() + length));
    }

    /// Only the first failure is reported, since the others follow from it.
    pub(super) fn fail(&mut self, failure: Failure) {
        if matches!(self.phase, Phase::Running | Phase::Trailing) {
            self.report(failure);
            self.enter(Phase::Failing);
        }
    }

    /// For what spoils a job even when every rank has finished well.
    pub(super) fn fail_even_late(&mut self, failure: Failure) {
        if matches!(self.phase, Phase::Closing(_) | Phase::Flushing) && self.status == 0 {
            self.report(failure);
        } else {
            self.fail(failure);
        }
    }

    fn report(&mut self, failure: Failure) {
        self.status = failure.status;
        if !failure.message.is_empty() {
            self.output.announce(&failure.report());
        }
    }

    pub(super) fn lose_output(&mut self, error: Errno) {
        self.fail_even_late(match error {
            // Silent, as in any pipeline whose reader has seen enough.
            Errno::PIPE => Failure::new(signals::status(libc::SIGPIPE), String::new()),
            _ => Failure::new(1, format!("could not write the output: {error}")),
        });
    }

    fn interrupt_a_hang(&mut self, failure: Failure, signal: Signal) {
        if self.phase != Phase::Running {
            return self.interrupt(failure, signal, false);
        }
        self.interrupted = true;
        self.ask(failure, signal);
    }

    /// Ends the job on the user's word.
    fn interrupt(&mut self, failure: Failure, signal: Signal, from_keyboard: bool) {
        self.interrupted = true;
        if matches!(self.phase, Phase::Closing(Finish::Now) | Phase::Flushing) {
            self.status = failure.status;
            return self.enter(Phase::Over);
        }
        self.conclude();
        self.fail(failure);
        if self.phase == Phase::Failing {
            self.terminate(signal, from_keyboard);
        }
    }

    /// The keyboard has signalled our own children already, but not those of agents.
    fn terminate(&mut self, signal: Signal, from_keyboard: bool) {
        let order = Order::SignalAll(signal.as_raw());
        if from_keyboard {
            self.crew.pass_on(&order)
        } else {
            self.crew.obey(order)
        }
        self.enter(Phase::Terminating);
    }

    pub(super) fn take_signal(&mut self, caught: Caught) {
        let Caught { signal, from_keyboard, .. } = caught;
        if signal == Signal::QUIT {
            // Ranks on a terminal ignore the key.
            let ending = if from_keyboard { Signal::TERM } else { signal };
            self.interrupt_a_hang(signals::interruption(signal), ending);
        } else if caught.is_ending() {
            self.interrupt(signals::interruption(signal), signal, from_keyboard);
        } else {
            self.crew.obey(Order::SignalRanks(signal.as_raw()));
        }
    }
}
