//! Cohort behind the binary interface of MPI 5.0.

mod constants;

use std::ffi::c_int;
use std::ptr::without_provenance;

use cohort::api::abi::{Abi, Constants, Numbered, PlainStatus};
use cohort::api::kinds::Kind;
use cohort::constant;
use cohort::handle::Id;

/// Created handles lie far above the predefined ones, and are positive as an `int`.
type Handles = Numbered<Standard, { 1 << Id::BITS }>;

#[derive(Clone, Copy)]
pub struct Standard;

impl Abi for Standard {
    const NAME: &str = "standard";
    const STANDARD_VERSION: Option<(c_int, c_int)> =
        Some((constant!(Standard, MPI_ABI_VERSION), constant!(Standard, MPI_ABI_SUBVERSION)));
    const CONSTANTS: Constants = constants::CONSTANTS;
    type Handle = usize;
    type Status = PlainStatus<[c_int; 2]>;

    #[inline(always)]
    fn decode<K: Kind>(handle: usize) -> Id {
        Handles::decode::<K>(handle)
    }

    #[inline(always)]
    fn encode<K: Kind>(id: Id) -> usize {
        Handles::encode::<K>(id)
    }

    fn unweighted() -> *const c_int {
        without_provenance(constant!(Standard, MPI_UNWEIGHTED as usize))
    }

    fn weights_empty() -> *const c_int {
        without_provenance(constant!(Standard, MPI_WEIGHTS_EMPTY as usize))
    }

    fn all_pvar_handles() -> usize {
        constant!(Standard, MPI_T_PVAR_ALL_HANDLES as usize)
    }

    fn ignored_fortran_statuses() -> [usize; 4] {
        [constant!(Standard, MPI_STATUS_IGNORE as usize); _]
    }
}

cohort::export_calls!(crate::Standard);
cohort::export_recent_calls!(crate::Standard);
