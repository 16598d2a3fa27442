//! The sending end: joins ready partitions into runs.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Ends, part};
use crate::datatype::Packed;
use crate::ensure;
use crate::error::Result;
use crate::p2p::{
    Channel, Hooks, MAX_TAG, Mode, Request, Status, Waiting, poll_once, wake_other_threads,
};
use crate::sync::{Lock, Shared};

/// Ready data waits for its neighbours until there is this much, or until progress is next made.
const BATCH_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Sender(Shared<Sending>);

struct Sending {
    ends: Ends,
    runs: Channel,
    head_tag: u32,
    /// The partitions that make a batch.
    batch: usize,
    round: Lock<Round>,
}

#[derive(Default)]
struct Round {
    /// Counts from 1.
    number: u64,
    /// The last round in which each partition was ready.
    ready_in: Vec<u64>,
    awaited: usize,
    /// Runs of partitions that are ready and not yet sent.
    held: Vec<Range<usize>>,
    /// They go when `awaited` falls to this.
    due_at: usize,
    /// A message without data is still sent, as one empty run, once all partitions are ready.
    owes_empty_run: bool,
    sends: Vec<Request>,
}

impl Sender {
    pub fn new(ends: Ends) -> Result<Self> {
        static TAGS: AtomicU32 = AtomicU32::new(0);
        let ([greetings, runs], head_tag) = (ends.channels(), TAGS.fetch_add(2, Relaxed) & MAX_TAG);
        let mut round = Round::default();
        round.ready_in.try_reserve_exact(ends.partitions)?;
        round.ready_in.resize(ends.partitions, 0);
        if let Some(peer) = ends.peer {
            let words = [head_tag as usize, ends.partition_bytes, ends.buffer.len()];
            let greeting = Packed::from_words(words.map(|word| word as u64));
            let mut port = greetings.lock();
            let send = port.request(None)?;
            port.start_send(send, Mode::Standard, peer, ends.tag, 0, &greeting.whole());
            drop(port);
            send.afterwards(move || drop(greeting))?;
        }
        let batch = BATCH_BYTES.div_ceil(ends.partition_bytes.max(1));
        Ok(Self(Shared::new(Sending { ends, runs, head_tag, batch, round: Lock::new(round) })))
    }

    #[inline(always)]
    pub fn ready_one(&self, partition: i64) -> Result {
        if self.0.round.lock().extends_run(partition as usize) {
            return Ok(());
        }
        self.ready([(partition, partition)])
    }

    /// Takes the first and the last partition of each range.
    #[inline(never)]
    pub fn ready(&self, ranges: impl IntoIterator<Item = (i64, i64)>) -> Result {
        let (ends, mut round) = (&self.0.ends, self.0.round.lock());
        ensure!(round.awaited > 0, Request, "request is not waiting for partitions");
        for (first, last) in ranges {
            ensure!(first <= last, Arg, "partition {first} comes after partition {last}");
            round.hold(ends.ensure_has(first)?..ends.ensure_has(last)? + 1)?;
        }
        let is_due = round.awaited <= round.due_at;
        if is_due {
            self.send_held(&mut round)?;
        }
        let is_last = round.awaited == 0;
        drop(round);
        if is_due && !is_last {
            // Earlier runs should move while the cache still holds them.
            poll_once();
        }
        wake_other_threads();
        Ok(())
    }

    fn send_held(&self, round: &mut Round) -> Result {
        let Sending { ends, runs, head_tag, .. } = &*self.0;
        round.due_at = round.awaited.saturating_sub(self.0.batch);
        if ends.buffer.is_empty() {
            let is_owed = round.awaited == 0 && std::mem::take(&mut round.owes_empty_run);
            round.held = Vec::from_iter(is_owed.then(Range::default));
        }
        let (size, Round { held, sends, .. }) = (ends.partition_bytes, round);
        let Some(peer) = ends.peer else {
            held.clear();
            return Ok(());
        };
        held.sort_unstable_by_key(|run| run.start);
        held.dedup_by(|next, run| {
            let adjoins = run.end == next.start;
            if adjoins {
                run.end = next.end;
            }
            adjoins
        });
        let mut port = runs.lock();
        for run in held.drain(..) {
            let bytes = run.start * size..run.end * size;
            // A partition is whole items, but an array section is only one.
            let data =
                part(&ends.buffer, bytes.clone()).map_or_else(|| ends.buffer.slice(bytes), Ok)?;
            let (tag, first) = (head_tag + u32::from(run.start > 0), run.start as u32);
            if port.send_at_once(peer, tag, first, &data) {
                continue;
            }
            // A long run that has no receive posted waits for one, which saves a copy.
            let waits = run.start > 0 && data.len() >= BATCH_BYTES;
            let mode = if waits { Mode::Synchronous } else { Mode::Standard };
            let send = port.request(None)?;
            port.start_send(send, mode, peer, tag, first, &data);
            sends.push(send);
        }
        Ok(())
    }

    /// The outcome, once the round is over.
    fn advance(&self) -> Option<Result<Status>> {
        let mut round = self.0.round.lock();
        if (!round.held.is_empty() || round.owes_empty_run)
            && let Err(error) = self.send_held(&mut round)
        {
            return Some(Err(error));
        }
        while round.sends.pop_if(|send| send.finish_plain().is_some()).is_some() {}
        (round.awaited == 0 && round.sends.is_empty()).then_some(Ok(Status::default()))
    }
}

impl Round {
    /// Holds `partition` if it follows the last one held, and nothing falls due.
    #[inline(always)]
    fn extends_run(&mut self, partition: usize) -> bool {
        if let (Some(run), Some(mark)) = (self.held.last_mut(), self.ready_in.get_mut(partition))
            && run.end == partition
            && *mark != self.number
            && self.awaited > self.due_at + 1
        {
            (run.end, *mark, self.awaited) = (partition + 1, self.number, self.awaited - 1);
            return true;
        }
        false
    }

    fn hold(&mut self, run: Range<usize>) -> Result {
        let marks = &mut self.ready_in[run.clone()];
        let again = marks.iter().position(|&round| round == self.number);
        ensure!(again.is_none(), Arg, "partition {} is ready already", run.start + again.unwrap());
        marks.fill(self.number);
        self.awaited -= run.len();
        match self.held.last_mut() {
            Some(previous) if previous.end == run.start => previous.end = run.end,
            _ => self.held.push(run),
        }
        Ok(())
    }
}

impl Hooks for Sender {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        let (sender, mut round) = (self.clone(), self.0.round.lock());
        round.number += 1;
        round.awaited = self.0.ends.partitions;
        round.due_at = round.awaited.saturating_sub(self.0.batch);
        round.owes_empty_run = self.0.ends.buffer.is_empty();
        drop(round);
        request.run(Waiting::InTask.until(request.lane(), move || sender.advance()));
        Ok(())
    }
}
