//! Planning worlds: the first, and those that ranks spawn.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::{self, Path};

use super::binding::Binding;
use super::hosts::{self, Host, Turn};
use super::options::{MAX_RANKS, MAX_RANKS_ON_A_HOST};
use super::program::Program;
use super::protocol::{Customs, Plan, Share};
use super::rank::{Place, Rank};
use super::server::Server;
use super::world::{Parent, World};
use crate::error::{Doing, Result};
use crate::pmi::spawn::Spawn;
use crate::{ensure, error};

/// Enters the first world's ranks in `server`.
pub fn first(
    server: &mut Server,
    mut programs: Vec<Program>,
    turns: &[Turn],
    binding: Binding,
    customs: Customs,
) -> Result<Plan> {
    if turns.iter().any(|turn| turn.host.is_remote()) {
        for program in &mut programs {
            let directory = Path::new(program.directory.as_deref().unwrap_or(".".as_ref()));
            let directory = path::absolute(directory).doing("find the working directory")?;
            program.directory = Some(directory.into());
        }
    }
    plan(server, programs, turns, None, binding, customs)
}

/// A spawned program gets the variables that its parent was given, and by default its host.
pub fn spawned(
    server: &mut Server,
    order: Vec<Spawn>,
    parent: Parent,
    customs: Customs,
) -> Result<Plan> {
    let Rank { place, host: home, .. } = &server.ranks[parent.rank];
    let like = &server.worlds[place.world].programs[place.appnum];
    let (mut programs, mut turns) = (Vec::new(), Vec::new());
    for Spawn { ranks, directory, search, host, command } in order {
        ensure!(ranks <= MAX_RANKS, Spawn, "{ranks} ranks are more than the limit of {MAX_RANKS}");
        ensure!(ranks > 0 && !command.is_empty(), Spawn, "there is no program to run");
        let host = match &*host.to_string_lossy() {
            "" | "localhost" => home.clone(),
            name => host_of_the_job(server, name)?,
        };
        turns.push(Turn { host, slots: ranks });
        let search =
            env::split_paths(&search).map(OsString::from).filter(|it| !it.is_empty()).collect();
        programs.push(Program {
            command,
            ranks,
            directory: Some(directory),
            search,
            ..like.clone()
        });
    }
    ensure!(!programs.is_empty(), Spawn, "there is no program to run");
    plan(server, programs, &turns, Some(parent), Binding::None, customs)
}

fn host_of_the_job(server: &Server, name: &str) -> Result<Host> {
    let is_used = |host: &Host| !host.is_remote() || server.ranks.iter().any(|it| it.host == *host);
    let host = Some(Host::new(name)?).filter(is_used);
    host.ok_or_else(|| error!(Spawn, "cannot start ranks on '{name}', only on this job's hosts"))
}

fn plan(
    server: &mut Server,
    programs: Vec<Program>,
    turns: &[Turn],
    parent: Option<Parent>,
    binding: Binding,
    customs: Customs,
) -> Result<Plan> {
    let (first, world) = (server.ranks.len(), server.worlds.len());
    let size = programs.iter().map(|program| program.ranks).sum();
    admit(server, hosts::deal(turns).take(size))?;

    let appnums = (0..).zip(&programs).flat_map(|(at, it)| std::iter::repeat_n(at, it.ranks));
    let (mut shares, mut positions) = (Vec::new(), HashMap::new());
    for (rank, (appnum, host)) in appnums.zip(hosts::deal(turns)).enumerate() {
        let position = *positions.entry(host).or_insert_with(|| {
            shares.push(Share { host: host.clone(), places: Vec::new() });
            shares.len() - 1
        });
        let places = &mut shares[position].places;
        let (index, local_rank) = (first + rank, places.len());
        places.push(Place { index, world, rank, size, appnum, local_rank, local_size: 0 });
    }
    for Share { host, places } in &mut shares {
        let local_size = places.len();
        places.iter_mut().for_each(|place| place.local_size = local_size);
        server.ranks.extend(places.iter().map(|&place| Rank::new(place, host.clone())));
    }
    server.ranks[first..].sort_by_key(|rank| rank.place.index);

    let mut new = World::new(first..first + size, programs.clone(), parent);
    new.values.extend(hosts::mapping(turns, size).map(|it| ("PMI_process_mapping".into(), it)));
    server.worlds.push(new);
    Ok(Plan { world, programs, shares, binding, customs })
}

/// Checks that a rank on each of `hosts` can run beside those that run already.
fn admit<'a>(server: &'a Server, hosts: impl Iterator<Item = &'a Host>) -> Result {
    let running = server.ranks.iter().filter(|rank| !rank.exited).map(|rank| &rank.host);
    let mut counts = HashMap::<_, usize>::new();
    for (count, host) in running.chain(hosts).enumerate() {
        ensure!(count < MAX_RANKS, Arg, "the ranks are more than the limit of {MAX_RANKS}");
        *counts.entry(host).or_default() += 1;
    }
    match counts.into_iter().max_by_key(|&(_, count)| count) {
        Some((host, count)) if count > MAX_RANKS_ON_A_HOST => Err(error!(
            Arg,
            "{count} ranks are more than the limit of {MAX_RANKS_ON_A_HOST} for {host}"
        )),
        _ => Ok(()),
    }
}
