//! Passing handles and statuses between languages, and what the binary interface says of itself.

use std::ffi::c_int;

use super::abi::Abi;
use super::args::{AnyStatus, Handle, HandleOut, Out};
use super::entry::Plain;
use super::kinds::{Info, Kind};
use crate::error::Result;
use crate::sync::Shared;

#[doc(alias("MPI_Comm_c2f", "MPI_Comm_toint", "MPI_Errhandler_c2f", "MPI_Errhandler_toint"))]
#[doc(alias("MPI_File_c2f", "MPI_File_toint"))]
#[doc(alias("MPI_Group_c2f", "MPI_Group_toint", "MPI_Info_c2f", "MPI_Info_toint"))]
#[doc(alias("MPI_Message_c2f", "MPI_Message_toint", "MPI_Op_c2f", "MPI_Op_toint"))]
#[doc(alias("MPI_Request_c2f", "MPI_Request_toint", "MPI_Type_c2f", "MPI_Type_toint"))]
#[doc(alias("MPI_Win_c2f", "MPI_Win_toint"))]
#[doc(alias("MPI_Session_c2f", "MPI_Session_toint"))]
pub fn handle_to_int<A: Abi, K: Kind>(handle: Handle<A, K>) -> Plain<c_int> {
    Plain(handle.to_int())
}

#[doc(alias("MPI_Comm_f2c", "MPI_Comm_fromint", "MPI_Errhandler_f2c", "MPI_Errhandler_fromint"))]
#[doc(alias("MPI_File_f2c", "MPI_File_fromint"))]
#[doc(alias("MPI_Group_f2c", "MPI_Group_fromint", "MPI_Info_f2c", "MPI_Info_fromint"))]
#[doc(alias("MPI_Message_f2c", "MPI_Message_fromint", "MPI_Op_f2c", "MPI_Op_fromint"))]
#[doc(alias("MPI_Request_f2c", "MPI_Request_fromint", "MPI_Type_f2c", "MPI_Type_fromint"))]
#[doc(alias("MPI_Win_f2c", "MPI_Win_fromint"))]
#[doc(alias("MPI_Session_f2c", "MPI_Session_fromint"))]
pub fn handle_from_int<A: Abi, K: Kind>(value: c_int) -> Plain<Handle<A, K>> {
    Plain(Handle::from_int(value))
}

#[doc(alias("MPI_Status_c2f", "MPI_Status_c2f08", "MPI_Status_f2f08"))]
#[doc(alias("MPI_Status_f2c", "MPI_Status_f082c", "MPI_Status_f082f"))]
pub fn copy_status<A: Abi>(from: AnyStatus<A>, to: AnyStatus<A>) -> Result {
    to.0.set(from.0.get());
    Ok(())
}

pub fn abi_get_version<A: Abi>(abi_major: Out<c_int>, abi_minor: Out<c_int>) -> Result {
    let (major, minor) = A::STANDARD_VERSION.unwrap_or((-1, -1));
    abi_major.set(major);
    abi_minor.set(minor);
    Ok(())
}

pub fn abi_get_info<A: Abi>(info: HandleOut<A, Info>) -> Result {
    let sizes = Info::default();
    for key in ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"] {
        sizes.set(key, size_of::<i64>().to_string());
    }
    info.create(Shared::new(sizes))
}
