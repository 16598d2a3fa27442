//! Groups.

use std::ffi::c_int;

use rustc_hash::FxHashSet;

use super::abi::{Abi, CEnum};
use super::args::{Array, HandleOut, Name, Out};
use super::kinds::{GROUP_EMPTY, Group};
use crate::construct::{group_from, group_of};
use crate::error::Result;
use crate::group::Likeness;
use crate::handle::Id;
use crate::sync::Shared;
use crate::transport::Process;
use crate::{c_enum, constant, ensure};

c_enum!(Likeness {
    Identical = MPI_IDENT,
    Congruent = MPI_CONGRUENT,
    Similar = MPI_SIMILAR,
    Unequal = MPI_UNEQUAL,
});

pub(super) fn or_undefined<A: Abi>(rank: Option<usize>) -> c_int {
    rank.map_or(constant!(A, MPI_UNDEFINED), |rank| rank as c_int)
}

/// Checks an element of the array `name`.
pub(super) fn listed_rank(rank: impl Into<i64>, name: Name, size: usize) -> Result<usize> {
    let (rank, last) = (rank.into(), size as i64 - 1);
    ensure!((0..=last).contains(&rank), Rank, "{name} holds {rank}, but the ranks are 0 to {last}");
    Ok(rank as usize)
}

impl<A: Abi> HandleOut<A, Group> {
    fn of(&self, origin: &Group, processes: impl Iterator<Item = Process>) -> Result {
        let group = group_from(origin, processes);
        if group.size() > 0 {
            return self.create(group);
        }
        self.set(GROUP_EMPTY);
        Ok(())
    }
}

pub fn group_size(group: &Shared<Group>, size: Out<c_int>) -> Result {
    size.set(group.size() as c_int);
    Ok(())
}

pub fn group_rank<A: Abi>(group: &Shared<Group>, rank: Out<c_int>) -> Result {
    rank.set(or_undefined::<A>(group.rank()));
    Ok(())
}

pub fn group_translate_ranks<A: Abi>(
    group1: &Shared<Group>,
    n: usize,
    ranks1: Array<c_int>,
    group2: &Shared<Group>,
    mut ranks2: Array<c_int>,
) -> Result {
    let translate = |&rank: &c_int| {
        if rank == constant!(A, MPI_PROC_NULL) {
            return Ok(rank);
        }
        let process = group1.process(listed_rank(rank, ranks1.name, group1.size())?);
        Ok(or_undefined::<A>(group2.rank_of(process)))
    };
    // Programs translate an array in place.
    let translated: Vec<_> = ranks1.read(n)?.iter().map(translate).collect::<Result<_>>()?;
    ranks2.write(n)?.copy_from_slice(&translated);
    Ok(())
}

pub fn group_compare<A: Abi>(
    group1: &Shared<Group>,
    group2: &Shared<Group>,
    result: Out<c_int>,
) -> Result {
    result.set(group1.likeness(group2).to_c::<A>());
    Ok(())
}

pub fn group_union<A: Abi>(
    group1: &Shared<Group>,
    group2: &Shared<Group>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group1, group1.processes().chain(group2.difference(group1)))
}

pub fn group_intersection<A: Abi>(
    group1: &Shared<Group>,
    group2: &Shared<Group>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group1, group1.intersection(group2))
}

pub fn group_difference<A: Abi>(
    group1: &Shared<Group>,
    group2: &Shared<Group>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group1, group1.difference(group2))
}

/// The processes of `ranks`, which must be distinct.
fn select(group: &Group, name: Name, ranks: impl Iterator<Item = i64>) -> Result<Shared<Group>> {
    let mut seen = FxHashSet::default();
    let process = |rank| {
        let rank = listed_rank(rank, name, group.size())?;
        ensure!(seen.insert(rank), Rank, "{name} holds {rank} twice");
        Ok(group.process(rank))
    };
    ranks.map(process).collect::<Result<Vec<_>>>().map(group_of)
}

fn select_listed(group: &Group, n: usize, ranks: Array<c_int>) -> Result<Shared<Group>> {
    select(group, ranks.name, ranks.read(n)?.iter().map(|&rank| rank.into()))
}

fn select_ranges(group: &Group, n: usize, ranges: Array<[c_int; 3]>) -> Result<Shared<Group>> {
    let triples = ranges.read(n)?.iter().map(|triple| triple.map(i64::from));
    for (index, [first, last, stride]) in triples.clone().enumerate() {
        let leads = stride != 0 && (last - first) * stride >= 0;
        ensure!(
            leads,
            Arg,
            "ranges[{index}] cannot go from {first} to {last} in steps of {stride}"
        );
    }
    let ranks = triples.flat_map(|[first, last, stride]| {
        (0..=(last - first) / stride).map(move |step| first + step * stride)
    });
    select(group, ranges.name, ranks)
}

pub fn group_incl<A: Abi>(
    group: &Shared<Group>,
    n: usize,
    ranks: Array<c_int>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group, select_listed(group, n, ranks)?.processes())
}

pub fn group_excl<A: Abi>(
    group: &Shared<Group>,
    n: usize,
    ranks: Array<c_int>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group, group.difference(&*select_listed(group, n, ranks)?))
}

pub fn group_range_incl<A: Abi>(
    group: &Shared<Group>,
    n: usize,
    ranges: Array<[c_int; 3]>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group, select_ranges(group, n, ranges)?.processes())
}

pub fn group_range_excl<A: Abi>(
    group: &Shared<Group>,
    n: usize,
    ranges: Array<[c_int; 3]>,
    newgroup: HandleOut<A, Group>,
) -> Result {
    newgroup.of(group, group.difference(&*select_ranges(group, n, ranges)?))
}

/// Constructors give `MPI_GROUP_EMPTY`, so programs free that too.
pub fn group_free<A: Abi>(group: HandleOut<A, Group>) -> Result {
    if group.current().value.id() != GROUP_EMPTY {
        return group.free();
    }
    group.set(Id::NULL);
    Ok(())
}
