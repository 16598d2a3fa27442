//! Processes of different jobs finding each other: ports, spawning and published names.
//!
//! Two leaders meet on a [`Line`], which serves only to make the intercommunicator. Its messages
//! then take the transports like any others.

mod line;
mod port;
mod spawn;

pub use line::Line;
pub use port::{accept, close_port, connect, open_port};
pub use spawn::{meet_parent, spawn};

use crate::error::Result;
use crate::job;
use crate::pmi::{Client, stand_in};

/// Asks the launcher that keeps this job's published names.
pub fn with_name_server<T>(ask: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
    match job::launcher() {
        Some(launcher) => ask(launcher),
        None => ask(&*stand_in::client()?),
    }
}
