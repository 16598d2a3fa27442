//! What the ranks of one `MPI_COMM_WORLD` share.

use std::collections::HashMap;
use std::ops::Range;

use super::program::Program;
use crate::os::secret::Secret;

pub struct World {
    /// Their places among all the job's ranks.
    pub ranks: Range<usize>,
    pub programs: Vec<Program>,
    /// The port at which the processes that spawned this world wait for it.
    pub parent: Option<String>,
    /// The ranks derive the secret of their sockets from it, so nobody else may learn it.
    pub name: String,
    pub values: HashMap<String, String>,
    pub in_barrier: usize,
}

impl World {
    pub fn new(ranks: Range<usize>, programs: Vec<Program>, parent: Option<String>) -> Self {
        let secret = Secret::random().expect("the kernel has random numbers");
        // MPICH's library learns from this that all ranks share one node.
        let mapping = ("PMI_process_mapping".into(), format!("(vector,(0,1,{}))", ranks.len()));
        Self {
            name: format!("cohort-{:032x}", secret.0),
            ranks,
            programs,
            parent,
            values: HashMap::from([mapping]),
            in_barrier: 0,
        }
    }
}
