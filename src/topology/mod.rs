//! Virtual topologies, and the neighbours that each gives a rank.

mod balance;
mod grid;

pub use balance::balanced_factors;
pub use grid::{Dimension, Grid};

pub struct Topology {
    pub shape: Shape,
    pub incoming: Links,
    pub outgoing: Links,
}

pub enum Shape {
    Grid(Grid),
    Graph(Graph),
    /// Only our own links are known. The weights are those of the incoming and the outgoing ones.
    Distributed {
        weights: Option<[Vec<usize>; 2]>,
    },
}

/// One direction of a neighbourhood collective.
pub struct Links {
    /// How many blocks its buffer has. One that faces the edge of a grid has no link.
    pub degree: usize,
    /// Blocks and their ranks, in the order in which the messages match.
    pub blocks: Vec<(usize, usize)>,
}

impl Links {
    fn to(ranks: &[usize]) -> Self {
        Self { degree: ranks.len(), blocks: ranks.iter().copied().enumerate().collect() }
    }

    pub fn ranks(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().map(|&(_, rank)| rank)
    }
}

pub struct Graph {
    /// Where each node's edges end. They start where the previous node's end.
    pub ends: Vec<usize>,
    pub edges: Vec<usize>,
}

impl Graph {
    pub fn neighbours(&self, node: usize) -> &[usize] {
        &self.edges[node.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[node]]
    }
}

impl Topology {
    pub fn grid(grid: Grid, rank: usize) -> Self {
        let neighbours: Vec<_> =
            grid.axes(rank).flat_map(|axis| [axis.shifted(-1), axis.shifted(1)]).collect();
        let links = |swap: usize| Links {
            degree: neighbours.len(),
            blocks: (0..neighbours.len())
                .filter_map(|block| Some((block ^ swap, neighbours[block ^ swap]?)))
                .collect(),
        };
        // What is sent downwards arrives from above. In a ring of one or two, the same rank is on
        // both sides, and only the order tells its two messages apart.
        Self { shape: Shape::Grid(grid), incoming: links(1), outgoing: links(0) }
    }

    pub fn graph(graph: Graph, rank: usize) -> Self {
        let links = || Links::to(graph.neighbours(rank));
        Self { incoming: links(), outgoing: links(), shape: Shape::Graph(graph) }
    }

    pub fn distributed(
        sources: &[usize],
        destinations: &[usize],
        weights: Option<[Vec<usize>; 2]>,
    ) -> Self {
        let (incoming, outgoing) = (Links::to(sources), Links::to(destinations));
        Self { shape: Shape::Distributed { weights }, incoming, outgoing }
    }
}
