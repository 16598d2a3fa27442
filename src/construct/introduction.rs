//! Messages between processes that are about to make a communicator, addressed by process.

use std::hash::Hasher;

use super::group_of;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::p2p::{Channel, Context, MAX_TAG, Mode, Status};
use crate::transport::{Identity, Process};

pub struct Introduction {
    context: Context,
    tag: u32,
}

impl Introduction {
    /// Apart from `parent`'s own messages, whatever their tags.
    pub fn within(parent: &Comm, tag: u32) -> Self {
        Self::new(parent.channel.context, tag)
    }

    pub fn named(name: &[u8]) -> Self {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(name);
        Self::new(Context::INTRODUCTIONS, hasher.finish() as u32 & MAX_TAG)
    }

    fn new(context: Context, tag: u32) -> Self {
        Self { context: context.for_construction(), tag }
    }

    /// The channel whose one peer is `peer`, for the messages of `sender`.
    fn channel(&self, peer: Process, sender: Identity) -> Channel {
        Channel::new(self.context.for_sender(sender), 0, group_of([peer]))
    }

    pub fn send(&self, to: Process, words: &[u64]) -> Result {
        self.send_during(to, words, || Ok(()))
    }

    pub fn trade(&self, with: Process, words: &[u64]) -> Result<Vec<u64>> {
        self.send_during(with, words, || self.receive(with))
    }

    fn send_during<T>(
        &self,
        to: Process,
        words: &[u64],
        other_work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let channel = self.channel(to, Identity::own());
        let request = channel.lock().request(None)?;
        // SAFETY: the bytes outlive the request.
        let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        channel.lock().start_send(request, Mode::Standard, 0, self.tag, 0, &buffer);
        let outcome = other_work();
        request.wait(&mut Status::default()).and(outcome)
    }

    pub fn receive(&self, from: Process) -> Result<Vec<u64>> {
        let (channel, source, tag) =
            (self.channel(from, Identity::of(from)), Some(0), Some(self.tag));
        let mut status = channel.wait_for_message(source, || channel.probe(source, tag))?;
        let mut bytes = vec![0; status.bytes];
        // SAFETY: the bytes outlive the call.
        let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        channel.receive(source, tag, buffer, &mut status)?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }
}
