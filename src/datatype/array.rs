//! Parts of many-dimensional arrays.

use super::{Block, Datatype};
use crate::ensure;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

/// `len` of a dimension's `size` indices, from `start` on.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub size: usize,
    pub start: usize,
    pub len: usize,
}

/// How a dimension's `size` indices are dealt to `processes`, of which there is at least one.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    pub size: usize,
    pub processes: usize,
    pub distribution: Distribution,
}

/// With a positive block length, unless it is the default.
#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    None,
    Block(Option<usize>),
    Cyclic(Option<usize>),
}

impl Datatype {
    pub fn subarray(&self, slices: &[Slice], order: Order) -> Result<Self> {
        self.fold_dimensions(slices.len(), order, |inner, dimension| {
            let Slice { size, start, len } = slices[dimension];
            ensure!(
                len <= size && start <= size - len,
                Arg,
                "dimension {dimension} has {size} indices, too few for {len} from {start} on"
            );
            inner.in_array(
                size,
                inner.contiguous(len)?.shifted(inner.displacement(start as isize)?)?,
            )
        })
    }

    /// The share of process `rank`, in a grid of processes in row-major order.
    pub fn darray(&self, mut rank: usize, partitions: &[Partition], order: Order) -> Result<Self> {
        let mut coordinates = vec![0; partitions.len()];
        for (coordinate, partition) in coordinates.iter_mut().zip(partitions).rev() {
            (rank, *coordinate) = (rank / partition.processes, rank % partition.processes);
        }
        self.fold_dimensions(partitions.len(), order, |inner, dimension| {
            let Partition { size, processes, .. } = partitions[dimension];
            let block = partitions[dimension].block(dimension)?;
            let first = coordinates[dimension].saturating_mul(block).min(size);
            let cycle = processes.saturating_mul(block).min(size).max(1);
            let cycles = (size - first) / cycle;
            let last = first + cycles * cycle;
            let whole = inner.vector(cycles, block, inner.displacement(cycle as isize)?)?;
            let [first_at, last_at] = [first, last].map(|index| inner.displacement(index as isize));
            let blocks = [
                Block { displacement: first_at?, count: 1, datatype: &whole },
                Block { displacement: last_at?, count: block.min(size - last), datatype: inner },
            ];
            inner.in_array(size, Self::joined(&blocks)?)
        })
    }

    /// Wraps this type in one dimension after another, the fastest-varying first.
    fn fold_dimensions(
        &self,
        dimensions: usize,
        order: Order,
        wrap: impl Fn(&Self, usize) -> Result<Self>,
    ) -> Result<Self> {
        (0..dimensions).try_fold(self.resized(0, self.extent())?, |inner, step| match order {
            Order::C => wrap(&inner, dimensions - 1 - step),
            Order::Fortran => wrap(&inner, step),
        })
    }

    /// Gives `share` the bounds of an array of `size` items.
    fn in_array(&self, size: usize, share: Self) -> Result<Self> {
        share.resized(0, self.displacement(size as isize)?)
    }
}

impl Partition {
    /// Every distribution is cyclic, with some block length no greater than the size.
    fn block(self, dimension: usize) -> Result<usize> {
        let Self { size, processes, distribution } = self;
        let block = match distribution {
            Distribution::None => size,
            Distribution::Cyclic(block) => block.unwrap_or(1),
            Distribution::Block(None) => size.div_ceil(processes),
            Distribution::Block(Some(block)) => {
                ensure!(
                    block.saturating_mul(processes) >= size,
                    Arg,
                    "{processes} blocks of {block} miss some of dimension {dimension}'s {size} indices"
                );
                block
            }
        };
        Ok(block.min(size))
    }
}
