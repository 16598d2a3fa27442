//! Messages between processes that are about to make a communicator, addressed by process.

use std::collections::BTreeSet;
use std::hash::Hasher;

use super::group_of;
use crate::coll::news;
use crate::comm::Comm;
use crate::datatype::Packed;
use crate::error::{Error, Result};
use crate::fail;
use crate::p2p::{Channel, Context, MAX_TAG, Mode, Status};
use crate::sync::Lock;
use crate::transport::{Identity, Process};

/// A leader with a bad argument may not know who waits for it, and so refuses all who might. Each
/// process counts its failures to make an intercommunicator, and a refusal holds only for those who
/// have had as many as its sender. So it does not spoil a later attempt.
struct Attempts {
    failures: u32,
    /// Who was refused at which count. What they sent then is void.
    refused: BTreeSet<(Process, u32)>,
}

static ATTEMPTS: Lock<Attempts> = Lock::new(Attempts { failures: 0, refused: BTreeSet::new() });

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

    /// For the attempt that is under way. No program can name its tag.
    fn refusals() -> Self {
        Self::new(Context::INTRODUCTIONS, MAX_TAG + 1 + ATTEMPTS.lock().failures % MAX_TAG)
    }

    pub(super) fn refuse(leader: Process, reason: &Error) {
        let refusals = Self::refusals();
        news::tell(&refusals.channel(leader, Identity::own()), 0, refusals.tag, reason);
        let attempts = &mut *ATTEMPTS.lock();
        attempts.refused.insert((leader, attempts.failures));
    }

    pub(super) fn count_failure() {
        ATTEMPTS.lock().failures += 1;
    }

    pub fn send(&self, to: Process, words: &[u64]) -> Result {
        self.send_during(to, words, 0, || Ok(()))
    }

    pub fn receive(&self, from: Process) -> Result<Vec<u64>> {
        self.receive_unless(from, || Ok(())).map(|(words, _)| words)
    }

    /// Between the leaders of two groups.
    pub fn trade(&self, with: Process, words: &[u64]) -> Result<Vec<u64>> {
        let failures = ATTEMPTS.lock().failures;
        let refusals = Self::refusals();
        let channel = refusals.channel(with, Identity::of(with));
        let refusal = || match news::hear(&channel, refusals.tag) {
            Some((_, reason)) => fail!(Other, "the remote leader met this error: {reason}"),
            None => Ok(()),
        };
        self.send_during(with, words, failures, || {
            loop {
                let (words, their_failures) = self.receive_unless(with, refusal)?;
                if !ATTEMPTS.lock().refused.remove(&(with, their_failures)) {
                    return Ok(words);
                }
            }
        })
    }

    fn send_during<T>(
        &self,
        to: Process,
        words: &[u64],
        signature: u32,
        other_work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let words = Packed::from_words(words.iter().copied());
        let channel = self.channel(to, Identity::own());
        let request = channel.lock().request(None)?;
        channel.lock().start_send(request, Mode::Standard, 0, self.tag, signature, &words.whole());
        let outcome = other_work();
        if outcome.is_err() && request.is_pending() {
            request.cancel()?;
        }
        request.wait(&mut Status::default()).and(outcome)
    }

    /// Also gives the message's signature.
    fn receive_unless(&self, from: Process, check: impl Fn() -> Result) -> Result<(Vec<u64>, u32)> {
        let (channel, source, tag) =
            (self.channel(from, Identity::of(from)), Some(0), Some(self.tag));
        let look = || check().map(|()| channel.probe(source, tag)).transpose();
        let mut status = channel.wait_for_message(source, look)??;
        let words = Packed::from_bytes(vec![0; status.bytes]);
        channel.receive(source, tag, words.whole(), &mut status)?;
        Ok((words.words().collect(), status.signature))
    }
}
