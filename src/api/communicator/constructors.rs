//! Making communicators.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};

use super::CommArg;
use crate::api::abi::Abi;
use crate::api::args::{Arg, HandleArg, HandleOut, Peer, Tag};
use crate::api::attribute::Annotated;
use crate::api::errors::handlers::handler_for;
use crate::api::form::Form;
use crate::api::info::Hints;
use crate::api::kinds::{Comm, Errhandler, GROUP_EMPTY, Group, Object};
use crate::api::startup::world_group;
use crate::comm::Assertions;
use crate::construct::{self, Counterpart, Introduction};
use crate::error::{Class, Owner, Result, Scope};
use crate::handle::Id;
use crate::p2p::{MAX_TAG, Status, Waiting, block_on};
use crate::sync::{Lock, Shared};
use crate::{constant, ensure, error};

impl<A: Abi> HandleOut<A, Comm> {
    /// The handle is null unless `make` gives a communicator.
    pub fn make<C: Into<Option<Comm>>>(&self, make: impl FnOnce() -> Result<C>) -> Result {
        self.set(Id::NULL);
        self.create_or_null(make()?.into().map(Shared::new))
    }
}

/// The scopes of duplicates that are not complete. MPICH lets a program set their error handlers,
/// and mpi4py does.
pub(crate) static EARLY_SCOPES: Lock<BTreeMap<u32, Shared<Scope>>> = Lock::new(BTreeMap::new());

struct EarlyScope {
    id: Id,
    scope: Shared<Scope>,
}

impl EarlyScope {
    fn new(id: Id, parent: &Comm) -> Self {
        let scope = Shared::new(Scope::new(Owner::Comm, parent.scope.handler()));
        EARLY_SCOPES.lock().insert(id.bits(), scope.clone());
        Self { id, scope }
    }
}

impl Drop for EarlyScope {
    fn drop(&mut self) {
        EARLY_SCOPES.lock().remove(&self.id.bits());
    }
}

#[doc(alias = "MPI_Comm_idup")]
pub fn comm_dup<A: Abi>(comm: &Shared<Comm>, newcomm: HandleOut<A, Comm>, form: Form<A>) -> Result {
    comm_dup_with_info(comm, None, newcomm, form)
}

#[doc(alias = "MPI_Comm_idup_with_info")]
pub fn comm_dup_with_info<A: Abi>(
    comm: &Shared<Comm>,
    info: Hints,
    newcomm: HandleOut<A, Comm>,
    form: Form<A>,
) -> Result {
    newcomm.set(Id::NULL);
    let request = match form {
        Form::Blocking => None,
        Form::Nonblocking(request) | Form::Persistent(request) => Some(request.open(comm)?),
    };
    let (id, assertions) = (Comm::reserve()?, Assertions::of(info));
    // Callbacks may make collective calls, so they run before ours takes its place in the order.
    // If one fails, we still take part: the other ranks are waiting.
    let copies = comm.attributes.copies(comm.scope.handle());
    let waiting = request.map_or(Waiting::InPlace, |_| Waiting::InTask);
    let agreeing = construct::duplicate(comm, waiting);
    let streams = comm.streams.as_ref().map(|streams| streams.own.clone());
    let early = EarlyScope::new(id, comm);
    let finishing = async move {
        let duplicate = async { construct::with_streams(agreeing.await?, streams, waiting).await };
        let duplicate = duplicate.await.inspect_err(|_| Comm::table().unreserve(id))?;
        Comm::define(id, Shared::new(Comm { assertions, scope: early.scope.clone(), ..duplicate }));
        drop(early);
        Comm::inherit(id, copies).map(|()| Status::default())
    };
    match request {
        Some(request) => request.run(finishing),
        None => _ = block_on(finishing)?,
    }
    newcomm.set(id);
    Ok(())
}

fn ensure_within(group: &Group, comm: &Comm) -> Result {
    ensure!(group.is_within(comm.group()), Group, "group has a member that comm lacks");
    Ok(())
}

pub fn comm_create<A: Abi>(
    comm: &Shared<Comm>,
    group: &Shared<Group>,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    newcomm.make(|| {
        // Ranks may pass different groups, and those with a good one are waiting for us.
        let created = construct::create(comm, group)?;
        ensure_within(group, comm).map(|()| created)
    })
}

pub fn comm_create_group<A: Abi>(
    comm: CommArg,
    group: &Shared<Group>,
    Tag(tag): Tag,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    newcomm.make(|| {
        let parent = comm.intra()?;
        ensure_within(group, parent)?;
        construct::create_among(group, &Introduction::within(parent, tag), parent.scope.handler())
    })
}

/// Runs a constructor that has no parent, and whose errors go to the new communicator's handler.
fn make_parentless<A: Abi>(
    newcomm: Result<HandleOut<A, Comm>>,
    stringtag: &CStr,
    info: Hints,
    errhandler: Option<&Shared<Errhandler>>,
    make: impl FnOnce(Introduction, Option<Shared<Errhandler>>) -> Result<Option<Comm>>,
) -> Result {
    let handler = errhandler.map(|handler| handler_for(Owner::Comm, handler)).transpose()?;
    let make = || {
        let (len, most) = (stringtag.count_bytes(), constant!(A, MPI_MAX_STRINGTAG_LEN as usize));
        ensure!(len <= most, Arg, "stringtag has {len} characters, but the limit is {most}");
        let made = make(Introduction::named(stringtag.to_bytes()), handler.clone())?;
        Ok(made.map(|comm| comm.with_hints(info)))
    };
    let made = newcomm.and_then(|newcomm| newcomm.make(make));
    made.map_err(|error| error.on(Some(Shared::new(Scope::new(Owner::Comm, handler)))))
}

pub fn comm_create_from_group<A: Abi>(
    group: HandleArg<A, Group>,
    stringtag: &CStr,
    info: Hints,
    errhandler: Option<&Shared<Errhandler>>,
    newcomm: Result<HandleOut<A, Comm>>,
) -> Result {
    make_parentless(newcomm, stringtag, info, errhandler, |introduction, handler| {
        construct::create_among(group.get()?, &introduction, handler)
    })
}

pub fn comm_split<A: Abi>(
    comm: &Shared<Comm>,
    color: c_int,
    key: c_int,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    newcomm.make(|| {
        let part = construct::split(comm, color.try_into().ok(), key)?;
        let valid = color >= 0 || color == constant!(A, MPI_UNDEFINED);
        ensure!(valid, Arg, "color is {color}, which is negative and not MPI_UNDEFINED");
        Ok(part)
    })
}

/// The process of `remote_leader` in `group`, which must not be in `local` too.
fn counterpart(
    remote_leader: Arg<Peer>,
    group: Result<&Shared<Group>>,
    local: &Comm,
    introduction: Result<Introduction>,
) -> Counterpart {
    let candidates = group.clone().map_or_else(|_| Shared::new(world_group()), Shared::clone);
    let process = group.and_then(|group| {
        let rank = remote_leader.below(group.size(), Class::Rank)?;
        let apart = local.group().rank_of(group.process(rank)).is_none();
        ensure!(apart, Rank, "remote_leader is {rank}, which is in the local group");
        Ok(group.process(rank))
    });
    Counterpart { process, introduction, candidates }
}

pub fn intercomm_create<A: Abi>(
    local_comm: CommArg,
    local_leader: Arg<Peer>,
    peer_comm: HandleArg<A, Comm>,
    remote_leader: Arg<Peer>,
    tag: c_int,
    newintercomm: HandleOut<A, Comm>,
) -> Result {
    newintercomm.make(|| {
        let local = local_comm.intra()?;
        construct::meet(local, local_leader.below(local.size(), Class::Rank), || {
            let introduction = peer_comm.get().and_then(|peers| {
                ensure!(tag >= 0, Tag, "tag is {tag}, but tags are 0 to {MAX_TAG}");
                Ok(Introduction::within(peers, tag as u32))
            });
            let peers = peer_comm.get().map(|peers| &peers.channel.peers);
            counterpart(remote_leader, peers, local, introduction)
        })
    })
}

pub fn intercomm_create_from_groups<A: Abi>(
    local_group: HandleArg<A, Group>,
    local_leader: Arg<Peer>,
    remote_group: HandleArg<A, Group>,
    remote_leader: Arg<Peer>,
    stringtag: &CStr,
    info: Hints,
    errhandler: Option<&Shared<Errhandler>>,
    newintercomm: Result<HandleOut<A, Comm>>,
) -> Result {
    make_parentless(newintercomm, stringtag, info, errhandler, |introduction, handler| {
        let group = local_group.get()?;
        if group.size() == 0 || remote_group.value.id() == GROUP_EMPTY {
            return Ok(None);
        }
        let local = construct::create_among(group, &introduction, handler)?;
        let local = local.ok_or_else(|| error!(Group, "this rank is not in local_group"))?;
        let other = || counterpart(remote_leader, remote_group.get(), &local, Ok(introduction));
        construct::meet(&local, local_leader.below(group.size(), Class::Rank), other).map(Some)
    })
}

pub fn intercomm_merge<A: Abi>(
    intercomm: CommArg,
    high: bool,
    newintracomm: HandleOut<A, Comm>,
) -> Result {
    newintracomm.make(|| construct::merge(intercomm.value, intercomm.remote_group()?, high))
}
