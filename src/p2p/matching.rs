//! Queues of receives and of messages, searched in constant time and in MPI's order.
//!
//! Most searches end at the oldest entry, or in a short queue. Only the others build a hash index.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

/// In a receive's envelope, `source` and `tag` may be [`Envelope::ANY`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Envelope {
    pub context: u64,
    pub source: u32,
    pub tag: u32,
}

/// A receive has a wildcard for the source or not, and for the tag or not.
const SHAPES: usize = 4;

impl Envelope {
    pub const ANY: u32 = u32::MAX;

    #[inline(always)]
    pub fn accepts(self, message: Self) -> bool {
        (self.tag == message.tag || self.tag == Self::ANY)
            && (self.source == message.source || self.source == Self::ANY)
            && self.context == message.context
    }

    fn shape(self) -> usize {
        usize::from(self.source == Self::ANY) | usize::from(self.tag == Self::ANY) << 1
    }

    /// The receive of this shape that accepts this message.
    fn blurred(self, shape: usize) -> Self {
        let source = if shape & 1 == 0 { self.source } else { Self::ANY };
        Self { source, tag: if shape & 2 == 0 { self.tag } else { Self::ANY }, ..self }
    }
}

pub trait Enveloped {
    fn envelope(&self) -> Envelope;
}

/// A queue up to this long is searched without an index. A longer one first gets a short look.
const SHORT_QUEUE: usize = 64;
const SHORT_LOOK: usize = 2;
const END: u32 = u32::MAX;

/// Entries in order of arrival. A position is valid until the next removal.
pub struct Queue<T> {
    entries: Vec<Option<T>>,
    oldest: usize,
    live: usize,
    indexes: Option<Box<[Index; SHAPES]>>,
    /// A bit for each shape that an entry has had.
    shapes: u8,
}

/// Chains of the positions that share a key. Removed entries are skipped when met.
#[derive(Default)]
struct Index {
    ends: FxHashMap<Envelope, (u32, u32)>,
    next: Vec<u32>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), oldest: 0, live: 0, indexes: None, shapes: 0 }
    }
}

impl<T: Enveloped> Queue<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn len(&self) -> usize {
        self.live
    }

    #[inline(always)]
    pub fn push(&mut self, entry: T) {
        self.shapes |= 1 << entry.envelope().shape();
        self.entries.push(Some(entry));
        self.live += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().flatten()
    }

    pub fn get(&self, position: usize) -> &T {
        self.entries[position].as_ref().unwrap()
    }

    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> T {
        let entry = self.entries[position].take().unwrap();
        self.live -= 1;
        if self.live == 0 && self.indexes.is_none() && self.entries.len() <= 1024 {
            self.entries.clear();
            self.oldest = 0;
        } else if self.entries.len() > 4 * self.live + 64 || self.live == 0 {
            self.compact();
        } else {
            while self.entries[self.oldest].is_none() {
                self.oldest += 1;
            }
        }
        entry
    }

    #[cold]
    fn compact(&mut self) {
        self.entries.retain(Option::is_some);
        self.entries.shrink_to((4 * self.live).max(4096));
        (self.oldest, self.indexes) = (0, None);
    }

    /// In a queue of receives, the oldest that accepts `message`.
    #[inline(always)]
    pub fn find_receive(&mut self, message: Envelope) -> Option<usize> {
        self.find(
            |receive| receive.accepts(message),
            |queue| {
                let shapes = queue.shapes;
                (0..SHAPES)
                    .filter(|shape| shapes >> shape & 1 == 1)
                    .filter_map(|shape| queue.oldest_with(message.blurred(shape), 0))
                    .min()
            },
        )
    }

    /// In a queue of messages, the oldest that `receive` accepts.
    #[inline(always)]
    pub fn find_message(&mut self, receive: Envelope) -> Option<usize> {
        self.find(
            |message| receive.accepts(message),
            |queue| queue.oldest_with(receive, receive.shape()),
        )
    }

    /// The entry with exactly this envelope that `wanted` picks.
    pub fn find_exact(&mut self, envelope: Envelope, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        self.pick(envelope, 0, wanted)
    }

    /// In a queue of messages, one that `receive` accepts and `wanted` picks.
    #[inline(always)]
    pub fn pick_message(
        &mut self,
        receive: Envelope,
        wanted: impl Fn(&T) -> bool,
    ) -> Option<usize> {
        if self.is_empty() { None } else { self.pick(receive, receive.shape(), wanted) }
    }

    fn pick(&mut self, key: Envelope, shape: usize, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        if self.entries.len() - self.oldest <= SHORT_QUEUE {
            let is_it = |entry: &T| entry.envelope().blurred(shape) == key && wanted(entry);
            return (self.oldest..self.entries.len())
                .find(|&at| self.entries[at].as_ref().is_some_and(is_it));
        }
        let first = self.oldest_with(key, shape)?;
        let next = &self.indexes.as_ref()?[shape].next;
        std::iter::successors(Some(first), |&at| (next[at] != END).then_some(next[at] as usize))
            .find(|&at| self.entries[at].as_ref().is_some_and(&wanted))
    }

    #[inline(always)]
    fn find(
        &mut self,
        matches: impl Fn(Envelope) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let waiting = &self.entries[self.oldest..];
        if waiting[0].as_ref().is_some_and(|entry| matches(entry.envelope())) {
            return Some(self.oldest);
        }
        let is_short = waiting.len() <= SHORT_QUEUE;
        for (offset, entry) in
            waiting[..if is_short { waiting.len() } else { SHORT_LOOK }].iter().enumerate()
        {
            if entry.as_ref().is_some_and(|entry| matches(entry.envelope())) {
                return Some(self.oldest + offset);
            }
        }
        if is_short { None } else { look_up(self) }
    }

    /// The oldest entry whose envelope, blurred to `shape`, is `key`.
    #[inline(never)]
    fn oldest_with(&mut self, key: Envelope, shape: usize) -> Option<usize> {
        let Index { ends, next } = &mut self.indexes.get_or_insert_default()[shape];
        if next.is_empty() {
            ends.reserve(self.live);
            next.reserve(self.entries.len());
        }
        for (position, entry) in self.entries.iter().enumerate().skip(next.len()) {
            next.push(END);
            let (Some(entry), position) = (entry, position as u32) else { continue };
            ends.entry(entry.envelope().blurred(shape))
                .and_modify(|(_, last)| next[std::mem::replace(last, position) as usize] = position)
                .or_insert((position, position));
        }
        let Entry::Occupied(mut chain) = ends.entry(key) else { return None };
        let first = &mut chain.get_mut().0;
        while self.entries[*first as usize].is_none() {
            *first = next[*first as usize];
            if *first == END {
                chain.remove();
                return None;
            }
        }
        Some(*first as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl Enveloped for (Envelope, usize) {
        fn envelope(&self) -> Envelope {
            self.0
        }
    }

    fn envelopes() -> impl Strategy<Value = Envelope> {
        (0..2u64, 0..3u32, 0..6u32).prop_map(|(context, source, tag)| Envelope {
            context,
            source,
            tag,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 100, ..Default::default() })]

        #[test]
        fn both_searches_agree_with_a_linear_scan(
            of_receives: bool,
            steps in prop::collection::vec((envelopes(), 0..SHAPES, 0..100usize), 1..900),
        ) {
            let (mut queue, mut model) = (Queue::default(), Vec::new());
            let count = steps.len();
            for (serial, (message, shape, dice)) in steps.into_iter().enumerate() {
                let receive = message.blurred(shape);
                // The queue grows at first and drains later, so that it is compacted on the way.
                if dice >= 100 * serial / count {
                    let entry = (if of_receives { receive } else { message }, serial);
                    queue.push(entry);
                    model.push(entry);
                    continue;
                }
                let (found, expected) = if of_receives {
                    (queue.find_receive(message), model.iter().position(|entry| entry.0.accepts(message)))
                } else {
                    (queue.find_message(receive), model.iter().position(|entry| receive.accepts(entry.0)))
                };
                prop_assert_eq!(found.map(|at| queue.remove(at)), expected.map(|at| model.remove(at)));
            }
        }
    }
}
