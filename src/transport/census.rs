//! Each process's representation. It costs nothing while all are like ours.

use std::sync::RwLock;

use super::Process;
use crate::datatype::Representation;

/// By process, up to the last that is unlike us.
static CENSUS: RwLock<Vec<Representation>> = RwLock::new(Vec::new());

/// This must come before the process is in any group.
pub fn note_representation(process: Process, representation: Representation) {
    if representation != Representation::NATIVE {
        let mut census = CENSUS.write().unwrap();
        let len = census.len().max(process as usize + 1);
        census.resize(len, Representation::NATIVE);
        census[process as usize] = representation;
    }
}

pub fn representation(process: Process) -> Representation {
    CENSUS.read().unwrap().get(process as usize).copied().unwrap_or(Representation::NATIVE)
}

pub fn are_like_us(mut processes: impl Iterator<Item = Process>) -> bool {
    let census = CENSUS.read().unwrap();
    let is_like_us =
        |process| census.get(process as usize).is_none_or(|&its| its == Representation::NATIVE);
    census.is_empty() || processes.all(is_like_us)
}
