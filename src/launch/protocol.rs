//! What the job tells its crews, and what they tell it. Ranks are numbered through all worlds.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::Failure;
use super::binding::Binding;
use super::hosts::Host;
use super::program::Program;
use super::rank::Place;
use super::remote::Shell;
use crate::pmi::wire::Message;

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    Start(Plan),
    /// Kills what has started of a world that cannot start whole.
    Withdraw {
        world: usize,
    },
    Tell {
        rank: usize,
        message: Message,
    },
    /// There is room for one more [`Report::Output`].
    ReadOn {
        rank: usize,
        stream: usize,
    },
    /// For rank 0's stdin, which no bytes end. [`Report::InputTaken`] asks for more.
    Input(Vec<u8>),
    SignalRanks(i32),
    /// Signals whatever the ranks have started too.
    SignalAll(i32),
    Finish(Finish),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Finish {
    /// Once no process is left.
    WhenIdle,
    /// Leaving background processes to run.
    Now,
    Killing,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        world: usize,
        ranks: usize,
    },
    Unstarted {
        world: usize,
        failure: Failure,
    },
    Request {
        rank: usize,
        message: Message,
    },
    Garbled {
        rank: usize,
        why: String,
    },
    /// The rank's MPI program is gone. Its exit, or its wrapper's, should soon say why.
    Hangup {
        rank: usize,
    },
    /// No bytes end the stream.
    Output {
        rank: usize,
        stream: usize,
        bytes: Vec<u8>,
    },
    /// The status is as `wait` gives it.
    Exit {
        rank: usize,
        status: i32,
    },
    InputTaken,
    Failed(Failure),
    /// An agent's last report, which goes no further than its parent.
    Farewell,
}

/// How to start a world, or the part of it that lies below one agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub world: usize,
    pub programs: Vec<Program>,
    /// The first is for the agent's own host.
    pub shares: Vec<Share>,
    pub binding: Binding,
    pub customs: Customs,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub host: Host,
    pub places: Vec<Place>,
}

/// What holds for every world of a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Customs {
    pub shell: Shell,
    /// `mpiexec`'s variables, as far as other hosts need them.
    pub variables: Vec<(OsString, OsString)>,
    /// One if stdout and stderr are the same file, or else two.
    pub streams: usize,
}

impl Plan {
    pub fn part(&self, shares: Vec<Share>) -> Self {
        let (programs, binding) = (self.programs.clone(), self.binding.clone());
        Self { world: self.world, programs, shares, binding, customs: self.customs.clone() }
    }
}
