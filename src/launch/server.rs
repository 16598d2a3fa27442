//! The job's ranks, and the launcher's side of PMI-1 for them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Failure;
use super::rank::Rank;
use super::world::World;
use crate::error::Result;
use crate::pmi::abort_status;
use crate::pmi::spawn::{self, MAX_ORDER, Spawn};
use crate::pmi::wire::{
    MAX_KEY, MAX_NAME, MAX_VALUE, Message, OUR_LAUNCHER, escape, unescape, unescape_bytes,
};
use crate::{ensure, error, fail};

#[derive(Default)]
pub struct Server {
    /// Those of every world.
    pub ranks: Vec<Rank>,
    pub worlds: Vec<World>,
    /// Each waits for [`Self::settle`].
    pub orders: Vec<Order>,
    universe_size: Option<usize>,
    /// The published ports, by service.
    names: HashMap<String, String>,
}

/// A rank's request to spawn a world.
pub struct Order {
    pub sender: usize,
    pub programs: Vec<Spawn>,
    pub port: String,
}

impl Server {
    pub fn new(universe_size: Option<usize>) -> Self {
        Self { universe_size, ..Self::default() }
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
            rank.exited |= rank.child.is_none();
        }
        while let Some(request) = self.ranks[index].reader.take()? {
            match request.command() {
                "abort" => return Ok(Err(aborted(&self.ranks[index], &request))),
                "barrier_in" => self.enter_barrier(self.ranks[index].place.world)?,
                "spawn_part" => {
                    let order = &mut self.ranks[index].order;
                    order.extend(unescape_bytes(&request.field::<String>("bytes")?));
                    ensure!(order.len() <= MAX_ORDER, Other, "an order to spawn is too long");
                }
                "spawn" => {
                    let programs = spawn::decode(&std::mem::take(&mut self.ranks[index].order));
                    let programs =
                        programs.ok_or_else(|| error!(Other, "an order to spawn is garbled"))?;
                    self.orders.push(Order {
                        sender: index,
                        programs,
                        port: request.field("port")?,
                    });
                }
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
        let world = &mut self.worlds[rank.place.world];
        // Programs that a wrapper runs in turn are different jobs.
        let name = |rank: &Rank| format!("{}-{}", world.name, rank.inits);
        Ok(match request.command() {
            "init" => {
                ensure!(request.field::<u32>("pmi_version")? == 1, Other, "only PMI-1 is served");
                ensure!(!rank.in_mpi, Other, "a second program started before MPI_Finalize");
                rank.in_mpi = true;
                rank.inits += 1;
                let reply = success("response_to_init").with("pmi_version", 1);
                let reply = reply.with("pmi_subversion", 1).with("launcher", OUR_LAUNCHER);
                let parent = world.parent.iter().filter(|_| rank.inits == 1);
                parent.fold(reply.with("kvsname", name(rank)), |reply, port| {
                    reply.with("parent", port)
                })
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
            "get_universe_size" => success("universe_size")
                .with("size", self.universe_size.map_or(-1, |size| size as i64)),
            "put" => {
                world.values.insert(request.field("key")?, request.field("value")?);
                success("put_result")
            }
            "get" => match world.values.get(&request.field::<String>("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => refusal("get_result", "no_such_key"),
            },
            "publish_name" => match self.names.entry(request.field("service")?) {
                Entry::Occupied(_) => refusal("publish_result", "published_already"),
                Entry::Vacant(name) => {
                    name.insert(request.field("port")?);
                    success("publish_result")
                }
            },
            "unpublish_name" => match self.names.remove(&request.field::<String>("service")?) {
                Some(_) => success("unpublish_result"),
                None => refusal("unpublish_result", "no_such_service"),
            },
            "lookup_name" => match self.names.get(&request.field::<String>("service")?) {
                Some(port) => success("lookup_result").with("port", port),
                None => refusal("lookup_result", "no_such_service"),
            },
            _ => fail!(Other, "{request} is not a request that this launcher serves"),
        })
    }

    /// Tells the sender of an order how it went.
    pub fn settle(&self, sender: usize, outcome: Result<(), Failure>) -> Result {
        let refused = |why: Failure| refusal("spawn_result", &format!("{:.1200}", why.message));
        send(&self.ranks[sender], outcome.map_or_else(refused, |()| success("spawn_result")))
    }

    fn enter_barrier(&mut self, world: usize) -> Result {
        let world = &mut self.worlds[world];
        world.in_barrier = (world.in_barrier + 1) % world.ranks.len();
        if world.in_barrier > 0 {
            return Ok(());
        }
        self.ranks[world.ranks.clone()]
            .iter()
            .try_for_each(|rank| send(rank, success("barrier_out")))
    }

    /// A rank that has left without calling `MPI_Init`, where others wait for it.
    pub fn absentee(&self) -> Option<&Rank> {
        self.worlds.iter().find_map(|world| {
            let ranks = self.ranks.get(world.ranks.clone())?;
            let awaited =
                ranks.iter().map(|rank| rank.inits).fold(world.parent.is_some().into(), usize::max);
            ranks.iter().find(|rank| rank.exited && rank.inits < awaited)
        })
    }
}

fn success(command: &str) -> Message {
    Message::new(command).with("rc", 0)
}

fn refusal(command: &str, reason: &str) -> Message {
    Message::new(command).with("rc", -1).with("msg", escape(reason))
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
        Some(reason) => {
            let world = Some(rank.place.world).filter(|&world| world > 0);
            let world =
                world.map(|world| format!("in spawned world {world}: ")).unwrap_or_default();
            Failure::new(abort_status(code), world + &unescape(reason))
        }
        None => rank.failure(abort_status(code), &format!("aborted the job with code {code}")),
    }
}
