//! Every MPI call: check the arguments, call the engine, and return any error.
//!
//! A call is a `pub fn` named after it in lower case, without `MPI_`, with the standard's
//! parameters in order. Their types, from [`args`], say how each is decoded and checked. The same
//! body serves every ABI, the `PMPI_` name, and the `_c` and `_x` forms unless they have their own.
//!
//! - A last parameter `form`, of a type in [`form`], makes it serve the nonblocking and persistent calls too.
//! - `#[doc(alias = "MPI_Other")]` makes it serve another call with the same parameters.
//! - `MPIX_Name` is `mpix_name`; signatures that the standard lacks are in `tools/generate`.
//!
//! The commonest calls try a [`shortcut`] first.
//!
//! `make generate` finds the bodies and writes [`table`] and the C prototypes.

pub mod abi;
pub mod args;
pub mod codes;
pub mod entry;
pub mod form;
mod hang;
pub mod kinds;
#[rustfmt::skip]
mod table;

pub mod attribute;
pub mod collective;
pub mod communicator;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod errors;
pub mod extensions;
pub mod file;
pub mod fortran_properties;
pub mod group;
pub mod info;
pub mod interop;
pub mod memory;
pub mod operation;
pub mod p2p;
pub mod session;
pub mod shortcut;
pub mod startup;
pub mod tool;
pub mod topology;
pub mod window;
