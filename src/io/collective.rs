//! Collective reads and writes.
//!
//! Where the ranks' accesses interleave finely, they go in rounds. Each round cuts the next part of
//! the file into one chunk per *aggregator*, a rank that makes the system calls for everyone's
//! bytes in its chunk. Otherwise each rank goes alone.

use std::iter::{repeat, zip};
use std::ops::Range;

use super::access::Access;
use super::agreement::agree;
use super::chunk::{self, Chunk};
use super::storage::Storage;
use super::{Direction, File};
use crate::coll::{Call, Collective, Exchange};
use crate::datatype::{Buffer, Packed};
use crate::error::Result;

/// Passing runs on pays if they start closer together than this, on average.
const FINE: usize = 16 << 10;
/// It bounds what a rank stages in one round.
const MOST_AGGREGATORS: usize = 16;
/// A smaller chunk is not worth a second aggregator.
const SMALL_CHUNK: usize = 64 << 10;
const PAGE: usize = 4096;

/// What a rank tells the others of its access.
#[derive(Clone, Copy, Default)]
struct Outline {
    start: usize,
    end: usize,
    len: usize,
    runs: usize,
    /// The largest chunk that the rank allows: none if it must go alone.
    chunk: usize,
}

impl Outline {
    fn of(access: &Access, chunk: usize) -> Self {
        let Access { view, rest, .. } = access;
        let Some(first) = view.runs(rest.clone()).next() else {
            return Self { chunk, ..Self::default() };
        };
        let (Range { start, end }, runs) = match first.len() == rest.len() {
            true => (first, 1),
            false => (view.span(rest), view.estimate_runs(rest.clone())),
        };
        let chunk = if view.ascends(rest) { chunk } else { 0 };
        Self { start, end, len: rest.len(), runs, chunk }
    }

    fn words(self) -> [usize; 5] {
        [self.start, self.end, self.len, self.runs, self.chunk]
    }

    fn from_words([start, end, len, runs, chunk]: [usize; 5]) -> Self {
        Self { start, end, len, runs, chunk }
    }
}

#[derive(Clone, Copy)]
struct Plan {
    chunk: usize,
    aggregators: usize,
    /// Between the ranks of two aggregators.
    spacing: usize,
}

impl Plan {
    /// `None` if the ranks do better alone.
    fn choose(mut outlines: Vec<Outline>) -> Option<Self> {
        let ranks = outlines.len();
        let largest =
            outlines.iter().map(|outline| outline.chunk).min().filter(|&chunk| chunk > 0)?;
        outlines.retain(|outline| outline.len > 0);
        outlines.sort_unstable_by_key(|outline| outline.start);
        let interleaved = outlines.windows(2).any(|pair| pair[1].start < pair[0].end);
        let span = outlines.iter().map(|outline| outline.end).max()? - outlines[0].start;
        let total =
            |of: fn(&Outline) -> usize| outlines.iter().map(of).fold(0, usize::saturating_add);
        let (len, runs) = (total(|outline| outline.len), total(|outline| outline.runs));
        // Ranks that all want the same bytes would only make the aggregators hold many copies.
        let pays = interleaved && runs > outlines.len() && span / runs < FINE && len / 2 < span;
        let aggregators = ranks.min(MOST_AGGREGATORS);
        let even = (span + PAGE).div_ceil(aggregators).next_multiple_of(PAGE);
        let chunk = even.max(SMALL_CHUNK).min(largest);
        pays.then_some(Self { chunk, aggregators, spacing: ranks / aggregators })
    }

    fn aggregators(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.aggregators).map(move |index| index * self.spacing)
    }
}

/// A rank whose `access` is an error still takes part, so that all fail together.
pub(super) async fn together(
    call: &mut Call<'_>,
    file: &File,
    access: Result<Access>,
) -> Result<Access> {
    let atomic = file.is_atomic();
    let chunk = if atomic { 0 } else { file.hints.lock().chunk() };
    let outline = access.as_ref().map(|access| Outline::of(access, chunk).words());
    let outlines = agree(call, outline.map_err(Clone::clone)).await?;
    let mut access = access?;
    match Plan::choose(outlines.into_iter().map(Outline::from_words).collect()) {
        Some(plan) => {
            let mut chunk = std::mem::take(&mut *file.chunk.lock());
            let storage = &file.storage;
            let outcome = Rounds { call, storage, plan, chunk: &mut chunk }.run(&mut access).await;
            *file.chunk.lock() = chunk;
            outcome?;
        }
        None => _ = agree(call, access.alone(&file.storage, atomic).map(|()| [])).await?,
    }
    Ok(access)
}

struct Rounds<'a, 'team> {
    call: &'a mut Call<'team>,
    storage: &'a Storage,
    plan: Plan,
    chunk: &'a mut Chunk,
}

/// A rank's bytes in one chunk, and where they lie in it.
struct Share {
    map: Vec<u8>,
    len: usize,
}

impl Rounds<'_, '_> {
    async fn run(mut self, access: &mut Access) -> Result {
        let mut outcome = self.stop_at_end_of_file(access);
        loop {
            let next = match access.rest.is_empty() {
                true => usize::MAX,
                false => access.view.span(&access.rest).start,
            };
            let nexts = agree(self.call, outcome.map(|()| [next])).await?;
            let Some(start) =
                nexts.iter().map(|&[next]| next).filter(|&next| next < usize::MAX).min()
            else {
                return Ok(());
            };
            outcome = self.round(access, start - start % PAGE).await;
        }
    }

    fn stop_at_end_of_file(&self, access: &mut Access) -> Result {
        if access.stream.direction == Direction::Read {
            access.rest.end = access.view.first_from(self.storage.size()?, access.rest.clone());
        }
        Ok(())
    }

    /// A rank that fails here still takes every step.
    async fn round(&mut self, access: &mut Access, start: usize) -> Result {
        let (plan, me, direction) = (self.plan, self.call.rank(), access.stream.direction);
        let origin = |index: usize| start + index * plan.chunk;
        let mut shares: Vec<_> = (0..plan.aggregators)
            .map(|index| access.share(origin(index)..origin(index + 1)))
            .collect();
        let len = shares.iter().map(|share| share.len).sum();
        let data = match direction {
            Direction::Read => access.stream.room(len).map(lend_mut),
            Direction::Write => access.stream.take(len).map(lend),
        };
        if data.is_err() {
            shares.fill_with(|| Share { map: Vec::new(), len: 0 });
        }
        let role = plan.aggregators().position(|rank| rank == me);
        let sizes = self.announce(&shares, role.is_some()).await;
        self.call.outcome_so_far()?;

        let (map_lens, lens) =
            (sizes.iter().map(|sizes| sizes[0]), sizes.iter().map(|sizes| sizes[1]));
        let (maps, gathered) = self.chunk.prepare(map_lens.clone().sum(), lens.clone().sum());
        let our_maps = zip(plan.aggregators(), shares.iter().map(|share| lend(&share.map)));
        let our_lens = zip(plan.aggregators(), shares.iter().map(|share| share.len));
        let ours = cut(data.as_ref().unwrap_or(&Buffer::EMPTY), our_lens);
        let (maps, theirs) = (
            cut(&lend_mut(maps), map_lens.enumerate()),
            cut(&lend_mut(gathered), lens.enumerate()),
        );
        let offsets = role.map_or(0..0, |role| origin(role)..origin(role + 1));
        match direction {
            Direction::Write => {
                self.exchange(our_maps.chain(ours).collect(), [maps, theirs].concat()).await?;
                self.aggregate(direction, offsets).and(data.map(drop))
            }
            Direction::Read => {
                self.exchange(our_maps.collect(), maps).await?;
                let outcome = self.aggregate(direction, offsets);
                self.exchange(theirs, ours).await?;
                outcome.and(data).and_then(|_| access.stream.accept(len))
            }
        }
    }

    fn aggregate(&mut self, direction: Direction, offsets: Range<usize>) -> Result {
        let (storage, origin) = (self.storage, offsets.start);
        storage.guarded(
            false,
            direction,
            || offsets,
            || match direction {
                Direction::Read => self.chunk.read(storage, origin),
                Direction::Write => self.chunk.write(storage, origin),
            },
        )
    }

    /// Gives an aggregator the lengths of each rank's map and data.
    async fn announce(&mut self, shares: &[Share], aggregating: bool) -> Vec<[usize; 2]> {
        const BYTES: usize = size_of::<[u64; 2]>();
        let ranks = if aggregating { self.call.size() } else { 0 };
        let lens = shares.iter().flat_map(|share| [share.map.len() as u64, share.len as u64]);
        let (ours, theirs) = (Packed::from_words(lens), Packed::from_words(vec![0; 2 * ranks]));
        let sends = cut(&ours.whole(), zip(self.plan.aggregators(), repeat(BYTES)));
        let receives = cut(&theirs.whole(), zip(0..ranks, repeat(BYTES)));
        Exchange::neighbours(sends, receives).run(self.call).await;
        theirs.words().map(|word| word as usize).collect::<Vec<_>>().as_chunks().0.to_vec()
    }

    async fn exchange(&mut self, mut sends: Messages, mut receives: Messages) -> Result {
        sends.retain(|(_, buffer)| !buffer.is_empty());
        receives.retain(|(_, buffer)| !buffer.is_empty());
        Exchange::neighbours(sends, receives).run(self.call).await;
        self.call.outcome_so_far()
    }
}

impl Access {
    /// Takes the bytes that lie in `chunk` off the rest.
    fn share(&mut self, chunk: Range<usize>) -> Share {
        let positions = self.rest.start..self.view.first_from(chunk.end, self.rest.clone());
        self.rest.start = positions.end;
        Share { len: positions.len(), map: chunk::map(self.view.stripes(positions), chunk.start) }
    }
}

type Messages = Vec<(usize, Buffer)>;

fn lend(bytes: &[u8]) -> Buffer {
    // SAFETY: a round only sends these bytes, and keeps them until its messages are complete.
    unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) }
}

fn lend_mut(bytes: &mut [u8]) -> Buffer {
    // SAFETY: a round keeps the bytes, and leaves them alone while its messages are under way.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }
}

/// Cuts plain bytes into a message for each rank and length.
fn cut(whole: &Buffer, parts: impl Iterator<Item = (usize, usize)>) -> Messages {
    let mut end = 0;
    let message = |(rank, len)| {
        end += len;
        assert!(end <= whole.len());
        // SAFETY: the part lies within the whole.
        (rank, unsafe { Buffer::bytes(whole.base().wrapping_add(end - len), len) })
    };
    parts.map(message).collect()
}
