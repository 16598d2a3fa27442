//! How ranks on different nodes learn each other's addresses: from the launcher, on first use.

use super::{abort, launcher};
use crate::error::{Doing, Result};
use crate::os::secret::Secret;
use crate::pmi::Client;
use crate::transport::shm::Node;
use crate::transport::socket::{self, Addresses, Medium, Setup};
use crate::transport::verbs::Device;
use crate::transport::{Process, job_spans_nodes};
use crate::{error, settings};

/// The kernel probes a connection once a second at most.
const SHORTEST_TIMEOUT: u64 = 3;
const LONGEST_TIMEOUT: u64 = 1 << 24;
/// Comes before the addresses of a rank that may lock little memory.
const SCARCE: &str = "scarce,";

fn medium() -> Result<Medium> {
    Ok([Medium::Best, Medium::Tcp, Medium::Verbs][settings::NETWORK.value()? as usize])
}

/// Opens nothing, unless verbs are asked for.
pub fn configure(node: &'static Node, secret: Secret) -> Result {
    let timeout =
        settings::NETWORK_TIMEOUT.value()?.clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT) as u32;
    let medium = medium()?;
    if medium == Medium::Verbs {
        Device::get().map_err(|cause| error!(Other, "COHORT_NETWORK is verbs, but {cause}"))?;
    }
    socket::configure(Setup {
        node,
        secret,
        timeout,
        medium,
        look_up,
        end_job: |why| abort(1, why),
    });
    Ok(())
}

/// The transports between this job's ranks, in words.
pub fn transports() -> Result<String> {
    Ok(match job_spans_nodes().then_some(medium()?).map(Medium::device) {
        None => "shared memory".into(),
        Some(None) => "shared memory, TCP".into(),
        Some(Some(device)) => format!("shared memory, verbs on {device}"),
    })
}

/// Collective.
pub fn publish(launcher: &Client) -> Result {
    let rank = launcher.rank() as Process;
    let addresses = socket::open_network().doing("listen for other nodes")?;
    let scarce_memory = medium()?.device().and_then(|device| device.scarce_memory);
    let mark = if scarce_memory.is_some() { SCARCE } else { "" };
    launcher.put(&key(rank), &format!("{mark}{addresses}"))?;
    launcher.barrier()?;
    // One rank speaks for a run of like ones.
    if let Some(bytes) = scarce_memory
        && (rank == 0 || !published_by(rank - 1)?.starts_with(SCARCE))
    {
        crate::notice!(
            "rank {rank} may lock only {} KiB of memory, so verbs copy all messages through \
             small buffers; 'ulimit -l unlimited' makes them faster",
            bytes >> 10
        );
    }
    Ok(())
}

fn key(rank: Process) -> String {
    format!("cohort-addresses-{rank}")
}

fn published_by(rank: Process) -> Result<String> {
    launcher().expect("only a launcher makes several nodes").get(rank as usize, &key(rank))
}

fn look_up(rank: Process) -> Result<Addresses> {
    let addresses = published_by(rank)?.trim_start_matches(SCARCE).parse();
    addresses.map_err(|()| error!(Other, "the launcher has garbled '{}'", key(rank)))
}
