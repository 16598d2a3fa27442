//! A job's life: start the ranks, answer events until they are gone, and settle on a status.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::guard::Guard;
use super::options::Options;
use super::output::Output;
use super::rank::Rank;
use super::server::{Order, Server};
use super::starter::Starter;
use super::{Failure, descendants, signals};
use crate::error::{Doing, Result};
use crate::os::cpus::{self, Resource};

/// After a failure, how long ranks have to finish by themselves, as when rank 0 explains an abort.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// From the signal that asks ranks to end to `SIGKILL`.
const GRACE: Duration = Duration::from_secs(1);
/// When the ranks are done, how long a silent process that they left may keep their output open.
const SILENCE: Duration = Duration::from_secs(1);

/// The status that `timeout` gives.
const TIMED_OUT: u8 = 124;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    /// Every rank has exited, but some process still holds its output.
    Trailing,
    Failing,
    Terminating,
    /// Only our own reader is left to wait for.
    Flushing,
    Over,
}

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Request(usize),
    WrappedProgramExit(usize),
    Output(usize),
    Room,
}

struct Job {
    guard: Guard,
    starter: Starter,
    server: Server,
    output: Output,
    phase: Phase,
    phase_ends: Option<Instant>,
    timeout: Option<(Instant, Duration)>,
    /// A rank that was lost before `MPI_Finalize`, and how long we wait to learn its exit status.
    lost: Option<(Instant, usize)>,
    /// The user has asked us to stop, so a reader that takes no output cannot keep us.
    interrupted: bool,
    status: u8,
}

pub fn run(options: &Options, guard: Guard) -> Result<u8, Failure> {
    let programs = options.programs.iter().map(|program| program.locate());
    let programs = programs.collect::<Result<Vec<_>, _>>()?;
    let size = options.programs.iter().map(|program| program.ranks).sum();
    let allowed = cpus::allowed();
    let cpu_sets = options.binding.sets(size, &allowed, Resource::sharers)?;
    let mut job = Job {
        starter: Starter::new(guard.signals.original_mask, options.prepend_rank)?,
        guard,
        server: Server::new(options.universe_size),
        output: Output::new().doing("examine stdout and stderr")?,
        phase: Phase::Running,
        phase_ends: None,
        timeout: options.timeout.map(|timeout| (Instant::now() + timeout, timeout)),
        lost: None,
        interrupted: false,
        status: 0,
    };
    job.starter.admit(size, &job.output)?;
    if programs.is_empty() {
        job.starter.adopt(&mut job.server, &mut job.output)?;
    } else if let Err(failure) =
        job.starter.start(&mut job.server, &mut job.output, &programs, &cpu_sets, None)
    {
        job.fail(failure);
    }
    job.guard.step_aside();
    while job.phase != Phase::Over {
        job.step().inspect_err(|_| descendants::kill())?;
    }
    Ok(job.status)
}

impl Job {
    fn spawn(&mut self, order: Order) -> Result<(), Failure> {
        let sender = order.sender;
        let outcome = self.starter.spawn(&mut self.server, &mut self.output, order)?;
        Ok(self.server.settle(sender, outcome)?)
    }

    fn step(&mut self) -> Result {
        if matches!(self.phase, Phase::Failing | Phase::Terminating) && !self.reap(None) {
            self.enter(Phase::Flushing);
        }
        if let Err(error) = self.output.flush() {
            self.lose_output(error);
            return Ok(());
        }
        if self.phase == Phase::Flushing && !self.output.is_congested() {
            self.phase = Phase::Over;
            return Ok(());
        }
        let events = self.wait()?;
        for &event in &events {
            match event {
                Event::Signal => self.take_signal()?,
                Event::Request(index) => self.serve(index),
                Event::WrappedProgramExit(index) => self.lose(index),
                Event::Output(source) => self.output.read(source),
                Event::Room => {}
            }
        }
        for order in std::mem::take(&mut self.server.orders) {
            if self.phase == Phase::Running
                && let Err(failure) = self.spawn(order)
            {
                self.fail(failure);
            }
        }
        if let Some(rank) = self.server.absentee() {
            self.fail(rank.failure(1, "exited without calling MPI_Init, where other ranks wait"));
        }
        let trailing = match self.phase {
            Phase::Running => self.server.ranks.iter().all(|rank| rank.exited),
            // The silence starts again.
            Phase::Trailing => !events.is_empty() || self.output.is_congested(),
            _ => false,
        };
        if trailing {
            let open = self.output.has_open_pipes();
            self.enter(if open { Phase::Trailing } else { Phase::Flushing });
        }
        self.meet_deadlines();
        Ok(())
    }

    /// Exits come first among the events, since the failures of other ranks may follow from them.
    fn wait(&self) -> Result<Vec<Event>> {
        let (mut events, mut fds) = (Vec::new(), Vec::new());
        let mut watch = |event, fd, flags| {
            events.push(event);
            fds.push(PollFd::from_borrowed_fd(fd, flags));
        };
        watch(Event::Signal, self.guard.signals.as_fd(), PollFlags::IN);
        for (index, rank) in self.server.ranks.iter().enumerate() {
            if let Some(socket) = &rank.socket {
                watch(Event::Request(index), socket.as_fd(), PollFlags::IN);
            }
            if let Some(program) = &rank.wrapped {
                watch(Event::WrappedProgramExit(index), program.as_fd(), PollFlags::IN);
            }
        }
        for (source, pipe) in self.output.readable() {
            watch(Event::Output(source), pipe, PollFlags::IN);
        }
        self.output.congested().for_each(|sink| watch(Event::Room, sink, PollFlags::OUT));

        let (timeout, lost) = (self.timeout.map(|(at, _)| at), self.lost.map(|(at, _)| at));
        let deadline = [self.phase_ends, timeout, lost, self.output.deadline()];
        let left = deadline.into_iter().flatten().min().map(|at| at - Instant::now());
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        retry_on_intr(|| poll(&mut fds, left.as_ref())).doing("wait for the ranks")?;
        let ready = events.into_iter().zip(&fds).filter(|(_, fd)| !fd.revents().is_empty());
        Ok(ready.map(|(event, _)| event).collect())
    }

    fn meet_deadlines(&mut self) {
        let now = Instant::now();
        if let Some((_, index)) = self.lost.take_if(|(at, _)| *at <= now) {
            let failure = self.server.ranks[index].failure(1, "ended without calling MPI_Finalize");
            self.blame(index, failure);
        }
        if let Some((_, limit)) = self.timeout.take_if(|(at, _)| *at <= now) {
            let message =
                format!("the job timed out: MPIEXEC_TIMEOUT is {} s", limit.as_secs_f64());
            self.interrupt(Failure::new(TIMED_OUT, message), Some(Signal::TERM));
        }
        if self.phase_ends.is_some_and(|at| at <= now) {
            match self.phase {
                Phase::Failing => {
                    descendants::signal(Signal::TERM);
                    self.enter(Phase::Terminating);
                }
                Phase::Terminating => {
                    descendants::kill();
                    self.enter(Phase::Flushing);
                }
                Phase::Trailing => self.enter(Phase::Flushing),
                _ => self.enter(Phase::Over),
            }
        }
    }

    fn enter(&mut self, phase: Phase) {
        let length = match phase {
            Phase::Running | Phase::Over => None,
            Phase::Trailing => Some(SILENCE),
            Phase::Failing => Some(LAST_WORDS),
            Phase::Terminating => Some(GRACE),
            Phase::Flushing => {
                self.output.close();
                self.interrupted.then_some(LAST_WORDS)
            }
        };
        (self.phase, self.phase_ends) = (phase, length.map(|length| Instant::now() + length));
    }

    /// Only the first failure is reported, since the others follow from it.
    fn fail(&mut self, failure: Failure) {
        if matches!(self.phase, Phase::Running | Phase::Trailing) {
            self.report(failure);
            self.enter(Phase::Failing);
        }
    }

    fn report(&mut self, failure: Failure) {
        self.status = failure.status;
        if !failure.message.is_empty() {
            self.output.announce(&failure.report());
        }
    }

    fn blame(&mut self, index: usize, failure: Failure) {
        self.output.catch_up(index);
        self.fail(failure);
    }

    /// Lost output is a failure even when every rank has finished well.
    fn lose_output(&mut self, error: Errno) {
        let failure = match error {
            // Silent, as in any pipeline whose reader has seen enough.
            Errno::PIPE => Failure::new(signals::status(libc::SIGPIPE), String::new()),
            _ => Failure::new(1, format!("could not write the output: {error}")),
        };
        if self.phase == Phase::Flushing && self.status == 0 {
            self.report(failure);
        } else {
            self.fail(failure);
        }
    }

    /// Ends the job on the user's word, by sending the ranks `signal` unless they have had one.
    fn interrupt(&mut self, failure: Failure, signal: Option<Signal>) {
        self.interrupted = true;
        if self.phase == Phase::Flushing {
            self.status = failure.status;
            return self.enter(Phase::Over);
        }
        self.fail(failure);
        if self.phase == Phase::Failing {
            signal.map(descendants::signal);
            self.enter(Phase::Terminating);
        }
    }

    fn take_signal(&mut self) -> Result {
        let caught = self.guard.signals.next()?;
        let number = caught.signal.as_raw();
        if self.guard.is_gone() {
            descendants::kill();
            self.interrupted = true;
            self.enter(Phase::Flushing);
        } else if caught.signal == Signal::CHILD {
            self.reap(caught.sender);
        } else if signals::ENDING.contains(&caught.signal) {
            let message = format!("ending the job on {}", signals::describe(number));
            let signal = (!caught.from_keyboard).then_some(caught.signal);
            self.interrupt(Failure::new(signals::status(number), message), signal);
        } else {
            self.server.ranks.iter().for_each(|rank| rank.signal(caught.signal));
        }
        Ok(())
    }

    /// Collects the children that have exited, and says whether any other remains. `wait` alone
    /// would not tell which was `first`.
    fn reap(&mut self, mut first: Option<Pid>) -> bool {
        loop {
            let exited = |pid| process::waitpid(Some(pid), WaitOptions::NOHANG).ok()?;
            let first = first.take().and_then(exited).map(|exit| Ok(Some(exit)));
            match first.unwrap_or_else(|| process::wait(WaitOptions::NOHANG)) {
                Ok(Some((pid, status))) => self.bury(pid, status),
                outcome => return outcome.is_ok(),
            }
        }
    }

    fn bury(&mut self, pid: Pid, status: WaitStatus) {
        let is_it = |rank: &Rank| rank.child == Some(pid) && !rank.exited;
        // Any other child is an orphan that we adopted.
        let Some(index) = self.server.ranks.iter().position(is_it) else { return };
        self.server.ranks[index].exited = true;
        match self.server.catch_up(index).and_then(|()| self.server.ranks[index].judge(status)) {
            Ok(code) if self.status == 0 && self.phase == Phase::Running => self.status = code,
            Ok(_) => {}
            Err(failure) => self.blame(index, failure),
        }
    }

    fn serve(&mut self, index: usize) {
        if let Err(failure) = self.server.catch_up(index) {
            self.blame(index, failure);
        }
        if self.server.ranks[index].socket.is_none() {
            self.lose(index);
        }
    }

    /// The rank's MPI program is gone. Its exit, or its wrapper's, should soon say why.
    fn lose(&mut self, index: usize) {
        let rank = &mut self.server.ranks[index];
        rank.wrapped = None;
        if rank.in_mpi {
            self.lost.get_or_insert((Instant::now() + LAST_WORDS, index));
        }
    }
}
