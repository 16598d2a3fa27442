//! Making a window: the ranks say what they offer, share a segment, and say where their part is.

use std::sync::Arc;

use super::helper::{self, Contact};
use super::remote::Remote;
use super::segment::{Layout, PAGE, Segment};
use super::{Target, Window};
use crate::comm::Comm;
use crate::construct::{collectively, duplicate};
use crate::ensure;
use crate::error::{Class, Error, Result};
use crate::p2p::{Waiting, block_on};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Created,
    Allocated,
    Shared,
    Dynamic,
}

impl Flavor {
    /// Whether every rank maps all the data.
    pub fn is_mapped(self) -> bool {
        matches!(self, Self::Allocated | Self::Shared)
    }
}

/// One rank's part of a window.
#[derive(Clone, Copy)]
pub struct Offer {
    /// For memory that the program has.
    pub base: usize,
    pub size: usize,
    pub unit: usize,
    /// These two are for memory that the window provides.
    pub alignment: usize,
    pub may_stand_apart: bool,
}

impl Offer {
    fn to_words(self) -> [u64; 5] {
        [self.base, self.size, self.unit, self.alignment, self.may_stand_apart.into()]
            .map(|word| word as u64)
    }

    fn from_words(words: [u64; 5]) -> Self {
        let [base, size, unit, alignment, apart] = words.map(|word| word as usize);
        Self { base, size, unit, alignment, may_stand_apart: apart != 0 }
    }
}

/// Where the parts lie in a segment's data.
///
/// Processes map the segment at different addresses. So an alignment beyond a page takes spare room,
/// in which the owner shifts its part. Adjoining parts all follow the first that is not empty.
struct Placement {
    offsets: Vec<usize>,
    size: usize,
    leader: Option<usize>,
}

impl Placement {
    fn new(flavor: Flavor, offers: &[Offer]) -> Result<Self> {
        let adjoin = flavor == Flavor::Shared && !offers.iter().all(|offer| offer.may_stand_apart);
        let leader = adjoin.then(|| offers.iter().position(|offer| offer.size > 0).unwrap_or(0));
        let spare = |offer: &Offer| offer.alignment.saturating_sub(PAGE);
        let (mut offsets, mut size) = (Vec::new(), 0usize);
        for offer in offers {
            offsets.push(size);
            size = size.saturating_add(match leader {
                _ if !flavor.is_mapped() => 0,
                Some(_) => offer.size,
                None => offer.size.next_multiple_of(PAGE).saturating_add(spare(offer)),
            });
        }
        let size = size.saturating_add(leader.map_or(0, |leader| spare(&offers[leader])));
        // The kernel would accept any size, and end the job when the pages are touched.
        let system = rustix::system::sysinfo();
        let most = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
        ensure!(size <= most, NoMem, "the window takes {size} bytes, but the machine has {most}");
        Ok(Self { offsets, size, leader })
    }
}

/// Gives every rank the words of all, or an error if any rank has one.
fn agree<T, const N: usize>(
    comm: &Comm,
    outcome: Result<(T, [u64; N])>,
) -> Result<(T, Vec<[u64; N]>)> {
    let mut ours = vec![outcome.as_ref().err().map_or(0, |error| 1 + error.class() as u64)];
    ours.extend(outcome.as_ref().map_or([0; N], |(_, words)| *words));
    let all = collectively(comm, async |call| call.allgather_words(&ours).await)?;
    let (value, _) = outcome?;
    let words = all.chunks(1 + N).enumerate().map(|(rank, words)| match words[0] as usize {
        0 => Ok(std::array::from_fn(|index| words[1 + index])),
        class => Err(Error::new(Class::ALL[class - 1], format_args!("rank {rank} met this error"))),
    });
    Ok((value, words.collect::<Result<_>>()?))
}

impl Window {
    /// Collective. One rank's bad offer fails them all.
    pub fn new(parent: &Comm, flavor: Flavor, offer: Result<Offer>) -> Result<Self> {
        let across = "a window cannot span processes of different nodes or jobs";
        ensure!(!parent.channel.spans_nodes, UnsupportedOperation, "{across}");
        let ((), offers) = agree(parent, offer.map(|offer| ((), offer.to_words())))?;
        let offers: Vec<_> = offers.into_iter().map(Offer::from_words).collect();
        let placement = Placement::new(flavor, &offers)?;
        let comm = block_on(duplicate(parent, Waiting::InPlace))?;
        let (me, ranks) = (comm.rank(), comm.size());
        let takes_orders = !flavor.is_mapped() && ranks > 1;

        let shared = Segment::share(parent, &comm, Layout::new(flavor, ranks, placement.size));
        let prepared = shared.and_then(|segment| {
            let start = segment.data() + placement.offsets[me];
            let shift = start.next_multiple_of(offers[me].alignment) - start;
            let Contact { process, name, name_at } =
                if takes_orders { helper::contact()? } else { Contact::default() };
            Ok((Arc::new(segment), [shift as u64, process, name, name_at]))
        });
        let (segment, news) = agree(parent, prepared)?;

        let target = |(rank, offer): (usize, &Offer)| {
            let [_, process, name, name_at] = news[rank];
            let shift = news[placement.leader.unwrap_or(rank)][0] as usize;
            let placed = segment.data() + placement.offsets[rank] + shift;
            // As in MPICH, an empty part has a null address unless it adjoins others.
            let has_place = flavor.is_mapped() && (offer.size > 0 || placement.leader.is_some());
            let remote = || Remote::new(segment.mailbox(rank), Contact { process, name, name_at });
            Target {
                rank,
                base: if has_place { placed } else { offer.base },
                size: offer.size,
                unit: offer.unit,
                door: me,
                control: segment.control(rank),
                regions: (flavor == Flavor::Dynamic).then(|| segment.regions(rank)),
                remote: (takes_orders && rank != me).then(remote),
                access: Default::default(),
                unflushed: Default::default(),
            }
        };
        let targets = offers.iter().enumerate().map(target).collect();
        if takes_orders {
            helper::enlist(segment.clone(), me);
        }
        Ok(Self { flavor, comm, targets, epochs: Default::default(), segment })
    }
}
