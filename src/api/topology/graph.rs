//! Graph topologies, which every rank knows in full.

use std::ffi::c_int;

use super::shape;
use crate::api::abi::Abi;
use crate::api::args::{Arg, Array, HandleOut, Out, Peer};
use crate::api::communicator::CommArg;
use crate::api::group::or_undefined;
use crate::api::kinds::Comm;
use crate::construct::arrange;
use crate::error::{Class, Result};
use crate::sync::Shared;
use crate::topology::{Graph, Shape, Topology};
use crate::{ensure, fail};

fn graph_of(comm: &Comm) -> Result<&Graph> {
    let Some(Shape::Graph(graph)) = shape(comm) else {
        fail!(Topology, "comm has no graph topology")
    };
    Ok(graph)
}

fn neighbours(comm: &Comm, rank: Arg<Peer>) -> Result<&[usize]> {
    Ok(graph_of(comm)?.neighbours(rank.below(comm.size(), Class::Rank)?))
}

fn read_graph(
    comm: &Comm,
    nnodes: usize,
    index: Array<c_int>,
    edges: Array<c_int>,
) -> Result<Graph> {
    ensure!(nnodes <= comm.size(), Arg, "nnodes is {nnodes}, but there are {} ranks", comm.size());
    let ends = index.naturals(nnodes)?;
    ensure!(ends.is_sorted(), Arg, "index decreases, but it holds running totals");
    Ok(Graph { edges: edges.ranks(ends.last().copied().unwrap_or(0), nnodes)?, ends })
}

pub fn graph_create<A: Abi>(
    comm_old: CommArg,
    nnodes: usize,
    index: Array<c_int>,
    edges: Array<c_int>,
    _reorder: bool,
    comm_graph: HandleOut<A, Comm>,
) -> Result {
    comm_graph.make(|| {
        let parent = comm_old.intra()?;
        let graph = read_graph(parent, nnodes, index, edges)?;
        arrange(parent, 0..nnodes, |rank| Topology::graph(graph, rank))
    })
}

pub fn graph_map<A: Abi>(
    comm: CommArg,
    nnodes: usize,
    index: Array<c_int>,
    edges: Array<c_int>,
    newrank: Out<c_int>,
) -> Result {
    let comm = comm.intra()?;
    read_graph(comm, nnodes, index, edges)?;
    newrank.set(or_undefined::<A>(Some(comm.rank()).filter(|&rank| rank < nnodes)));
    Ok(())
}

pub fn graphdims_get(comm: &Shared<Comm>, nnodes: Out<c_int>, nedges: Out<c_int>) -> Result {
    let graph = graph_of(comm)?;
    nnodes.set(graph.ends.len() as c_int);
    nedges.set(graph.edges.len() as c_int);
    Ok(())
}

pub fn graph_get(
    comm: &Shared<Comm>,
    maxindex: usize,
    maxedges: usize,
    mut index: Array<c_int>,
    mut edges: Array<c_int>,
) -> Result {
    let graph = graph_of(comm)?;
    index.fill(maxindex, graph.ends.iter().copied())?;
    edges.fill(maxedges, graph.edges.iter().copied())
}

pub fn graph_neighbors_count(
    comm: &Shared<Comm>,
    rank: Arg<Peer>,
    nneighbors: Out<c_int>,
) -> Result {
    nneighbors.set(neighbours(comm, rank)?.len() as c_int);
    Ok(())
}

pub fn graph_neighbors(
    comm: &Shared<Comm>,
    rank: Arg<Peer>,
    maxneighbors: usize,
    mut neighbors: Array<c_int>,
) -> Result {
    neighbors.fill(maxneighbors, neighbours(comm, rank)?.iter().copied())
}
