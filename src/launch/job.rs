//! A job's life: start the ranks, answer reports until they are gone, and settle on a status.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::Signal;

use super::crew::Crew;
use super::guard::Guard;
use super::hosts::{Host, Turn};
use super::input::Input;
use super::options::Options;
use super::output::Output;
use super::program::Program;
use super::protocol::{Customs, Finish, Order, Plan, Report};
use super::server::{Server, Spawning};
use super::signals::{self, Caught};
use super::{Failure, starter};
use crate::error::{Doing, Result};

/// After a failure, how long ranks have to finish by themselves, as when rank 0 explains an abort.
const LAST_WORDS: Duration = Duration::from_millis(200);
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
enum Phase {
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

struct Job {
    crew: Crew,
    customs: Customs,
    server: Server,
    input: Input,
    output: Output,
    phase: Phase,
    phase_ends: Option<Instant>,
    timeout: Option<(Instant, Duration)>,
    /// A rank that was lost before `MPI_Finalize`, and how long we wait to learn its exit status.
    lost: Option<(Instant, usize)>,
    /// While we are asking: why, and the signal that will end the job.
    verdict: Option<(Failure, Signal)>,
    /// The user has asked us to stop, so a reader that takes no output cannot keep us.
    interrupted: bool,
    status: u8,
}

pub fn run(options: Options, guard: Guard) -> Result<u8, Failure> {
    let Options { programs, turns, shell, binding, prepend_rank, universe_size, timeout } = options;
    let output = Output::new(prepend_rank).doing("examine stdout and stderr")?;
    let travels = turns.iter().any(|turn| turn.host.is_remote());
    let variables = if travels { shell.variables() } else { Vec::new() };
    let mut job = Job {
        crew: Crew::new(guard, false)?,
        customs: Customs { shell, variables, streams: output.streams() },
        server: Server::new(universe_size),
        input: Input::default(),
        output,
        phase: Phase::Running,
        phase_ends: None,
        timeout: timeout.map(|timeout| (Instant::now() + timeout, timeout)),
        lost: None,
        verdict: None,
        interrupted: false,
        status: 0,
    };
    if programs.is_empty() {
        job.stand_in()?;
    } else {
        let plan = starter::first(&mut job.server, programs, &turns, binding, job.customs.clone());
        job.start(plan.map_err(|error| Failure::new(2, error.to_string()))?);
    }
    job.input.is_wanted = job.crew.is_behind_an_agent(0);
    job.crew.guard.step_aside();
    while job.phase != Phase::Over {
        job.step().inspect_err(|_| job.crew.abandon())?;
    }
    Ok(job.status)
}

impl Job {
    /// Makes the process at the other end of our stdin the first world.
    fn stand_in(&mut self) -> Result {
        let programs = vec![Program { ranks: 1, ..Program::default() }];
        let (turns, customs) = ([Turn { host: Host::default(), slots: 1 }], self.customs.clone());
        starter::first(&mut self.server, programs, &turns, Default::default(), customs)?;
        let place = self.server.ranks[0].place;
        // Its output does not pass through us, but each rank has its place there.
        self.output.add(place);
        self.output.end(0);
        self.server.inquiry.has_outsiders = true;
        self.crew.adopt(place)
    }

    fn start(&mut self, plan: Plan) {
        let ranks = self.server.worlds[plan.world].ranks.clone();
        self.server.ranks[ranks].iter().for_each(|rank| self.output.add(rank.place));
        self.crew.obey(Order::Start(plan));
    }

    fn spawn(&mut self, Spawning { programs, parent }: Spawning) {
        let sender = parent.rank;
        match starter::spawned(&mut self.server, programs, parent, self.customs.clone()) {
            Ok(plan) => self.start(plan),
            Err(refusal) => self.server.settle(sender, Err(refusal.into())),
        }
    }

    fn step(&mut self) -> Result {
        let sinks = self.output.congested().map(|sink| (sink, PollFlags::OUT));
        let (timeout, lost) = (self.timeout.map(|(at, _)| at), self.lost.map(|(at, _)| at));
        let deadline = [self.phase_ends, timeout, lost, self.output.deadline()];
        let interests = sinks.chain(self.input.interest(&self.crew.guard));
        let caught = self.crew.wait(interests, deadline.into_iter().flatten().min())?;
        if self.crew.guard.is_gone() && !self.crew.has_finished() {
            self.interrupted = true;
            self.crew.abandon();
        }
        caught.into_iter().for_each(|caught| self.take_signal(caught));

        let reports = std::mem::take(&mut self.crew.reports);
        let is_lively = !reports.is_empty() || self.output.is_congested();
        reports.into_iter().for_each(|report| self.take_report(report));
        if let Some(rank) = self.server.absentee() {
            self.fail(rank.failure(1, "exited without calling MPI_Init, where other ranks wait"));
        }
        let trailing = match self.phase {
            Phase::Running => self.server.ranks.iter().all(|rank| rank.exited),
            // The silence starts again.
            Phase::Trailing => is_lively,
            _ => false,
        };
        if trailing {
            let open = self.output.has_open_streams();
            self.enter(if open { Phase::Trailing } else { Phase::Closing(Finish::Now) });
        }
        self.look_for_a_hang();
        self.meet_deadlines();
        self.give_orders();
        Ok(())
    }

    fn look_for_a_hang(&mut self) {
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

    fn give_orders(&mut self) {
        let has_finished = self.crew.has_finished() && self.crew.reports.is_empty();
        if has_finished && !matches!(self.phase, Phase::Flushing | Phase::Over) {
            self.enter(Phase::Flushing);
        }
        if let Err(error) = self.output.flush() {
            self.lose_output(error);
            return self.give_orders();
        }
        if self.phase == Phase::Flushing && !self.output.is_congested() {
            self.enter(Phase::Over);
        }
        for (rank, message) in self.server.replies.drain(..) {
            self.crew.obey(Order::Tell { rank, message });
        }
        for (rank, stream) in self.output.take_those_with_room() {
            self.crew.obey(Order::ReadOn { rank, stream });
        }
        if let Some(bytes) = self.input.read(&self.crew.guard) {
            self.crew.obey(Order::Input(bytes));
        }
    }

    fn take_report(&mut self, report: Report) {
        match report {
            Report::Started { world, ranks } => self.server.count_started(world, ranks),
            Report::Unstarted { world: 0, failure } | Report::Failed(failure) => {
                self.fail_even_late(failure);
            }
            Report::Unstarted { world, failure } => {
                self.server.withdraw(world, failure).for_each(|rank| self.output.end(rank));
                self.crew.obey(Order::Withdraw { world });
            }
            Report::Output { rank, stream, bytes } => self.output.write(rank, stream, &bytes),
            Report::Request { rank, .. }
            | Report::Garbled { rank, .. }
            | Report::Hangup { rank }
            | Report::Exit { rank, .. }
                if self.server.is_withdrawn(rank) => {}
            Report::Request { rank, message } => match self.server.serve(rank, &message) {
                Ok(Some(spawning)) if self.phase == Phase::Running => self.spawn(spawning),
                Ok(_) => {}
                Err(failure) => self.fail(failure),
            },
            Report::Garbled { rank, why } => self.fail(self.server.ranks[rank].garbled(why)),
            Report::Hangup { rank: index } => {
                let is_our_parent = self.server.worlds[0].programs[0].command.is_empty();
                let rank = &mut self.server.ranks[index];
                rank.exited |= index == 0 && is_our_parent;
                if rank.in_mpi {
                    self.lost.get_or_insert((Instant::now() + LAST_WORDS, index));
                }
            }
            Report::Exit { rank, status } => {
                self.server.ranks[rank].exited = true;
                match self.server.ranks[rank].judge(ExitStatus::from_raw(status)) {
                    Ok(code) if self.status == 0 && self.phase == Phase::Running => {
                        self.status = code;
                    }
                    Ok(_) => {}
                    Err(failure) => self.fail(failure),
                }
            }
            Report::InputTaken => self.input.is_wanted = true,
            Report::Farewell => {}
        }
    }

    fn meet_deadlines(&mut self) {
        let now = Instant::now();
        if let Some((_, index)) = self.lost.take_if(|(at, _)| *at <= now)
            && !self.server.is_withdrawn(index)
        {
            self.fail(self.server.ranks[index].failure(1, "ended without calling MPI_Finalize"));
        }
        if let Some((_, limit)) = self.timeout.take_if(|(at, _)| *at <= now) {
            let message =
                format!("the job timed out: MPIEXEC_TIMEOUT is {} s", limit.as_secs_f64());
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

    fn enter(&mut self, phase: Phase) {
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
    fn fail(&mut self, failure: Failure) {
        if matches!(self.phase, Phase::Running | Phase::Trailing) {
            self.report(failure);
            self.enter(Phase::Failing);
        }
    }

    /// For what spoils a job even when every rank has finished well.
    fn fail_even_late(&mut self, failure: Failure) {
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

    fn lose_output(&mut self, error: Errno) {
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

    fn take_signal(&mut self, caught: Caught) {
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
