//! A rank as the job sees it: its place, how far it has come, and what its exit means.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::hosts::Host;
use super::{Failure, signals};

const RANK_VARIABLES: [&str; 2] = ["PMI_RANK", "OMPI_COMM_WORLD_RANK"];
const SIZE_VARIABLES: [&str; 2] = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE"];
/// Applications choose a GPU by these before `MPI_Init`.
const LOCAL_RANK_VARIABLES: [&str; 4] = [
    "MPI_LOCALRANKID",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_NODE_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
];
const LOCAL_SIZE_VARIABLES: [&str; 3] =
    ["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"];

/// A rank's place in the job, in its `MPI_COMM_WORLD`, and among that world's ranks on its host.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    pub index: usize,
    /// Spawned worlds count from 1.
    pub world: usize,
    pub rank: usize,
    pub size: usize,
    pub appnum: usize,
    pub local_rank: usize,
    pub local_size: usize,
}

impl Place {
    /// What `-prepend-rank` puts before each line.
    pub fn label(&self) -> String {
        match *self {
            Self { world: 0, rank, .. } => format!("[{rank}] "),
            Self { world, rank, .. } => format!("[{world},{rank}] "),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        (RANK_VARIABLES.map(|name| (name, self.rank)).into_iter())
            .chain(SIZE_VARIABLES.map(|name| (name, self.size)))
            .chain(LOCAL_RANK_VARIABLES.map(|name| (name, self.local_rank)))
            .chain(LOCAL_SIZE_VARIABLES.map(|name| (name, self.local_size)))
            .map(|(name, number)| (name, number.to_string()))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self { world: 0, rank, .. } => write!(f, "rank {rank}"),
            Self { world, rank, .. } => write!(f, "rank {rank} of spawned world {world}"),
        }
    }
}

pub struct Rank {
    pub place: Place,
    pub host: Host,
    pub exited: bool,
    /// The parts so far of an order to spawn.
    pub order: Vec<u8>,
    /// Between `MPI_Init` and `MPI_Finalize`.
    pub in_mpi: bool,
    pub in_barrier: bool,
    pub takes_probes: bool,
    /// A wrapper script may run several MPI programs in turn.
    pub inits: usize,
}

impl Rank {
    pub fn new(place: Place, host: Host) -> Self {
        Self {
            place,
            host,
            exited: false,
            order: Vec::new(),
            in_mpi: false,
            in_barrier: false,
            takes_probes: false,
            inits: 0,
        }
    }

    pub fn failure(&self, status: u8, what: &str) -> Failure {
        Failure::new(status, format!("{} {what}", self.place)).on(&self.host)
    }

    pub fn garbled(&self, why: impl fmt::Display) -> Failure {
        self.failure(1, &format!("broke the PMI protocol: {why}"))
    }

    /// The rank's exit status, unless its exit must end the job.
    pub fn judge(&self, status: ExitStatus) -> Result<u8, Failure> {
        if let Some(signal) = status.signal() {
            let what = format!("was killed by {}", signals::describe(signal));
            return Err(self.failure(signals::status(signal), &what));
        }
        let code = status.code().unwrap_or(1) as u8;
        let what = format!("exited with status {code}");
        if self.in_mpi {
            Err(self.failure(code.max(1), &format!("{what} without calling MPI_Finalize")))
        } else if code != 0 && self.inits == 0 {
            Err(self.failure(code, &what))
        } else {
            Ok(code)
        }
    }
}
