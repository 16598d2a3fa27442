//! Joining a job through PMI-1, which MPICH's launchers, Slurm's and ours speak, or through PMIx.

mod client;
mod environment;
pub mod hang;
mod pmi1;
mod pmix;
pub mod spawn;
pub mod stand_in;
pub mod wire;

pub use client::Client;
pub use pmi1::Pmi1;

/// The exit status that stands for `MPI_Abort`'s code. A failure never wraps round to success.
pub fn abort_status(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 { 1 } else { code as u8 }
}
