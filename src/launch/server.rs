//! The job's ranks, and the launcher's side of PMI-1 for them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::Failure;
use super::hang::Inquiry;
use super::rank::Rank;
use super::world::{Parent, World};
use crate::error::Result;
use crate::pmi::abort_status;
use crate::pmi::spawn::{MAX_ORDER, Spawn};
use crate::pmi::wire::{
    MAX_KEY, MAX_NAME, MAX_VALUE, Message, OUR_LAUNCHER, escape, unescape, unescape_bytes,
};
use crate::{ensure, error, fail};

#[derive(Default)]
pub struct Server {
    /// Those of every world.
    pub ranks: Vec<Rank>,
    pub worlds: Vec<World>,
    /// What is yet to be sent, and to which rank.
    pub replies: Vec<(usize, Message)>,
    pub inquiry: Inquiry,
    universe_size: Option<usize>,
    /// The published ports, by service.
    names: HashMap<String, String>,
}

/// A rank's request to spawn a world. It waits for [`Server::settle`].
pub struct Spawning {
    pub programs: Vec<Spawn>,
    pub parent: Parent,
}

impl Server {
    pub fn new(universe_size: Option<usize>) -> Self {
        Self { universe_size, ..Self::default() }
    }

    pub fn serve(&mut self, index: usize, request: &Message) -> Result<Option<Spawning>, Failure> {
        if request.command() == "abort" {
            return Err(aborted(&self.ranks[index], request));
        }
        self.converse(index, request).map_err(|error| self.ranks[index].garbled(error))
    }

    fn converse(&mut self, index: usize, request: &Message) -> Result<Option<Spawning>> {
        let order = &mut self.ranks[index].order;
        match request.command() {
            "barrier_in" => self.enter_barrier(index),
            "word" => self.inquiry.hear(&mut self.ranks[index], request.content()?),
            "spawn_part" => {
                let part = unescape_bytes(&request.field::<String>("bytes")?);
                ensure!(
                    order.len() + part.len() <= MAX_ORDER,
                    Other,
                    "an order to spawn is too long"
                );
                order.extend(part);
            }
            "spawn" => {
                let programs = postcard::from_bytes(&std::mem::take(order));
                let programs =
                    programs.map_err(|_| error!(Other, "an order to spawn is garbled"))?;
                let parent = Parent { rank: index, port: request.field("port")? };
                return Ok(Some(Spawning { programs, parent }));
            }
            _ => {
                let reply = self.answer(index, request)?;
                self.replies.push((index, reply));
            }
        }
        Ok(None)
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
                rank.takes_probes = false;
                let reply = success("response_to_init").with("pmi_version", 1);
                let reply = reply.with("pmi_subversion", 1).with("launcher", OUR_LAUNCHER);
                let parent = world.parent.iter().filter(|_| rank.inits == 1);
                parent.fold(reply.with("kvsname", name(rank)), |reply, parent| {
                    reply.with("parent", &parent.port)
                })
            }
            "finalize" => {
                rank.in_mpi = false;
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

    /// Tells the sender of a [`Spawning`] how it went.
    pub fn settle(&mut self, sender: usize, outcome: Result<(), Failure>) {
        let refused = |why: Failure| refusal("spawn_result", &format!("{:.1200}", why.message));
        self.replies.push((sender, outcome.map_or_else(refused, |()| success("spawn_result"))));
    }

    pub fn count_started(&mut self, world: usize, ranks: usize) {
        let world = &mut self.worlds[world];
        world.unstarted -= ranks;
        let is_whole = ranks > 0 && world.unstarted == 0;
        if let Some(&Parent { rank, .. }) = world.parent.as_ref().filter(|_| is_whole) {
            self.settle(rank, Ok(()));
        }
    }

    /// Gives up on a spawned world, and returns its ranks.
    pub fn withdraw(&mut self, world: usize, why: Failure) -> Range<usize> {
        let world = &mut self.worlds[world];
        let ranks = world.ranks.clone();
        world.is_withdrawn = true;
        if let Some(parent) = world.parent.take() {
            self.settle(parent.rank, Err(why));
        }
        for rank in &mut self.ranks[ranks.clone()] {
            (rank.exited, rank.inits) = (true, 0);
        }
        ranks
    }

    pub fn is_withdrawn(&self, rank: usize) -> bool {
        self.worlds[self.ranks[rank].place.world].is_withdrawn
    }

    fn enter_barrier(&mut self, rank: usize) {
        self.ranks[rank].in_barrier = true;
        let world = &mut self.worlds[self.ranks[rank].place.world];
        world.in_barrier = (world.in_barrier + 1) % world.ranks.len();
        if world.in_barrier == 0 {
            self.ranks[world.ranks.clone()].iter_mut().for_each(|rank| rank.in_barrier = false);
            self.replies.extend(world.ranks.clone().map(|rank| (rank, success("barrier_out"))));
        }
    }

    /// A rank that has left without calling `MPI_Init`, where others wait for it.
    pub fn absentee(&self) -> Option<&Rank> {
        self.worlds.iter().find_map(|world| {
            let ranks = &self.ranks[world.ranks.clone()];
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

fn aborted(rank: &Rank, request: &Message) -> Failure {
    let code = request.field("exitcode").unwrap_or(1);
    match request.get("reason") {
        Some(reason) => {
            let world = Some(rank.place.world).filter(|&world| world > 0);
            let world =
                world.map(|world| format!("in spawned world {world}: ")).unwrap_or_default();
            Failure::new(abort_status(code), world + &unescape(reason)).on(&rank.host)
        }
        None => rank.failure(abort_status(code), &format!("aborted the job with code {code}")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::launch::rank::Place;

    const REQUEST: &str = "(init|finalize|put|get|barrier_in|abort|spawn_part|spawn|word|\
        (un)?publish_name|lookup_name|get_appnum|.{0,4})\
        ( (pmi_version|key|value|service|port|bytes|data|exitcode|reason)=(1|(%0[0-3]|%ff|%|.){0,12})){0,6}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_requests_get_short_replies_or_name_their_sender(
            requests in prop::collection::vec((0..2usize, REQUEST), 1..30),
        ) {
            let mut server = Server::new(None);
            server.worlds.push(World::new(0..2, Vec::new(), None));
            for rank in 0..2 {
                let place = Place { index: rank, rank, size: 2, ..Place::default() };
                server.ranks.push(Rank::new(place, Default::default()));
            }
            for (rank, line) in requests {
                let request = Message::new(&line);
                if let Err(failure) = server.serve(rank, &request) {
                    let blame = format!("rank {rank} broke the PMI protocol");
                    prop_assert!(request.command() == "abort" || failure.message.starts_with(&blame));
                }
                prop_assert!(std::mem::take(&mut server.replies).len() <= 2);
            }
        }
    }
}
