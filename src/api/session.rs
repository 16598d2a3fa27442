//! Sessions and their process sets.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use super::abi::Abi;
use super::args::{HandleOut, Out, TextOut};
use super::errors::handlers::handler_for;
use super::info::Hints;
use super::kinds::{Errhandler, Group, Info, Object};
use super::p2p::buffered;
use super::startup::{self, ThreadLevel};
use crate::error::{Owner, Result, Scope};
use crate::handle::Id;
use crate::p2p::Attachment;
use crate::sync::Shared;
use crate::{ensure, error};

pub(crate) const MEMORY_KINDS_KEY: &str = "mpi_memory_alloc_kinds";

const LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

type ProcessSet = (&'static str, fn() -> Group);

const PROCESS_SETS: [ProcessSet; 2] =
    [("mpi://WORLD", startup::world_group), ("mpi://SELF", startup::own_group)];

pub struct Session {
    pub scope: Shared<Scope>,
    pub buffer: Attachment,
    level: ThreadLevel,
    memory_kinds: String,
    /// Our handle, shared with every group that derives from us.
    id: Arc<Id>,
    /// MPICH's `strict_finalize` key: refuse to end while there are such groups.
    strict: bool,
}

pub(crate) fn session_of<'call>(group: &Group) -> Option<&'call Shared<Session>> {
    Session::table().get(**group.session.as_ref()?)
}

/// The kinds of memory that we always take, and those of `requested` that they cover.
fn supported_kinds(requested: Option<String>) -> String {
    let requested = requested.or_else(|| std::env::var(crate::settings::MEMORY_KINDS).ok());
    let is_supported = |kind: &&str| {
        let mut restrictors = kind.split(':');
        let known = match restrictors.next() {
            Some("mpi") => ["alloc_mem", "win_allocate", "win_allocate_shared"],
            Some("cuda") if crate::cuda::is_installed() => ["host", "device", "managed"],
            _ => return false,
        };
        restrictors.all(|name| known.contains(&name))
    };
    let requested = requested.iter().flat_map(|list| list.split(',')).map(str::trim);
    let mut kinds = vec!["mpi", "system"];
    for kind in requested.filter(is_supported) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds.join(",")
}

/// The value of [`MEMORY_KINDS_KEY`] for an object over `group`.
pub(crate) fn memory_kinds(group: &Group) -> String {
    session_of(group).map_or_else(|| supported_kinds(None), |session| session.memory_kinds.clone())
}

fn open(info: Hints, scope: Shared<Scope>, abi: &str) -> Result<Id> {
    let hint = |key| info.and_then(|info| info.hint(key));
    let wanted = hint("thread_level").map_or(Ok(ThreadLevel::Multiple), |name| {
        let known = LEVELS.iter().find(|level| level.0 == name).map(|level| level.1);
        known.ok_or_else(|| error!(InfoValue, "thread_level is '{name}', which is no thread level"))
    })?;
    let id = Session::reserve()?;
    let level =
        startup::join_as_session(wanted, abi).inspect_err(|_| Session::table().unreserve(id))?;
    let session = Session {
        scope,
        buffer: Attachment::default(),
        level,
        memory_kinds: supported_kinds(hint(MEMORY_KINDS_KEY)),
        id: Arc::new(id),
        strict: hint("strict_finalize").is_some_and(|value| value == "1" || value == "true"),
    };
    Session::define(id, Shared::new(session));
    Ok(id)
}

pub fn session_init<A: Abi>(
    info: Hints,
    errhandler: Option<&Shared<Errhandler>>,
    session: HandleOut<A, Session>,
) -> Result {
    session.set(Id::NULL);
    let handler = errhandler.map(|handler| handler_for(Owner::Session, handler)).transpose()?;
    let scope = Shared::new(Scope::new(Owner::Session, handler));
    open(info, scope.clone(), A::NAME)
        .map(|id| session.set(id))
        .map_err(|error| error.on(Some(scope)))
}

pub fn session_finalize<A: Abi>(session: HandleOut<A, Session>) -> Result {
    let ending = session.freeable()?;
    let in_use = ending.strict && Arc::strong_count(&ending.id) > 1;
    ensure!(!in_use, Session, "session still has groups or communicators");
    buffered::release(&ending.buffer);
    session.free()?;
    startup::leave_as_session();
    Ok(())
}

pub fn session_get_info<A: Abi>(
    session: &Shared<Session>,
    info_used: HandleOut<A, Info>,
) -> Result {
    let info = Info::default();
    info.set("thread_level", LEVELS[session.level as usize].0);
    info.set(MEMORY_KINDS_KEY, session.memory_kinds.clone());
    info_used.create(Shared::new(info))
}

pub fn session_get_num_psets(
    _session: &Shared<Session>,
    _info: Hints,
    npset_names: Out<c_int>,
) -> Result {
    npset_names.set(PROCESS_SETS.len() as c_int);
    Ok(())
}

pub fn session_get_nth_pset(
    _session: &Shared<Session>,
    _info: Hints,
    n: usize,
    pset_len: &mut c_int,
    mut pset_name: TextOut,
) -> Result {
    let count = PROCESS_SETS.len();
    ensure!(n < count, Arg, "n is {n}, but there are {count} process sets");
    ensure!(*pset_len >= 0, Arg, "pset_len is {pset_len}, which is negative");
    pset_name.set(PROCESS_SETS[n].0.as_bytes(), *pset_len as usize)?;
    *pset_len = PROCESS_SETS[n].0.len() as c_int + 1;
    Ok(())
}

fn process_set(pset_name: &CStr) -> Result<Group> {
    let name = pset_name.to_string_lossy();
    let set = PROCESS_SETS.iter().find(|set| set.0.eq_ignore_ascii_case(&name));
    set.map(|set| set.1()).ok_or_else(|| error!(Arg, "there is no process set '{name}'"))
}

pub fn session_get_pset_info<A: Abi>(
    _session: &Shared<Session>,
    pset_name: &CStr,
    info: HandleOut<A, Info>,
) -> Result {
    let facts = Info::default();
    facts.set("mpi_size", process_set(pset_name)?.size().to_string());
    info.create(Shared::new(facts))
}

pub fn group_from_session_pset<A: Abi>(
    session: &Shared<Session>,
    pset_name: &CStr,
    newgroup: HandleOut<A, Group>,
) -> Result {
    let mut group = process_set(pset_name)?;
    group.session = Some(session.id.clone());
    newgroup.create(Shared::new(group))
}
