//! Cohort behind MPICH's binary interface.

mod constants;
mod data;
mod languages;
mod status;

use std::ffi::c_int;

use cohort::api::abi::{Abi, Constants, Numbered};
use cohort::api::kinds::Kind;
use cohort::handle::Id;

/// No predefined handle has both of the top bits set.
type Handles = Numbered<Mpich, { 0b11 << Id::BITS }>;

#[derive(Clone, Copy)]
pub struct Mpich;

impl Abi for Mpich {
    const NAME: &str = "MPICH";
    const STANDARD_VERSION: Option<(c_int, c_int)> = None;
    const CONSTANTS: Constants = constants::CONSTANTS;
    type Handle = c_int;
    type Status = status::Status;

    #[inline(always)]
    fn decode<K: Kind>(handle: usize) -> Id {
        Handles::decode::<K>(handle)
    }

    #[inline(always)]
    fn encode<K: Kind>(id: Id) -> usize {
        Handles::encode::<K>(id)
    }

    fn unweighted() -> *const c_int {
        data::MPI_UNWEIGHTED
    }

    fn weights_empty() -> *const c_int {
        data::MPI_WEIGHTS_EMPTY
    }

    fn all_pvar_handles() -> usize {
        std::ptr::from_ref(data::MPI_T_PVAR_ALL_HANDLES).addr()
    }

    fn ignored_fortran_statuses() -> [usize; 4] {
        data::ignored_fortran_statuses()
    }
}

cohort::export_calls!(crate::Mpich);
cohort::export_recent_calls!(crate::Mpich);
cohort::export_native_calls!(crate::Mpich);
cohort::export_mpich_calls!(crate::Mpich);
