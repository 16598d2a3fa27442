//! The parts of windows for which this process takes orders.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::mailbox::SLOTS;
use super::order::{Order, PIECE};
use super::segment::{Part, Segment};
use super::space::Own;
use super::{LockKind, wire};
use crate::p2p::set_idle_chore;

/// What all ranks call a window.
pub type Key = u64;

pub struct Host {
    pub part: Part,
    pub addresses: Range<usize>,
    /// The part points into it.
    pub segment: Arc<Segment>,
}

/// The helper runs at any thread level, so these are not [`crate::sync`]'s types.
static HOSTS: Mutex<Hosts> =
    Mutex::new(Hosts { all: IndexMap::with_hasher(FxBuildHasher), next: 0 });
static ANY_HOSTS: AtomicBool = AtomicBool::new(false);

struct Hosts {
    all: IndexMap<Key, Host, FxBuildHasher>,
    next: usize,
}

impl Host {
    pub fn enlist(self, key: Key) {
        let mut hosts = HOSTS.lock().unwrap();
        hosts.all.insert(key, self);
        ANY_HOSTS.store(true, Relaxed);
        set_idle_chore(|| ANY_HOSTS.load(Relaxed) && serve_in_turn() | wire::attend());
    }

    pub fn dismiss(key: Key) {
        let mut hosts = HOSTS.lock().unwrap();
        hosts.all.swap_remove(&key);
        ANY_HOSTS.store(!hosts.all.is_empty(), Relaxed);
    }

    pub fn with<T>(key: Key, work: impl FnOnce(&Self) -> T) -> Option<T> {
        HOSTS.lock().unwrap().all.get(&key).map(work)
    }

    fn exposes(&self, addresses: Range<usize>) -> bool {
        match self.part.regions {
            Some(regions) => regions.cover(self.part.door, addresses),
            None => self.addresses.start <= addresses.start && addresses.end <= self.addresses.end,
        }
    }

    /// For an order from another node, which nobody has checked. `None` refuses it.
    pub fn carry_out(&self, order: &Order, body: &[u8]) -> Option<Vec<u8>> {
        let is_sound = body.len() == order.body_len()
            && order.answer_len() <= PIECE
            && order.split(body).0.lies_in(|addresses| self.exposes(addresses));
        let mut answer = is_sound.then(|| vec![0; order.answer_len()])?;
        order.carry_out(body, &mut answer, &Own, &self.part.control.gate).ok().map(|()| answer)
    }

    pub fn unlock(&self, kind: LockKind) {
        if self.part.control.lock.release(kind) {
            self.segment.wake_members();
        }
    }
}

impl Part {
    /// For its owner. Says whether there was an order.
    #[inline]
    pub(super) fn serve(&self) -> bool {
        self.mailbox.is_some_and(|mailbox| {
            mailbox.serve(&Own, &self.control.gate).expect("the origin has checked its order")
        })
    }
}

/// Looks in one mailbox, so that many windows slow no wait. One that had an order is the next too.
pub fn serve_in_turn() -> bool {
    let Some(Ok(mut hosts)) = ANY_HOSTS.load(Relaxed).then(|| HOSTS.try_lock()) else {
        return false;
    };
    let served = hosts.all.get_index(hosts.next).is_some_and(|(_, host)| host.part.serve());
    if !served {
        hosts.next = if hosts.next + 1 < hosts.all.len() { hosts.next + 1 } else { 0 };
    }
    served
}

/// Carries out what is in each mailbox.
pub fn serve_all() {
    for host in HOSTS.lock().unwrap().all.values() {
        (0..SLOTS).all(|_| host.part.serve());
    }
}
