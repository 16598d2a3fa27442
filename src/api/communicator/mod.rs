//! Communicators: what one says of itself, and freeing it.

pub mod constructors;
pub mod hardware;

use std::ffi::{CStr, c_int};

use super::abi::{Abi, CEnum};
use super::args::{Arg, HandleOut, Out, TextOut};
use super::info::Hints;
use super::kinds::{Comm, Group, Info};
use super::p2p::buffered;
use super::session::{MEMORY_KINDS_KEY, memory_kinds};
use crate::coll::Barrier;
use crate::error::Result;
use crate::group::Likeness;
use crate::sync::Shared;
use crate::{constant, ensure, error};

pub type CommArg<'call> = Arg<&'call Shared<Comm>>;

impl<'call> CommArg<'call> {
    pub fn intra(self) -> Result<&'call Comm> {
        ensure!(!self.value.team.is_inter(), Comm, "{} is an intercommunicator", self.name);
        Ok(self.value)
    }

    fn remote_group(self) -> Result<&'call Shared<Group>> {
        let remote = self.value.remote_group();
        remote.ok_or_else(|| error!(Comm, "{} is not an intercommunicator", self.name))
    }
}

pub fn comm_rank(comm: &Shared<Comm>, rank: Out<c_int>) -> Result {
    rank.set(comm.rank() as c_int);
    Ok(())
}

pub fn comm_size(comm: &Shared<Comm>, size: Out<c_int>) -> Result {
    size.set(comm.size() as c_int);
    Ok(())
}

pub fn comm_group<A: Abi>(comm: &Shared<Comm>, group: HandleOut<A, Group>) -> Result {
    group.create(comm.group().clone())
}

pub fn comm_test_inter(comm: &Shared<Comm>, flag: Out<c_int>) -> Result {
    flag.set(comm.team.is_inter());
    Ok(())
}

pub fn comm_remote_size(comm: CommArg, size: Out<c_int>) -> Result {
    size.set(comm.remote_group()?.size() as c_int);
    Ok(())
}

pub fn comm_remote_group<A: Abi>(comm: CommArg, group: HandleOut<A, Group>) -> Result {
    group.create(comm.remote_group()?.clone())
}

pub fn comm_compare<A: Abi>(
    comm1: &Shared<Comm>,
    comm2: &Shared<Comm>,
    result: Out<c_int>,
) -> Result {
    let local = || comm1.group().likeness(comm2.group()).max(Likeness::Congruent);
    let likeness = match (comm1.remote_group(), comm2.remote_group()) {
        _ if Shared::ptr_eq(comm1, comm2) => Likeness::Identical,
        (None, None) => local(),
        (Some(remote1), Some(remote2)) => local().max(remote1.likeness(remote2)),
        _ => Likeness::Unequal,
    };
    result.set(likeness.to_c::<A>());
    Ok(())
}

pub fn comm_set_name(comm: &Shared<Comm>, comm_name: &CStr) -> Result {
    *comm.name.lock() = comm_name.to_bytes().into();
    Ok(())
}

pub fn comm_get_name<A: Abi>(
    comm: Option<&Shared<Comm>>,
    mut comm_name: TextOut,
    resultlen: Out<c_int>,
) -> Result {
    let name = comm.map_or_else(|| b"MPI_COMM_NULL".into(), |comm| comm.name.lock().clone());
    resultlen.set(comm_name.set(&name, constant!(A, MPI_MAX_OBJECT_NAME as usize))? as c_int);
    Ok(())
}

pub fn comm_set_info(comm: &Shared<Comm>, info: Hints) -> Result {
    info.inspect(|info| comm.assertions.update(info));
    Ok(())
}

pub fn comm_get_info<A: Abi>(comm: &Shared<Comm>, info_used: HandleOut<A, Info>) -> Result {
    let info = comm.assertions.to_info();
    info.set(MEMORY_KINDS_KEY, memory_kinds(comm.group()));
    info_used.create(Shared::new(info))
}

pub fn comm_free<A: Abi>(comm: HandleOut<A, Comm>) -> Result {
    buffered::release(&comm.freeable()?.buffer);
    comm.free_with_attributes()
}

pub fn comm_disconnect<A: Abi>(comm: HandleOut<A, Comm>) -> Result {
    let ending = comm.freeable()?;
    buffered::release(&ending.buffer);
    ending.channel.wait_for_requests(&ending.scope);
    ending.team.run(&Barrier)?;
    comm.free_with_attributes()
}
