//! Frames over stream sockets, to the processes of other jobs on this host.
//!
//! Each lane has a listener whose address follows from the process's identity. A connection is
//! made on first use and carries frames one way, so two that cross need no tie-break.

mod endpoint;
mod stream;
pub mod watcher;

pub use endpoint::{Sockets, is_listening, listen};
