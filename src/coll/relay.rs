//! Passing blocks along through the nodes' leaders, so that a rank has few partners however many
//! ranks it has blocks for. Blocks travel as parcels that say what they are, so ranks on the way
//! need not know their lengths.

use std::iter::{empty, from_fn};

use super::call::Transfers;
use super::choose::Relaying;
use super::circle::{Circle, powers};
use super::nodes::Levels;
use super::{Blocks, Call, Root, Rooted};
use crate::datatype::{Buffer, Packed};
use crate::p2p::Channel;

const WORD: usize = size_of::<u64>();
/// The length of a parcel whose block comes in a message of its own.
const SEPARATE: u64 = u64::MAX;
/// A bundle's first message has at most this much, and tells the length of a second.
const FIRST_MESSAGE: usize = 8 << 10;

pub(super) struct Parcel<'bundle> {
    pub from: usize,
    to: usize,
    pub data: Option<&'bundle [u8]>,
    encoded: &'bundle [u8],
}

/// A word for the length when it is sent, and then parcels: each two words and its data.
pub(super) struct Bundle(Vec<u8>);

fn word_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("a bundle holds whole parcels"))
}

impl Bundle {
    fn new() -> Self {
        Self(vec![0; WORD])
    }

    /// Says whether it took the data too.
    fn add(&mut self, from: usize, to: usize, block: &Buffer, longest: usize) -> bool {
        let fits = block.len() <= longest;
        let len = if fits { block.len() as u64 } else { SEPARATE };
        self.0.extend([(from as u64) << 32 | to as u64, len].map(u64::to_le_bytes).as_flattened());
        if fits {
            let start = self.0.len();
            self.0.resize(start + block.len(), 0);
            block.pack(0, &mut self.0[start..]);
        }
        fits
    }

    pub fn parcels(&self) -> impl Iterator<Item = Parcel<'_>> {
        let mut rest = &self.0[WORD..];
        from_fn(move || {
            let (ends, len) =
                (!rest.is_empty()).then(|| (word_at(rest, 0), word_at(rest, WORD)))?;
            let len = (len != SEPARATE).then_some(len as usize);
            let encoded = rest.split_off(..2 * WORD + len.unwrap_or(0))?;
            let data = len.map(|_| &encoded[2 * WORD..]);
            Some(Parcel { from: (ends >> 32) as usize, to: ends as u32 as usize, data, encoded })
        })
    }

    /// Takes out the parcels for which `way` names one of `ways` bundles, by their addressee.
    fn sort(&mut self, ways: usize, way: impl Fn(usize) -> Option<usize>) -> Vec<Packed> {
        let mut bundles: Vec<_> = (0..=ways).map(|_| Self::new()).collect();
        for parcel in self.parcels() {
            bundles[way(parcel.to).unwrap_or(ways)].0.extend(parcel.encoded);
        }
        *self = bundles.pop().expect("the last is ours");
        bundles.into_iter().map(Self::seal).collect()
    }

    fn seal(mut self) -> Packed {
        let len = self.0.len() as u64;
        self.0[..WORD].copy_from_slice(&len.to_le_bytes());
        Packed::from_bytes(self.0)
    }
}

type Messages = Vec<(usize, Buffer)>;

impl Call<'_> {
    /// Sends a bundle to each of `targets`, as `way` sorts them, and takes one from each of `sources`.
    async fn hop(
        &mut self,
        channel: &Channel,
        held: &mut Bundle,
        (targets, way): (&[usize], impl Fn(usize) -> Option<usize>),
        sources: &[usize],
    ) {
        let outgoing = if targets.is_empty() { Vec::new() } else { held.sort(targets.len(), way) };
        let mut sends = Messages::new();
        for (&rank, bundle) in targets.iter().zip(&outgoing) {
            let cut = bundle.len.min(FIRST_MESSAGE);
            sends.push((rank, bundle.part(0..cut)));
            sends.extend((cut < bundle.len).then(|| (rank, bundle.part(cut..bundle.len))));
        }
        let sending = self.launch(channel, sends, empty());
        let accepts_short = std::mem::replace(&mut self.accepts_short, true);
        let firsts: Vec<_> =
            sources.iter().map(|_| Packed::from_bytes(vec![0; FIRST_MESSAGE])).collect();
        let receives: Messages =
            sources.iter().copied().zip(firsts.iter().map(Packed::whole)).collect();
        self.exchange(channel, empty(), receives).await;
        self.accepts_short = accepts_short;
        if self.error.is_none() {
            let mut rests = Vec::new();
            for (&rank, first) in sources.iter().zip(&firsts) {
                let len = word_at(first.bytes(), 0) as usize;
                held.0.extend(&first.bytes()[WORD..len.min(FIRST_MESSAGE)]);
                let rest = held.0.len()..held.0.len() + len.saturating_sub(FIRST_MESSAGE);
                held.0.resize(rest.end, 0);
                rests.extend((!rest.is_empty()).then_some((rank, rest)));
            }
            let room = Packed::from_bytes(std::mem::take(&mut held.0));
            let receives: Messages =
                rests.into_iter().map(|(rank, rest)| (rank, room.part(rest))).collect();
            self.exchange(channel, empty(), receives).await;
            held.0 = room.into_bytes();
        }
        self.complete(&sending).await;
        if self.error.is_some() {
            *held = Bundle::new();
        }
    }

    /// Moves everything from the rank `from` of `channel` to us, or from us to its rank `to`.
    async fn hand_over(
        &mut self,
        channel: &Channel,
        held: &mut Bundle,
        from: Option<usize>,
        to: Option<usize>,
    ) {
        self.hop(channel, held, (to.as_slice(), |_| Some(0)), from.as_slice()).await;
    }

    /// Brings everything up a tree to the circle's first place.
    async fn collect(&mut self, circle: Circle<'_>, radix: usize, held: &mut Bundle) {
        let local = &self.team.local;
        let children: Vec<_> =
            circle.children(radix).into_iter().map(|it| circle.rank(it)).collect();
        self.hop(local, held, (&[], |_| None), &children).await;
        self.hand_over(local, held, None, circle.parent(radix).map(|it| circle.rank(it))).await;
    }

    /// Takes each parcel down a tree from the circle's first place, to the `place` for its addressee.
    async fn distribute(
        &mut self,
        circle: Circle<'_>,
        radix: usize,
        held: &mut Bundle,
        place: impl Fn(usize) -> usize,
    ) {
        let (local, children) = (&self.team.local, circle.children(radix));
        self.hand_over(local, held, circle.parent(radix).map(|it| circle.rank(it)), None).await;
        let targets: Vec<_> = children.iter().map(|&child| circle.rank(child)).collect();
        let way = move |to| children.partition_point(|&child| child <= place(to)).checked_sub(1);
        self.hop(local, held, (&targets, way), &[]).await;
    }

    /// Between `root` and its leader, if those differ.
    async fn hand_over_in_node(
        &mut self,
        levels: Levels<'_>,
        root: usize,
        to_root: bool,
        held: &mut Bundle,
    ) {
        let (leader, me) = (levels.leaders.rank(levels.locate(root).0), self.rank());
        let (from, to) = if to_root { (leader, root) } else { (root, leader) };
        if from != to {
            let (from, to) = ((me == to).then_some(from), (me == from).then_some(to));
            self.hand_over(&self.team.local, held, from, to).await;
        }
    }

    async fn gather_parcels(&mut self, radix: usize, root: usize, held: &mut Bundle) {
        let levels = self.team.levels();
        self.collect(levels.node, levels.node.size.max(2), held).await;
        if levels.leads() {
            self.collect(levels.leaders.starting_at(levels.locate(root).0), radix, held).await;
        }
        self.hand_over_in_node(levels, root, true, held).await;
    }

    async fn scatter_parcels(&mut self, radix: usize, root: usize, held: &mut Bundle) {
        let levels = self.team.levels();
        let (home, nodes) = (levels.locate(root).0, levels.leaders.size);
        self.hand_over_in_node(levels, root, false, held).await;
        if levels.leads() {
            let place = |to| (levels.locate(to).0 + nodes - home) % nodes;
            self.distribute(levels.leaders.starting_at(home), radix, held, place).await;
        }
        self.distribute(levels.node, levels.node.size.max(2), held, |to| levels.locate(to).1).await;
    }

    /// Bruck's algorithm: each step clears one digit of the distance that a parcel has yet to go.
    async fn route_parcels(&mut self, radix: usize, held: &mut Bundle) {
        let levels = self.team.levels();
        let (node, leaders @ Circle { me, size, .. }) = (levels.node, levels.leaders);
        self.collect(node, node.size.max(2), held).await;
        for power in powers(radix, size).filter(|_| levels.leads()) {
            let steps = (power..size.min(power * radix)).step_by(power);
            let (targets, sources): (Vec<_>, Vec<_>) =
                steps.map(|step| (leaders.rank(me + step), leaders.rank(me + size - step))).unzip();
            let way =
                |to| ((levels.locate(to).0 + size - me) % size / power % radix).checked_sub(1);
            self.hop(&self.team.local, held, (&targets, way), &sources).await;
        }
        self.distribute(node, node.size.max(2), held, |to| levels.locate(to).1).await;
    }

    /// Also gives the blocks that are to go separately.
    fn wrap(
        &self,
        blocks: impl IntoIterator<Item = (usize, Buffer)>,
        longest: usize,
    ) -> (Bundle, Messages) {
        let (mut bundle, mut separate) = (Bundle::new(), Messages::new());
        for (to, block) in blocks {
            // A block that may be short may as well be missing.
            let is_needed = !(block.is_empty() && self.accepts_short);
            if is_needed && !bundle.add(self.rank(), to, &block, longest) {
                separate.push((to, block));
            }
        }
        (bundle, separate)
    }

    /// Puts each block in the `place` for its sender. Gives the places of those that come separately.
    fn unwrap(&mut self, bundle: &Bundle, place: impl Fn(usize) -> Buffer) -> Messages {
        let mut separate = Messages::new();
        for Parcel { from, data, .. } in bundle.parcels() {
            let place = place(from);
            match data {
                Some(data) => {
                    place.unpack(0, &data[..data.len().min(place.len())]);
                    self.check_block(from, data.len(), place.len());
                }
                None => separate.push((from, place)),
            }
        }
        separate
    }

    pub(super) async fn relay_rooted<const SCATTERS: bool>(
        &mut self,
        Relaying { radix, longest }: Relaying,
        rooted: &Rooted<SCATTERS>,
    ) {
        // A tree in the other group of an intercommunicator hangs from rank 0.
        let (root, tree, other_group) = match rooted.root {
            Root::Local(root) => (root, Some(root), None),
            Root::Remote(root) => (root, Some(0), Some(root).filter(|_| self.rank() == 0)),
            Root::Me => (self.rank(), None, Some(0)),
            Root::Bystander => return,
        };
        let (partners, is_root) = (rooted.channel(self.team), rooted.blocks.is_some());
        let sends: Messages = match (&rooted.blocks, &rooted.block) {
            (Some(blocks), _) if SCATTERS => self.with_peers(partners, blocks).collect(),
            (None, Some(block)) if !SCATTERS => vec![(root, block.clone())],
            _ => Messages::new(),
        };
        let (mut held, sends) = self.wrap(sends, longest);
        let (from, to) =
            if is_root == SCATTERS { (None, other_group) } else { (other_group, None) };
        if let Some(root) = tree.filter(|_| !SCATTERS) {
            self.gather_parcels(radix, root, &mut held).await;
        }
        self.hand_over(partners, &mut held, from, to).await;
        if let Some(root) = tree.filter(|_| SCATTERS) {
            self.scatter_parcels(radix, root, &mut held).await;
        }
        let receives = self.unwrap(&held, |from| match &rooted.blocks {
            Some(blocks) => blocks.get(from),
            None => rooted.block.clone().expect("a rank that is not the root has a block"),
        });
        let transfers = self.launch(partners, sends, receives);
        rooted.copy_own(self);
        self.complete(&transfers).await;
    }

    /// An all-to-all within the local group, but for our own block. The long blocks are under way.
    pub(super) async fn relay_to_all(
        &mut self,
        relaying: Relaying,
        send: &Blocks,
        receive: &Blocks,
    ) -> Transfers {
        let (mut held, sends) =
            self.wrap(self.with_peers(&self.team.local, send), relaying.longest);
        self.route_parcels(relaying.radix, &mut held).await;
        let receives = self.unwrap(&held, |from| receive.get(from));
        self.launch(&self.team.local, sends, receives)
    }

    /// Takes each block to a local rank, which need not expect it. Gives what has come for us.
    pub(super) async fn deliver(
        &mut self,
        blocks: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Bundle {
        let Relaying { radix, longest } = Relaying::of_everything();
        let (mut held, _) = self.wrap(blocks, longest);
        self.route_parcels(radix, &mut held).await;
        held
    }

    /// An allgather on an intercommunicator.
    pub(super) async fn relay_to_other_group(&mut self, send: &Buffer, blocks: &Blocks) {
        let Relaying { radix, longest } = Relaying::of_everything();
        let (mut held, _) = self.wrap([(0, send.clone())], longest);
        self.gather_parcels(radix, 0, &mut held).await;
        let other_leader = (self.rank() == 0).then_some(0);
        self.hand_over(self.team.partners(), &mut held, other_leader, other_leader).await;
        let len = self.broadcast_words(&[held.0.len() as u64], 0).await[0];
        if self.error.is_some() {
            return;
        }
        held.0.resize(len as usize, 0);
        let theirs = Packed::from_bytes(held.0);
        self.broadcast(&theirs.whole(), 0).await;
        if self.error.is_none() {
            self.unwrap(&Bundle(theirs.into_bytes()), |from| blocks.get(from));
        }
    }
}
