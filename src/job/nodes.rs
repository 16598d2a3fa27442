//! Finding out which ranks share a node, and giving them their memory.
//!
//! Two ranks share a node if one can reach the other's abstract Unix socket, as passing memory
//! needs. Host names and the launcher's opinion would be wrong about containers. On each node one
//! rank, the keeper, does the work that grows with the job.

use std::io::ErrorKind::AddrInUse;
use std::os::fd::{AsFd, OwnedFd};

use crate::datatype::Representation;
use crate::error::{Doing, Result};
use crate::os::handover::{self, Giver};
use crate::os::local;
use crate::os::secret::Secret;
use crate::pmi::Client;
use crate::transport::shm::Node;
use crate::transport::{Process, note_representation, representation};
use crate::{ensure, error};

/// That many ranks fit a launcher's value.
const RANKS_PER_VALUE: usize = 100;

/// A rank's place on its node.
pub struct Seat<'job> {
    launcher: &'job Client,
    keeper_name: u128,
    /// Present in the keeper.
    giver: Option<Giver>,
    pub memory: OwnedFd,
    /// In rising order.
    pub members: Vec<Process>,
}

impl<'job> Seat<'job> {
    /// Collective. The ranks are first cut into `parts` blocks, which share no node.
    pub fn take(launcher: &'job Client, secret: Secret, parts: u64) -> Result<Self> {
        let (rank, size) = (launcher.rank() as Process, launcher.size() as Process);
        let part = u64::from(rank) * parts.min(size.into()) / u64::from(size);
        let address = |rank: Process| handover::address(secret.sign(format!("{part} {rank}")));
        let keeper_name = secret.sign(format!("{part} keeper"));
        let _presence = local::listen(&address(rank)).doing("open a Unix socket")?;
        let giver = match Giver::listen_as(keeper_name) {
            Err(error) if error.kind() == AddrInUse => None,
            outcome => Some(outcome.doing("open a Unix socket")?),
        };
        launcher.barrier()?;
        let Some(giver) = giver else {
            let (memory, members) = take(keeper_name)?;
            return Ok(Self { launcher, keeper_name, giver: None, memory, members });
        };
        let mut members = Vec::new();
        for other in 0..size {
            if other == rank || local::is_open(&address(other)).doing("look for other ranks")? {
                members.push(other);
            }
        }
        let memory = Node::allocate(members.len())?;
        give(&giver, &memory, members.len(), &members)?;
        Ok(Self { launcher, keeper_name, giver: Some(giver), memory, members })
    }

    /// Collective, and a barrier. Gives each rank's node, counting in the order of their first ranks.
    /// Notes each rank's representation too, which must be known of this node's.
    pub fn chart(&self) -> Result<Vec<u32>> {
        let rank = self.launcher.rank() as Process;
        if let Some(ranks) = self.members.chunks(RANKS_PER_VALUE).find(|ranks| ranks[0] == rank) {
            let marked = |&rank: &Process| representation(rank).mark(rank).to_string();
            let numbers: Vec<_> = self.members[..1].iter().chain(ranks).map(marked).collect();
            self.launcher.put(&key(rank as usize), &numbers.join(","))?;
        }
        self.launcher.barrier()?;
        let chart = match &self.giver {
            None => take(self.keeper_name)?.1,
            Some(giver) => {
                let chart = read_chart(self.launcher)?;
                give(giver, &self.memory, self.members.len(), &chart).map(|()| chart)?
            }
        };
        let node = |(rank, (representation, node))| {
            note_representation(rank, representation);
            node
        };
        Ok((0..).zip(chart.into_iter().map(Representation::unmark)).map(node).collect())
    }
}

/// Its value is the first rank of `rank`'s node, and then some members, starting with `rank`.
/// Each is marked with its representation.
fn key(rank: usize) -> String {
    format!("cohort-node-{rank}")
}

/// Each rank's node, marked with the rank's representation.
fn read_chart(launcher: &Client) -> Result<Vec<u32>> {
    const UNKNOWN: u32 = u32::MAX;
    let (mut nodes, mut count) = (vec![UNKNOWN; launcher.size()], 0);
    for rank in 0..nodes.len() {
        if nodes[rank] != UNKNOWN {
            continue;
        }
        let key = key(rank);
        let number = |text: &str| {
            let (representation, rank) = Representation::unmark(text.parse().ok()?);
            Some((representation, rank as usize)).filter(|&(_, rank)| rank < launcher.size())
        };
        let numbers: Option<Vec<_>> = launcher.get(rank, &key)?.split(',').map(number).collect();
        let numbers = numbers.ok_or_else(|| error!(Other, "the launcher has garbled '{key}'"))?;
        let starts_with_rank = numbers.get(1).is_some_and(|&(_, member)| member == rank);
        ensure!(starts_with_rank, Other, "the launcher has garbled '{key}'");
        let (_, first) = numbers[0];
        let node = if first == rank { count } else { Representation::unmark(nodes[first]).1 };
        count += u32::from(node == count);
        numbers[1..].iter().for_each(|&(its, member)| nodes[member] = its.mark(node));
    }
    Ok(nodes)
}

fn give(giver: &Giver, memory: &OwnedFd, members: usize, numbers: &[u32]) -> Result {
    let note: Vec<_> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    (1..members)
        .try_for_each(|_| giver.give_with(memory.as_fd(), &note))
        .doing("pass shared memory to a rank")
}

fn take(keeper_name: u128) -> Result<(OwnedFd, Vec<u32>)> {
    let (memory, note) = handover::take_with_note(&handover::address(keeper_name))
        .doing("get shared memory from another rank")?;
    Ok((memory, note.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()))
}
