//! How a team's ranks lie on nodes. The first rank on each node leads it.

use rustc_hash::FxHashMap;

use super::circle::Circle;
use crate::group::Group;
use crate::transport::{is_foreign, node_of};

pub(super) struct Nodes {
    /// Each rank's node. Nodes count in the order of their leaders.
    numbers: Vec<u32>,
    leaders: Vec<u32>,
    /// The ranks, node after node, and where each node's start.
    members: Vec<u32>,
    starts: Vec<u32>,
}

impl Nodes {
    /// Jobs do not know each other's nodes, so in a group of several, each rank has its own.
    pub fn of(group: &Group) -> Self {
        let one_job = !group.processes().any(is_foreign);
        let key = |process| node_of(process).filter(|_| one_job).unwrap_or(process);
        let (mut seen, mut leaders) = (FxHashMap::default(), Vec::new());
        let number = |(process, rank)| {
            *seen.entry(key(process)).or_insert_with(|| {
                leaders.push(rank);
                leaders.len() as u32 - 1
            })
        };
        let numbers: Vec<_> = group.processes().zip(0..).map(number).collect();
        let mut members: Vec<_> = (0..group.size() as u32).collect();
        members.sort_by_key(|&rank| numbers[rank as usize]);
        let start = |node| members.partition_point(|&rank| numbers[rank as usize] < node) as u32;
        let starts = (0..=leaders.len() as u32).map(start).collect();
        Self { numbers, leaders, members, starts }
    }

    fn members_of(&self, node: usize) -> &[u32] {
        &self.members[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    /// The rank's node, and its place there.
    fn locate(&self, rank: usize) -> (usize, usize) {
        let node = self.numbers[rank] as usize;
        (node, self.members_of(node).partition_point(|&member| (member as usize) < rank))
    }
}

/// The two levels of a collective, as one rank sees them.
#[derive(Clone, Copy)]
pub(super) struct Levels<'team> {
    /// `None` if every rank leads itself.
    nodes: Option<&'team Nodes>,
    pub node: Circle<'team>,
    /// Our place in it is our leader's.
    pub leaders: Circle<'team>,
}

impl<'team> Levels<'team> {
    pub fn flat(everyone: Circle<'team>) -> Self {
        Self { nodes: None, node: everyone.every(everyone.size), leaders: everyone }
    }

    pub fn on(nodes: &'team Nodes, rank: usize) -> Self {
        let (node, place) = nodes.locate(rank);
        Self {
            nodes: Some(nodes),
            node: Circle::listed(nodes.members_of(node), place),
            leaders: Circle::listed(&nodes.leaders, node),
        }
    }

    pub fn leads(self) -> bool {
        self.node.me == 0
    }

    /// The place of `rank`'s leader among the leaders, and its own on its node.
    pub fn locate(self, rank: usize) -> (usize, usize) {
        self.nodes.map_or((rank, 0), |nodes| nodes.locate(rank))
    }

    /// The rank at `index`, if they are counted node after node.
    pub fn member(self, index: usize) -> usize {
        self.nodes.map_or(index, |nodes| nodes.members[index] as usize)
    }

    /// How many ranks the nodes before `node` hold.
    pub fn start(self, node: usize) -> usize {
        self.nodes.map_or(node, |nodes| nodes.starts[node] as usize)
    }

    /// Whether counting node after node differs from rank order.
    pub fn is_interleaved(self) -> bool {
        self.nodes.is_some_and(|nodes| !nodes.members.is_sorted())
    }
}
