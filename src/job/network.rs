//! How ranks on different nodes learn each other's addresses: from the launcher, on first use.

use super::{abort, launcher};
use crate::error::{Doing, Result};
use crate::os::secret::Secret;
use crate::pmi::Client;
use crate::transport::Process;
use crate::transport::shm::Node;
use crate::transport::socket::{self, Addresses, Setup};
use crate::{error, settings};

/// The kernel probes a connection once a second at most.
const SHORTEST_TIMEOUT: u64 = 3;
const LONGEST_TIMEOUT: u64 = 1 << 24;

/// Opens nothing.
pub fn configure(node: &'static Node, secret: Secret) -> Result {
    let timeout =
        settings::NETWORK_TIMEOUT.value()?.clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT) as u32;
    socket::configure(Setup { node, secret, timeout, look_up, end_job: |why| abort(1, why) });
    Ok(())
}

/// Collective.
pub fn publish(launcher: &Client) -> Result {
    let addresses = socket::open_network().doing("listen for other nodes")?;
    launcher.put(&key(launcher.rank() as Process), &addresses.to_string())?;
    launcher.barrier()
}

fn key(rank: Process) -> String {
    format!("cohort-addresses-{rank}")
}

fn look_up(rank: Process) -> Result<Addresses> {
    let (launcher, key) = (launcher().expect("only a launcher makes several nodes"), key(rank));
    launcher
        .get(rank as usize, &key)?
        .parse()
        .map_err(|()| error!(Other, "the launcher has garbled '{key}'"))
}
