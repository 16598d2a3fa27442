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
    /// The names of the values from 0 up, if it is a choice.
    pub choices: &'static [&'static str],
    /// A value given through `MPI_T`, which beats the environment's.
    pub written: Mutex<Option<u64>>,
}

macro_rules! settings {
    ($($name:ident = $default:expr, $([$($choice:literal),*],)? $description:literal;)*) => {
        $(pub static $name: Setting = Setting {
            name: concat!("COHORT_", stringify!($name)),
            default: $default,
            description: $description,
            choices: &[$($($choice),*)?],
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
    NETWORK = 0, ["auto", "tcp", "verbs"],
        "The transport between nodes. auto takes verbs where both nodes have an active port.";
    NETWORK_TIMEOUT = 30,
        "The seconds of silence after which another host counts as lost.";
    END_DEADLOCKS = 1,
        "0 keeps mpiexec from ending a job that is in a deadlock, so that a debugger can attach.";
    CUDA_IPC_LIMIT = 4 << 30,
        "The bytes of other ranks' device memory that a rank keeps mapped. 0 turns CUDA IPC off.";
    SHARED_COLLECTIVES = 1,
        "0 runs every collective over messages instead of shared slots.";
    COLLECTIVE_ALGORITHM = 0, ["auto", "tree", "doubling", "halving", "ring", "bruck", "direct"],
        "The algorithm over messages, for the collectives that have it.";
    COLLECTIVE_RADIX = 0, ["auto", "2", "4", "8", "16"],
        "The radix of collectives' trees. Any but auto also makes boards use a tree.";
}

impl Setting {
    pub fn value(&self) -> Result<u64> {
        if let Some(value) = *self.written.lock().unwrap() {
            return Ok(value);
        }
        let text = std::env::var_os(self.name).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(self.default),
            text if self.choices.is_empty() => match text.parse() {
                Ok(value) => Ok(value),
                Err(_) => fail!(Arg, "{} is '{text}', which is not a whole number", self.name),
            },
            text => match self.choices.iter().position(|it| it.eq_ignore_ascii_case(text)) {
                Some(index) => Ok(index as u64),
                None => {
                    let choices = self.choices.join(", ");
                    fail!(Arg, "{} is '{text}', which is none of {choices}", self.name)
                }
            },
        }
    }

    /// As it is written in the environment, if it is a value that the setting can have.
    pub fn spelling(&self, value: u64) -> Option<String> {
        match self.choices {
            [] => Some(value.to_string()),
            choices => choices.get(value as usize).map(|&choice| choice.into()),
        }
    }
}
