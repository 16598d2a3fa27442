//! Making communicators.

use std::ffi::c_int;

use super::CommArg;
use crate::api::abi::Abi;
use crate::api::args::{Arg, HandleArg, HandleOut, Peer};
use crate::api::kinds::{Comm, Group};
use crate::construct::{self, Introduction};
use crate::error::{Class, Result};
use crate::handle::Id;
use crate::p2p::{MAX_TAG, Waiting, block_on};
use crate::sync::Shared;
use crate::{constant, ensure};

impl<A: Abi> HandleOut<A, Comm> {
    /// The handle is null unless `make` gives a communicator.
    pub fn make<C: Into<Option<Comm>>>(&self, make: impl FnOnce() -> Result<C>) -> Result {
        self.set(Id::NULL);
        self.create_or_null(make()?.into().map(Shared::new))
    }
}

pub fn comm_dup<A: Abi>(comm: &Shared<Comm>, newcomm: HandleOut<A, Comm>) -> Result {
    newcomm.make(|| block_on(construct::duplicate(comm, Waiting::InPlace)))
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
        let leader = local_leader.below(local.size(), Class::Rank)?;
        let way = || {
            let peers = peer_comm.get()?;
            let rank = remote_leader.below(peers.peer_count(), Class::Rank)?;
            let other_leader = peers.channel.peers.process(rank);
            let apart = local.group().rank_of(other_leader).is_none();
            ensure!(apart, Rank, "remote_leader is {rank}, which is a member of local_comm");
            ensure!(tag >= 0, Tag, "tag is {tag}, but tags are 0 to {MAX_TAG}");
            Ok((Introduction::within(peers, tag as u32), other_leader))
        };
        construct::bridge(local, leader, (local.rank() == leader).then(way))
    })
}

pub fn intercomm_merge<A: Abi>(
    intercomm: CommArg,
    high: bool,
    newintracomm: HandleOut<A, Comm>,
) -> Result {
    newintracomm.make(|| construct::merge(intercomm.value, intercomm.remote_group()?, high))
}
