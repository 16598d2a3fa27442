//! Starting processes, and connecting to those of other jobs.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, iter};

use super::abi::Abi;
use super::args::{Arg, Array, Handle, HandleArg, HandleOut, Peer, TextOut};
use super::codes::class_code;
use super::communicator::CommArg;
use super::hang;
use super::info::Hints;
use super::kinds::{Comm, Info, Object};
use super::startup::world_group;
use crate::construct::{Way, bridge, group_of};
use crate::dynamic::{self, Line, with_name_server};
use crate::error::{Class, Doing, Result};
use crate::handle::Id;
use crate::p2p::{Context, node};
use crate::pmi::Client;
use crate::pmi::spawn::Spawn;
use crate::sync::Shared;
use crate::{constant, ensure, error, job};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

static PARENT: OnceLock<Id> = OnceLock::new();

/// Does not wait for `MPI_Init`, which a program that uses only sessions never calls.
pub(super) fn meet_parent() -> Result {
    if job::launcher().and_then(Client::parent_port).is_none() {
        return Ok(());
    }
    let world = Comm::new(Context::BIRTH, Shared::new(world_group()), None, None);
    if let Some(parent) = hang::meeting(|| dynamic::meet_parent(&world))? {
        *parent.name.lock() = b"MPI_COMM_PARENT".into();
        let id = Comm::register(Shared::new(parent))?;
        PARENT.get_or_init(|| id);
    }
    Ok(())
}

pub fn comm_get_parent<A: Abi>(parent: HandleOut<A, Comm>) -> Result {
    let live = PARENT.get().filter(|&&id| Comm::table().get(id).is_some());
    parent.set(*live.unwrap_or(&Id::NULL));
    Ok(())
}

/// Only the root finds the `way`, so only its arguments are looked at.
fn through_root<A: Abi, W: Way>(
    root: Arg<Peer>,
    comm: CommArg,
    newcomm: &HandleOut<A, Comm>,
    way: impl FnOnce() -> Result<W>,
) -> Result {
    newcomm.make(|| {
        let local = comm.intra()?;
        let root = root.below(local.size(), Class::Root)?;
        hang::meeting(|| bridge(local, root, (local.rank() == root).then(way)))
    })
}

fn hints<'call, A: Abi>(info: HandleArg<A, Info>) -> Result<Option<&'call Shared<Info>>> {
    (info.value.id() != Id::NULL).then(|| info.get()).transpose()
}

fn os_string(text: &CStr) -> OsString {
    OsStr::from_bytes(text.to_bytes()).into()
}

fn describe<'call>(
    command: &'call CStr,
    arguments: impl Iterator<Item = &'call CStr>,
    maxprocs: c_int,
    info: Hints,
) -> Result<Spawn> {
    ensure!(maxprocs > 0, Arg, "maxprocs is {maxprocs}, but must be at least 1");
    let hint = |key: &str| {
        let value = info.and_then(|info| info.entries().get(key.as_bytes()).cloned());
        OsStr::from_bytes(&value.unwrap_or_default()).to_owned()
    };
    let here = env::current_dir().doing("find the working directory")?;
    let path = hint("path");
    let places = env::split_paths(&path).filter(|_| !path.is_empty()).map(|place| here.join(place));
    Ok(Spawn {
        ranks: maxprocs as usize,
        directory: here.join(hint("wdir")).components().collect::<PathBuf>().into(),
        search: env::join_paths(places).map_err(|error| error!(Spawn, "path: {error}"))?,
        host: hint("host"),
        command: iter::once(command).chain(arguments).map(os_string).collect(),
    })
}

/// All of the processes start, or none.
fn spawn<A: Abi>(
    root: Arg<Peer>,
    comm: CommArg,
    intercomm: HandleOut<A, Comm>,
    mut errcodes: Array<c_int>,
    programs: impl FnOnce() -> Result<Vec<Spawn>>,
) -> Result {
    let mut ranks = 0;
    let outcome = through_root(root, comm, &intercomm, || {
        let programs = programs()?;
        ranks = programs.iter().map(|program| program.ranks).sum();
        dynamic::spawn(&programs)
    });
    let (ranks, code) = match outcome {
        Ok(()) => (intercomm.current().get()?.peer_count(), 0),
        Err(_) => (ranks, class_code::<A>(Class::Spawn)),
    };
    if !errcodes.as_ptr().is_null() {
        errcodes.write(ranks)?.fill(code);
    }
    outcome
}

pub fn comm_spawn<A: Abi>(
    command: Array<c_char>,
    argv: Array<*mut c_char>,
    maxprocs: c_int,
    info: HandleArg<A, Info>,
    root: Arg<Peer>,
    comm: CommArg,
    intercomm: HandleOut<A, Comm>,
    array_of_errcodes: Array<c_int>,
) -> Result {
    spawn(root, comm, intercomm, array_of_errcodes, || {
        Ok(vec![describe(command.text()?, argv.arguments(), maxprocs, hints(info)?)?])
    })
}

pub fn comm_spawn_multiple<A: Abi>(
    count: c_int,
    array_of_commands: Array<*mut c_char>,
    array_of_argv: Array<*mut *mut c_char>,
    array_of_maxprocs: Array<c_int>,
    array_of_info: Array<Handle<A, Info>>,
    root: Arg<Peer>,
    comm: CommArg,
    intercomm: HandleOut<A, Comm>,
    array_of_errcodes: Array<c_int>,
) -> Result {
    spawn(root, comm, intercomm, array_of_errcodes, || {
        ensure!(count > 0, Arg, "count is {count}, but must be at least 1");
        let count = count as usize;
        let (maxprocs, infos) = (array_of_maxprocs.read(count)?, array_of_info.read(count)?);
        let program = |index| {
            let (command, argv) = (array_of_commands.row(index), array_of_argv.row(index));
            let info = hints(Arg { value: infos[index], name: array_of_info.name })?;
            describe(command.text()?, argv.arguments(), maxprocs[index], info)
        };
        (0..count).map(program).collect()
    })
}

fn give_port<A: Abi>(port: &[u8], mut port_name: TextOut) -> Result {
    port_name.set(port, constant!(A, MPI_MAX_PORT_NAME as usize)).map(drop)
}

pub fn open_port<A: Abi>(_info: Hints, port_name: TextOut) -> Result {
    give_port::<A>(dynamic::open_port()?.as_bytes(), port_name)
}

pub fn close_port(port_name: &CStr) -> Result {
    dynamic::close_port(&port_name.to_string_lossy())
}

pub fn comm_accept<A: Abi>(
    port_name: Array<c_char>,
    _info: Handle<A, Info>,
    root: Arg<Peer>,
    comm: CommArg,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    hang::admit_outsiders();
    through_root(root, comm, &newcomm, || {
        dynamic::accept(&port_name.text()?.to_string_lossy(), || Ok(()))
    })
}

pub fn comm_connect<A: Abi>(
    port_name: Array<c_char>,
    info: HandleArg<A, Info>,
    root: Arg<Peer>,
    comm: CommArg,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    let seconds = |text: String| {
        let timeout = text.parse().ok().and_then(|value| Duration::try_from_secs_f64(value).ok());
        timeout.ok_or_else(|| error!(InfoValue, "timeout is '{text}', not a number of seconds"))
    };
    hang::admit_outsiders();
    through_root(root, comm, &newcomm, || {
        let timeout = hints(info)?.and_then(|info| info.hint("timeout"));
        let timeout = timeout.map_or(Ok(CONNECT_TIMEOUT), seconds)?;
        dynamic::connect(&port_name.text()?.to_string_lossy(), timeout)
    })
}

pub fn comm_join<A: Abi>(fd: c_int, intercomm: HandleOut<A, Comm>) -> Result {
    hang::admit_outsiders();
    intercomm.make(|| {
        ensure!(fd >= 0, Arg, "fd is {fd}, which is no descriptor");
        // SAFETY: the program lends us the descriptor for the call.
        let line = Line::new(unsafe { BorrowedFd::borrow_raw(fd) });
        let alone = Comm::new(Context::fresh(), group_of([node().me]), None, None);
        bridge(&alone, 0, Some(Ok(line)))
    })
}

pub fn publish_name<A: Abi>(service_name: &CStr, _info: Hints, port_name: &CStr) -> Result {
    let (len, most) = (port_name.count_bytes(), constant!(A, MPI_MAX_PORT_NAME as usize) - 1);
    ensure!(len <= most, Port, "port_name has {len} characters, but the limit is {most}");
    with_name_server(|server| server.publish(service_name.to_bytes(), port_name.to_bytes()))
}

pub fn unpublish_name(service_name: &CStr, _info: Hints, _port_name: &CStr) -> Result {
    with_name_server(|server| server.unpublish(service_name.to_bytes()))
}

pub fn lookup_name<A: Abi>(service_name: &CStr, _info: Hints, port_name: TextOut) -> Result {
    give_port::<A>(&with_name_server(|server| server.look_up(service_name.to_bytes()))?, port_name)
}
