//! Collectives in which each block has one sender and one receiver, and ranks need not know the
//! sizes of blocks that are not theirs. A message takes such a block through shared memory as
//! directly as a board would.

use std::iter::empty;

use super::{Blocks, Call, Collective, Kind, Root, Signature};
use crate::datatype::{Buffer, Packed};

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
        let partners = call.team.partners();
        let transfers = match (&self.blocks, &self.block, self.root) {
            (Some(blocks), own, _) => {
                let messages = call.with_partners(blocks);
                let transfers = if SCATTERS {
                    call.launch(partners, messages, empty())
                } else {
                    call.launch(partners, empty(), messages)
                };
                if let Some(own) = own {
                    let place = &blocks.get(call.rank());
                    if SCATTERS { call.copy_own(place, own) } else { call.copy_own(own, place) }
                }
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
    /// Each partner with its block, starting after our rank so that ranks spread their attention.
    #[inline(always)]
    pub(super) fn with_partners<'a>(
        &self,
        blocks: &'a Blocks,
    ) -> impl Iterator<Item = (usize, Buffer)> + use<'a> {
        let (rank, size) = (self.rank(), self.team.partners().peers.size());
        let turn = if self.team.is_inter() {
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
        let (team, receives) = (self.team, self.with_partners(receive));
        let Some(send) = send else {
            let copies: Vec<_> = self
                .with_partners(receive)
                .map(|(rank, block)| (rank, Packed::copy_of(&block)))
                .collect();
            let transfers = self.launch(
                &team.local,
                copies.iter().map(|(rank, copy)| (*rank, copy.whole())),
                receives,
            );
            return self.complete(&transfers).await;
        };
        let transfers = self.launch(team.partners(), self.with_partners(send), receives);
        if !team.is_inter() {
            self.copy_own(&send.get(self.rank()), &receive.get(self.rank()));
        }
        self.complete(&transfers).await;
    }
}
