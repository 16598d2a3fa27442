//! Starting worlds: the first, and those that ranks spawn.

use std::env;

use rustix::process::{self, Rlimit};

use super::Failure;
use super::options::{MAX_RANKS, is_this_machine};
use super::output::Output;
use super::program::{CANNOT_RUN, Located, Program};
use super::rank::{Original, Place, Rank};
use super::server::{Order, Server};
use super::world::World;
use crate::ensure;
use crate::error::{Doing, Result};
use crate::pmi::spawn::Spawn;

pub struct Starter {
    original: Original,
    prepend_rank: bool,
}

impl Starter {
    /// Raises our soft limit on descriptors.
    pub fn new(signal_mask: libc::sigset_t, prepend_rank: bool) -> Result<Self> {
        let descriptor_limit = process::getrlimit(process::Resource::Nofile);
        let raised = Rlimit { current: descriptor_limit.maximum, ..descriptor_limit };
        process::setrlimit(process::Resource::Nofile, raised)
            .doing("raise the descriptor limit")?;
        Ok(Self { original: Original { signal_mask, descriptor_limit }, prepend_rank })
    }

    /// Checks that `ranks` ranks can run at once.
    pub fn admit(&self, ranks: usize, output: &Output) -> Result {
        const SPARE: usize = 24;
        ensure!(ranks <= MAX_RANKS, Arg, "{ranks} ranks are more than the limit of {MAX_RANKS}");
        let need = ranks * (1 + output.descriptors_per_rank()) + SPARE;
        let most = self.original.descriptor_limit.maximum.unwrap_or(u64::MAX);
        ensure!(
            need as u64 <= most,
            Other,
            "{ranks} ranks need {need} descriptors, but the hard limit (ulimit -Hn) is {most}"
        );
        Ok(())
    }

    pub fn start(
        &self,
        server: &mut Server,
        output: &mut Output,
        programs: &[Located],
        cpu_sets: &[Vec<usize>],
        parent: Option<String>,
    ) -> Result<(), Failure> {
        let all: Vec<_> = programs.iter().map(|located| located.program.clone()).collect();
        let (first, world) = (server.ranks.len(), server.worlds.len());
        let size = all.iter().map(|program| program.ranks).sum();
        server.worlds.push(World::new(first..first + size, all, parent));
        let mut cpu_sets = cpu_sets.iter().map(Vec::as_slice).cycle();
        for (appnum, located) in programs.iter().enumerate() {
            for _ in 0..located.program.ranks {
                let place = Place { world, rank: server.ranks.len() - first, size, appnum };
                let label = if self.prepend_rank { place.label() } else { String::new() };
                let started = output.connect(&label).and_then(|[stdout, stderr]| {
                    let mut command = located.command();
                    command.stdout(stdout).stderr(stderr);
                    Rank::start(command, place, cpu_sets.next(), self.original)
                });
                server.ranks.push(started.map_err(|error| {
                    let name = located.program.name().display();
                    let message = format!("could not start '{name}' as {place}: {error}");
                    Failure::new(CANNOT_RUN, message)
                })?);
            }
        }
        Ok(())
    }

    /// Makes the process at the other end of our stdin the first world.
    pub fn adopt(&self, server: &mut Server, output: &mut Output) -> Result {
        // Its output does not pass through us, but each rank has its place there.
        output.connect("").doing("open a pipe")?;
        server.worlds.push(World::new(0..1, vec![Program::default()], None));
        server.ranks.push(Rank::adopt().doing("serve PMI on stdin")?);
        Ok(())
    }

    /// The inner failure refuses the order before anything has started, and the job goes on.
    pub fn spawn(
        &self,
        server: &mut Server,
        output: &mut Output,
        order: Order,
    ) -> Result<Result<(), Failure>, Failure> {
        let Place { world, appnum, .. } = server.ranks[order.sender].place;
        let like = &server.worlds[world].programs[appnum];
        let running = server.ranks.iter().filter(|rank| !rank.exited).count();
        let ranks =
            order.programs.iter().map(|spawn| spawn.ranks).fold(running, usize::saturating_add);
        let programs: Result<Vec<_>> = self
            .admit(ranks, output)
            .and_then(|()| order.programs.into_iter().map(|spawn| program(spawn, like)).collect());
        let programs = match programs {
            Ok(programs) => programs,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        match programs.iter().map(Program::locate).collect::<Result<Vec<_>, _>>() {
            Ok(located) => self.start(server, output, &located, &[], Some(order.port)).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

/// A spawned program gets the variables that its parent, `like`, was given.
fn program(
    Spawn { ranks, directory, search, host, command }: Spawn,
    like: &Program,
) -> Result<Program> {
    let host = host.to_string_lossy();
    let is_here = host.is_empty() || is_this_machine(&host);
    ensure!(is_here, Spawn, "cannot start ranks on '{host}', only on this machine");
    let search = env::split_paths(&search).filter(|place| !place.as_os_str().is_empty()).collect();
    Ok(Program { command, ranks, directory: Some(directory), search, ..like.clone() })
}
