//! How a type lies where its basic types have other extents: in a file, or on an unlike machine.
//!
//! Displacements that count elements scale with them, and those in bytes do not. Only a type's
//! recipe tells which are which, so the type is made again from basic types of those extents.

use std::ffi::c_int;

use rustc_hash::FxHashMap;

use crate::api::abi::{Abi, CEnum};
use crate::api::datatype::array::partition;
use crate::datatype::{
    Block, Combiner, Datatype, Kind, Measure, Order, Recipe, Representation, Scalar, Slice,
};
use crate::error::Result;
use crate::io::Datarep;
use crate::sync::Shared;

pub fn in_file<A: Abi>(datatype: &Shared<Datatype>, datarep: Datarep) -> Result<Shared<Datatype>> {
    let bytes = |size| Ok(Shared::new(Datatype::byte().contiguous(size)?));
    match datarep {
        Datarep::Native | Datarep::Internal => Ok(datatype.clone()),
        Datarep::External32 => {
            remake::<A>(datatype, &|basic| bytes(basic.measure(Measure::External32Bytes)))
        }
        Datarep::Registered(registered) => {
            remake::<A>(datatype, &|basic| bytes((registered.extent)(basic)?))
        }
    }
}

/// Only `MPI_LONG_DOUBLE_INT` differs in extent between machines.
#[cold]
pub fn on_machine<A: Abi>(
    datatype: &Shared<Datatype>,
    machine: Representation,
) -> Result<Shared<Datatype>> {
    let Some(pair @ Kind::Pair(value @ Scalar::LongDouble, _)) = datatype.kind() else {
        return Ok(datatype.clone());
    };
    let extent = pair.size().next_multiple_of(machine.alignment(value)) as isize;
    remake::<A>(datatype, &|basic| Ok(Shared::new(basic.resized(0, extent)?)))
}

/// Makes each part once, and keeps its own stack, since types may be very deep.
fn remake<A: Abi>(
    root: &Shared<Datatype>,
    remake_basic: &dyn Fn(&Shared<Datatype>) -> Result<Shared<Datatype>>,
) -> Result<Shared<Datatype>> {
    let key = |datatype: &Shared<Datatype>| std::ptr::from_ref::<Datatype>(datatype);
    let (mut made, mut stack) = (FxHashMap::<_, Shared<Datatype>>::default(), vec![root]);
    while let Some(&datatype) = stack.last() {
        let recipe = datatype.recipe().filter(|recipe| !recipe.datatypes.is_empty());
        let (parts, depth) = (recipe.iter().flat_map(|recipe| &recipe.datatypes), stack.len());
        stack.extend(parts.clone().filter(|part| !made.contains_key(&key(part))));
        if stack.len() > depth || made.contains_key(&key(stack.pop().unwrap())) {
            continue;
        }
        let parts: Vec<&Datatype> = parts.map(|part| &*made[&key(part)]).collect();
        let remade = match recipe {
            Some(recipe) => Shared::new(follow::<A>(recipe, &parts)?),
            None if datatype.size() == 0 => datatype.clone(),
            None => remake_basic(datatype)?,
        };
        made.insert(key(datatype), remade);
    }
    Ok(made[&key(root)].clone())
}

/// A constructor's numbers in the order of its parameters, whichever form was called.
fn numbers(recipe: &Recipe) -> Vec<isize> {
    let before_counts = match recipe.combiner {
        Combiner::Subarray => 1,
        Combiner::Darray => 3,
        _ => 0,
    };
    let mut numbers: Vec<_> = recipe.integers.iter().map(|&number| number.into()).collect();
    numbers.splice(before_counts..before_counts, recipe.large_counts.iter().copied());
    numbers.iter().chain(&recipe.addresses).map(|&number| number as isize).collect()
}

fn follow<A: Abi>(recipe: &Recipe, parts: &[&Datatype]) -> Result<Datatype> {
    let (numbers, old) = (numbers(recipe), parts[0]);
    let count = |index: usize| numbers[index] as usize;
    let displacement = |index: usize| match recipe.combiner {
        Combiner::Vector | Combiner::Indexed | Combiner::IndexedBlock => {
            old.displacement(numbers[index])
        }
        _ => Ok(numbers[index]),
    };
    let order = || Order::from_c::<A>(numbers[numbers.len() - 1] as c_int).expect("it was checked");
    match recipe.combiner {
        Combiner::Dup | Combiner::F90Real | Combiner::F90Complex | Combiner::F90Integer => {
            Ok(old.duplicate())
        }
        Combiner::Resized => old.resized(numbers[0], numbers[1]),
        Combiner::Contiguous => old.contiguous(count(0)),
        Combiner::Vector | Combiner::Hvector => old.vector(count(0), count(1), displacement(2)?),
        Combiner::Indexed | Combiner::Hindexed => old.indexed(
            (1..=count(0)).map(|block| Ok((displacement(count(0) + block)?, count(block)))),
        ),
        Combiner::IndexedBlock | Combiner::HindexedBlock => {
            old.indexed((0..count(0)).map(|block| Ok((displacement(2 + block)?, count(1)))))
        }
        Combiner::Struct => {
            let block = |(index, &datatype)| Block {
                displacement: numbers[1 + parts.len() + index],
                count: count(1 + index),
                datatype,
            };
            Datatype::structure(&parts.iter().enumerate().map(block).collect::<Vec<_>>())
        }
        Combiner::Subarray => {
            let slice = |axis| {
                let [size, len, start] = [0, 1, 2].map(|list| count(1 + list * count(0) + axis));
                Slice { size, start, len }
            };
            old.subarray(&(0..count(0)).map(slice).collect::<Vec<_>>(), order())
        }
        Combiner::Darray => {
            let partitions = (0..count(2)).map(|axis| {
                let [distrib, darg, psize] =
                    [1, 2, 3].map(|list| numbers[3 + list * count(2) + axis] as c_int);
                partition::<A>(count(3 + axis), distrib, darg, psize)
            });
            old.darray(count(1), &partitions.collect::<Result<Vec<_>>>()?, order())
        }
    }
}
