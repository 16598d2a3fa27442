//! Cohort behind MPICH's binary interface.

mod constants;
mod data;
mod status;

use std::ffi::c_int;

use cohort::api::abi::{Abi, Constants, Predefined};
use cohort::api::kinds::Kind;
use cohort::handle::Id;

/// No predefined handle has both of the top bits set.
const CREATED: usize = 0b11 << Id::BITS;

#[derive(Clone, Copy)]
pub struct Mpich;

#[inline(always)]
fn predefined<K: Kind>() -> &'static Predefined {
    const { &Predefined::of::<K>(constants::CONSTANTS) }
}

impl Abi for Mpich {
    const NAME: &str = "MPICH";
    const STANDARD_VERSION: Option<(c_int, c_int)> = None;
    const CONSTANTS: Constants = constants::CONSTANTS;
    type Handle = c_int;
    type Status = status::Status;

    #[inline(always)]
    fn decode<K: Kind>(handle: usize) -> Id {
        if handle >> Id::BITS != CREATED >> Id::BITS {
            return predefined::<K>().decode(handle);
        }
        let id = Id::from_bits((handle - CREATED) as u32);
        if id.is_predefined() { Id::INVALID } else { id }
    }

    #[inline(always)]
    fn encode<K: Kind>(id: Id) -> usize {
        if id.is_predefined() { predefined::<K>().encode(id) } else { CREATED | id.bits() as usize }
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
cohort::export_mpich_calls!(crate::Mpich);
