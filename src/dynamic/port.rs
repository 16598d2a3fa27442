//! Ports: listening sockets, whose names are their addresses.

use std::collections::BTreeMap;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::epoll::EventFlags;

use super::Line;
use super::line::wait_for;
use crate::construct::Way;
use crate::error::{Doing, Result};
use crate::os::{handover, local};
use crate::{ensure, error};

const PREFIX: &str = "cohort-port-";

static OPEN: Mutex<BTreeMap<String, Arc<UnixListener>>> = Mutex::new(BTreeMap::new());

pub fn open_port() -> Result<String> {
    let name = format!("{PREFIX}{:032x}", handover::random_name().doing("name a port")?);
    let listener = local::listen(&name).doing("open a port")?;
    listener.set_nonblocking(true).doing("open a port")?;
    OPEN.lock().unwrap().insert(name.clone(), Arc::new(listener));
    Ok(name)
}

fn find(name: &str) -> Result<Arc<UnixListener>> {
    let listener = OPEN.lock().unwrap().get(name).cloned();
    listener.ok_or_else(|| error!(Port, "'{name}' is not a port that this process has open"))
}

pub fn close_port(name: &str) -> Result {
    find(name).map(|_| _ = OPEN.lock().unwrap().remove(name))
}

/// Waits for a caller, for as long as the port is open and `patience` lasts.
pub fn accept(name: &str, patience: impl Fn() -> Result) -> Result<Line<UnixStream>> {
    let (listener, patience) = (find(name)?, || find(name).and_then(|_| patience()));
    loop {
        let caller = wait_for(&listener, EventFlags::IN, &patience, || local::accept(&listener))?;
        let line = Line::new(caller);
        // A caller that has given up is still in the queue, but does not answer.
        if line.trade(&[]).is_ok() {
            return Ok(line);
        }
    }
}

pub fn connect(name: &str, timeout: Duration) -> Result<Line<UnixStream>> {
    ensure!(name.starts_with(PREFIX), Port, "'{name}' is not a name that MPI_Open_port gave");
    let refused =
        |error| error!(Port, "no process on this host has the port '{name}' open: {error}");
    let (line, start) = (Line::new(local::dial(name).map_err(refused)?), Instant::now());
    line.receive(&|| {
        let seconds = timeout.as_secs_f64();
        ensure!(start.elapsed() < timeout, Port, "nobody accepted at '{name}' within {seconds} s");
        Ok(())
    })?;
    line.send(&[]).map(|()| line)
}
