//! Who is who. The processes of our job are numbered by rank, and others as we hear of them.

use std::fmt;
use std::sync::{Mutex, OnceLock};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Process;

/// What every process calls a process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// Random, for each `MPI_COMM_WORLD`.
    pub job: u64,
    pub rank: u32,
}

struct Home {
    me: Identity,
    processes: Process,
    /// By rank; empty if there is only one.
    nodes: Vec<u32>,
}

static HOME: OnceLock<Home> = OnceLock::new();
static FOREIGNERS: Mutex<IndexSet<Identity, FxBuildHasher>> =
    Mutex::new(IndexSet::with_hasher(FxBuildHasher));

pub fn start(me: Identity, processes: usize, nodes: Vec<u32>) {
    HOME.get_or_init(|| Home { me, processes: processes as Process, nodes });
}

fn home() -> &'static Home {
    HOME.get().expect("MPI has been started")
}

/// Whether `process` belongs to another job.
pub fn is_foreign(process: Process) -> bool {
    process >= home().processes
}

/// Whether we have heard of any process of another job.
pub fn any_foreign() -> bool {
    !FOREIGNERS.lock().unwrap().is_empty()
}

pub fn job_size() -> usize {
    home().processes as usize
}

pub fn job_spans_nodes() -> bool {
    !home().nodes.is_empty()
}

/// Our job's nodes count from 0, in the order of their first ranks. Other jobs share none of them.
pub fn node_of(process: Process) -> Option<u32> {
    (!is_foreign(process)).then(|| home().nodes.get(process as usize).copied().unwrap_or(0))
}

impl Identity {
    pub fn own() -> Self {
        home().me
    }

    pub fn of(process: Process) -> Self {
        match process.checked_sub(home().processes) {
            None => Self { rank: process, ..Self::own() },
            Some(index) => FOREIGNERS.lock().unwrap()[index as usize],
        }
    }

    pub fn process(self) -> Process {
        if self.job == Self::own().job && !is_foreign(self.rank) {
            return self.rank;
        }
        home().processes + FOREIGNERS.lock().unwrap().insert_full(self).0 as Process
    }

    pub fn to_words(self) -> [u64; 2] {
        [self.job, self.rank.into()]
    }

    pub fn from_words(&[job, rank]: &[u64; 2]) -> Self {
        Self { job, rank: rank as u32 }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {} of job {:016x}", self.rank, self.job)
    }
}
