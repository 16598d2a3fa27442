//! Bringing the edges of a distributed graph to the ranks at their ends.

use crate::coll::{Alltoall, Blocks};
use crate::comm::Comm;
use crate::datatype::Packed;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: usize,
    pub destination: usize,
    pub weight: usize,
}

/// Any rank may pass any edge. Each gets those that touch it, in one order that all agree on.
pub fn deliver_edges(comm: &Comm, edges: &[Edge]) -> Result<Vec<Edge>> {
    let mut parcels = vec![Vec::new(); comm.size()];
    for &Edge { source, destination, weight } in edges {
        let words = [source as u64, destination as u64, weight as u64];
        parcels[source].extend(words);
        if destination != source {
            parcels[destination].extend(words);
        }
    }
    let sizes = parcels.iter().map(|parcel| vec![parcel.len() as u64]).collect();
    let sizes = alltoall_words(comm, sizes, &vec![1; comm.size()])?;
    let words = alltoall_words(comm, parcels, &sizes)?;
    let edge = |&[source, destination, weight]: &[u64; 3]| Edge {
        source: source as usize,
        destination: destination as usize,
        weight: weight as usize,
    };
    Ok(words.as_chunks().0.iter().map(edge).collect())
}

fn alltoall_words(comm: &Comm, parcels: Vec<Vec<u64>>, expected: &[u64]) -> Result<Vec<u64>> {
    let sent: Vec<_> = parcels.into_iter().map(Packed::from_words).collect();
    let room = |&len: &u64| Packed::from_words(vec![0; len as usize]);
    let received: Vec<_> = expected.iter().map(room).collect();
    let blocks = |parcels: &[Packed]| Blocks::Listed(parcels.iter().map(Packed::whole).collect());
    comm.team.run(&Alltoall { send: Some(blocks(&sent)), receive: blocks(&received) })?;
    Ok(received.iter().flat_map(Packed::words).collect())
}
