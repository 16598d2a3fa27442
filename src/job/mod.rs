//! Joining the job that this process was started in, and leaving it.

mod network;
mod nodes;

use std::sync::OnceLock;

pub use self::network::transports;
use self::nodes::Seat;
use crate::error::{Doing, Result};
use crate::os::secret::Secret;
use crate::transport::shm::Node;
use crate::transport::{self, Identity};
use crate::{coll, p2p, pmi, settings};

const SECRET_KEY: &str = "cohort-secret";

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
    let node = match launcher.filter(|launcher| launcher.size() > 1) {
        Some(launcher) => join_others(launcher)?,
        None => {
            let secret = Secret::random().doing("name the job")?;
            transport::start(identity(secret, 0), 1, Vec::new());
            let node = Node::attach(Node::allocate(1)?, 0, vec![0], 1)?;
            network::configure(node, secret).map(|()| node)?
        }
    };
    p2p::start(node)?;
    coll::configure()?;
    Ok(node)
}

fn identity(secret: Secret, rank: usize) -> Identity {
    Identity { job: secret.sign("job") as u64, rank: rank as u32 }
}

fn join_others(launcher: &pmi::Client) -> Result<&'static Node> {
    let (secret, size) = (share_secret(launcher)?, launcher.size());
    let parts = settings::NODES.value()?;
    let seat = Seat::take(launcher, secret, parts)?;
    let (me, members) = (identity(secret, launcher.rank()), seat.members.len());
    let on_host = if parts > 1 { size } else { members };
    let node = Node::attach(&seat.memory, me.rank, seat.members.clone(), on_host)?;
    for (&process, representation) in node.members().iter().zip(node.call_roll()) {
        transport::note_representation(process, representation);
    }
    transport::start(me, size, if members < size { seat.chart()? } else { Vec::new() });
    network::configure(node, secret)?;
    if members < size {
        network::publish(launcher)?;
    }
    Ok(node)
}

fn share_secret(launcher: &pmi::Client) -> Result<Secret> {
    // Our launcher names each job at random, and tells only its ranks.
    if let Some(ours) = launcher.ours() {
        return Ok(Secret::within(&ours.job_name));
    }
    if launcher.rank() == 0 {
        launcher.put(SECRET_KEY, &Secret::random().doing("name the job")?.0.to_string())?;
    }
    launcher.barrier()?;
    Ok(Secret::within(&launcher.get(0, SECRET_KEY)?))
}

pub fn leave() -> Result {
    p2p::leave_other_nodes();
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
        None => crate::notice!("{message}"),
    }
    // SAFETY: exit handlers might call MPI or wait for threads, so they are skipped.
    unsafe { libc::_exit(pmi::abort_status(code).into()) }
}
