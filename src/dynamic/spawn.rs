//! Spawning: the launcher starts a new world, which connects to a port of its parents' root.

use std::time::Duration;

use super::port::{PortLine, accept, close_port, connect, open_port_as_we_listen};
use crate::comm::Comm;
use crate::construct::bridge;
use crate::error::{Doing, Result};
use crate::pmi::spawn::Spawn;
use crate::pmi::{Client, stand_in};
use crate::transport::socket;
use crate::{ensure, error, job};

/// Starts `programs`, and gives the line to their rank 0.
pub fn spawn(programs: &[Spawn]) -> Result<PortLine> {
    let line = match job::launcher().filter(|launcher| launcher.is_ours()) {
        Some(launcher) => spawn_through(launcher, programs),
        None => stand_in::client().and_then(|launcher| spawn_through(&launcher, programs)),
    };
    line.map_err(|error| error!(Spawn, "{error}"))
}

fn spawn_through(launcher: &Client, programs: &[Spawn]) -> Result<PortLine> {
    if programs.iter().any(|program| !program.host.is_empty()) {
        socket::open_network().doing("listen for other hosts")?;
    }
    let port = open_port_as_we_listen()?;
    let line = launcher.spawn(programs, &port).and_then(|()| {
        accept(&port, || {
            ensure!(
                !launcher.is_gone(),
                Spawn,
                "a spawned process failed, as mpiexec has reported"
            );
            Ok(())
        })
    });
    close_port(&port).and(line)
}

/// The intercommunicator to the processes that spawned `world`, if any did.
pub fn meet_parent(world: &Comm) -> Result<Option<Comm>> {
    let meet = |port| bridge(world, 0, (world.rank() == 0).then(|| connect(port, Duration::MAX)));
    job::launcher().and_then(Client::parent_port).map(meet).transpose()
}
