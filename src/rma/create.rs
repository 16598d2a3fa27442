//! Making a window: the ranks say what they offer, share a segment on each node, and say where
//! their part is.

use std::sync::Arc;

use super::far::Far;
use super::helper::{self, Contact};
use super::host::Host;
use super::near::Near;
use super::segment::{PAGE, Segment};
use super::target::Reach;
use super::{Target, Window, wire};
use crate::comm::Comm;
use crate::construct::{collectively, duplicate, split};
use crate::ensure;
use crate::error::{Class, Error, Result};
use crate::p2p::{Waiting, block_on, node};
use crate::transport::are_like_us;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Created,
    Allocated,
    Shared,
    Dynamic,
}

impl Flavor {
    /// Whether the ranks on a node map each other's data.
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
    fn new(flavor: Flavor, offers: Vec<Offer>) -> Result<Self> {
        let adjoin = flavor == Flavor::Shared && !offers.iter().all(|offer| offer.may_stand_apart);
        let leader = adjoin.then(|| offers.iter().position(|offer| offer.size > 0).unwrap_or(0));
        let spare = |offer: &Offer| offer.alignment.saturating_sub(PAGE);
        let (mut offsets, mut size) = (Vec::new(), 0usize);
        for offer in &offers {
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

/// What a rank tells the others once its part is ready.
#[derive(Clone, Copy)]
struct News {
    /// The part's address in that rank, and how far it has moved it to align it.
    base: usize,
    shift: usize,
    contact: Contact,
}

impl News {
    fn to_words(self) -> [u64; 5] {
        let Contact { process, name, name_at } = self.contact;
        [self.base as u64, self.shift as u64, process, name, name_at]
    }

    fn from_words([base, shift, process, name, name_at]: [u64; 5]) -> Self {
        Self {
            base: base as usize,
            shift: shift as usize,
            contact: Contact { process, name, name_at },
        }
    }
}

impl Window {
    /// Collective. One rank's bad offer fails them all.
    pub fn new(parent: &Comm, flavor: Flavor, offer: Result<Offer>) -> Result<Self> {
        let ((), offers) = agree(parent, offer.map(|offer| ((), offer.to_words())))?;
        let offers: Vec<_> = offers.into_iter().map(Offer::from_words).collect();
        let is_near = |&rank: &usize| {
            let process = parent.group().process(rank);
            node().holds(process) && are_like_us([process].into_iter())
        };
        let near: Vec<_> = (0..parent.size()).filter(is_near).collect();
        let spans_nodes = near.len() < parent.size();
        let apart = "the ranks do not all share memory, as those from MPI_COMM_TYPE_SHARED do";
        ensure!(flavor != Flavor::Shared || !spans_nodes, RmaShared, "{apart}");

        let comm = block_on(duplicate(parent, Waiting::InPlace))?;
        let locals = if spans_nodes { split(parent, Some(near[0] as u32), 0)? } else { None };
        let (key, offer) = (comm.channel.context.0, offers[comm.rank()]);
        let prepare = || {
            let placement =
                Placement::new(flavor, near.iter().map(|&rank| offers[rank]).collect())?;
            let (parent, comm) = locals.as_ref().map_or((parent, &comm), |locals| (locals, locals));
            let segment = Arc::new(Segment::share(parent, comm, flavor, placement.size)?);
            let start = segment.data() + placement.offsets[comm.rank()];
            let shift = start.next_multiple_of(offer.alignment) - start;
            let base = if flavor.is_mapped() { start + shift } else { offer.base };
            let (part, mut contact) = (segment.own_part(), Contact::default());
            if spans_nodes {
                wire::open()?;
            }
            if spans_nodes || part.mailbox.is_some() {
                contact = helper::contact()?;
                let addresses = base..base.saturating_add(offer.size);
                Host { part, addresses, segment: segment.clone() }.enlist(key);
            }
            if spans_nodes {
                // It may have gone to sleep before there was a wire to watch.
                contact.wake_helper();
            }
            Ok(((segment, placement), News { base, shift, contact }.to_words()))
        };
        let ((segment, placement), news) =
            agree(parent, prepare()).inspect_err(|_| Host::dismiss(key))?;

        let target = |(rank, offer): (usize, &Offer)| {
            let News { base, contact, .. } = News::from_words(news[rank]);
            let (base, reach) = match near.binary_search(&rank) {
                Err(_) => (base, Reach::Far(Far::new(key, rank, comm.group().process(rank)))),
                Ok(member) if flavor.is_mapped() => {
                    let shift =
                        News::from_words(news[near[placement.leader.unwrap_or(member)]]).shift;
                    let placed = segment.data() + placement.offsets[member] + shift;
                    // As in MPICH, an empty part has a null address unless it adjoins others.
                    let has_place = offer.size > 0 || placement.leader.is_some();
                    (if has_place { placed } else { 0 }, Reach::Mapped(segment.part(member)))
                }
                Ok(member) if rank == comm.rank() => (base, Reach::Mapped(segment.part(member))),
                Ok(member) => {
                    (base, Reach::Near(Box::new(Near::new(segment.part(member), contact))))
                }
            };
            let Offer { size, unit, .. } = *offer;
            let is_dynamic = flavor == Flavor::Dynamic;
            Target { rank, base, size, unit, is_dynamic, reach, access: Default::default() }
        };
        let targets = offers.iter().enumerate().map(target).collect();
        Ok(Self { flavor, comm, targets, spans_nodes, epochs: Default::default(), segment })
    }
}
