//! A job's life: start the ranks, answer reports until they are gone, and settle on a status.

mod ending;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::Signal;

use self::ending::{LAST_WORDS, Phase};
use super::crew::Crew;
use super::guard::Guard;
use super::hosts::{Host, Turn};
use super::input::Input;
use super::options::Options;
use super::output::Output;
use super::program::Program;
use super::protocol::{Customs, Finish, Order, Plan, Report};
use super::server::{Server, Spawning};
use super::{Failure, starter};
use crate::error::{Doing, Result};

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
}
