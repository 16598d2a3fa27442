//! A digest of a call, which travels with its data so that ranks that disagree find out.

use std::fmt;

use super::Root;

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
    Construct "making a communicator"
    Gather "a gather"
    Scatter "a scatter"
    Alltoall "an all-to-all"
    Neighbours "a neighbourhood collective"
    Scan "a scan"
    Exscan "an exclusive scan"
}

impl Kind {
    /// Calls that may use the board take turns on it. The others only send messages.
    pub(super) fn takes_turn(self) -> bool {
        self as u32 <= Self::Construct as u32
    }
}

const KIND_BITS: u32 = 4;
const OP_SHIFT: u32 = KIND_BITS;
const FAILED: u32 = 1 << 8;
const ROOT_SHIFT: u32 = 9;

#[derive(Clone, Copy)]
pub struct Signature {
    pub(super) kind: Kind,
    pub(super) bits: u32,
}

impl Signature {
    #[inline(always)]
    pub fn of(kind: Kind) -> Self {
        Self { kind, bits: kind as u32 }
    }

    /// The two groups of an intercommunicator name the root differently, so there it is left out.
    #[inline(always)]
    pub(super) fn rooted(self, root: Root) -> Self {
        match root {
            Root::Local(rank) => Self { bits: self.bits | (rank as u32 + 1) << ROOT_SHIFT, ..self },
            _ => self,
        }
    }

    #[inline(always)]
    pub(super) fn with_op(self, code: u8) -> Self {
        Self { bits: self.bits | u32::from(code) << OP_SHIFT, ..self }
    }

    /// Tells the receiver that our data is not to be trusted.
    pub(super) fn failed(self) -> Self {
        Self { bits: self.bits | FAILED, ..self }
    }

    /// How another rank's signature differs from ours.
    pub(super) fn difference(self, theirs: u32) -> impl fmt::Display {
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
