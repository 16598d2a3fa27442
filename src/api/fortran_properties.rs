//! What the library takes Fortran's types to be: the defaults of gfortran and of flang.

use std::ffi::c_int;

use super::abi::Abi;
use super::args::{Array, HandleOut, Out};
use super::kinds::Info;
use crate::ensure;
use crate::error::Result;
use crate::sync::Shared;

const SIZES: [(&str, usize); 4] =
    [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];
const OPTIONAL_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 \
    integer4 integer8 integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 \
    double_complex";

pub fn abi_get_fortran_info<A: Abi>(info: HandleOut<A, Info>) -> Result {
    let properties = Info::default();
    for (name, size) in SIZES {
        properties.set(format!("mpi_{name}_size"), size.to_string());
    }
    for name in OPTIONAL_TYPES.split(' ') {
        properties.set(format!("mpi_{name}_supported"), "true");
    }
    info.create(Shared::new(properties))
}

pub fn abi_set_fortran_info(info: &Shared<Info>) -> Result {
    for (name, size) in SIZES {
        let key = format!("mpi_{name}_size");
        let agrees = info.hint(&key).is_none_or(|value| value == size.to_string());
        ensure!(agrees, Abi, "{key} is {size} in this library, and cannot be changed");
    }
    Ok(())
}

/// The bytes of `.true.` and of `.false.`.
fn booleans(logical_size: usize) -> Result<[Vec<u8>; 2]> {
    let known = logical_size.is_power_of_two() && logical_size <= size_of::<u128>();
    ensure!(known, Arg, "logical_size is {logical_size}, not 1, 2, 4, 8 or 16");
    Ok([1, 0].map(|value| {
        let mut bytes = vec![0; logical_size];
        bytes[if cfg!(target_endian = "little") { 0 } else { logical_size - 1 }] = value;
        bytes
    }))
}

pub fn abi_get_fortran_booleans(
    logical_size: usize,
    mut logical_true: Array<u8>,
    mut logical_false: Array<u8>,
    is_set: Out<c_int>,
) -> Result {
    let [truth, falsehood] = booleans(logical_size)?;
    logical_true.write(logical_size)?.copy_from_slice(&truth);
    logical_false.write(logical_size)?.copy_from_slice(&falsehood);
    is_set.set(true);
    Ok(())
}

pub fn abi_set_fortran_booleans(
    logical_size: usize,
    logical_true: Array<u8>,
    logical_false: Array<u8>,
) -> Result {
    let ours = booleans(logical_size)?;
    let agrees = ours == [logical_true.read(logical_size)?, logical_false.read(logical_size)?];
    ensure!(agrees, Abi, ".true. is 1 and .false. is 0 in this library, which cannot be changed");
    Ok(())
}
