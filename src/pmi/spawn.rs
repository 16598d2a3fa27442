//! Our extension for starting processes. PMI-1's own cannot carry a newline or a long argument.
//!
//! The order travels in `spawn_part` messages, which get no reply, and `spawn` ends it.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// The most bytes in one order, as in one command line of Linux's by default.
pub const MAX_ORDER: usize = 2 << 20;

/// One program of a new `MPI_COMM_WORLD`.
#[derive(Serialize, Deserialize)]
pub struct Spawn {
    pub ranks: usize,
    pub directory: OsString,
    /// Directories to look in before `PATH`. This and `host` may be empty.
    pub search: OsString,
    pub host: OsString,
    /// The program's name and its arguments.
    pub command: Vec<OsString>,
}
