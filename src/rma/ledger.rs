//! The orders that this process has sent to other nodes, until their receipts come.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::host::Key;
use crate::datatype::Buffer;
use crate::error;
use crate::error::{Error, Result};
use crate::transport::Process;

/// The most orders under way to one process. It bounds the answers that either end may hold.
const MOST_UNSETTLED: usize = 64;

#[derive(Default)]
pub struct Ledger {
    accounts: FxHashMap<Process, Account>,
    /// Replies and their payloads. The helper leaves them here, since it must not touch buffers.
    pub arrived: VecDeque<(Process, Frame, Vec<u8>)>,
    grants: Vec<(Process, Key)>,
    /// Each window's first since it last synchronised.
    refusals: FxHashMap<Key, Error>,
}

#[derive(Default)]
struct Account {
    settled: u64,
    unsettled: VecDeque<Sent>,
}

pub struct Sent {
    pub key: Key,
    pub rank: usize,
    /// Where the access starts in the target.
    pub address: usize,
    /// The part of a buffer that the answer fills.
    pub wanted: Option<(Buffer, Range<usize>)>,
}

/// How far a flush waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// For answers. What we give has been copied already.
    Local,
    Remote,
}

/// A number of orders to one process.
#[derive(Clone, Copy)]
pub struct Mark {
    pub process: Process,
    orders: u64,
}

impl Ledger {
    pub fn has_room(&self, process: Process) -> bool {
        self.accounts.get(&process).is_none_or(|account| account.unsettled.len() < MOST_UNSETTLED)
    }

    pub fn enter(&mut self, process: Process, sent: Sent) {
        self.accounts.entry(process).or_default().unsettled.push_back(sent);
    }

    pub fn processes(&self) -> impl Iterator<Item = Process> {
        self.accounts.keys().copied()
    }

    /// The last unsettled order of a window that `completion` is about.
    pub fn mark(&self, process: Process, key: Key, completion: Completion) -> Option<Mark> {
        let Account { settled, unsettled } = self.accounts.get(&process)?;
        let counts = |sent: &Sent| {
            sent.key == key && (completion == Completion::Remote || sent.wanted.is_some())
        };
        Some(Mark { process, orders: settled + 1 + unsettled.iter().rposition(counts)? as u64 })
    }

    pub fn has_reached(&self, Mark { process, orders }: Mark) -> bool {
        self.accounts[&process].settled >= orders
    }

    pub fn take_grant(&mut self, process: Process, key: Key) -> bool {
        let index = self.grants.iter().position(|&grant| grant == (process, key));
        index.map(|index| self.grants.swap_remove(index)).is_some()
    }

    pub fn take_refusal(&mut self, key: Key) -> Result {
        self.refusals.remove(&key).map_or(Ok(()), Err)
    }

    pub fn deliver(&mut self) {
        while let Some((process, reply, answer)) = self.arrived.pop_front() {
            match reply {
                Frame::Grant(key) => self.grants.push((process, key)),
                Frame::Receipt { count, refuses_last } => {
                    self.settle(process, count, (!refuses_last).then_some(&answer));
                }
                _ => {}
            }
        }
    }

    fn settle(&mut self, process: Process, count: u64, answer: Option<&[u8]>) {
        let Account { settled, unsettled } = self.accounts.entry(process).or_default();
        let count = count.min(unsettled.len() as u64);
        *settled += count;
        let Some(Sent { key, rank, address, wanted }) =
            unsettled.drain(..count as usize).next_back()
        else {
            return;
        };
        match (wanted, answer) {
            (None, Some([])) => {}
            (Some((buffer, part)), Some(answer)) if answer.len() == part.len() => {
                buffer.unpack(part.start, answer);
            }
            _ => {
                let cause = "has not attached all that an earlier access touched";
                let refusal = error!(RmaRange, "rank {rank} {cause}, which began at {address:#x}");
                self.refusals.entry(key).or_insert(refusal);
            }
        }
    }
}
