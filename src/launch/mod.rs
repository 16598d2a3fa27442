//! `mpiexec`: starts ranks, serves PMI to them, merges their output and ends the job cleanly.
//!
//! It runs as two processes. The one that the user started is a [`guard`]. Its child runs the
//! [`job`], in one thread around one `poll`. If either is killed, the other clears up.

mod binding;
mod descendants;
mod guard;
mod job;
mod lines;
mod options;
mod output;
mod program;
mod rank;
mod server;
mod signals;
mod starter;
mod substitution;
mod world;

use std::io::{self, Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::error::Error;
use options::Request;

/// Why a job ends early, and the exit status that says so.
struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    fn new(status: u8, message: String) -> Self {
        Self { status, message }
    }

    fn report(&self) -> String {
        format!("mpiexec: {}\n", self.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(1, error.to_string())
    }
}

/// The installation whose `bin` holds this program, wherever it has been moved.
pub fn prefix() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).unwrap_or(Path::new("/")).into())
}

pub fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(|failure| {
        let _ = stderr().write_all(failure.report().as_bytes());
        failure.status
    }))
}

fn run() -> Result<u8, Failure> {
    let request = options::parse(std::env::args_os().skip(1))
        .map_err(|error| Failure::new(2, format!("{error}; see mpiexec -h")))?;
    let text = match request {
        Request::Help => include_str!("usage.txt").into(),
        Request::Version => format!("mpiexec (Cohort) {}\n", crate::VERSION),
        Request::Run(options) => return guard::around(|guard| job::run(&options, guard)),
    };
    Ok(stdout().write_all(text.as_bytes()).is_err().into())
}
