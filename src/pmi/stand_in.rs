//! Our `mpiexec`, started on first need by a process that was not started by it.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use super::Client;
use crate::error::{Doing, Result};
use crate::os::library;

/// Has `mpiexec` start nothing, and serve the process at the other end of its stdin.
pub const FLAG: &str = "-serve-stdin";

static STAND_IN: Mutex<Option<(Child, Arc<Client>)>> = Mutex::new(None);

pub fn client() -> Result<Arc<Client>> {
    let mut stand_in = STAND_IN.lock().unwrap();
    // It ends when a process that it has started fails.
    if let Some((mut ended, _)) = stand_in.take_if(|(_, client)| client.is_gone()) {
        let _ = ended.wait();
    }
    let (_, client) = match &mut *stand_in {
        Some(running) => running,
        vacant => vacant.insert(start()?),
    };
    Ok(client.clone())
}

fn start() -> Result<(Child, Arc<Client>)> {
    let library = library::path();
    let mpiexec = library.ancestors().nth(2).unwrap_or(Path::new("/")).join("bin/mpiexec");
    let (near, far) = UnixStream::pair().doing("open a Unix socket")?;
    let started = Command::new(&mpiexec).arg(FLAG).stdin(OwnedFd::from(far)).spawn();
    let child = started.doing(&format!("start {}", mpiexec.display()))?;
    Ok((child, Arc::new(Client::greet(near.into(), 0, 1)?)))
}

/// It stays until the processes that it has started are done.
pub fn dismiss() {
    if let Some((_, client)) = STAND_IN.lock().unwrap().take() {
        // If it has gone, it has said why.
        let _ = client.finalize();
    }
}
