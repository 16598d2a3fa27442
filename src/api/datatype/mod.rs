//! Datatypes: their lifetime, names, sizes and addresses.

pub mod array;
pub mod construct;
pub mod decode;
pub mod matching;
pub mod pack;
pub mod scaling;
pub mod status;

use std::ffi::{CStr, c_int};

use super::abi::Abi;
use super::args::{Address, Array, Count, CountOut, HandleOut, Out, TextOut, TypeArg};
use super::entry::Plain;
use super::kinds::{Datatype, Kind};
use crate::constant;
use crate::datatype::Bounds;
use crate::error::Result;
use crate::handle::Id;
use crate::sync::Shared;

/// `MPIX_Iov`: a displacement and a length.
type Iov = [i64; 2];

pub fn type_commit<A: Abi>(datatype: HandleOut<A, Datatype>) -> Result {
    datatype.current().get()?.datatype.commit();
    Ok(())
}

pub fn type_free<A: Abi>(datatype: HandleOut<A, Datatype>) -> Result {
    if matching::parameterized_handle(&datatype.freeable()?.datatype).is_some() {
        // Such a type counts as predefined, but MPICH lets programs pretend to free it.
        datatype.set(Id::NULL);
        return Ok(());
    }
    datatype.free_with_attributes()
}

pub fn type_set_name(datatype: &Shared<Datatype>, type_name: &CStr) -> Result {
    *datatype.name.lock() = Some(type_name.to_bytes().into());
    Ok(())
}

pub fn type_get_name<A: Abi>(
    datatype: TypeArg<A>,
    mut type_name: TextOut,
    resultlen: Out<c_int>,
) -> Result {
    let id = datatype.value.id();
    let (given, default) = match id {
        Id::NULL => (None, Datatype::NULL),
        _ => (
            datatype.get()?.name.lock().clone(),
            if id.is_predefined() { Datatype::PREDEFINED[id.index() - 1] } else { "" },
        ),
    };
    let name = given.as_deref().unwrap_or(default.as_bytes());
    resultlen.set(type_name.set(name, constant!(A, MPI_MAX_OBJECT_NAME as usize))? as c_int);
    Ok(())
}

pub fn type_size(datatype: &Shared<Datatype>, size: CountOut) -> Result {
    size.set_or_undefined(Some(datatype.datatype.size() as i64));
    Ok(())
}

pub fn type_get_extent(datatype: &Shared<Datatype>, lb: Out<i64>, extent: Out<i64>) -> Result {
    report(datatype.datatype.bounds(), lb, extent)
}

pub fn type_get_true_extent(datatype: &Shared<Datatype>, lb: Out<i64>, extent: Out<i64>) -> Result {
    report(datatype.datatype.true_bounds(), lb, extent)
}

fn report(bounds: Bounds, lb: Out<i64>, extent: Out<i64>) -> Result {
    lb.set(bounds.lower as i64);
    extent.set(bounds.extent() as i64);
    Ok(())
}

pub fn type_extent(datatype: &Shared<Datatype>, extent: Out<i64>) -> Result {
    extent.set(datatype.datatype.extent() as i64);
    Ok(())
}

pub fn type_lb(datatype: &Shared<Datatype>, displacement: Out<i64>) -> Result {
    displacement.set(datatype.datatype.bounds().lower as i64);
    Ok(())
}

pub fn type_ub(datatype: &Shared<Datatype>, displacement: Out<i64>) -> Result {
    displacement.set(datatype.datatype.bounds().upper as i64);
    Ok(())
}

#[doc(alias = "MPI_Address")]
pub fn get_address(location: Address, address: Out<i64>) -> Result {
    address.set(location.first().expose_provenance() as i64);
    Ok(())
}

pub fn aint_add(base: i64, disp: i64) -> Plain<i64> {
    Plain(base.wrapping_add(disp))
}

pub fn aint_diff(addr1: i64, addr2: i64) -> Plain<i64> {
    Plain(addr1.wrapping_sub(addr2))
}

/// Counts the whole runs within `max_iov_bytes`, or all of them if that is negative.
pub fn mpix_type_iov_len(
    datatype: &Shared<Datatype>,
    max_iov_bytes: i64,
    iov_len: Out<i64>,
    actual_iov_bytes: Option<Out<i64>>,
) -> Result {
    let (datatype, mut runs, mut bytes) = (&datatype.datatype, 0, 0);
    for run in datatype.runs(0, datatype.size()) {
        if bytes + run.len > max_iov_bytes as usize {
            break;
        }
        (runs, bytes) = (runs + 1, bytes + run.len);
    }
    iov_len.set(runs);
    actual_iov_bytes.inspect(|actual| actual.set(bytes as i64));
    Ok(())
}

pub fn mpix_type_iov(
    datatype: &Shared<Datatype>,
    iov_offset: Count,
    mut iov: Array<Iov>,
    max_iov_len: Count,
    actual_iov_len: Out<i64>,
) -> Result {
    let datatype = &datatype.datatype;
    let runs = datatype.runs(0, datatype.size()).skip(iov_offset.get()?);
    let places = iov.write(max_iov_len.get()?.min(datatype.size()))?;
    actual_iov_len.set(
        places
            .iter_mut()
            .zip(runs)
            .map(|(place, run)| *place = [run.offset as i64, run.len as i64])
            .count() as i64,
    );
    Ok(())
}
