//! Joining a job through PMI-1, the protocol that MPICH's launchers and ours speak.

mod client;
mod environment;
pub mod spawn;
pub mod stand_in;
pub mod wire;

pub use client::Client;

/// The exit status that stands for `MPI_Abort`'s code. A failure never wraps round to success.
pub fn abort_status(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 { 1 } else { code as u8 }
}
