//! Our extension for starting processes. PMI-1's own cannot carry a newline or a long argument.
//!
//! The order travels in `spawn_part` messages, which get no reply, and `spawn` ends it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The most bytes in one order, as in one command line of Linux's by default.
pub const MAX_ORDER: usize = 2 << 20;

/// One program of a new `MPI_COMM_WORLD`.
pub struct Spawn {
    pub ranks: usize,
    pub directory: PathBuf,
    /// Directories to look in before `PATH`. This and `host` may be empty.
    pub search: OsString,
    pub host: OsString,
    /// The program's name and its arguments.
    pub command: Vec<OsString>,
}

/// Every field ends with a zero byte, which none of C's strings holds.
pub fn encode(programs: &[Spawn]) -> Vec<u8> {
    let mut order = Vec::new();
    for Spawn { ranks, directory, search, host, command } in programs {
        let [ranks, words] = [*ranks, command.len()].map(|count| OsString::from(count.to_string()));
        let fields = [&*ranks, directory.as_os_str(), search, host, &words];
        for field in fields.into_iter().chain(command.iter().map(OsString::as_os_str)) {
            order.extend(field.as_bytes().iter().chain(&[0]));
        }
    }
    order
}

pub fn decode(order: &[u8]) -> Option<Vec<Spawn>> {
    let mut fields = order.strip_suffix(&[0])?.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let count = |field: &OsStr| field.to_str()?.parse().ok().filter(|&count: &usize| count > 0);
    let mut programs = Vec::new();
    while let Some(ranks) = fields.next() {
        programs.push(Spawn {
            ranks: count(ranks)?,
            directory: fields.next()?.into(),
            search: fields.next()?.into(),
            host: fields.next()?.into(),
            command: (0..count(fields.next()?)?)
                .map(|_| fields.next().map(Into::into))
                .collect::<Option<_>>()?,
        });
    }
    Some(programs)
}
