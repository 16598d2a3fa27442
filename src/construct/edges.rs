//! Bringing the edges of a distributed graph to the ranks at their ends.

use std::collections::BTreeMap;

use super::collectively;
use crate::comm::Comm;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: usize,
    pub destination: usize,
    pub weight: usize,
}

/// Any rank may pass any edge. Each gets those that touch it, in one order that all agree on.
pub fn deliver_edges(comm: &Comm, edges: &[Edge]) -> Result<Vec<Edge>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for &Edge { source, destination, weight } in edges {
        let words = [source as u64, destination as u64, weight as u64];
        lists.entry(source).or_default().extend(words);
        if destination != source {
            lists.entry(destination).or_default().extend(words);
        }
    }
    let words = collectively(comm, async |call| call.deliver_words(lists).await)?.concat();
    let edge = |&[source, destination, weight]: &[u64; 3]| Edge {
        source: source as usize,
        destination: destination as usize,
        weight: weight as usize,
    };
    Ok(words.as_chunks().0.iter().map(edge).collect())
}
