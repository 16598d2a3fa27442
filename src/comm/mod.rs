//! Communicators.

mod assertions;
mod streams;

pub use assertions::Assertions;
pub use streams::Streams;

use crate::attribute::Attributes;
use crate::coll::Team;
use crate::datatype::Representation;
use crate::error::{Errhandler, Owner, Scope};
use crate::group::Group;
use crate::info::{Info, Text};
use crate::p2p::{Attachment, Channel, Context};
use crate::sync::{Lock, Shared};
use crate::topology::Topology;
use crate::transport::are_like_us;

pub struct Comm {
    /// For point-to-point messages. Its peers are the remote group, if there is one.
    pub channel: Channel,
    pub team: Shared<Team>,
    pub scope: Shared<Scope>,
    pub topology: Option<Shared<Topology>>,
    pub name: Lock<Text>,
    pub attributes: Attributes,
    pub assertions: Assertions,
    pub buffer: Attachment,
    pub streams: Option<Box<Streams>>,
}

impl Comm {
    /// This process is a member of `group`.
    pub fn new(
        context: Context,
        group: Shared<Group>,
        remote: Option<Shared<Group>>,
        handler: Option<Shared<Errhandler>>,
    ) -> Self {
        let rank = group.rank().expect("only members make a communicator");
        let alike = [&group].into_iter().chain(&remote).all(|group| are_like_us(group.processes()));
        let representation = if alike { Representation::NATIVE } else { Representation::COMMON };
        let peers = remote.as_ref().unwrap_or(&group).clone();
        Self {
            channel: Channel { representation, ..Channel::new(context, rank, peers) },
            team: Shared::new(Team::new(context, rank, group, remote)),
            scope: Shared::new(Scope::new(Owner::Comm, handler)),
            topology: None,
            name: Lock::default(),
            attributes: Attributes::default(),
            assertions: Assertions::default(),
            buffer: Attachment::default(),
            streams: None,
        }
    }

    pub fn with_hints(self, info: Option<&Shared<Info>>) -> Self {
        Self { assertions: Assertions::of(info), ..self }
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.channel.rank as usize
    }

    /// That of its packed bytes: its members' own, unless they differ.
    #[inline(always)]
    pub fn representation(&self) -> Representation {
        self.channel.representation
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.group().size()
    }

    /// How many ranks a message can address.
    #[inline(always)]
    pub fn peer_count(&self) -> usize {
        self.channel.peers.size()
    }

    #[inline(always)]
    pub fn group(&self) -> &Shared<Group> {
        self.team.group()
    }

    #[inline(always)]
    pub fn remote_group(&self) -> Option<&Shared<Group>> {
        self.team.is_inter().then_some(&self.channel.peers)
    }
}
