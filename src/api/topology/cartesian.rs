//! Cartesian topologies.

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
use crate::topology::{Dimension, Grid, Shape, Topology, balanced_factors};
use crate::{constant, ensure, error, fail};

fn grid_of(comm: &Comm) -> Result<&Grid> {
    let Some(Shape::Grid(grid)) = shape(comm) else {
        fail!(Topology, "comm has no Cartesian topology")
    };
    Ok(grid)
}

fn dimension_count(ndims: c_int) -> Result<usize> {
    usize::try_from(ndims).map_err(|_| error!(Dims, "ndims is {ndims}, which is negative"))
}

pub fn dims_create(nnodes: c_int, ndims: c_int, mut dims: Array<c_int>) -> Result {
    ensure!(nnodes > 0, Arg, "nnodes is {nnodes}, which is not positive");
    let (dims, mut rest) = (dims.write(dimension_count(ndims)?)?, nnodes);
    for &given in dims.iter().filter(|&&size| size != 0) {
        ensure!(given > 0, Dims, "dims holds {given}, which is negative");
        ensure!(rest % given == 0, Dims, "the product of dims does not divide nnodes, {nnodes}");
        rest /= given;
    }
    let open: Vec<_> = dims.iter_mut().filter(|size| **size == 0).collect();
    if open.is_empty() {
        ensure!(rest == 1, Dims, "dims holds no 0, and its product is not nnodes, {nnodes}");
        return Ok(());
    }
    let factors = balanced_factors(rest as u32, open.len());
    open.into_iter().zip(factors).for_each(|(size, factor)| *size = factor as c_int);
    Ok(())
}

fn read_grid(comm: &Comm, ndims: c_int, dims: Array<c_int>, periods: Array<c_int>) -> Result<Grid> {
    let ndims = dimension_count(ndims)?;
    let dimension = |(&size, &periodic): (&c_int, &c_int)| {
        ensure!(size > 0, Dims, "dims holds {size}, which is not positive");
        Ok(Dimension { size: size as usize, periodic: periodic != 0 })
    };
    let dimensions = dims.read(ndims)?.iter().zip(periods.read(ndims)?).map(dimension);
    let (grid, ranks) = (Grid(dimensions.collect::<Result<_>>()?), comm.size());
    ensure!(
        grid.size() <= ranks,
        Arg,
        "dims asks for {} ranks, but there are {ranks}",
        grid.size()
    );
    Ok(grid)
}

pub fn cart_create<A: Abi>(
    comm_old: CommArg,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    _reorder: bool,
    comm_cart: HandleOut<A, Comm>,
) -> Result {
    comm_cart.make(|| {
        let parent = comm_old.intra()?;
        let grid = read_grid(parent, ndims, dims, periods)?;
        arrange(parent, 0..grid.size(), |rank| Topology::grid(grid, rank))
    })
}

pub fn cart_map<A: Abi>(
    comm: CommArg,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    newrank: Out<c_int>,
) -> Result {
    let comm = comm.intra()?;
    let size = read_grid(comm, ndims, dims, periods)?.size();
    newrank.set(or_undefined::<A>(Some(comm.rank()).filter(|&rank| rank < size)));
    Ok(())
}

pub fn cart_sub<A: Abi>(
    comm: &Shared<Comm>,
    remain_dims: Array<c_int>,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    newcomm.make(|| {
        let grid = grid_of(comm)?;
        let kept = remain_dims.read(grid.0.len())?.iter().map(|&remains| remains != 0);
        let (slice, ranks) = grid.slice(comm.rank(), kept);
        arrange(comm, ranks, |rank| Topology::grid(slice, rank))
    })
}

pub fn cartdim_get(comm: &Shared<Comm>, ndims: Out<c_int>) -> Result {
    ndims.set(grid_of(comm)?.0.len() as c_int);
    Ok(())
}

pub fn cart_get(
    comm: &Shared<Comm>,
    maxdims: usize,
    mut dims: Array<c_int>,
    mut periods: Array<c_int>,
    coords: Array<c_int>,
) -> Result {
    let grid = grid_of(comm)?;
    store_coordinates(grid, comm.rank(), maxdims, coords)?;
    dims.fill(maxdims, grid.0.iter().map(|dimension| dimension.size))?;
    periods.fill(maxdims, grid.0.iter().map(|dimension| dimension.periodic.into()))
}

fn store_coordinates(grid: &Grid, rank: usize, maxdims: usize, mut coords: Array<c_int>) -> Result {
    let ndims = grid.0.len();
    ensure!(maxdims >= ndims, Arg, "maxdims is {maxdims}, but the grid has {ndims} dimensions");
    coords.fill(maxdims, grid.axes(rank).map(|axis| axis.coordinate))
}

pub fn cart_coords(
    comm: &Shared<Comm>,
    rank: Arg<Peer>,
    maxdims: usize,
    coords: Array<c_int>,
) -> Result {
    store_coordinates(grid_of(comm)?, rank.below(comm.size(), Class::Rank)?, maxdims, coords)
}

pub fn cart_rank(comm: &Shared<Comm>, coords: Array<c_int>, rank: Out<c_int>) -> Result {
    let Grid(dimensions) = grid_of(comm)?;
    let mut found = 0;
    for (index, (dimension, &given)) in
        dimensions.iter().zip(coords.read(dimensions.len())?).enumerate()
    {
        let size = dimension.size;
        let coordinate = dimension.wrap(given.into()).ok_or_else(|| {
            error!(Arg, "coords[{index}] is {given}, but that dimension is 0 to {}", size - 1)
        })?;
        found = found * size + coordinate;
    }
    rank.set(found as c_int);
    Ok(())
}

pub fn cart_shift<A: Abi>(
    comm: &Shared<Comm>,
    direction: usize,
    disp: i64,
    rank_source: Out<c_int>,
    rank_dest: Out<c_int>,
) -> Result {
    let grid = grid_of(comm)?;
    let axis = grid.axes(comm.rank()).nth(direction).ok_or_else(|| {
        error!(Arg, "direction is {direction}, but the grid has {} dimensions", grid.0.len())
    })?;
    for (rank, steps) in [(rank_source, -disp), (rank_dest, disp)] {
        rank.set(axis.shifted(steps).map_or(constant!(A, MPI_PROC_NULL), |rank| rank as c_int));
    }
    Ok(())
}
