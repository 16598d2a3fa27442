//! Other MPIs' extensions that belong to no chapter of the standard.

pub mod asynchronous;
pub mod enqueue;
pub mod fortran;
pub mod languages;
pub mod stream;

use std::ffi::c_int;

use super::abi::Abi;
use super::args::{Handle, Out};
use super::entry::Plain;
use super::kinds::{Comm, Request};
use crate::error::Result;
use crate::sync::Shared;
use crate::{constant, cuda, ensure, fail};

/// Programs that bind their symbols at load need these to exist, even if they never call them.
#[doc(alias("MPIX_Threadcomm_init", "MPIX_Threadcomm_free"))]
#[doc(alias("MPIX_Threadcomm_start", "MPIX_Threadcomm_finish"))]
#[doc(alias("MPIX_Comm_revoke", "MPIX_Comm_shrink", "MPIX_Comm_agree", "MPIX_Comm_get_failed"))]
#[doc(alias("MPIX_Comm_failure_ack", "MPIX_Comm_failure_get_acked"))]
#[doc(alias("MPIX_Comm_ack_failed", "MPIX_Comm_iagree", "MPI_Session_set_info"))]
pub fn unsupported() -> Result {
    fail!(UnsupportedOperation, "Cohort does not have this extension")
}

#[doc(alias = "MPIX_Comm_is_revoked")]
pub fn mpix_comm_test_threadcomm(_comm: &Shared<Comm>, flag: Out<c_int>) -> Result {
    flag.set(false);
    Ok(())
}

pub fn mpix_query_cuda_support() -> Plain<c_int> {
    Plain(cuda::is_installed().into())
}

#[doc(alias("MPIX_Query_hip_support", "MPIX_Query_ze_support"))]
#[doc(alias = "MPIX_Query_rocm_support")]
pub fn takes_other_gpus() -> Plain<c_int> {
    Plain(false.into())
}

pub fn mpix_gpu_query_support<A: Abi>(gpu_type: c_int, is_supported: Out<c_int>) -> Result {
    let known = constant!(A, MPIX_GPU_SUPPORT_CUDA)..=constant!(A, MPIX_GPU_SUPPORT_HIP);
    ensure!(known.contains(&gpu_type), Arg, "gpu_type is {gpu_type}, which is no kind of GPU");
    is_supported.set(gpu_type == constant!(A, MPIX_GPU_SUPPORT_CUDA) && cuda::is_installed());
    Ok(())
}

/// Makes no progress, so a poll function may call it.
pub fn mpix_request_is_complete<A: Abi>(request: Handle<A, Request>) -> Plain<c_int> {
    Plain((!Request(request.id()).is_pending()).into())
}
