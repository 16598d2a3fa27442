//! Joining the job that this process was started in, and leaving it.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;

use crate::error::{Doing, Result};
use crate::os::handover::{self, Giver};
use crate::transport::shm::Node;
use crate::transport::{self, Identity};
use crate::{coll, error, p2p, pmi};

const NAME_KEY: &str = "cohort-job";

/// `None` in a singleton.
static LAUNCHER: OnceLock<Option<pmi::Client>> = OnceLock::new();

pub fn launcher() -> Option<&'static pmi::Client> {
    LAUNCHER.get()?.as_ref()
}

/// This process's rank in the job, once it has joined.
pub fn rank() -> Option<usize> {
    Some(LAUNCHER.get()?.as_ref().map_or(0, pmi::Client::rank))
}

/// Call it once.
pub fn join() -> Result<&'static Node> {
    let launcher = pmi::Client::join()?;
    let launcher = LAUNCHER.get_or_init(|| launcher).as_ref();
    let (rank, size) = launcher.map_or((0, 1), |launcher| (launcher.rank(), launcher.size()));
    let (name, memory) = match launcher.filter(|_| size > 1) {
        Some(launcher) => share_memory(launcher)?,
        None => (handover::random_name().doing("name the job")?, Node::allocate(1)?),
    };
    let node = Node::attach(memory, rank as u32, size)?;
    transport::start(Identity { job: name as u64, rank: rank as u32 }, size);
    for (process, representation) in (0..).zip(node.call_roll()) {
        transport::note_representation(process, representation);
    }
    p2p::start(node)?;
    coll::configure()?;
    Ok(node)
}

/// Also gives every rank one random name for the job.
fn share_memory(launcher: &pmi::Client) -> Result<(u128, OwnedFd)> {
    if launcher.rank() > 0 {
        launcher.barrier()?;
        let name = launcher.get(NAME_KEY)?.parse();
        let name = name.map_err(|_| error!(Other, "the launcher has garbled '{NAME_KEY}'"))?;
        return handover::take(&handover::address(name))
            .map(|memory| (name, memory))
            .doing("reach rank 0 (all ranks must be on one host, in one network namespace)");
    }
    let giver = Giver::listen().doing("open a Unix socket")?;
    let memory = Node::allocate(launcher.size())?;
    launcher.put(NAME_KEY, &giver.name.to_string())?;
    launcher.barrier()?;
    (1..launcher.size())
        .try_for_each(|_| giver.give(memory.as_fd()))
        .doing("pass shared memory to a rank")?;
    Ok((giver.name, memory))
}

pub fn leave() -> Result {
    p2p::finish_foreign_sends();
    pmi::stand_in::dismiss();
    launcher().map_or(Ok(()), pmi::Client::finalize)
}

/// Ends the whole job.
pub fn abort(code: i32, message: &str) -> ! {
    unsafe extern "C" {
        /// Flushes C's streams as `exit` does. `fflush` would wait for a thread that reads stdin.
        safe fn fcloseall() -> libc::c_int;
    }
    fcloseall();
    match launcher() {
        Some(launcher) => launcher.abort(code, message),
        None => eprintln!("cohort: {message}"),
    }
    // SAFETY: exit handlers might call MPI or wait for threads, so they are skipped.
    unsafe { libc::_exit(pmi::abort_status(code).into()) }
}
