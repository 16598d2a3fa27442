//! Ports: lines at a process's switchboard, whose names hold all that it takes to call them.

use std::collections::BTreeMap;
use std::io::ErrorKind::WouldBlock;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::epoll::EventFlags;

use super::Line;
use super::line::wait_for;
use crate::construct::Way;
use crate::error::{Doing, Result};
use crate::os::secret::Secret;
use crate::transport::Identity;
use crate::transport::socket::{self, Contact, Mailbox};
use crate::{ensure, error};

const PREFIX: &str = "cohort-port-";
/// The least `MPI_MAX_PORT_NAME` of any ABI, less the final null.
const LONGEST_NAME: usize = 255;

pub type PortLine = Line<Arc<OwnedFd>>;

static OPEN: Mutex<BTreeMap<String, (Secret, Arc<Mailbox>)>> = Mutex::new(BTreeMap::new());

/// A port has a secret of its own, since its name may well be seen.
fn name_of(Contact { identity: Identity { job, rank }, secret, addresses }: &Contact) -> String {
    let addresses = addresses.as_ref().map(|it| format!("-{it}")).unwrap_or_default();
    let name = format!("{PREFIX}{:x}-{job:x}-{rank}{addresses}", secret.0);
    let end = name.get(..=LONGEST_NAME).and_then(|start| start.rfind(','));
    name[..end.unwrap_or(name.len())].into()
}

fn contact_in(name: &str) -> Option<Contact> {
    let mut fields = name.trim().strip_prefix(PREFIX)?.split('-');
    let secret = Secret(u128::from_str_radix(fields.next()?, 16).ok()?);
    let job = u64::from_str_radix(fields.next()?, 16).ok()?;
    let identity = Identity { job, rank: fields.next()?.parse().ok()? };
    Some(Contact { identity, secret, addresses: fields.next().map(str::parse).transpose().ok()? })
}

pub fn open_port() -> Result<String> {
    // A host without a network still has its own processes to serve.
    let _ = socket::open_network();
    open_port_as_we_listen()
}

/// Other hosts can call it only if they can call us already.
pub(super) fn open_port_as_we_listen() -> Result<String> {
    let secret = socket::listen().and_then(|()| Secret::random()).doing("open a port")?;
    let mailbox = socket::open_port(secret).doing("open a port")?;
    let name = name_of(&Contact { secret, ..Contact::own() });
    OPEN.lock().unwrap().insert(name.clone(), (secret, mailbox));
    Ok(name)
}

fn find(name: &str) -> Result<(Secret, Arc<Mailbox>)> {
    let port = OPEN.lock().unwrap().get(name).cloned();
    port.ok_or_else(|| error!(Port, "'{name}' is not a port that this process has open"))
}

pub fn close_port(name: &str) -> Result {
    socket::close_port(find(name)?.0);
    OPEN.lock().unwrap().remove(name);
    Ok(())
}

fn next_line(
    mailbox: &Mailbox,
    patience: &impl Fn() -> Result,
) -> Result<Result<PortLine, String>> {
    let (_, connection) =
        wait_for(mailbox, EventFlags::IN, patience, || mailbox.take().ok_or(WouldBlock.into()))?;
    Ok(connection.map(|connection| Line::new(connection.socket)))
}

/// Waits for a caller, for as long as the port is open and `patience` lasts.
pub fn accept(name: &str, patience: impl Fn() -> Result) -> Result<PortLine> {
    let ((_, mailbox), patience) = (find(name)?, || find(name).and_then(|_| patience()));
    loop {
        // A caller that has given up is still in the queue, but does not answer.
        if let Ok(line) = next_line(&mailbox, &patience)?
            && line.trade(&[]).is_ok()
        {
            return Ok(line);
        }
    }
}

pub fn connect(name: &str, timeout: Duration) -> Result<PortLine> {
    let port = contact_in(name);
    let port =
        port.ok_or_else(|| error!(Port, "'{name}' is not a name that MPI_Open_port gave"))?;
    let start = Instant::now();
    let patience = || {
        let seconds = timeout.as_secs_f64();
        ensure!(start.elapsed() < timeout, Port, "nobody accepted at '{name}' within {seconds} s");
        Ok(())
    };
    let mailbox = socket::listen().and_then(|()| socket::call_port(&port)).doing("call a port")?;
    let line = next_line(&mailbox, &patience)?
        .map_err(|reason| error!(Port, "no process has the port '{name}' open: {reason}"))?;
    line.receive(&patience)?;
    line.send(&[]).map(|()| line)
}
