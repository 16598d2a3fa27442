//! Collectives in which each block has one sender and one receiver, and ranks need not know the
//! sizes of blocks that are not theirs. A message takes such a block through shared memory as
//! directly as a board would. Among many ranks on several nodes, short blocks are relayed.

use std::iter::empty;

use super::choose::{self, Algorithm};
use super::{Blocks, Brief, Call, Collective, Kind, Root, Signature, Team};
use crate::datatype::{Buffer, Packed};
use crate::p2p::Channel;

/// A gather, or with `SCATTERS` the same backwards.
pub struct Rooted<const SCATTERS: bool> {
    pub root: Root,
    /// This rank's one block, if it has one that is not in place.
    pub block: Option<Buffer>,
    /// The root's.
    pub blocks: Option<Blocks>,
}

impl<const SCATTERS: bool> Collective for Rooted<SCATTERS> {
    fn signature(&self) -> Signature {
        Signature::of(if SCATTERS { Kind::Scatter } else { Kind::Gather }).rooted(self.root)
    }

    async fn run(&self, call: &mut Call<'_>) {
        call.accepts_short = true;
        let partners = self.channel(call.team);
        let ranks = if self.root == Root::Me { partners.peers.size() } else { call.size() };
        let spans_nodes = !matches!(self.root, Root::Local(_)) || partners.spans_nodes;
        if let Some(relaying) = choose::relaying(Algorithm::Tree, ranks, spans_nodes) {
            return Box::pin(call.relay_rooted(relaying, self)).await;
        }
        let transfers = match (&self.blocks, &self.block, self.root) {
            (Some(blocks), ..) => {
                let messages = call.with_peers(partners, blocks).skip(call.team.head_start.take());
                let transfers = if SCATTERS {
                    call.launch(partners, messages, empty())
                } else {
                    call.launch(partners, empty(), messages)
                };
                self.copy_own(call);
                transfers
            }
            (None, Some(block), Root::Local(root) | Root::Remote(root)) => {
                let message = Some((root, block.clone())).into_iter();
                if SCATTERS {
                    call.launch(partners, empty(), message)
                } else {
                    call.launch(partners, message, empty())
                }
            }
            _ => return,
        };
        if !transfers.is_empty() {
            call.complete(&transfers).await;
        }
    }
}

impl<const SCATTERS: bool> Brief for Rooted<SCATTERS> {
    #[inline(always)]
    fn try_run(&self, call: &mut Call) -> Option<()> {
        let (channel, me, Root::Local(root)) = (&call.team.local, call.rank(), self.root) else {
            return None;
        };
        let is_direct =
            choose::relaying(Algorithm::Tree, call.size(), channel.spans_nodes).is_none();
        let own = self.block.as_ref().filter(|_| is_direct)?;
        let Some(blocks) = &self.blocks else {
            return if SCATTERS { call.try_receive(root, own) } else { call.try_send(root, own) };
        };
        (blocks.len(me) == own.len()).then_some(())?;
        if !SCATTERS {
            self.copy_own(call);
        }
        for (peer, block) in call.with_peers(channel, blocks) {
            if SCATTERS {
                call.try_send(peer, &block)?
            } else {
                call.try_receive(peer, &block)?
            }
            call.team.head_start.next();
        }
        call.team.head_start.take();
        if SCATTERS {
            self.copy_own(call);
        }
        Some(())
    }
}

impl<const SCATTERS: bool> Rooted<SCATTERS> {
    /// The root may be in the local group of an intercommunicator too, for a step of another call.
    #[inline(always)]
    pub(super) fn channel<'team>(&self, team: &'team Team) -> &'team Channel {
        if matches!(self.root, Root::Local(_)) { &team.local } else { team.partners() }
    }

    #[inline(always)]
    pub(super) fn copy_own(&self, call: &mut Call<'_>) {
        if let (Some(blocks), Some(own)) = (&self.blocks, &self.block) {
            let place = &blocks.get(call.rank());
            if SCATTERS { call.copy_own(place, own) } else { call.copy_own(own, place) }
        }
    }
}

/// A neighbourhood collective. Messages between the same two ranks match in the order given.
pub struct Exchange {
    sends: Vec<(usize, Buffer)>,
    receives: Vec<(usize, Buffer)>,
}

impl Exchange {
    pub fn neighbours(
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Self {
        Self { sends: sends.into_iter().collect(), receives: receives.into_iter().collect() }
    }
}

impl Collective for Exchange {
    fn signature(&self) -> Signature {
        Signature::of(Kind::Neighbours)
    }

    async fn run(&self, call: &mut Call<'_>) {
        call.accepts_short = true;
        let transfers = call.launch(
            &call.team.local,
            self.sends.iter().cloned(),
            self.receives.iter().cloned(),
        );
        call.complete(&transfers).await;
    }
}

impl Call<'_> {
    /// Each other rank of `channel` with its block, starting after our rank so that ranks spread
    /// their attention.
    #[inline(always)]
    pub(super) fn with_peers<'a>(
        &self,
        channel: &Channel,
        blocks: &'a Blocks,
    ) -> impl Iterator<Item = (usize, Buffer)> + use<'a> {
        let (rank, size) = (self.rank(), channel.peers.size());
        let turn = if channel.peers.rank().is_none() {
            rank % size..rank % size + size
        } else {
            rank + 1..rank + size
        };
        turn.map(
            #[inline(always)]
            move |place| {
                let partner = if place < size { place } else { place - size };
                (partner, blocks.get(partner))
            },
        )
    }

    /// Without `send`, the blocks are exchanged in place.
    pub(super) async fn alltoall_by_messages(&mut self, send: Option<&Blocks>, receive: &Blocks) {
        let (team, partners, me) = (self.team, self.team.partners(), self.rank());
        let (copies, in_place): (Vec<_>, _);
        let sent = match send {
            Some(send) => send,
            None => {
                let block = |rank| if rank == me { Buffer::EMPTY } else { receive.get(rank) };
                copies = (0..self.size()).map(|rank| Packed::copy_of(&block(rank))).collect();
                in_place = Blocks::Listed(copies.iter().map(Packed::whole).collect());
                &in_place
            }
        };
        let relaying = choose::relaying(Algorithm::Bruck, self.size(), team.local.spans_nodes);
        let (sends, receives) =
            (self.with_peers(partners, sent), self.with_peers(partners, receive));
        let transfers = match relaying.filter(|_| !team.is_inter()) {
            Some(relaying) => Box::pin(self.relay_to_all(relaying, sent, receive)).await,
            None => self.launch(partners, sends, receives),
        };
        if send.is_some() && !team.is_inter() {
            self.copy_own(&sent.get(me), &receive.get(me));
        }
        self.complete(&transfers).await;
    }
}
