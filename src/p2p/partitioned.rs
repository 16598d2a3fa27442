//! Partitioned messages.
//!
//! When its request is made, the sender greets the receiver with the program's tag, and so the two
//! match in order. The greeting names a tag of their own. Under it, runs of ready partitions travel
//! as ordinary messages, each signed with the number of its first partition.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Channel, Hooks, MAX_TAG, Mode, Origin, Request, Status, Waiting, wake_other_threads};
use crate::datatype::{Buffer, Packed};
use crate::error::Result;
use crate::sync::{Lock, Shared};
use crate::{ensure, fail};

/// Ready data waits for its neighbours until there is this much, or until progress is next made.
/// A run this long also waits for its receive, which saves a copy.
const BATCH_BYTES: usize = 64 << 10;

/// One end of a partitioned message.
pub struct Ends {
    pub channel: Channel,
    /// `None` for `MPI_PROC_NULL`.
    pub peer: Option<usize>,
    pub tag: u32,
    pub buffer: Buffer,
    pub partitions: usize,
}

impl Ends {
    fn partition_bytes(&self) -> usize {
        self.buffer.len().checked_div(self.partitions).unwrap_or(0)
    }

    fn channels(&self) -> [Channel; 2] {
        self.channel
            .context
            .for_partitions()
            .map(|context| Channel { context, ..self.channel.clone() })
    }

    fn ensure_has(&self, partition: i64) -> Result {
        let last = self.partitions as i64 - 1;
        let known = (0..=last).contains(&partition);
        ensure!(known, Arg, "there is no partition {partition}: they are 0 to {last}");
        Ok(())
    }
}

/// These packed bytes of `buffer`, unless they split an element that has gaps.
fn part(buffer: &Buffer, bytes: Range<usize>) -> Option<Buffer> {
    if let Some(start) = buffer.contiguous() {
        // SAFETY: the bytes are among the buffer's.
        return Some(unsafe { Buffer::bytes(start.wrapping_add(bytes.start), bytes.len()) });
    }
    let (datatype, size) = (buffer.datatype(), buffer.datatype().size());
    let base = buffer.base().wrapping_offset((bytes.start / size) as isize * datatype.extent());
    let whole = bytes.start.is_multiple_of(size) && bytes.end.is_multiple_of(size);
    // SAFETY: the elements are among the buffer's.
    whole.then(|| unsafe { Buffer::new(base, bytes.len() / size, datatype) })
}

#[derive(Clone, Copy)]
struct Greeting {
    tag: u32,
    partition_bytes: usize,
    total_bytes: usize,
}

#[derive(Clone)]
pub struct Sender(Shared<Sending>);

struct Sending {
    ends: Ends,
    runs: Channel,
    tag: u32,
    round: Lock<Round>,
}

#[derive(Default)]
struct Round {
    is_ready: Vec<bool>,
    awaited: usize,
    /// Runs of partitions that are ready and not yet sent.
    held: Vec<Range<usize>>,
    held_bytes: usize,
    /// A message without data is still sent, as one empty run, once all partitions are ready.
    owes_empty_run: bool,
    sends: Vec<Request>,
}

impl Sender {
    pub fn new(ends: Ends) -> Result<Self> {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let ([greetings, runs], tag) = (ends.channels(), SERIAL.fetch_add(1, Relaxed) & MAX_TAG);
        if let Some(peer) = ends.peer {
            let words = [tag as usize, ends.partition_bytes(), ends.buffer.len()];
            let greeting = Packed::from_words(words.map(|word| word as u64));
            let mut port = greetings.lock();
            let send = port.request(None)?;
            port.start_send(send, Mode::Standard, peer, ends.tag, 0, &greeting.whole());
            drop(port);
            send.afterwards(move || drop(greeting))?;
        }
        Ok(Self(Shared::new(Sending { ends, runs, tag, round: Lock::default() })))
    }

    /// Takes the first and the last partition of each range.
    pub fn ready(&self, ranges: impl IntoIterator<Item = (i64, i64)>) -> Result {
        let (ends, mut round) = (&self.0.ends, self.0.round.lock());
        for (first, last) in ranges {
            ends.ensure_has(first).and(ends.ensure_has(last))?;
            ensure!(first <= last, Arg, "partition {first} comes after partition {last}");
            let run = first as usize..last as usize + 1;
            if let Some(again) = run.clone().find(|&partition| round.is_ready[partition]) {
                fail!(Arg, "partition {again} is ready already");
            }
            round.is_ready[run.clone()].fill(true);
            round.awaited -= run.len();
            round.held_bytes += run.len() * ends.partition_bytes();
            match round.held.last_mut() {
                Some(previous) if previous.end == run.start => previous.end = run.end,
                _ => round.held.push(run),
            }
        }
        if round.awaited == 0 || round.held_bytes >= BATCH_BYTES {
            self.send_held(&mut round)?;
        }
        drop(round);
        wake_other_threads();
        Ok(())
    }

    fn send_held(&self, round: &mut Round) -> Result {
        let Sending { ends, runs, tag, .. } = &*self.0;
        let is_empty_run = round.awaited == 0 && std::mem::take(&mut round.owes_empty_run);
        if is_empty_run {
            round.held = Vec::from([Range::default()]);
        }
        let (size, Round { held, held_bytes, sends, .. }) = (ends.partition_bytes(), round);
        let (true, Some(peer)) = (std::mem::take(held_bytes) > 0 || is_empty_run, ends.peer) else {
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
            let data = part(&ends.buffer, run.start * size..run.end * size);
            let data = data.expect("a partition is whole elements");
            let mode = if data.len() < BATCH_BYTES { Mode::Standard } else { Mode::Synchronous };
            let send = port.request(None)?;
            port.start_send(send, mode, peer, *tag, run.start as u32, &data);
            sends.push(send);
        }
        Ok(())
    }

    /// The outcome, once the round is over.
    fn advance(&self) -> Option<Result<Status>> {
        let mut round = self.0.round.lock();
        if let Err(error) = self.send_held(&mut round) {
            return Some(Err(error));
        }
        while round.sends.pop_if(|send| send.finish_plain().is_some()).is_some() {}
        (round.awaited == 0 && round.sends.is_empty()).then_some(Ok(Status::default()))
    }
}

impl Hooks for Sender {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        let (sender, mut round) = (self.clone(), self.0.round.lock());
        round.awaited = self.0.ends.partitions;
        round.owes_empty_run = self.0.ends.buffer.is_empty();
        round.is_ready.clear();
        round.is_ready.resize(self.0.ends.partitions, false);
        drop(round);
        request.run(Waiting::InTask.until(request.lane(), move || sender.advance()));
        Ok(())
    }
}

#[derive(Clone)]
pub struct Receiver(Shared<Receiving>);

struct Receiving {
    ends: Ends,
    runs: Channel,
    greeting: Lock<Option<Greeting>>,
    inflow: Lock<Inflow>,
}

#[derive(Default)]
struct Inflow {
    /// The bytes that each of our partitions still lacks. An empty one lacks 1 to the end.
    lacking: Vec<usize>,
    /// The sender's bytes that have been given a receive. An empty run counts as 1.
    matched: usize,
    /// A run that splits an element arrives in memory of its own.
    receives: Vec<(Request, Range<usize>, Option<Packed>)>,
}

impl Receiver {
    pub fn new(ends: Ends) -> Result<Self> {
        let ([greetings, runs], (greeting, inflow)) = (ends.channels(), Default::default());
        let (peer, tag) = (ends.peer, ends.tag);
        let receiver = Self(Shared::new(Receiving { ends, runs, greeting, inflow }));
        if peer.is_some() {
            let (words, greeted) = (Packed::from_words([0; 3]), receiver.clone());
            let mut port = greetings.lock();
            let receive = port.request(None)?;
            port.start_receive(receive, peer, Some(tag), words.whole());
            drop(port);
            receive.afterwards(move || {
                let mut words = words.words();
                let [tag, partition_bytes, total_bytes] =
                    std::array::from_fn(|_| words.next().unwrap_or(0) as usize);
                *greeted.0.greeting.lock() =
                    Some(Greeting { tag: tag as u32, partition_bytes, total_bytes });
            })?;
        }
        Ok(receiver)
    }

    pub fn has_arrived(&self, partition: i64) -> Result<bool> {
        self.0.ends.ensure_has(partition)?;
        Ok(self.0.inflow.lock().lacking.get(partition as usize).is_none_or(|&bytes| bytes == 0))
    }

    fn match_runs(&self, inflow: &mut Inflow, greeting: Greeting) -> Result {
        let Receiving { ends: Ends { buffer, peer, .. }, runs, .. } = &*self.0;
        // What comes after this round's bytes is for the next round.
        while inflow.matched < greeting.total_bytes.max(1)
            && let Some(run) = runs.probe(*peer, Some(greeting.tag))
        {
            let start = run.signature as usize * greeting.partition_bytes;
            let bytes = start..start + run.bytes;
            let in_place =
                (bytes.end <= buffer.len()).then(|| part(buffer, bytes.clone())).flatten();
            let mut aside = None;
            let room = in_place.unwrap_or_else(|| aside.insert(Packed::scratch(run.bytes)).whole());
            let mut port = runs.lock();
            let receive = port.request(None)?;
            port.start_receive(receive, *peer, Some(greeting.tag), room);
            inflow.matched += run.bytes.max(1);
            inflow.receives.push((receive, bytes, aside));
        }
        Ok(())
    }

    fn collect(&self, Inflow { lacking, receives, .. }: &mut Inflow) {
        let (buffer, size) = (&self.0.ends.buffer, self.0.ends.partition_bytes());
        for (_, bytes, aside) in receives.extract_if(.., |run| run.0.finish_plain().is_some()) {
            let (mut start, end) = (bytes.start, bytes.end.min(buffer.len()));
            if let Some(aside) = aside.filter(|_| start < end) {
                // SAFETY: the receive has filled these bytes.
                buffer
                    .unpack(start, unsafe { std::slice::from_raw_parts(aside.at(0), end - start) });
            }
            while start < end {
                let len = (size - start % size).min(end - start);
                lacking[start / size] -= len;
                start += len;
            }
        }
    }

    /// The outcome, once the round is over.
    fn advance(&self) -> Option<Result<Status>> {
        let ends = &self.0.ends;
        let Some(peer) = ends.peer else { return Some(Ok(Status::PROC_NULL)) };
        let (greeting, mut inflow) = ((*self.0.greeting.lock())?, self.0.inflow.lock());
        let matching = self.match_runs(&mut inflow, greeting);
        self.collect(&mut inflow);
        let (bytes, room) = (greeting.total_bytes, ends.buffer.len());
        let over =
            inflow.receives.is_empty() && (inflow.matched == bytes.max(1) || matching.is_err());
        over.then(|| {
            matching?;
            ensure!(bytes <= room, Truncate, "rank {peer} sent {bytes} bytes to room for {room}");
            let origin = Origin::Rank { rank: peer as u32, tag: ends.tag };
            Ok(Status { origin, bytes, ..Status::default() })
        })
    }
}

impl Hooks for Receiver {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        let (receiver, mut inflow) = (self.clone(), self.0.inflow.lock());
        inflow.matched = 0;
        inflow.lacking.clear();
        inflow.lacking.resize(self.0.ends.partitions, self.0.ends.partition_bytes().max(1));
        drop(inflow);
        request.run(Waiting::InTask.until(request.lane(), move || receiver.advance()));
        Ok(())
    }
}
