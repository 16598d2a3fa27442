//! A digest of a call, which travels with its data so that ranks that disagree find out.

use std::fmt;

use super::Root;
use crate::ensure;
use crate::error::Result;

macro_rules! kinds {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($variant),* }
        const NAMES: &[&str] = &[$($name),*];
    };
}

kinds! {
    Barrier "a barrier"
    Broadcast "a broadcast"
    Allgather "an allgather"
    Reduce "a reduce"
    Allreduce "an allreduce"
    ReduceScatter "a reduce-scatter"
    Alltoall "an all-to-all"
    File "a call on a file"
    Construct "making a communicator"
    Gather "a gather"
    Scatter "a scatter"
    Alltoallv "an all-to-all of varied blocks"
    Neighbours "a neighbourhood collective"
    Scan "a scan"
    Exscan "an exclusive scan"
}

const KIND_BITS: u32 = 4;
const OP_SHIFT: u32 = KIND_BITS;
const FAILED: u32 = 1 << 8;
const ROOT_SHIFT: u32 = 9;

#[derive(Clone, Copy)]
pub struct Signature {
    pub(super) bits: u32,
}

impl Signature {
    #[inline(always)]
    pub fn of(kind: Kind) -> Self {
        Self { bits: kind as u32 }
    }

    /// Calls that may use the board take turns on it. The others only send messages.
    #[inline(always)]
    pub(super) fn takes_turn(self) -> bool {
        self.bits % (1 << KIND_BITS) <= Kind::Construct as u32
    }

    /// The two groups of an intercommunicator name the root differently, so there it is left out.
    #[inline(always)]
    pub(super) fn rooted(self, root: Root) -> Self {
        match root {
            Root::Local(rank) => Self { bits: self.bits | (rank as u32 + 1) << ROOT_SHIFT },
            _ => self,
        }
    }

    #[inline(always)]
    pub(super) fn with_op(self, code: u8) -> Self {
        Self { bits: self.bits | u32::from(code) << OP_SHIFT }
    }

    /// Tells the receiver that our data is not to be trusted.
    pub(super) fn failed(self) -> Self {
        Self { bits: self.bits | FAILED }
    }

    /// How another rank's signature differs from ours.
    fn difference(self, theirs: u32) -> impl fmt::Display {
        let name = |bits: u32| NAMES[(bits % (1 << KIND_BITS)) as usize];
        let root = |bits: u32| i64::from(bits >> ROOT_SHIFT) - 1;
        match self.bits {
            _ if theirs & FAILED != 0 => "met an error in this collective".into(),
            ours if name(ours) != name(theirs) => {
                format!("is in {} while this rank is in {}", name(theirs), name(ours))
            }
            ours if root(ours) != root(theirs) => {
                format!("has root {} while this rank has root {}", root(theirs), root(ours))
            }
            _ => "has another op than this rank".into(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub signature: Signature,
    pub accepts_short: bool,
}

impl Terms {
    /// Checks what `rank` says of its call and its data.
    #[inline(always)]
    pub fn check(self, rank: usize, signature: u32, bytes: usize, expected: usize) -> Result {
        let ours = self.signature;
        ensure!(signature == ours.bits, Other, "rank {rank} {}", ours.difference(signature));
        ensure!(
            bytes <= expected,
            Truncate,
            "rank {rank} gives {bytes} bytes, but there is room for {expected}"
        );
        ensure!(
            bytes == expected || self.accepts_short,
            Other,
            "rank {rank} gives {bytes} bytes, but {expected} are due"
        );
        Ok(())
    }
}
