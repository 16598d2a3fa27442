//! The streams of a communicator that was made with some.

use std::sync::OnceLock;

use super::Comm;
use crate::handle::Id;
use crate::p2p::Context;
use crate::sync::Shared;

pub struct Streams {
    pub own: Vec<Id>,
    /// How many streams each rank has.
    pub counts: Vec<usize>,
    most: usize,
    /// One for each source index and destination index, whose messages match no others.
    links: Vec<(Context, OnceLock<Shared<Comm>>)>,
}

impl Streams {
    pub const LIMIT: usize = 256;

    /// There are as many `contexts` as the square of the greatest count.
    pub fn new(own: Vec<Id>, counts: Vec<usize>, contexts: impl Iterator<Item = Context>) -> Self {
        let links: Vec<_> = contexts.map(|context| (context, OnceLock::new())).collect();
        Self { own, counts, most: links.len().isqrt(), links }
    }

    /// `comm`, whose streams these are, for messages from one index to another.
    pub fn link<'comm>(
        &'comm self,
        comm: &'comm Shared<Comm>,
        from: usize,
        to: usize,
    ) -> Option<&'comm Shared<Comm>> {
        if from.max(to) >= self.most {
            return None;
        }
        // The standard's calls use the first streams.
        Some(if (from, to) == (0, 0) { comm } else { self.open(comm, from * self.most + to) })
    }

    /// Enqueued collectives keep an order of their own, on the link that messages have no use for.
    pub fn for_collectives(&self, comm: &Comm) -> &Shared<Comm> {
        self.open(comm, 0)
    }

    fn open(&self, comm: &Comm, index: usize) -> &Shared<Comm> {
        let (context, link) = &self.links[index];
        link.get_or_init(|| {
            let link = Comm::new(*context, comm.group().clone(), None, None);
            Shared::new(Comm { scope: comm.scope.clone(), ..link })
        })
    }
}
