//! What the ranks of one `MPI_COMM_WORLD` share.

use std::collections::HashMap;
use std::ops::Range;

use super::program::Program;
use crate::os::secret::Secret;

pub struct World {
    /// Their places among all the job's ranks.
    pub ranks: Range<usize>,
    pub programs: Vec<Program>,
    pub parent: Option<Parent>,
    /// How many have yet to start.
    pub unstarted: usize,
    /// It could not start whole, so the rest of the job goes on without it.
    pub is_withdrawn: bool,
    /// The ranks derive the secret of their sockets from it, so nobody else may learn it.
    pub name: String,
    pub values: HashMap<String, String>,
    pub in_barrier: usize,
}

/// The rank that spawned a world, and the port at which it waits for it.
pub struct Parent {
    pub rank: usize,
    pub port: String,
}

impl World {
    pub fn new(ranks: Range<usize>, programs: Vec<Program>, parent: Option<Parent>) -> Self {
        let secret = Secret::random().expect("the kernel has random numbers");
        Self {
            name: format!("cohort-{:032x}", secret.0),
            unstarted: ranks.len(),
            is_withdrawn: false,
            ranks,
            programs,
            parent,
            values: HashMap::new(),
            in_barrier: 0,
        }
    }
}
