//! Distributed graph topologies, of which each rank knows only its own edges.

use std::ffi::c_int;
use std::iter::repeat_n;

use crate::api::abi::Abi;
use crate::api::args::{Array, Decode, HandleOut, Out, decode};
use crate::api::communicator::CommArg;
use crate::api::info::Hints;
use crate::api::kinds::Comm;
use crate::construct::{Edge, arrange, deliver_edges};
use crate::error::Result;
use crate::sync::Shared;
use crate::topology::{Shape, Topology};
use crate::{ensure, error};

/// `None` is `MPI_UNWEIGHTED`. `MPI_WEIGHTS_EMPTY` becomes a null array, which fits no edge.
pub struct Weights(Option<Array<c_int>>);

decode! {
    impl<A> *mut c_int => Weights, |pointer, name| {
        let is = |sentinel| pointer.cast_const() == sentinel;
        let start = if is(A::weights_empty()) { std::ptr::null_mut() } else { pointer };
        // SAFETY: passed on from the caller.
        let decode = || unsafe { Decode::<A, _>::decode(start, name) };
        (!is(A::unweighted())).then(decode).transpose().map(Self)
    };
}

impl Weights {
    fn read(&self, len: usize) -> Result<Option<Vec<usize>>> {
        self.0.as_ref().map(|weights| weights.naturals(len)).transpose()
    }
}

fn with_topology(parent: &Comm, info: Hints, topology: Topology) -> Result<Option<Comm>> {
    Ok(arrange(parent, 0..parent.size(), |_| topology)?.map(|comm| comm.with_hints(info)))
}

pub fn dist_graph_create_adjacent<A: Abi>(
    comm_old: CommArg,
    indegree: usize,
    sources: Array<c_int>,
    sourceweights: Weights,
    outdegree: usize,
    destinations: Array<c_int>,
    destweights: Weights,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: HandleOut<A, Comm>,
) -> Result {
    comm_dist_graph.make(|| {
        let parent = comm_old.intra()?;
        let sources = sources.ranks(indegree, parent.size())?;
        let destinations = destinations.ranks(outdegree, parent.size())?;
        let weights = [sourceweights.read(indegree)?, destweights.read(outdegree)?];
        let weighted = weights.iter().any(Option::is_some);
        let weights = weights.map(Option::unwrap_or_default);
        // Programs pass anything for the weights of a side that has no edge.
        let complete = weights[0].len() == indegree && weights[1].len() == outdegree;
        let mixed = !complete && weights.iter().any(|side| !side.is_empty());
        ensure!(!mixed, Arg, "only one of sourceweights and destweights is MPI_UNWEIGHTED");
        let weights = (weighted && complete).then_some(weights);
        with_topology(parent, info, Topology::distributed(&sources, &destinations, weights))
    })
}

pub fn dist_graph_create<A: Abi>(
    comm_old: CommArg,
    n: usize,
    sources: Array<c_int>,
    degrees: Array<c_int>,
    destinations: Array<c_int>,
    weights: Weights,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: HandleOut<A, Comm>,
) -> Result {
    comm_dist_graph.make(|| {
        let parent = comm_old.intra()?;
        let (sources, degrees) = (sources.ranks(n, parent.size())?, degrees.naturals(n)?);
        let destinations = destinations.ranks(degrees.iter().sum(), parent.size())?;
        let weights = weights.read(destinations.len())?;
        let sources = sources.into_iter().zip(degrees).flat_map(|(rank, n)| repeat_n(rank, n));
        let edge = |(index, (source, destination))| Edge {
            source,
            destination,
            weight: weights.as_ref().map_or(0, |all| all[index]),
        };
        let given: Vec<_> = sources.zip(destinations).enumerate().map(edge).collect();
        let (ours, rank) = (deliver_edges(parent, &given)?, parent.rank());
        let incoming = ours.iter().filter(|edge| edge.destination == rank);
        let outgoing = ours.iter().filter(|edge| edge.source == rank);
        let (sources, inward): (Vec<_>, _) = incoming.map(|e| (e.source, e.weight)).unzip();
        let (destinations, outward): (Vec<_>, _) =
            outgoing.map(|e| (e.destination, e.weight)).unzip();
        let weights = weights.map(|_| [inward, outward]);
        with_topology(parent, info, Topology::distributed(&sources, &destinations, weights))
    })
}

/// The topology, and its weights if it has them.
fn distributed(comm: &Comm) -> Result<(&Topology, Option<&[Vec<usize>; 2]>)> {
    match comm.topology.as_deref() {
        Some(topology @ Topology { shape: Shape::Distributed { weights }, .. }) => {
            Ok((topology, weights.as_ref()))
        }
        _ => Err(error!(Topology, "comm has no distributed graph topology")),
    }
}

pub fn dist_graph_neighbors_count(
    comm: &Shared<Comm>,
    indegree: Out<c_int>,
    outdegree: Out<c_int>,
    weighted: Out<c_int>,
) -> Result {
    let (topology, weights) = distributed(comm)?;
    indegree.set(topology.incoming.degree as c_int);
    outdegree.set(topology.outgoing.degree as c_int);
    weighted.set(weights.is_some());
    Ok(())
}

pub fn dist_graph_neighbors(
    comm: &Shared<Comm>,
    maxindegree: usize,
    mut sources: Array<c_int>,
    sourceweights: Weights,
    maxoutdegree: usize,
    mut destinations: Array<c_int>,
    destweights: Weights,
) -> Result {
    let (topology, weights) = distributed(comm)?;
    sources.fill(maxindegree, topology.incoming.ranks())?;
    destinations.fill(maxoutdegree, topology.outgoing.ranks())?;
    let places = [(sourceweights, maxindegree), (destweights, maxoutdegree)];
    for (side, (Weights(place), room)) in weights.into_iter().flatten().zip(places) {
        place.map_or(Ok(()), |mut place| place.fill(room, side.iter().copied()))?;
    }
    Ok(())
}
