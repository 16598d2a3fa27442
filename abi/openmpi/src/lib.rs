//! Cohort behind the binary interface of Open MPI 4.1 and 5.0.

mod constants;
mod data;
mod handles;
mod objects;

use std::ffi::c_int;
use std::ptr::without_provenance;

use cohort::api::abi::{Abi, Constants, Numbered, PlainStatus};
use cohort::api::kinds::Kind;
use cohort::constant;
use cohort::handle::Id;

/// Handles as Fortran holds them, and attribute keys.
type Numbers = Numbered<OpenMpi, { 1 << Id::BITS }>;

#[derive(Clone, Copy)]
pub struct OpenMpi;

const fn is_pointer<K: Kind>() -> bool {
    size_of::<K::Raw<OpenMpi>>() == size_of::<usize>()
}

impl Abi for OpenMpi {
    const NAME: &str = "Open MPI";
    const STANDARD_VERSION: Option<(c_int, c_int)> = None;
    const CONSTANTS: Constants = constants::CONSTANTS;
    type Handle = usize;
    type Status = PlainStatus<[c_int; 0]>;

    #[inline(always)]
    fn decode<K: Kind>(handle: usize) -> Id {
        if is_pointer::<K>() { handles::decode::<K>(handle) } else { Numbers::decode::<K>(handle) }
    }

    #[inline(always)]
    fn encode<K: Kind>(id: Id) -> usize {
        if is_pointer::<K>() { handles::encode::<K>(id) } else { Numbers::encode::<K>(id) }
    }

    #[inline(always)]
    fn to_int<K: Kind>(handle: usize) -> c_int {
        Numbers::encode::<K>(Self::decode::<K>(handle)) as c_int
    }

    #[inline(always)]
    fn from_int<K: Kind>(number: c_int) -> usize {
        Self::encode::<K>(Numbers::decode::<K>(number as u32 as usize))
    }

    fn unweighted() -> *const c_int {
        without_provenance(constant!(OpenMpi, MPI_UNWEIGHTED as usize))
    }

    fn weights_empty() -> *const c_int {
        without_provenance(constant!(OpenMpi, MPI_WEIGHTS_EMPTY as usize))
    }

    fn all_pvar_handles() -> usize {
        constant!(OpenMpi, MPI_T_PVAR_ALL_HANDLES as usize)
    }

    fn ignored_fortran_statuses() -> [usize; 4] {
        data::ignored_fortran_statuses()
    }
}

cohort::export_calls!(crate::OpenMpi);
cohort::export_native_calls!(crate::OpenMpi);
cohort::export_openmpi_calls!(crate::OpenMpi);
cohort::export_fortran_calls!(OpenMpi);
