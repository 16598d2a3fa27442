//! Collectives in which each block has one sender and one receiver. A message takes such a block
//! through shared memory as directly as a board would.

use smallvec::SmallVec;

use super::{Blocks, Call, Collective, Kind, Root, Signature, Team};
use crate::datatype::{Buffer, Packed};

type Messages = SmallVec<[(usize, Buffer); 2]>;

pub struct Exchange {
    signature: Signature,
    accepts_short: bool,
    sends: Messages,
    receives: Messages,
    /// The block that goes from this rank to itself: from where, and to where.
    own: Option<(Buffer, Buffer)>,
    /// Whether receives overwrite what the sends read.
    in_place: bool,
}

/// A message for each partner's block, starting after our own rank.
#[inline(always)]
fn each_block(team: &Team, blocks: &Blocks, messages: &mut Messages) {
    let (rank, size) = (team.rank(), team.partners().peers.size());
    let (before, after) =
        if team.is_inter() { (rank % size, rank % size) } else { (rank, rank + 1) };
    for partner in (after..size).chain(0..before) {
        messages.push((partner, blocks.get(partner)));
    }
}

impl Exchange {
    #[inline(always)]
    fn new(signature: Signature, accepts_short: bool) -> Self {
        Self {
            signature,
            accepts_short,
            sends: Messages::new(),
            receives: Messages::new(),
            own: None,
            in_place: false,
        }
    }

    /// The root has `blocks`, and a rank with a block to give has `send`.
    #[inline(always)]
    pub fn gather(team: &Team, root: Root, send: Option<Buffer>, blocks: Option<Blocks>) -> Self {
        let mut gather = Self::new(Signature::of(Kind::Gather).rooted(root), true);
        match (blocks, root) {
            (Some(blocks), _) => {
                each_block(team, &blocks, &mut gather.receives);
                gather.own = send.map(|send| (send, blocks.get(team.rank())));
            }
            (None, Root::Local(root) | Root::Remote(root)) => {
                gather.sends.extend(send.map(|send| (root, send)))
            }
            (None, Root::Me | Root::Bystander) => {}
        }
        gather
    }

    /// A gather, backwards.
    #[inline(always)]
    pub fn scatter(
        team: &Team,
        root: Root,
        blocks: Option<Blocks>,
        receive: Option<Buffer>,
    ) -> Self {
        let Self { sends, receives, own, .. } = Self::gather(team, root, receive, blocks);
        let (signature, own) =
            (Signature::of(Kind::Scatter).rooted(root), own.map(|(to, from)| (from, to)));
        Self { sends: receives, receives: sends, own, ..Self::new(signature, true) }
    }

    /// Without `send`, the blocks are exchanged in place.
    #[inline(always)]
    pub fn alltoall(team: &Team, send: Option<Blocks>, receive: Blocks) -> Self {
        let mut alltoall = Self::new(Signature::of(Kind::Alltoall), receive.is_listed());
        each_block(team, send.as_ref().unwrap_or(&receive), &mut alltoall.sends);
        each_block(team, &receive, &mut alltoall.receives);
        alltoall.in_place = send.is_none();
        alltoall.own = send
            .filter(|_| !team.is_inter())
            .map(|send| (send.get(team.rank()), receive.get(team.rank())));
        alltoall
    }

    /// Messages between the same two ranks match in the order given.
    pub fn neighbours(
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Self {
        let (sends, receives) = (sends.into_iter().collect(), receives.into_iter().collect());
        Self { sends, receives, ..Self::new(Signature::of(Kind::Neighbours), true) }
    }
}

impl Collective for Exchange {
    fn signature(&self) -> Signature {
        self.signature
    }

    #[inline(always)]
    async fn run(&self, call: &mut Call<'_>) {
        call.accepts_short = self.accepts_short;
        let copies: Vec<_> = match self.in_place {
            true => self.sends.iter().map(|(_, block)| Packed::copy_of(block)).collect(),
            false => Vec::new(),
        };
        let sends = self.sends.iter().enumerate();
        let sends = sends.map(|(index, (rank, block))| {
            (*rank, copies.get(index).map_or_else(|| block.clone(), Packed::whole))
        });
        let transfers = call.launch(call.team.partners(), sends, self.receives.iter().cloned());
        if let Some((from, to)) = &self.own {
            call.copy_own(from, to);
        }
        call.complete(&transfers).await;
    }
}
