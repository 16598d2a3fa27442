//! `mpiexec`: starts ranks, serves PMI to them, merges their output and ends the job cleanly.
//!
//! It runs as two processes. The one that the user started is a [`guard`]. Its child runs the
//! [`job`], in one thread around one `poll`. If either is killed, the other clears up. On each
//! other host, an [`agent`] runs in the same way.

mod agent;
mod binding;
mod crew;
mod descendants;
mod guard;
mod hang;
mod hosts;
mod input;
mod job;
mod lines;
mod link;
mod options;
mod output;
mod process;
mod program;
mod protocol;
mod rank;
mod remote;
mod server;
mod signals;
mod slurm;
mod starter;
mod substitution;
mod world;

use std::io::{self, Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use hosts::Host;
use options::Request;

/// Why a job ends early, and the exit status that says so.
#[derive(Serialize, Deserialize)]
struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    fn new(status: u8, message: String) -> Self {
        Self { status, message }
    }

    fn on(mut self, host: &Host) -> Self {
        if host.is_remote() {
            self.message += &format!(", on {host}");
        }
        self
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
        Request::Run(options) => return guard::around(|guard| job::run(options, guard)),
        Request::Agent => return guard::around(agent::run),
    };
    Ok(stdout().write_all(text.as_bytes()).is_err().into())
}
