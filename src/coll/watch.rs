//! How a rank gets out of a call that cannot end. The rank that meets an error tells all the
//! others, and a rank that waits looks out for such news and for messages of a different call.

use super::news::{hear, source, tell};
use super::team::NEWS;
use super::{Signature, Team};
use crate::error;
use crate::error::Error;
use crate::p2p::Channel;

pub(super) enum Trouble {
    Ours(Error),
    /// Another rank's, of which everyone has been told.
    Heard(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Watch<'team> {
    pub team: &'team Team,
    pub tag: u32,
    pub signature: Signature,
}

impl Watch<'_> {
    #[inline(never)]
    pub fn look(self) -> Result<(), Trouble> {
        self.look_in(&self.team.local)?;
        self.team.remote.as_ref().map_or(Ok(()), |remote| self.look_in(remote))
    }

    #[inline(always)]
    fn look_in(self, channel: &Channel) -> Result<(), Trouble> {
        if let Some(stray) = channel.probe_unusual(self.tag, self.signature.0) {
            return Err(self
                .signature
                .objection(source(&stray), Signature(stray.signature))
                .into());
        }
        match hear(channel, self.tag + NEWS) {
            Some((rank, text)) => {
                Err(Trouble::Heard(error!(Other, "rank {rank} met this error: {text}")))
            }
            None => Ok(()),
        }
    }

    pub fn tell_all(self, error: &Error) {
        let (team, tag) = (self.team, self.tag + NEWS);
        team.everyone().others().for_each(|rank| tell(&team.local, rank, tag, error));
        if let Some(remote) = &team.remote {
            (0..remote.peers.size()).for_each(|rank| tell(remote, rank, tag, error));
        }
    }
}
