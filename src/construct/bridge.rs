//! Joining two groups in an intercommunicator, through their leaders.

use std::io;
use std::iter::once;

use super::{Introduction, collectively, group_of};
use crate::comm::Comm;
use crate::datatype::Representation;
use crate::ensure;
use crate::error::{Class, Doing, Error, Result};
use crate::group::Group;
use crate::p2p::Context;
use crate::sync::Shared;
use crate::transport::socket::{self, Contact};
use crate::transport::{Identity, Process, is_foreign, note_representation, representation};

/// How one leader talks to the other.
pub trait Way {
    fn trade(&self, words: &[u64]) -> Result<Vec<u64>>;
}

impl Way for (Introduction, Process) {
    fn trade(&self, words: &[u64]) -> Result<Vec<u64>> {
        self.0.trade(self.1, words)
    }
}

/// What a leader's arguments say of the other leader.
pub struct Counterpart {
    pub process: Result<Process>,
    pub introduction: Result<Introduction>,
    /// Who it might be, if they name nobody.
    pub candidates: Shared<Group>,
}

/// As [`bridge`], through an introduction. The other group hears of our bad arguments too.
pub fn meet(
    local: &Comm,
    leader: Result<usize>,
    other: impl FnOnce() -> Counterpart,
) -> Result<Comm> {
    let outcome = match leader {
        Ok(leader) => bridge(local, leader, (local.rank() == leader).then(|| other().way(local))),
        Err(error) => {
            // Any of us may be the one that the other leader waits for.
            other().process.into_iter().for_each(|process| Introduction::refuse(process, &error));
            Err(error)
        }
    };
    outcome.inspect_err(|_| Introduction::count_failure())
}

impl Counterpart {
    fn way(self, local: &Comm) -> Result<(Introduction, Process)> {
        let process = self.process.inspect_err(|error| {
            let outsiders = self.candidates.difference(local.group());
            outsiders.for_each(|process| Introduction::refuse(process, error));
        })?;
        Ok((self.introduction.inspect_err(|error| Introduction::refuse(process, error))?, process))
    }
}

/// Joins `local`'s group to another. The rank `leader` passes the way to the other group's leader,
/// or the reason why there is none, which then fails its whole group.
pub fn bridge(local: &Comm, leader: usize, way: Option<Result<impl Way>>) -> Result<Comm> {
    let way = way.transpose();
    let words = announce(local, leader, &way, |way| {
        let context = Context::fresh().0;
        let members = local.group().processes().flat_map(describe);
        let mut theirs = way.trade(&once(context).chain(members).collect::<Vec<_>>())?;
        ensure!(theirs.len() > 2, Other, "the remote leader is in some other call");
        theirs[0] = theirs[0].min(context);
        Ok(theirs)
    })?;
    let remote = group_of(words[1..].as_chunks().0.iter().map(get_to_know));
    ensure!(!remote.overlaps(local.group()), Comm, "the local and remote groups overlap");
    if remote.processes().chain(local.group().processes()).any(is_foreign) {
        trade_contacts(local, leader, &way)?;
    }
    Ok(Comm::new(Context(words[0]), local.group().clone(), Some(remote), local.scope.handler()))
}

/// Has everybody listen, before anybody sends: for other hosts too if there are any.
fn trade_contacts<W: Way>(local: &Comm, leader: usize, way: &Result<Option<W>>) -> Result {
    const CARD: usize = 1 + Contact::WORDS;
    let trade = |listening: io::Result<()>| {
        let card: Vec<_> = once(Contact::host()).chain(Contact::own().to_words()).collect();
        let ours = collectively(local, async |call| call.allgather_words(&card).await)?;
        let cards = [announce(local, leader, way, |way| way.trade(&ours))?, ours].concat();
        let cards = cards.as_chunks::<CARD>().0;
        cards.iter().for_each(|[_, words @ ..]| Contact::from_words(words).remember());
        let spans_hosts = cards.iter().any(|[host, ..]| *host != card[0]);
        Ok::<_, Error>((spans_hosts, listening))
    };
    let listening = match trade(socket::listen())? {
        (true, _) => trade(socket::open_network().map(drop))?.1,
        (false, listening) => listening,
    };
    listening.doing("listen for other jobs")
}

fn describe(member: Process) -> [u64; 3] {
    let [job, rank] = Identity::of(member).to_words();
    [job, rank, representation(member).code().into()]
}

fn get_to_know(&[job, rank, code]: &[u64; 3]) -> Process {
    let member = Identity::from_words(&[job, rank]).process();
    note_representation(member, Representation::from_code(code as u8));
    member
}

/// Gives every rank what the leader learns from `ask`, or its error.
fn announce<W>(
    local: &Comm,
    leader: usize,
    way: &Result<Option<W>>,
    ask: impl FnOnce(&W) -> Result<Vec<u64>>,
) -> Result<Vec<u64>> {
    let way = way.as_ref().map_err(Error::clone);
    let answer = way.and_then(|way| way.as_ref().map_or(Ok(Vec::new()), ask));
    let (failure, mut words) = match &answer {
        Ok(words) => (0, words.clone()),
        Err(error) => {
            (1 + error.class() as u64, error.to_string().bytes().map(u64::from).collect())
        }
    };
    let (failure, words) = collectively(local, async |call| {
        let news = call.broadcast_words(&[words.len() as u64, failure], leader).await;
        words.resize(news[0] as usize, 0);
        (news[1], call.broadcast_words(&words, leader).await)
    })?;
    answer?;
    let Some(class) = failure.checked_sub(1) else { return Ok(words) };
    let reason: Vec<_> = words.iter().map(|&byte| byte as u8).collect();
    let reason = String::from_utf8_lossy(&reason);
    let message = format_args!("the local leader, rank {leader}, met this error: {reason}");
    Err(Error::new(Class::ALL[class as usize], message))
}
