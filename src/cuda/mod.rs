//! NVIDIA's device memory and streams, through the driver that the program has loaded.
//! It knows nothing of datatypes or ranks: callers describe their data as [`Move`]s.

mod bounce;
mod copy;
mod device;
mod driver;
mod ipc;
mod memory;
mod presence;
mod relay;
mod sharing;
mod staging;

pub use bounce::Stage;
pub use copy::Move;
pub use device::{Gpu, is_in_use};
pub use ipc::{Loan, Mapping};
pub use memory::{allocation_end, locate};
pub use presence::{is_installed, is_loaded, may_be_loaded, watch};
pub use relay::{Relay, Room, finish_streams, has_streams};
pub use sharing::Moment;
pub use staging::Pass;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result};

/// Up to this many bytes go through the host, in one copy each way and without a handshake.
pub const SMALL: usize = 4 << 10;

static FAILURE: Mutex<Option<Error>> = Mutex::new(None);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Keeps the error of a copy, deep in some protocol, for the next MPI call that returns.
pub fn defer(outcome: Result) {
    if let Err(error) = outcome {
        FAILURE.lock().unwrap().get_or_insert(error);
        HAS_FAILED.store(true, Relaxed);
    }
}

#[inline(always)]
pub fn deferred() -> Result {
    #[cold]
    fn take() -> Result {
        HAS_FAILED.store(false, Relaxed);
        FAILURE.lock().unwrap().take().map_or(Ok(()), Err)
    }
    if HAS_FAILED.load(Relaxed) { take() } else { Ok(()) }
}
