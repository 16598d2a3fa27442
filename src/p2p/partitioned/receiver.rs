//! The receiving end: posts a receive for each batch, in its place.

use std::ops::Range;

use super::{Batches, Ends, part};
use crate::datatype::Packed;
use crate::ensure;
use crate::error::{Error, Result};
use crate::p2p::{Channel, Hooks, Origin, Request, Status, Waiting};
use crate::sync::{Lock, Shared};

#[derive(Clone)]
pub struct Receiver(Shared<Receiving>);

struct Receiving {
    ends: Ends,
    channel: Channel,
    inflow: Lock<Inflow>,
}

#[derive(Default)]
struct Inflow {
    /// `None` until the greeting comes.
    batches: Option<Batches>,
    is_active: bool,
    /// Empty until the round's receives are posted. A batch that is in place has none.
    receives: Vec<Option<Receive>>,
    /// The batches before this one are in place.
    first_missing: usize,
    /// It waits for the round's end, since the other receives still have their memory to fill.
    failure: Option<Error>,
}

struct Receive {
    request: Request,
    /// A batch that splits an element, or overflows the buffer, arrives in memory of its own.
    aside: Option<Packed>,
}

impl Receiver {
    pub fn new(ends: Ends) -> Result<Self> {
        let ([greetings, channel], peer, tag) = (ends.channels(), ends.peer, ends.tag);
        let receiver = Self(Shared::new(Receiving { ends, channel, inflow: Lock::default() }));
        if peer.is_some() {
            let (words, greeted) = (Packed::from_words([0; 3]), receiver.clone());
            let mut port = greetings.lock();
            let receive = port.request(None)?;
            port.start_receive(receive, peer, Some(tag), words.whole());
            drop(port);
            receive.afterwards(move || {
                greeted.0.inflow.lock().batches = Some(Batches::from_words(&words))
            })?;
        }
        Ok(receiver)
    }

    pub fn has_arrived(&self, partition: i64) -> Result<bool> {
        let (ends, mut inflow) = (&self.0.ends, self.0.inflow.lock());
        let (partition, size) = (ends.ensure_has(partition)?, ends.partition_bytes);
        let (start, end) = (partition * size, (partition + 1) * size);
        // A partition that is empty, or that the message does not fill, arrives with the round's end.
        let is_filled = |batches: &Batches| size > 0 && end <= batches.total_bytes;
        let batches =
            inflow.batches.filter(is_filled).filter(|it| inflow.receives.len() == it.count());
        let Some(batches) = batches else { return Ok(!inflow.is_active) };
        let covering = start / batches.bytes_each..end.div_ceil(batches.bytes_each);
        Ok(self.0.collect(&mut inflow, batches, covering.clone()) == covering.end)
    }
}

impl Receiving {
    fn post(&self, inflow: &mut Inflow, batches: Batches) -> Result {
        let (Ends { buffer, peer, .. }, mut port) = (&self.ends, self.channel.lock());
        for batch in 0..batches.count() {
            let (bytes, mut aside) = (batches.bytes(batch), None);
            let place = (bytes.end <= buffer.len()).then(|| part(buffer, bytes.clone())).flatten();
            let room = place.unwrap_or_else(|| aside.insert(Packed::scratch(bytes.len())).whole());
            let request = port.request(None)?;
            port.start_receive(request, *peer, Some(batches.tag(batch)), room);
            inflow.receives.push(Some(Receive { request, aside }));
        }
        Ok(())
    }

    /// Puts `wanted` batches in place as far as they have come, and gives the first that has not.
    fn collect(&self, inflow: &mut Inflow, batches: Batches, wanted: Range<usize>) -> usize {
        let buffer = &self.ends.buffer;
        for batch in wanted.clone() {
            if inflow.receives[batch].as_ref().is_some_and(|it| it.request.is_pending()) {
                return batch;
            }
            let Some(Receive { request, aside }) = inflow.receives[batch].take() else { continue };
            let start = batches.bytes(batch).start;
            if let Err(error) = request.finish(&mut Status::default()) {
                inflow.failure.get_or_insert(error);
            } else if let Some(aside) = aside.filter(|_| start < buffer.len()) {
                buffer.unpack(start, &aside.bytes()[..aside.len.min(buffer.len() - start)]);
            }
        }
        wanted.end
    }

    /// The status, once the round is over.
    fn take_batches(&self, inflow: &mut Inflow) -> Result<Option<Status>> {
        let Ends { buffer, peer, tag, .. } = &self.ends;
        let Some(rank) = *peer else { return Ok(Some(Status::PROC_NULL)) };
        let Some(batches) = inflow.batches else { return Ok(None) };
        if inflow.receives.is_empty() {
            inflow.failure = self.post(inflow, batches).err();
        }
        let missing = inflow.first_missing..inflow.receives.len();
        inflow.first_missing = self.collect(inflow, batches, missing);
        if inflow.first_missing < inflow.receives.len() {
            return Ok(None);
        }
        inflow.failure.take().map_or(Ok(()), Err)?;
        let (bytes, room) = (batches.total_bytes, buffer.len());
        ensure!(bytes <= room, Truncate, "rank {rank} sent {bytes} bytes to room for {room}");
        let origin = Origin::Rank { rank: rank as u32, tag: *tag };
        Ok(Some(Status { origin, bytes, ..Status::default() }))
    }

    fn advance(&self) -> Option<Result<Status>> {
        let mut inflow = self.inflow.lock();
        let outcome = self.take_batches(&mut inflow).transpose()?;
        (inflow.is_active, inflow.first_missing) = (false, 0);
        inflow.receives.clear();
        Some(outcome)
    }
}

impl Hooks for Receiver {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        let receiver = self.clone();
        self.0.inflow.lock().is_active = true;
        request.run(Waiting::InTask.until(request.lane(), move || receiver.0.advance()));
        Ok(())
    }
}
