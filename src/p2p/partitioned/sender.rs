//! The sending end: sends each batch when its last partition is ready.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Batches, Ends, part};
use crate::error::Result;
use crate::p2p::{Channel, Hooks, Mode, Request, Status, Waiting, poll_once, wake_other_threads};
use crate::sync::{Guard, Lock};
use crate::{ensure, fail};

/// Smaller batches would cost more in messages than they gain by leaving early.
const BATCH_BYTES: usize = 64 << 10;
/// The receiver posts a receive for each.
const MOST_BATCHES: usize = 256;

pub struct Sender {
    ends: Ends,
    channel: Channel,
    batches: Batches,
    /// The logarithm of the partitions in a batch.
    order: u32,
    round: Lock<Round>,
}

#[derive(Default)]
struct Round {
    /// Counts from 1.
    number: u64,
    /// The last round in which each partition was ready.
    ready_in: Vec<u64>,
    /// How many partitions each batch still waits for.
    awaited: Vec<usize>,
    unsent: usize,
    sends: Vec<Request>,
}

impl Sender {
    pub fn new(ends: Ends) -> Result<Self> {
        static TAGS: AtomicU32 = AtomicU32::new(0);
        let Ends { partitions, partition_bytes, .. } = ends;
        let filling =
            if partition_bytes > 0 { BATCH_BYTES.div_ceil(partition_bytes) } else { partitions };
        let order = filling.max(partitions.div_ceil(MOST_BATCHES)).next_power_of_two().ilog2();
        let batches = Batches {
            first_tag: TAGS.fetch_add(partitions.div_ceil(1 << order).max(1) as u32, Relaxed),
            bytes_each: (partition_bytes << order).max(1),
            total_bytes: ends.buffer.len(),
        };
        let ([greetings, channel], mut round) = (ends.channels(), Round::default());
        round.ready_in.try_reserve_exact(partitions)?;
        round.ready_in.resize(partitions, 0);
        if let Some(peer) = ends.peer {
            let (greeting, mut port) = (batches.to_words(), greetings.lock());
            let send = port.request(None)?;
            port.start_send(send, Mode::Standard, peer, ends.tag, 0, &greeting.whole());
            drop(port);
            send.afterwards(move || drop(greeting))?;
        }
        Ok(Self { ends, channel, batches, order, round: Lock::new(round) })
    }

    /// Takes our own `request`, and the first and the last partition of each range.
    pub fn ready(&self, request: Request, ranges: impl IntoIterator<Item = (i64, i64)>) -> Result {
        let (ends, mut round) = (&self.ends, self.round.lock());
        let unsent = round.unsent;
        ensure!(unsent > 0, Request, "request is not waiting for partitions");
        let outcome = ranges.into_iter().try_for_each(|(first, last)| {
            ensure!(first <= last, Arg, "partition {first} comes after partition {last}");
            let run = ends.ensure_has(first)?..ends.ensure_has(last)? + 1;
            if let Some(again) = run.clone().find(|&it| round.ready_in[it] == round.number) {
                fail!(Arg, "partition {again} is ready already");
            }
            run.into_iter().try_for_each(|partition| match round.mark(partition, self.order) {
                0 => self.send(&mut round, partition >> self.order),
                _ => Ok(()),
            })
        });
        if round.unsent < unsent {
            Self::move_on(round, request);
        }
        outcome
    }

    fn send(&self, round: &mut Round, batch: usize) -> Result {
        let (Ends { buffer, peer, .. }, bytes) = (&self.ends, self.batches.bytes(batch));
        if let Some(peer) = *peer {
            // A partition is whole items, but an array section is only one.
            let data = part(buffer, bytes.clone()).map_or_else(|| buffer.slice(bytes), Ok)?;
            let (tag, mut port) = (self.batches.tag(batch), self.channel.lock());
            if !port.send_at_once(peer, tag, 0, &data) {
                let send = port.request(None)?;
                port.start_send(send, Mode::Standard, peer, tag, 0, &data);
                round.sends.push(send);
            }
        }
        round.unsent -= 1;
        Ok(())
    }

    /// Follows the sending of batches.
    fn move_on(mut round: Guard<Round>, request: Request) {
        round.sends.retain(|send| send.finish_plain(|_| {}).is_none());
        let (is_last, is_behind) = (round.unsent == 0, !round.sends.is_empty());
        let sends =
            if is_last && is_behind { std::mem::take(&mut round.sends) } else { Vec::new() };
        drop(round);
        match (is_last, is_behind) {
            (true, false) => request.complete(Ok(Status::default())),
            (true, true) => request.run(async {
                let (mut outcome, mut status) = (Ok(()), Status::default());
                for send in sends {
                    outcome = outcome.and(send.completion(Waiting::InTask, &mut status).await);
                }
                outcome.map(|()| Status::default())
            }),
            // Earlier batches should move while the cache still holds them.
            (false, true) => poll_once(),
            (false, false) => {}
        }
        wake_other_threads();
    }
}

impl Round {
    /// Says how many partitions its batch still waits for.
    #[inline(always)]
    fn mark(&mut self, partition: usize, order: u32) -> usize {
        self.ready_in[partition] = self.number;
        self.awaited[partition >> order] -= 1;
        self.awaited[partition >> order]
    }
}

impl Hooks for Sender {
    fn is_persistent(&self) -> bool {
        true
    }

    fn hold_partition(&self, partition: usize) -> bool {
        let Some(mut round) = self.round.try_lock() else { return false };
        let is_new = round.ready_in.get(partition).is_some_and(|&it| it != round.number);
        is_new
            && round.awaited[partition >> self.order] > 1
            && round.mark(partition, self.order) > 0
    }

    fn start(&self, request: Request) -> Result {
        let (partitions, each, mut round) =
            (self.ends.partitions, 1 << self.order, self.round.lock());
        round.number += 1;
        round.awaited.clear();
        round
            .awaited
            .extend((0..partitions).step_by(each).map(|first| each.min(partitions - first)));
        round.unsent = round.awaited.len().max(1);
        request.activate();
        if partitions == 0 {
            self.send(&mut round, 0)?;
            Self::move_on(round, request);
        }
        Ok(())
    }
}
