//! The receiving end: puts each run in its place.

use std::ops::Range;

use super::{Ends, Greeting, part};
use crate::datatype::{Buffer, Packed};
use crate::ensure;
use crate::error::Result;
use crate::p2p::{Channel, Hooks, Origin, Request, Status, Waiting};
use crate::sync::{Lock, Shared};

#[derive(Clone)]
pub struct Receiver(Shared<Receiving>);

struct Receiving {
    ends: Ends,
    runs: Channel,
    inflow: Lock<Inflow>,
}

#[derive(Default)]
struct Inflow {
    greeting: Option<Greeting>,
    is_active: bool,
    awaits_head: bool,
    /// The sender's bytes that are known to have a receive.
    matched: usize,
    receives: Vec<Run>,
    /// The bytes that have come and are not yet counted in `arrived`, which few programs ask for.
    uncounted: Vec<Range<usize>>,
    /// The bytes of each of our partitions that have come. It is empty until asked for.
    arrived: Vec<usize>,
}

struct Run {
    receive: Request,
    start: usize,
    /// A run that splits an element, or overflows the buffer, arrives in memory of its own.
    aside: Option<Packed>,
}

impl Receiver {
    pub fn new(ends: Ends) -> Result<Self> {
        let ([greetings, runs], peer, tag) = (ends.channels(), ends.peer, ends.tag);
        let receiver = Self(Shared::new(Receiving { ends, runs, inflow: Lock::default() }));
        if peer.is_some() {
            let (words, greeted) = (Packed::from_words([0; 3]), receiver.clone());
            let mut port = greetings.lock();
            let receive = port.request(None)?;
            port.start_receive(receive, peer, Some(tag), words.whole());
            drop(port);
            receive.afterwards(move || {
                let mut words = words.words();
                let [head_tag, partition_bytes, total_bytes] =
                    std::array::from_fn(|_| words.next().unwrap_or(0) as usize);
                greeted.0.inflow.lock().greeting =
                    Some(Greeting { head_tag: head_tag as u32, partition_bytes, total_bytes });
            })?;
        }
        Ok(receiver)
    }

    pub fn has_arrived(&self, partition: i64) -> Result<bool> {
        let (ends, mut inflow) = (&self.0.ends, self.0.inflow.lock());
        let (partition, size) = (ends.ensure_has(partition)?, ends.partition_bytes);
        let Inflow { is_active, uncounted, arrived, .. } = &mut *inflow;
        arrived.resize(ends.partitions, 0);
        for mut bytes in uncounted.drain(..) {
            while !bytes.is_empty() {
                let len = (size - bytes.start % size).min(bytes.len());
                arrived[bytes.start / size] += len;
                bytes.start += len;
            }
        }
        // An empty partition arrives with the end of the round.
        Ok(!*is_active || arrived[partition] == size.max(1))
    }
}

impl Receiving {
    /// `place` is where these bytes belong, if they can go there at once.
    fn receive(&self, tag: u32, bytes: Range<usize>, place: Option<Buffer>) -> Result<Run> {
        let mut aside = None;
        let room = place.unwrap_or_else(|| aside.insert(Packed::scratch(bytes.len())).whole());
        let mut port = self.runs.lock();
        let receive = port.request(None)?;
        port.start_receive(receive, self.ends.peer, Some(tag), room);
        Ok(Run { receive, start: bytes.start, aside })
    }

    fn collect(&self, Inflow { matched, receives, uncounted, .. }: &mut Inflow) -> Result {
        let buffer = &self.ends.buffer;
        for Run { receive, start, aside } in
            receives.extract_if(.., |run| !run.receive.is_pending())
        {
            let mut status = Status::default();
            receive.finish(&mut status)?;
            if start == 0 {
                *matched += status.bytes;
            }
            let bytes = start..buffer.len().min(start + status.bytes);
            if let Some(aside) = aside.filter(|_| !bytes.is_empty()) {
                // SAFETY: the receive has filled these bytes.
                buffer
                    .unpack(start, unsafe { std::slice::from_raw_parts(aside.at(0), bytes.len()) });
            }
            uncounted.push(bytes);
        }
        Ok(())
    }

    /// The status, once the round is over.
    fn take_runs(&self, inflow: &mut Inflow) -> Result<Option<Status>> {
        let Ends { buffer, peer, tag, .. } = &self.ends;
        let Some(rank) = *peer else { return Ok(Some(Status::PROC_NULL)) };
        let Some(Greeting { head_tag, partition_bytes, total_bytes }) = inflow.greeting else {
            return Ok(None);
        };
        let room = buffer.len();
        if std::mem::take(&mut inflow.awaits_head) {
            let place = (total_bytes <= room).then(|| buffer.clone());
            inflow.receives.push(self.receive(head_tag, 0..total_bytes, place)?);
        }
        self.collect(inflow)?;
        while inflow.matched < total_bytes
            && let Some(run) = self.runs.probe(*peer, Some(head_tag + 1))
        {
            // Another thread may have taken in the head meanwhile, and then the next round's runs.
            self.collect(inflow)?;
            if inflow.matched == total_bytes {
                break;
            }
            let start = run.signature as usize * partition_bytes;
            let bytes = start..start + run.bytes;
            let place = (bytes.end <= room).then(|| part(buffer, bytes.clone())).flatten();
            inflow.receives.push(self.receive(head_tag + 1, bytes, place)?);
            inflow.matched += run.bytes;
        }
        if !inflow.receives.is_empty() || inflow.matched < total_bytes {
            return Ok(None);
        }
        ensure!(
            total_bytes <= room,
            Truncate,
            "rank {rank} sent {total_bytes} bytes to room for {room}"
        );
        let origin = Origin::Rank { rank: rank as u32, tag: *tag };
        Ok(Some(Status { origin, bytes: total_bytes, ..Status::default() }))
    }

    fn advance(&self) -> Option<Result<Status>> {
        let mut inflow = self.inflow.lock();
        let outcome = self.take_runs(&mut inflow).transpose();
        inflow.is_active = outcome.is_none();
        outcome
    }
}

impl Hooks for Receiver {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        let (receiver, mut inflow) = (self.clone(), self.0.inflow.lock());
        (inflow.is_active, inflow.awaits_head, inflow.matched) = (true, true, 0);
        inflow.uncounted.clear();
        inflow.arrived.clear();
        drop(inflow);
        request.run(Waiting::InTask.until(request.lane(), move || receiver.0.advance()));
        Ok(())
    }
}
