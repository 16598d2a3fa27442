//! Finding the predefined type that has a size, a precision or a pair of members.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use super::construct::{NewType, Notes, OldType};
use crate::api::abi::{Abi, CEnum};
use crate::api::kinds::{self, Object};
use crate::datatype::{Combiner, Datatype, PREDEFINED_NAMES};
use crate::error::Result;
use crate::handle::Id;
use crate::{c_enum, constant, ensure, error};

#[derive(Debug)]
enum TypeClass {
    Real,
    Integer,
    Complex,
}

c_enum!(TypeClass {
    Real = MPI_TYPECLASS_REAL,
    Integer = MPI_TYPECLASS_INTEGER,
    Complex = MPI_TYPECLASS_COMPLEX,
});

/// gfortran's kinds: decimal precision, exponent range, and the real and complex types.
const FLOATS: [(c_int, c_int, [&str; 2]); 4] = [
    (6, 37, ["MPI_REAL4", "MPI_COMPLEX8"]),
    (15, 307, ["MPI_REAL8", "MPI_COMPLEX16"]),
    (18, 4931, ["MPI_LONG_DOUBLE", "MPI_C_LONG_DOUBLE_COMPLEX"]),
    (33, 4931, ["MPI_REAL16", "MPI_COMPLEX32"]),
];
const INTEGERS: [(c_int, &str); 5] = [
    (2, "MPI_INTEGER1"),
    (4, "MPI_INTEGER2"),
    (9, "MPI_INTEGER4"),
    (18, "MPI_INTEGER8"),
    (38, "MPI_INTEGER16"),
];

/// The same parameters always give the same handle.
static PARAMETERIZED: Mutex<BTreeMap<(Combiner, Vec<c_int>), Id>> = Mutex::new(BTreeMap::new());

fn handle_named(name: &str) -> Option<Id> {
    Some(Id::predefined(Datatype::named(name)?.predefined_index()? + 1))
}

pub fn type_match_size<A: Abi>(typeclass: c_int, size: c_int, datatype: NewType<A>) -> Result {
    let class = TypeClass::from_c::<A>(typeclass);
    let class = class.ok_or_else(|| error!(Arg, "typeclass is {typeclass}, which is no class"))?;
    let name = format!("MPI_{class:?}{size}").to_uppercase();
    datatype.set(
        handle_named(&name).ok_or_else(|| error!(Arg, "size is {size}, and there is no {name}"))?,
    );
    Ok(())
}

pub fn type_get_value_index<A: Abi>(
    value_type: OldType,
    index_type: OldType,
    pair_type: NewType<A>,
) -> Result {
    let names = [value_type, index_type]
        .map(|member| Some(&PREDEFINED_NAMES[member.datatype.predefined_index()?]["MPI_".len()..]));
    let pair = match names {
        [Some(value), Some(index)] if value == index => handle_named(&format!("MPI_2{value}")),
        [Some(value), Some("INT")] => handle_named(&format!("MPI_{value}_INT")),
        _ => None,
    };
    pair_type.set(pair.unwrap_or(Id::NULL));
    Ok(())
}

pub fn type_create_f90_real<A: Abi>(p: c_int, r: c_int, newtype: NewType<A>) -> Result {
    let [real, _] = floats::<A>(p, r)?;
    parameterized(Combiner::F90Real, &[p, r], real, newtype)
}

pub fn type_create_f90_complex<A: Abi>(p: c_int, r: c_int, newtype: NewType<A>) -> Result {
    let [_, complex] = floats::<A>(p, r)?;
    parameterized(Combiner::F90Complex, &[p, r], complex, newtype)
}

pub fn type_create_f90_integer<A: Abi>(r: c_int, newtype: NewType<A>) -> Result {
    let kind = INTEGERS.iter().find(|&&(range, _)| r <= range);
    let (_, name) = kind.ok_or_else(|| error!(Arg, "r is {r}, which no integer kind reaches"))?;
    parameterized(Combiner::F90Integer, &[r], name, newtype)
}

/// `MPI_UNDEFINED` is negative, so it asks for nothing.
fn floats<A: Abi>(p: c_int, r: c_int) -> Result<[&'static str; 2]> {
    ensure!([p, r] != [constant!(A, MPI_UNDEFINED); 2], Arg, "p and r are both MPI_UNDEFINED");
    let kind = FLOATS.iter().find(|&&(precision, range, _)| p <= precision && r <= range);
    Ok(kind.ok_or_else(|| error!(Arg, "p is {p} and r is {r}, which no real kind reaches"))?.2)
}

fn parameterized<A: Abi>(
    combiner: Combiner,
    parameters: &[c_int],
    name: &str,
    newtype: NewType<A>,
) -> Result {
    let (mut known, key) = (PARAMETERIZED.lock().unwrap(), (combiner, parameters.to_vec()));
    if !known.contains_key(&key) {
        let mut notes = Notes::new(combiner, false);
        notes.integers(parameters);
        let datatype = Datatype::named(name).expect("the tables name types").duplicate();
        known.insert(key.clone(), kinds::Datatype::register(notes.finish(datatype))?);
    }
    newtype.set(known[&key]);
    Ok(())
}

/// The lasting handle of a type that an `MPI_Type_create_f90_` call gave.
pub(crate) fn parameterized_handle(datatype: &Datatype) -> Option<Id> {
    use Combiner::{F90Complex, F90Integer, F90Real};
    let recipe = datatype
        .recipe()
        .filter(|recipe| matches!(recipe.combiner, F90Real | F90Complex | F90Integer))?;
    PARAMETERIZED.lock().unwrap().get(&(recipe.combiner, recipe.integers.clone())).copied()
}
