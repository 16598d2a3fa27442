//! Telling how a type was made.

use std::ffi::c_int;

use super::construct::OldType;
use super::matching::parameterized_handle;
use crate::api::abi::{Abi, CEnum};
use crate::api::args::{Arg, Array, CountOut, Handle, Out};
use crate::api::kinds::{self, Object};
use crate::datatype::{Combiner, Datatype, Recipe};
use crate::error::Result;
use crate::handle::Id;
use crate::sync::Shared;
use crate::{c_enum, constant, ensure, error};

c_enum!(Combiner {
    Dup = MPI_COMBINER_DUP,
    Contiguous = MPI_COMBINER_CONTIGUOUS,
    Vector = MPI_COMBINER_VECTOR,
    Hvector = MPI_COMBINER_HVECTOR,
    Indexed = MPI_COMBINER_INDEXED,
    Hindexed = MPI_COMBINER_HINDEXED,
    IndexedBlock = MPI_COMBINER_INDEXED_BLOCK,
    HindexedBlock = MPI_COMBINER_HINDEXED_BLOCK,
    Struct = MPI_COMBINER_STRUCT,
    Subarray = MPI_COMBINER_SUBARRAY,
    Darray = MPI_COMBINER_DARRAY,
    F90Real = MPI_COMBINER_F90_REAL,
    F90Complex = MPI_COMBINER_F90_COMPLEX,
    F90Integer = MPI_COMBINER_F90_INTEGER,
    Resized = MPI_COMBINER_RESIZED,
});

pub fn type_get_envelope<A: Abi>(
    datatype: OldType,
    num_integers: CountOut,
    num_addresses: CountOut,
    num_datatypes: CountOut,
    combiner: Out<c_int>,
) -> Result {
    ensure_plain(datatype)?;
    let recipe = datatype.datatype.recipe();
    envelope::<A>(recipe, [num_integers, num_addresses, num_datatypes], combiner)
}

pub fn type_get_envelope_c<A: Abi>(
    datatype: OldType,
    num_integers: CountOut,
    num_addresses: CountOut,
    num_large_counts: CountOut,
    num_datatypes: CountOut,
    combiner: Out<c_int>,
) -> Result {
    let recipe = datatype.datatype.recipe();
    num_large_counts.set(recipe.map_or(0, |recipe| recipe.large_counts.len() as i64))?;
    envelope::<A>(recipe, [num_integers, num_addresses, num_datatypes], combiner)
}

fn envelope<A: Abi>(recipe: Option<&Recipe>, nums: [CountOut; 3], combiner: Out<c_int>) -> Result {
    combiner
        .set(recipe.map_or(constant!(A, MPI_COMBINER_NAMED), |recipe| recipe.combiner.to_c::<A>()));
    let lens = recipe.map_or([0; 3], |recipe| {
        [recipe.integers.len(), recipe.addresses.len(), recipe.datatypes.len()]
    });
    nums.iter().zip(lens).try_for_each(|(num, len)| num.set(len as i64))
}

pub fn type_get_contents<A: Abi>(
    datatype: OldType,
    max_integers: Arg<i64>,
    max_addresses: Arg<i64>,
    max_datatypes: Arg<i64>,
    integers: Array<c_int>,
    addresses: Array<i64>,
    datatypes: Array<Handle<A, kinds::Datatype>>,
) -> Result {
    ensure_plain(datatype)?;
    contents(
        recipe(datatype)?,
        Room(max_integers, integers),
        Room(max_addresses, addresses),
        Room(max_datatypes, datatypes),
    )
}

pub fn type_get_contents_c<A: Abi>(
    datatype: OldType,
    max_integers: Arg<i64>,
    max_addresses: Arg<i64>,
    max_large_counts: Arg<i64>,
    max_datatypes: Arg<i64>,
    integers: Array<c_int>,
    addresses: Array<i64>,
    large_counts: Array<i64>,
    datatypes: Array<Handle<A, kinds::Datatype>>,
) -> Result {
    let recipe = recipe(datatype)?;
    Room(max_large_counts, large_counts).fill(&recipe.large_counts)?;
    contents(
        recipe,
        Room(max_integers, integers),
        Room(max_addresses, addresses),
        Room(max_datatypes, datatypes),
    )
}

fn contents<A: Abi>(
    recipe: &Recipe,
    mut integers: Room<c_int>,
    mut addresses: Room<i64>,
    mut datatypes: Room<Handle<A, kinds::Datatype>>,
) -> Result {
    integers.fill(&recipe.integers)?;
    addresses.fill(&recipe.addresses)?;
    for (place, part) in datatypes.first(recipe.datatypes.len())?.iter_mut().zip(&recipe.datatypes)
    {
        *place = handle_for(part)?.into();
    }
    Ok(())
}

/// An array to fill, after its capacity.
struct Room<T>(Arg<i64>, Array<T>);

impl<T: Copy> Room<T> {
    fn first(&mut self, len: usize) -> Result<&mut [T]> {
        let Arg { value, name } = self.0;
        ensure!(value >= len as i64, Arg, "{name} is {value}, but the datatype has {len}");
        self.1.write(len)
    }

    fn fill(&mut self, values: &[T]) -> Result {
        self.first(values.len()).map(|places| places.copy_from_slice(values))
    }
}

fn recipe(datatype: OldType<'_>) -> Result<&Recipe> {
    datatype.datatype.recipe().ok_or_else(|| error!(Type, "datatype is named, and has no contents"))
}

fn ensure_plain(datatype: OldType) -> Result {
    let plain = datatype.datatype.recipe().is_none_or(|recipe| recipe.large_counts.is_empty());
    ensure!(plain, Type, "datatype was made with large counts: use the call's _c form");
    Ok(())
}

/// A predefined type's own handle, or else a new one for the program to free.
pub(crate) fn handle_for(datatype: &Shared<Datatype>) -> Result<Id> {
    let named = datatype.predefined_index().map(|index| Id::predefined(index + 1));
    match named.or_else(|| parameterized_handle(datatype)) {
        Some(id) => Ok(id),
        None => kinds::Datatype::register(Shared::new(kinds::Datatype::new(datatype.clone()))),
    }
}
