//! The ranks of one `MPI_COMM_WORLD`, and the launcher's side of PMI-1 for them.

use std::collections::HashMap;
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Failure;
use super::rank::Rank;
use crate::error::Result;
use crate::pmi::abort_status;
use crate::pmi::wire::{MAX_KEY, MAX_NAME, MAX_VALUE, Message, OUR_LAUNCHER, unescape};
use crate::{ensure, fail};

pub struct World {
    pub ranks: Vec<Rank>,
    name: String,
    universe_size: usize,
    values: HashMap<String, String>,
    in_barrier: usize,
}

impl World {
    pub fn new(size: usize, universe_size: usize) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // MPICH's library learns from this that all ranks share one node.
        let mapping = ("PMI_process_mapping".into(), format!("(vector,(0,1,{size}))"));
        Self {
            ranks: Vec::with_capacity(size),
            name: format!("cohort-{}-{:x}", std::process::id(), now.as_nanos()),
            universe_size,
            values: HashMap::from([mapping]),
            in_barrier: 0,
        }
    }

    /// Answers everything that a rank has sent so far.
    pub fn catch_up(&mut self, index: usize) -> Result<(), Failure> {
        while let Some(socket) = &self.ranks[index].socket
            && poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        {
            self.serve(index)?;
        }
        Ok(())
    }

    /// Reads once from a rank whose socket is ready, and answers it.
    pub fn serve(&mut self, index: usize) -> Result<(), Failure> {
        self.converse(index).unwrap_or_else(|error| {
            self.ranks[index].socket = None;
            Err(self.ranks[index].failure(1, &format!("broke the PMI protocol: {error}")))
        })
    }

    /// The inner error is an abort.
    fn converse(&mut self, index: usize) -> Result<Result<(), Failure>> {
        let rank = &mut self.ranks[index];
        if !rank.in_mpi {
            rank.watch_sender();
        }
        if let Some(socket) = &rank.socket
            && !rank.reader.fill(socket)?
        {
            rank.socket = None;
        }
        while let Some(request) = self.ranks[index].reader.take()? {
            match request.command() {
                "abort" => return Ok(Err(aborted(&self.ranks[index], &request))),
                "barrier_in" => self.enter_barrier()?,
                _ => {
                    let reply = self.answer(index, &request)?;
                    send(&self.ranks[index], reply)?;
                }
            }
        }
        Ok(Ok(()))
    }

    fn answer(&mut self, index: usize, request: &Message) -> Result<Message> {
        let rank = &mut self.ranks[index];
        let success = |command| Message::new(command).with("rc", 0);
        // Programs that a wrapper runs in turn are different jobs.
        let name = |rank: &Rank| format!("{}-{}", self.name, rank.inits);
        Ok(match request.command() {
            "init" => {
                ensure!(request.field::<u32>("pmi_version")? == 1, Other, "only PMI-1 is served");
                ensure!(!rank.in_mpi, Other, "a second program started before MPI_Finalize");
                rank.in_mpi = true;
                rank.inits += 1;
                let reply = success("response_to_init").with("pmi_version", 1);
                let reply = reply.with("pmi_subversion", 1).with("launcher", OUR_LAUNCHER);
                reply.with("kvsname", name(rank))
            }
            "finalize" => {
                rank.in_mpi = false;
                rank.wrapped = None;
                success("finalize_ack")
            }
            "get_maxes" => {
                let reply = success("maxes").with("kvsname_max", MAX_NAME);
                reply.with("keylen_max", MAX_KEY).with("vallen_max", MAX_VALUE)
            }
            "get_my_kvsname" => success("my_kvsname").with("kvsname", name(rank)),
            "get_appnum" => success("appnum").with("appnum", rank.place.appnum),
            "get_universe_size" => success("universe_size").with("size", self.universe_size),
            "put" => {
                self.values.insert(request.field("key")?, request.field("value")?);
                success("put_result")
            }
            "get" => match self.values.get(&request.field::<String>("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => Message::new("get_result").with("rc", -1).with("msg", "no_such_key"),
            },
            _ => fail!(Other, "{request} is not a request that this launcher serves"),
        })
    }

    fn enter_barrier(&mut self) -> Result {
        self.in_barrier = (self.in_barrier + 1) % self.ranks[0].place.size;
        if self.in_barrier > 0 {
            return Ok(());
        }
        self.ranks.iter().try_for_each(|rank| send(rank, Message::new("barrier_out").with("rc", 0)))
    }

    /// A rank that has left without calling `MPI_Init`, where others wait for it.
    pub fn absentee(&self) -> Option<&Rank> {
        let awaited = self.ranks.iter().map(|rank| rank.inits).max()?;
        self.ranks.iter().find(|rank| rank.exited && rank.inits < awaited)
    }
}

/// A rank that has died is reported by its exit, and not here.
fn send(rank: &Rank, reply: Message) -> Result {
    let outcome = rank.socket.as_ref().map(|socket| reply.send(socket));
    ensure!(outcome != Some(Err(Errno::AGAIN)), Other, "replies are left unread");
    Ok(())
}

fn aborted(rank: &Rank, request: &Message) -> Failure {
    let code = request.field("exitcode").unwrap_or(1);
    match request.get("reason") {
        Some(reason) => Failure::new(abort_status(code), unescape(reason)),
        None => rank.failure(abort_status(code), &format!("aborted the job with code {code}")),
    }
}
