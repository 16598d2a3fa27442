//! Finds the disagreements that nobody waited for, as when two ranks each broadcast as the root.
//!
//! For each call that it may finish without hearing from everyone, a rank adds two marks to a
//! digest: one in its own name and one in the next rank's. If all agree, the marks cancel around the
//! communicator. `MPI_Finalize` combines the digests, and only if something is left does it compare
//! the calls that the ranks remember.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{Call, Kind, Signature, Team};
use crate::error::{Error, Result};
use crate::p2p::Channel;
use crate::reduce::Builtin;
use crate::sync::Lock;
use crate::transport::Process;
use crate::{error, fail};

const REMEMBERED: usize = 4096;

/// What a team's calls are recorded under.
pub(super) struct Account {
    /// The same on all its ranks.
    name: u64,
    rank: u32,
    own: Process,
    next: Process,
}

struct Entry {
    call: u64,
    signature: Signature,
    rank: u32,
    next: Process,
}

struct Ledger {
    digest: u64,
    count: usize,
    latest: Vec<Entry>,
}

static LEDGER: Lock<Ledger> = Lock::new(Ledger { digest: 0, count: 0, latest: Vec::new() });
static WAIVED: AtomicBool = AtomicBool::new(false);

/// The program has had an error from a collective, which it should not get a second time.
pub(super) fn waive() {
    WAIVED.store(true, Relaxed);
}

/// Mixes bits in the same way on every machine.
#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> u64::BITS) as u64
}

impl Account {
    /// Ranks of other jobs do not come to our `MPI_Finalize`.
    pub fn open(channel: &Channel, first_tag: u32) -> Option<Self> {
        let (rank, group) = (channel.rank, &channel.peers);
        (group.size() > 1 && !channel.spans_jobs).then(|| Self {
            // The parts of a split share their context.
            name: mix(channel.context.0, u64::from(group.process(0)) << 32 | u64::from(first_tag)),
            rank,
            own: group.process(rank as usize),
            next: group.process((rank as usize + 1) % group.size()),
        })
    }

    #[inline]
    pub fn record(&self, number: u64, signature: Signature) {
        let call = self.name.wrapping_add(number);
        let mark = |process| mix(call, u64::from(process) << 32 | u64::from(signature.0));
        let entry = Entry { call, signature, rank: self.rank, next: self.next };
        let ledger = &mut *LEDGER.lock();
        match ledger.latest.get_mut(ledger.count % REMEMBERED) {
            Some(oldest) => *oldest = entry,
            None => ledger.latest.push(entry),
        }
        ledger.digest ^= mark(self.own) ^ mark(self.next);
        ledger.count += 1;
    }
}

/// Returns once all of `world` have called it, as a barrier does.
pub fn finalize(world: &Team) -> Result {
    let audit = async |call: &mut Call| {
        let digest = LEDGER.lock().digest;
        if call.allreduce_words(Builtin::Bxor, &[digest]).await == [0] || call.error.is_some() {
            return Ok(());
        }
        let finding = compare_with_previous_ranks(call).await;
        let state = [WAIVED.load(Relaxed), finding.is_some()].map(u64::from);
        // Only those who know more speak, since the first error may end the job.
        match (&call.allreduce_words(Builtin::Bor, &state).await[..], finding) {
            ([0, _], Some(error)) => Err(error),
            ([0, 0], None) => fail!(
                Other,
                "the ranks of a communicator have made different numbers of collective calls, or \
                 differed in the call, root or op of one before their last {REMEMBERED}"
            ),
            _ => Ok(()),
        }
    };
    world.collectively(Kind::Finalize, audit)?
}

/// In `MPI_COMM_WORLD`, a process's number is its rank.
async fn compare_with_previous_ranks(call: &mut Call<'_>) -> Option<Error> {
    let (mut lists, mut ours) = (BTreeMap::<_, Vec<_>>::new(), FxHashMap::default());
    for &Entry { call, signature, rank, next } in &LEDGER.lock().latest {
        lists.entry(next as usize).or_default().extend([call, signature.0.into(), rank.into()]);
        ours.insert(call, (signature, rank));
    }
    let theirs = call.deliver_words(lists).await.concat();
    theirs.as_chunks().0.iter().find_map(|&[call, theirs, previous]| {
        let (&(signature, rank), theirs) = (ours.get(&call)?, Signature(theirs as u32));
        let objection =
            (theirs != signature).then(|| signature.objection(previous as usize, theirs))?;
        Some(error!(Other, "in an earlier collective, as rank {rank} there: {objection}"))
    })
}
