//! Making communicators: the ranks agree on a context and on who is in.
//!
//! Groups that do not overlap can share one context, so a split needs only one.

mod bridge;
mod edges;
mod introduction;
mod memory;
mod streams;

pub use bridge::{Counterpart, Way, bridge, meet};
pub use edges::{Edge, deliver_edges};
pub use introduction::Introduction;
pub use memory::{ABSENT, share_memory};
pub use streams::with_streams;

use crate::coll::{Call, Kind, Turn};
use crate::comm::Comm;
use crate::error::{Errhandler, Result};
use crate::group::Group;
use crate::p2p::{Context, Waiting, node};
use crate::sync::Shared;
use crate::topology::Topology;
use crate::transport::{Identity, Process};

pub fn group_of(processes: impl IntoIterator<Item = Process>) -> Shared<Group> {
    Shared::new(Group::new(processes.into_iter().collect(), node().me))
}

/// As [`group_of`], in `origin`'s session.
pub fn group_from(origin: &Group, processes: impl IntoIterator<Item = Process>) -> Shared<Group> {
    Shared::new(Group::new(processes.into_iter().collect(), node().me).derived_from(origin))
}

/// Runs `steps` as one blocking collective on `parent`.
pub fn collectively<T>(parent: &Comm, steps: impl AsyncFnOnce(&mut Call) -> T) -> Result<T> {
    parent.team.collectively(Kind::Construct, steps)
}

async fn agree_on_context(call: &mut Call<'_>, is_inter: bool) -> Context {
    let ours = call.broadcast_words(&[Context::fresh().0], 0).await;
    let theirs = if is_inter { call.trade_words(&ours, 1).await[0] } else { ours[0] };
    Context(ours[0].min(theirs))
}

/// Takes its place among `parent`'s collectives at once, so the future must be run.
pub fn duplicate(
    parent: &Comm,
    waiting: Waiting,
) -> impl Future<Output = Result<Comm>> + Send + use<> {
    let team = if waiting == Waiting::InTask { parent.team.nonblocking() } else { &parent.team };
    let (turn, handler) = (Turn::take(team, Kind::Construct), parent.scope.handler());
    let (group, remote) = (parent.group().clone(), parent.remote_group().cloned());
    let (topology, is_inter) = (parent.topology.clone(), remote.is_some());
    async move {
        let agree = async move |call: &mut Call| agree_on_context(call, is_inter).await;
        let context = turn.run(waiting, agree).await?;
        Ok(Comm { topology, ..Comm::new(context, group, remote, handler) })
    }
}

/// Each rank passes the subgroup that it wants to be in, or one that it is not in.
pub fn create(parent: &Comm, group: &Shared<Group>) -> Result<Option<Comm>> {
    if parent.team.is_inter() {
        return split(parent, group.rank().map(|_| 0), group.rank().unwrap_or(0) as i32);
    }
    let context = collectively(parent, async |call| agree_on_context(call, false).await)?;
    Ok(group.rank().map(|_| Comm::new(context, group.clone(), None, parent.scope.handler())))
}

/// As [`create`], for the given `ranks` of `parent`. `topology` takes our rank among them.
pub fn arrange(
    parent: &Comm,
    ranks: impl IntoIterator<Item = usize>,
    topology: impl FnOnce(usize) -> Topology,
) -> Result<Option<Comm>> {
    let group =
        group_from(parent.group(), ranks.into_iter().map(|rank| parent.group().process(rank)));
    let arranged = |comm: Comm| Comm { topology: Some(Shared::new(topology(comm.rank()))), ..comm };
    Ok(create(parent, &group)?.map(arranged))
}

pub fn split(parent: &Comm, colour: Option<u32>, key: i32) -> Result<Option<Comm>> {
    // A rank's wish is its colour and key. Rank 0's context counts, and saves a broadcast.
    let wish = [
        colour.map_or(u64::MAX, |colour| u64::from(colour) << 32 | u64::from(key as u32)),
        Context::fresh().0,
    ];
    let (ours, theirs) = collectively(parent, async |call| {
        let ours = call.allgather_words(&wish).await;
        match parent.remote_group() {
            Some(remote) => {
                (ours.clone(), call.trade_words(&ours, wish.len() * remote.size()).await)
            }
            None => (ours, Vec::new()),
        }
    })?;
    let Some(colour) = colour else { return Ok(None) };
    let select = |group: &Group, wishes: &[u64]| {
        let wishes = wishes.iter().step_by(wish.len()).zip(group.processes());
        let mut members: Vec<_> = wishes.filter(|&(wish, _)| wish >> 32 == colour.into()).collect();
        members.sort_by_key(|&(&wish, _)| wish as i32);
        group_from(group, members.into_iter().map(|(_, process)| process))
    };
    let context = Context(ours[1].min(*theirs.get(1).unwrap_or(&u64::MAX)));
    let remote = parent.remote_group().map(|remote| select(remote, &theirs));
    let stands = remote.as_ref().is_none_or(|remote| remote.size() > 0);
    Ok(stands
        .then(|| Comm::new(context, select(parent.group(), &ours), remote, parent.scope.handler())))
}

/// Only the members of `group` take part. The context passes down a tree.
pub fn create_among(
    group: &Shared<Group>,
    introduction: &Introduction,
    handler: Option<Shared<Errhandler>>,
) -> Result<Option<Comm>> {
    const CHILDREN: usize = 4;
    let Some(rank) = group.rank() else { return Ok(None) };
    let context = match rank.checked_sub(1) {
        None => Context::fresh(),
        Some(place) => Context(introduction.receive(group.process(place / CHILDREN))?[0]),
    };
    for child in CHILDREN * rank + 1..group.size().min(CHILDREN * (rank + 1) + 1) {
        introduction.send(group.process(child), &[context.0])?;
    }
    Ok(Some(Comm::new(context, group.clone(), None, handler)))
}

/// The group that passes `high` goes second; between equals, the lower first process goes first.
pub fn merge(parent: &Comm, remote: &Group, high: bool) -> Result<Comm> {
    let (context, other_is_high) = collectively(parent, async |call| {
        (agree_on_context(call, true).await, call.trade_words(&[high.into()], 1).await[0] != 0)
    })?;
    let local = parent.group();
    let local_first =
        (high, Identity::of(local.process(0))) < (other_is_high, Identity::of(remote.process(0)));
    let (first, second) = if local_first { (&**local, remote) } else { (remote, &**local) };
    Ok(Comm::new(
        context,
        group_from(local, first.processes().chain(second.processes())),
        None,
        parent.scope.handler(),
    ))
}
