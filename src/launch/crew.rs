//! The ranks below one `mpiexec` process: its own children, and those of its agents.
//!
//! The job's process has a crew and so has each agent, which makes them a tree. Orders go down it
//! and reports come up.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::PollFlags;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::guard::Guard;
use super::hosts::Host;
use super::link::Link;
use super::process::{Conditions, Event, Original, Process};
use super::program::CANNOT_RUN;
use super::protocol::{Finish, Order, Plan, Report, Share};
use super::rank::Place;
use super::remote::Shell;
use super::signals::Caught;
use super::{Failure, descendants};
use crate::error::{Doing, Result};
use crate::os::{cpus, watch};
use crate::settings;

/// The most agents that one process starts for a world. Each passes on its part of the other hosts.
const FAN_OUT: usize = 32;
/// For what we inherited, and what starting a process takes.
const SPARE_DESCRIPTORS: usize = 24;

/// An agent that we started.
struct Branch {
    link: Link,
    child: Pid,
    host: Host,
    /// That host, and those below it.
    hosts: HashSet<Host>,
    has_left: bool,
}

pub struct Crew {
    pub guard: Guard,
    /// An agent learns it from its first plan.
    pub host: Host,
    pub reports: Vec<Report>,
    is_agent: bool,
    original: Original,
    processes: BTreeMap<usize, Process>,
    /// By the order in which they started.
    branches: BTreeMap<usize, Branch>,
    /// The branch of each rank that is not our own child.
    routes: HashMap<usize, usize>,
    finish: Option<Finish>,
}

impl Crew {
    /// Raises our soft limit on descriptors.
    pub fn new(guard: Guard, is_agent: bool) -> Result<Self> {
        let descriptor_limit = process::getrlimit(Resource::Nofile);
        let raised = Rlimit { current: descriptor_limit.maximum, ..descriptor_limit };
        process::setrlimit(Resource::Nofile, raised).doing("raise the descriptor limit")?;
        let original = Original { signal_mask: guard.signals.original_mask, descriptor_limit };
        let (host, reports, processes, branches, routes, finish) = Default::default();
        Ok(Self { guard, host, reports, is_agent, original, processes, branches, routes, finish })
    }

    /// Makes the process at the other end of our stdin a rank.
    pub fn adopt(&mut self, place: Place) -> Result {
        let socket = io::stdin().as_fd().try_clone_to_owned().doing("serve PMI on stdin")?;
        self.processes.insert(place.index, Process::new(place, socket));
        Ok(())
    }

    pub fn is_behind_an_agent(&self, rank: usize) -> bool {
        self.routes.contains_key(&rank)
    }

    /// Whether [`Order::Finish`] has been carried out everywhere below us.
    pub fn has_finished(&self) -> bool {
        matches!(self.finish, Some(Finish::Now | Finish::Killing)) && self.branches.is_empty()
    }

    pub fn obey(&mut self, order: Order) {
        let addressee = match order {
            Order::Start(plan) => return self.start(plan),
            Order::Tell { rank, .. } | Order::ReadOn { rank, .. } => rank,
            Order::Input(_) => 0,
            _ => return self.broadcast(order),
        };
        if let Some(branch) = self.routes.get(&addressee).and_then(|it| self.branches.get_mut(it)) {
            return branch.link.send(&order);
        }
        match (self.processes.get_mut(&addressee), order) {
            (Some(process), Order::Tell { message, .. }) => {
                process.tell(&message, &mut self.reports)
            }
            (Some(process), Order::ReadOn { stream, .. }) => process.read_on(stream),
            (Some(process), Order::Input(bytes)) => process.give_input(bytes),
            _ => {}
        }
    }

    fn broadcast(&mut self, order: Order) {
        self.pass_on(&order);
        match order {
            Order::Withdraw { world } => {
                let doomed = self.processes.values().filter(|process| process.world == world);
                doomed.for_each(|process| process.signal(Signal::KILL));
                self.processes.retain(|_, process| process.world != world);
            }
            Order::SignalRanks(number) => {
                if let Some(signal) = Signal::from_named_raw(number) {
                    self.processes.values().for_each(|process| process.signal(signal));
                }
            }
            Order::SignalAll(number) => {
                Signal::from_named_raw(number).map(|it| descendants::signal(it, &self.agents()));
            }
            Order::Finish(finish) => self.wind_up(finish),
            _ => {}
        }
    }

    /// Gives an order to the agents alone.
    pub fn pass_on(&mut self, order: &Order) {
        self.branches.values_mut().for_each(|branch| branch.link.send(order));
    }

    fn agents(&self) -> Vec<Pid> {
        self.branches.values().map(|branch| branch.child).collect()
    }

    fn wind_up(&mut self, finish: Finish) {
        self.finish = self.finish.max(Some(finish));
        match finish {
            Finish::WhenIdle => return self.reap(None),
            Finish::Now => {}
            Finish::Killing => descendants::kill(&self.agents()),
        }
        for mut process in std::mem::take(&mut self.processes).into_values() {
            process.catch_up(&mut self.reports);
        }
    }

    /// Kills everything at once. Agents that we cannot reach do the same when they miss us.
    pub fn abandon(&mut self) {
        self.branches.clear();
        self.wind_up(Finish::Killing);
    }

    fn start(&mut self, mut plan: Plan) {
        let shares = std::mem::take(&mut plan.shares);
        if let Err(failure) = self.distribute(&plan, shares) {
            let failure = failure.on(&self.host);
            self.reports.push(Report::Unstarted { world: plan.world, failure });
        }
    }

    fn distribute(&mut self, plan: &Plan, mut shares: Vec<Share>) -> Result<(), Failure> {
        let own = shares.extract_if(.., |share| share.host == self.host);
        let mut places: Vec<_> = own.flat_map(|share| share.places).collect();
        // Whatever can be refused is refused before anything starts.
        let mut located = BTreeMap::new();
        for place in places.chunk_by(|a, b| a.appnum == b.appnum).map(|alike| alike[0]) {
            located.insert(place.appnum, plan.programs[place.appnum].locate()?);
        }
        let cpu_sets = match places.first() {
            Some(it) => {
                plan.binding.sets(it.local_size, &cpus::allowed(), cpus::Resource::sharers)?
            }
            None => Vec::new(),
        };

        let keys: Vec<_> = self.branches.keys().copied().collect();
        for key in keys {
            let hosts = &self.branches[&key].hosts;
            let known = shares.extract_if(.., |share| hosts.contains(&share.host)).collect();
            self.delegate(key, plan.part(known));
        }
        for group in shares.chunks(shares.len().div_ceil(FAN_OUT).max(1)) {
            let key = self.open_branch(&plan.customs.shell, &group[0].host)?;
            self.delegate(key, plan.part(group.into()));
        }
        // Under a low limit on descriptors, an agent on this host takes the ranks that do not fit.
        let surplus = places.split_off(self.room().min(places.len()));
        if !surplus.is_empty() {
            let host = self.host.clone();
            let beside = self.branches.iter().find(|(_, branch)| branch.host == host);
            let beside = beside.map(|(&key, _)| Ok(key));
            let key = beside.unwrap_or_else(|| self.open_branch(&Shell::Fork, &host))?;
            self.delegate(key, plan.part(vec![Share { host, places: surplus }]));
        }

        let on_a_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
        for &place in &places {
            let conditions = Conditions {
                original: self.original,
                cpus: cpu_sets.get(place.local_rank % cpu_sets.len().max(1)).map(Vec::as_slice),
                streams: plan.customs.streams,
                has_stdin: !self.is_agent,
                ignores_quit: on_a_terminal && !self.is_agent,
            };
            let started = Process::start(located[&place.appnum].command(), place, conditions);
            let process = started.map_err(|error| {
                let name = plan.programs[place.appnum].name().display();
                Failure::new(CANNOT_RUN, format!("could not start '{name}' as {place}: {error}"))
            })?;
            self.processes.insert(place.index, process);
        }
        self.reports.push(Report::Started { world: plan.world, ranks: places.len() });
        Ok(())
    }

    /// How many more children we have descriptors for. Taking none would only pass the lack on.
    fn room(&self) -> usize {
        let limit = self.original.descriptor_limit.maximum.map_or(usize::MAX, |most| most as usize);
        let free = limit.saturating_sub(SPARE_DESCRIPTORS + self.branches.len());
        (free / Process::DESCRIPTORS).max(1).saturating_sub(self.processes.len())
    }

    fn open_branch(&mut self, shell: &Shell, host: &Host) -> Result<usize> {
        let (child, socket) = shell.start_agent(host, self.original)?;
        let link =
            Link::new(socket, None, settings::NETWORK_TIMEOUT.value()?).doing("reach an agent")?;
        let key = self.branches.last_key_value().map_or(0, |(key, _)| key + 1);
        let (host, hosts) = (host.clone(), HashSet::new());
        self.branches.insert(key, Branch { link, child, host, hosts, has_left: false });
        Ok(key)
    }

    fn delegate(&mut self, key: usize, plan: Plan) {
        let Some(branch) = self.branches.get_mut(&key).filter(|_| !plan.shares.is_empty()) else {
            return;
        };
        for share in &plan.shares {
            branch.hosts.insert(share.host.clone());
            self.routes.extend(share.places.iter().map(|place| (place.index, key)));
        }
        branch.link.send(&Order::Start(plan));
    }

    /// Waits for news, one of the caller's `interests` or its `deadline`, and adds to the reports.
    /// A signal that is not about a child is left to the caller.
    pub fn wait<'a>(
        &mut self,
        interests: impl Iterator<Item = (BorrowedFd<'a>, PollFlags)>,
        deadline: Option<Instant>,
    ) -> Result<Option<Caught>> {
        let links = || self.branches.values().map(|branch| &branch.link);
        let has_news = (!self.reports.is_empty()).then(Instant::now);
        let deadline = links().map(|link| link.next_beat).chain(deadline).chain(has_news).min();
        let signals = (self.guard.signals.as_fd(), PollFlags::IN);
        let own = links().flat_map(Link::interests).chain([signals]);
        let ranks = self.processes.iter().flat_map(|(&rank, process)| {
            process.interests().map(move |(event, fd, flags)| (Some((rank, event)), fd, flags))
        });
        let all = own
            .chain(interests.map(|it| it as _))
            .map(|(fd, flags)| (None, fd, flags))
            .chain(ranks);
        let events: Vec<Option<(usize, Event)>> = watch::wait(all, deadline)?;

        // Exits come first, since the failures of other ranks may follow from them.
        let is_signalled = watch::is_ready(&self.guard.signals, PollFlags::IN);
        let mut caught = is_signalled.then(|| self.guard.signals.next()).transpose()?;
        if let Some(child) = caught.take_if(|caught| caught.signal == Signal::CHILD) {
            self.reap(child.sender);
        }
        for (rank, event) in events.into_iter().flatten() {
            if let Some(process) = self.processes.get_mut(&rank) {
                process.handle(event, &mut self.reports);
            }
        }
        self.processes.retain(|_, process| !process.is_spent());
        self.branches.retain(|_, branch| branch.exchange(&mut self.reports));
        Ok(caught)
    }

    /// Collects the children that have exited. `wait` alone would not tell which was `first`.
    fn reap(&mut self, mut first: Option<Pid>) {
        loop {
            let exited = |pid| process::waitpid(Some(pid), WaitOptions::NOHANG).ok()?;
            let first = first.take().and_then(exited).map(|exit| Ok(Some(exit)));
            match first.unwrap_or_else(|| process::wait(WaitOptions::NOHANG)) {
                // A child that is no rank is an agent, or an orphan that we adopted.
                Ok(Some((pid, status))) => {
                    if let Some(rank) = self.processes.values_mut().find(|it| it.child == Some(pid))
                    {
                        rank.bury(status.as_raw(), &mut self.reports);
                    }
                }
                Err(_) if self.finish == Some(Finish::WhenIdle) => {
                    return self.wind_up(Finish::Now);
                }
                Ok(None) | Err(_) => return,
            }
        }
    }
}

impl Branch {
    /// Says whether the link is still open.
    fn exchange(&mut self, reports: &mut Vec<Report>) -> bool {
        match self.link.exchange() {
            Ok(news) => {
                self.has_left |= matches!(news.last(), Some(Report::Farewell));
                reports.extend(news.into_iter().filter(|it| !matches!(it, Report::Farewell)));
                true
            }
            Err(_) if self.has_left => false,
            Err(why) => {
                let what = if self.link.is_greeted() { "lost" } else { "could not start" };
                let message = format!("{what} the agent on {}: {why}", self.host);
                reports.push(Report::Failed(Failure::new(1, message)));
                false
            }
        }
    }
}
