//! The one table of `COHORT_*` environment variables.

use std::sync::Mutex;

use crate::error::Result;
use crate::fail;

/// How `mpiexec -memory-alloc-kinds` reaches the ranks.
pub const MEMORY_KINDS: &str = "MPIEXEC_MEMORY_ALLOC_KINDS";

pub struct Setting {
    pub name: &'static str,
    pub default: u64,
    pub description: &'static str,
    /// A value given through `MPI_T`, which beats the environment's.
    pub written: Mutex<Option<u64>>,
}

macro_rules! settings {
    ($($name:ident = $default:expr, $description:literal;)*) => {
        $(pub static $name: Setting = Setting {
            name: concat!("COHORT_", stringify!($name)),
            default: $default,
            description: $description,
            written: Mutex::new(None),
        };)*
        pub static ALL: &[&Setting] = &[$(&$name),*];
    };
}

settings! {
    VERBOSE = 0,
        "1 makes rank 0 print the version, the library's path, the ABI and the transports.";
    EAGER_LIMIT = 256 << 10,
        "The largest message, in bytes, that is sent before its receive is posted.";
    UNEXPECTED_LIMIT = 256 << 20,
        "The bytes of unmatched messages that a rank holds before it asks senders to wait.";
    NODES = 1,
        "For tests: cuts the ranks into this many blocks, which share no memory with each other.";
    NETWORK_TIMEOUT = 30,
        "The seconds of silence after which another host counts as lost.";
    SHARED_COLLECTIVES = 1,
        "0 runs every collective over messages instead of shared slots.";
}

impl Setting {
    pub fn value(&self) -> Result<u64> {
        if let Some(value) = *self.written.lock().unwrap() {
            return Ok(value);
        }
        let text = std::env::var_os(self.name).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(self.default),
            text => match text.parse() {
                Ok(value) => Ok(value),
                Err(_) => fail!(Arg, "{} is '{text}', which is not a whole number", self.name),
            },
        }
    }
}
