//! What is known of a rank that waits, for those who explain hangs. The message path records none of it.

use std::cell::Cell;
use std::sync::OnceLock;

use super::lane::Lane;
use super::matching::{Envelope, Enveloped};
use super::slots::Undo;
use super::{Channel, Context};
use crate::transport::{LANES, Process};

static WATCHMAN: OnceLock<fn(bool) -> bool> = OnceLock::new();

thread_local!(static AWAITED: Cell<Option<Entry>> = const { Cell::new(None) });

/// Before each sleep, `watchman` hears whether the thread has lain undisturbed since the last one,
/// and says whether it may sleep now, or must first look for work again.
pub fn set_watchman(watchman: fn(bool) -> bool) {
    WATCHMAN.get_or_init(|| watchman);
}

pub(super) fn may_sleep(is_undisturbed: bool) -> bool {
    WATCHMAN.get().is_none_or(|watchman| watchman(is_undisturbed))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Matter {
    Receive,
    Send(Process),
    Probe,
    /// That of a window, at the source.
    Lock,
    /// A message that no receive has matched.
    Unmatched,
}

/// Sources and tags of `None` are wildcards.
#[derive(Clone, Copy)]
pub struct Entry {
    pub matter: Matter,
    pub context: Context,
    pub source: Option<u32>,
    pub tag: Option<u32>,
}

impl Entry {
    fn new(matter: Matter, Envelope { context, source, tag }: Envelope) -> Self {
        let [source, tag] = [source, tag].map(|it| Some(it).filter(|&it| it != Envelope::ANY));
        Self { matter, context: Context(context), source, tag }
    }
}

impl Channel {
    /// Runs a `wait` that has no request to tell of it.
    pub fn waiting_for<T>(
        &self,
        matter: Matter,
        source: Option<usize>,
        tag: Option<u32>,
        wait: impl FnOnce() -> T,
    ) -> T {
        let outer = AWAITED.replace(Some(Entry::new(matter, self.wanted(source, tag))));
        let value = wait();
        AWAITED.set(outer);
        value
    }
}

fn lanes() -> impl Iterator<Item = &'static Lane> {
    (0..LANES).filter_map(Lane::opened)
}

/// What this thread waits for, what the rank has begun, and what has come in vain.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::from_iter(AWAITED.get());
    for lane in lanes() {
        let protocol = &lane.engine.lock().protocol;
        entries.extend(protocol.slots.pending().filter_map(|slot| match slot.undo {
            Undo::Nothing => None,
            Undo::Posted(envelope) => Some(Entry::new(Matter::Receive, envelope)),
            Undo::Announced { peer, envelope, .. } => {
                Some(Entry::new(Matter::Send(peer), envelope))
            }
        }));
        let unexpected = protocol.unexpected.iter();
        entries.extend(unexpected.map(|arrival| Entry::new(Matter::Unmatched, arrival.envelope())));
    }
    entries
}

/// Whether every frame that has left us is where its receiver's next look will find it.
pub fn is_settled() -> bool {
    lanes().all(|lane| {
        lane.engine
            .lock()
            .transport
            .far
            .as_ref()
            .is_none_or(|far| far.is_settled() && !far.has_failure())
    })
}
