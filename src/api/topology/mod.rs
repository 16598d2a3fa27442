//! Virtual topologies. Ranks are never reordered: on one node, all are equally near.

pub mod cartesian;
pub mod distributed;
pub mod graph;
pub mod neighbourhood;

use std::ffi::c_int;

use super::abi::Abi;
use super::args::{Array, Out};
use super::group::listed_rank;
use super::kinds::Comm;
use crate::constant;
use crate::error::Result;
use crate::sync::Shared;
use crate::topology::Shape;

fn shape(comm: &Comm) -> Option<&Shape> {
    comm.topology.as_ref().map(|topology| &topology.shape)
}

impl Array<c_int> {
    fn ranks(&self, len: usize, size: usize) -> Result<Vec<usize>> {
        self.read(len)?.iter().map(|&rank| listed_rank(rank, self.name, size)).collect()
    }

    fn naturals(&self, len: usize) -> Result<Vec<usize>> {
        let name = self.name;
        let natural = |&value: &c_int| {
            usize::try_from(value)
                .map_err(|_| crate::error!(Arg, "{name} holds {value}, which is negative"))
        };
        self.read(len)?.iter().map(natural).collect()
    }

    /// Stores the first `room` values, or all if they are fewer.
    fn fill(&mut self, room: usize, values: impl IntoIterator<Item = usize>) -> Result {
        let values: Vec<_> = values.into_iter().take(room).map(|value| value as c_int).collect();
        self.write(values.len()).map(|places| places.copy_from_slice(&values))
    }
}

pub fn topo_test<A: Abi>(comm: &Shared<Comm>, status: Out<c_int>) -> Result {
    status.set(match shape(comm) {
        None => constant!(A, MPI_UNDEFINED),
        Some(Shape::Grid(_)) => constant!(A, MPI_CART),
        Some(Shape::Graph(_)) => constant!(A, MPI_GRAPH),
        Some(Shape::Distributed { .. }) => constant!(A, MPI_DIST_GRAPH),
    });
    Ok(())
}
