//! Subarrays and distributed arrays.

use std::ffi::c_int;

use super::construct::{NewType, Notes, OldType};
use crate::api::abi::{Abi, CEnum};
use crate::api::args::{Array, Counts, Name};
use crate::datatype::{Combiner, Distribution, Order, Partition, Slice};
use crate::error::Result;
use crate::{c_enum, constant, ensure, error, fail};

c_enum!(Order { C = MPI_ORDER_C, Fortran = MPI_ORDER_FORTRAN });

pub fn type_create_subarray<A: Abi>(
    ndims: c_int,
    sizes: Counts,
    subsizes: Counts,
    starts: Counts,
    order: c_int,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    let mut notes = Notes::new(Combiner::Subarray, matches!(sizes, Counts::Wide(_)));
    notes.integers(&[ndims]);
    let ndims = at_least(0, ndims.into(), &"ndims")?;
    let mut read = |counts| notes.indices(counts, ndims);
    let (sizes, lens, starts) = (read(&sizes)?, read(&subsizes)?, read(&starts)?);
    let slices: Vec<_> = (0..ndims)
        .map(|axis| Slice { size: sizes[axis], start: starts[axis], len: lens[axis] })
        .collect();
    let datatype = notes.datatype(oldtype).subarray(&slices, notes.order::<A>(order)?)?;
    newtype.create(notes.finish(datatype))
}

pub fn type_create_darray<A: Abi>(
    size: c_int,
    rank: c_int,
    ndims: c_int,
    gsizes: Counts,
    distribs: Array<c_int>,
    dargs: Array<c_int>,
    psizes: Array<c_int>,
    order: c_int,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    let mut notes = Notes::new(Combiner::Darray, matches!(gsizes, Counts::Wide(_)));
    notes.integers(&[size, rank, ndims]);
    at_least(1, size.into(), &"size")?;
    ensure!((0..size).contains(&rank), Rank, "rank is {rank}, but size is {size}");
    let ndims = at_least(0, ndims.into(), &"ndims")?;
    let sizes = notes.indices(&gsizes, ndims)?;
    let (distribs, dargs, psizes) =
        (distribs.read(ndims)?, dargs.read(ndims)?, psizes.read(ndims)?);
    notes.integers(&[distribs, dargs, psizes].concat());
    let partitions = (0..ndims)
        .map(|axis| partition::<A>(sizes[axis], distribs[axis], dargs[axis], psizes[axis]))
        .collect::<Result<Vec<_>>>()?;
    let grid = psizes.iter().copied().fold(1, c_int::saturating_mul);
    ensure!(grid >= size, Arg, "array_of_psizes has room for {grid} processes, but size is {size}");
    let order = notes.order::<A>(order)?;
    let datatype = notes.datatype(oldtype).darray(rank as usize, &partitions, order)?;
    newtype.create(notes.finish(datatype))
}

pub(crate) fn partition<A: Abi>(
    size: usize,
    distrib: c_int,
    darg: c_int,
    psize: c_int,
) -> Result<Partition> {
    let processes = at_least(1, psize.into(), &"array_of_psizes")?;
    let block = || {
        let given = darg != constant!(A, MPI_DISTRIBUTE_DFLT_DARG);
        given.then(|| at_least(1, darg.into(), &"array_of_dargs")).transpose()
    };
    let distribution = if distrib == constant!(A, MPI_DISTRIBUTE_BLOCK) {
        Distribution::Block(block()?)
    } else if distrib == constant!(A, MPI_DISTRIBUTE_CYCLIC) {
        Distribution::Cyclic(block()?)
    } else if distrib == constant!(A, MPI_DISTRIBUTE_NONE) {
        ensure!(psize == 1, Arg, "array_of_psizes gives {psize} processes to MPI_DISTRIBUTE_NONE");
        Distribution::None
    } else {
        fail!(Arg, "array_of_distribs holds {distrib}, which is no distribution")
    };
    Ok(Partition { size, processes, distribution })
}

fn at_least(least: i64, value: i64, name: Name) -> Result<usize> {
    ensure!(value >= least, Arg, "{name} gives {value}, which is less than {least}");
    Ok(value as usize)
}

impl Notes {
    fn indices(&mut self, counts: &Counts, ndims: usize) -> Result<Vec<usize>> {
        let values = counts.read(ndims)?.inspect(|&value| self.number(value));
        values.map(|value| at_least(0, value, counts.name())).collect()
    }

    fn order<A: Abi>(&mut self, order: c_int) -> Result<Order> {
        self.integers(&[order]);
        Order::from_c::<A>(order)
            .ok_or_else(|| error!(Arg, "order is {order}, not MPI_ORDER_C or MPI_ORDER_FORTRAN"))
    }
}
