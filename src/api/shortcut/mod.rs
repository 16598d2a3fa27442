//! The commonest calls, for their commonest arguments: a dense predefined datatype in host memory,
//! on a communicator of like machines.
//!
//! A shortcut gives `None` for anything else, an error or a long wait included, and the call's body
//! then starts afresh. Having no errors to describe and no layouts to hold, it takes fewer
//! instructions. Only a call's `MPI_` name tries it.

pub mod collective;
pub mod transfer;

use std::ffi::{c_int, c_void};

use super::abi::Abi;
use super::args::Handle;
use super::kinds::{self, Comm, Object};
use super::startup;
use crate::datatype::{Buffer, Datatype, Representation};
use crate::{constant, cuda};

macro_rules! shortcuts {
    ($d:tt $($name:ident $module:ident::$shortcut:ident)*) => {
        /// Returns from the call if it has a shortcut that succeeds.
        #[macro_export]
        macro_rules! try_shortcut {
            $(($name $d arguments:tt) => {
                if $d crate::api::entry::attempt::<A>(
                    stringify!($name),
                    // SAFETY: the caller follows the standard.
                    #[inline(always)]
                    || unsafe { $d crate::api::shortcut::$module::$shortcut::<A> $d arguments },
                ) {
                    return 0;
                }
            };)*
            ($d other:ident $d arguments:tt) => {};
        }
    };
}

shortcuts! {$
    MPI_Send transfer::send
    MPI_Isend transfer::isend
    MPI_Recv transfer::recv
    MPI_Irecv transfer::irecv
    MPI_Pready transfer::pready
    MPI_Barrier collective::barrier
    MPI_Bcast collective::bcast
    MPI_Gather collective::gather
    MPI_Gatherv collective::gatherv
    MPI_Scatter collective::scatter
    MPI_Scatterv collective::scatterv
    MPI_Allgather collective::allgather
    MPI_Alltoall collective::alltoall
    MPI_Reduce collective::reduce
    MPI_Allreduce collective::allreduce
    MPI_Reduce_scatter collective::reduce_scatter
    MPI_Reduce_scatter_block collective::reduce_scatter_block
    MPI_Scan collective::scan
}

#[inline(always)]
fn communicator<'call, A: Abi>(handle: Handle<A, Comm>) -> Option<&'call Comm> {
    (startup::is_running() && !cuda::may_be_loaded()).then_some(())?;
    let comm = Comm::table().get(handle.id())?;
    (comm.representation() == Representation::NATIVE).then_some(comm)
}

#[inline(always)]
fn dense<'call, A: Abi>(handle: Handle<A, kinds::Datatype>) -> Option<&'call Datatype> {
    let id = Some(handle.id()).filter(|id| id.is_predefined())?;
    Some(&*kinds::Datatype::table().get(id)?.datatype).filter(|datatype| datatype.is_dense())
}

#[inline(always)]
fn peer(rank: c_int, comm: &Comm) -> Option<usize> {
    Some(rank as usize).filter(|&rank| rank < comm.peer_count())
}

/// # Safety
/// These are arguments of an MPI call that has not returned yet.
#[inline(always)]
unsafe fn buffer<A: Abi>(start: *mut c_void, count: c_int, datatype: &Datatype) -> Option<Buffer> {
    let len = usize::try_from(count).ok()? * datatype.size();
    let is_special =
        start.addr() as isize <= 0 || start.addr() == constant!(A, MPI_IN_PLACE as usize);
    // SAFETY: the program leaves the memory alone until the operation completes.
    (!is_special || count == 0).then(|| unsafe { Buffer::bytes(start.cast(), len) })
}
