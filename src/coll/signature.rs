//! A digest of a call, which travels with its data so that ranks that disagree find out.

use super::Root;
use crate::error;
use crate::error::{Class, Error};
use crate::reduce::BUILTIN_NAMES;

macro_rules! kinds {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($variant),* }
        const NAMES: &[&str] = &[$($name),*];
    };
}

// Those up to `Exscan` may use the board. From `Broadcast` on, a rank may finish without having
// heard from all the others.
kinds! {
    Barrier "a barrier"
    Allgather "an allgather"
    Allreduce "an allreduce"
    ReduceScatter "a reduce-scatter"
    Alltoall "an all-to-all"
    File "a call on a file"
    Construct "making a communicator"
    Finalize "MPI_Finalize"
    Broadcast "a broadcast"
    Reduce "a reduce"
    Scan "a scan"
    Exscan "an exclusive scan"
    Gather "a gather"
    Scatter "a scatter"
    Alltoallv "an all-to-all of varied blocks"
    Neighbours "a neighbourhood collective"
}

/// The lowest bits of the fields, above the kind. The first two are `FIELD` wide, as it is.
const OP: u32 = 4;
const SCALE: u32 = 8;
const ROOT: u32 = 12;
const FIELD: u32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature(pub(super) u32);

impl Signature {
    #[inline(always)]
    pub fn of(kind: Kind) -> Self {
        Self(kind as u32)
    }

    /// The two groups of an intercommunicator name the root differently, so there it is left out.
    #[inline(always)]
    pub(super) fn rooted(self, root: Root) -> Self {
        match root {
            Root::Local(rank) => Self(self.0 | (rank as u32) << ROOT),
            _ => self,
        }
    }

    #[inline(always)]
    pub(super) fn with_op(self, code: u8) -> Self {
        Self(self.0 | u32::from(code) << OP)
    }

    /// Ranks whose lengths lead to different algorithms then differ in every message.
    #[inline(always)]
    pub(super) fn sized(self, bytes: usize) -> Self {
        Self(self.0 | scale(bytes) << SCALE)
    }

    #[inline(always)]
    fn field(self, shift: u32) -> u32 {
        self.0 >> shift & FIELD
    }

    #[inline(always)]
    pub(super) fn may_use_board(self) -> bool {
        self.field(0) <= Kind::Exscan as u32
    }

    #[inline(always)]
    pub(super) fn is_one_way(self) -> bool {
        self.field(0) >= Kind::Broadcast as u32
    }

    pub(super) fn name(self) -> &'static str {
        NAMES[self.field(0) as usize]
    }

    pub(super) fn differs_only_in_length(self, other: Self) -> bool {
        (self.0 ^ other.0) & !(FIELD << SCALE) == 0
    }

    /// Says how `rank`'s signature differs from ours.
    #[cold]
    pub(super) fn objection(self, rank: usize, theirs: Self) -> Error {
        let sides: [fn(Self) -> String; 4] = [
            |it| format!("is in {}", it.name()),
            |it| format!("has root {}", it.0 >> ROOT),
            |it| match BUILTIN_NAMES.get(it.field(OP) as usize) {
                Some(name) => format!("has op {name}"),
                None => "has a user's op".into(),
            },
            |it| match it.field(SCALE) {
                FIELD => format!("has {} bytes or more", least_of(FIELD)),
                scale => format!("has {} to {} bytes", least_of(scale), least_of(scale + 1) - 1),
            },
        ];
        let side = sides.iter().find(|side| side(self) != side(theirs)).unwrap_or(&sides[0]);
        let longer = self.differs_only_in_length(theirs) && theirs.0 > self.0;
        Error::new(
            if longer { Class::Truncate } else { Class::Other },
            format_args!("rank {rank} {} while this rank {}", side(theirs), side(self)),
        )
    }
}

/// The number of digits in base 4, as far as that fits.
#[inline(always)]
fn scale(bytes: usize) -> u32 {
    (usize::BITS - bytes.leading_zeros()).div_ceil(2).min(FIELD)
}

#[inline(always)]
fn least_of(scale: u32) -> usize {
    (1 << (2 * scale)) / 4
}

/// A length that is the same for ranks whose signatures agree, and within half or twice `bytes`.
#[inline(always)]
pub(super) fn roughly(bytes: usize) -> usize {
    2 * least_of(scale(bytes))
}

/// What a call expects of other ranks.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub signature: Signature,
    /// Gather, scatter and the v forms let a block be shorter than its place, as other MPIs do.
    pub accepts_short: bool,
}

impl Terms {
    #[inline(always)]
    pub fn accept(self, theirs: Signature, bytes: usize, expected: usize) -> bool {
        theirs == self.signature && (bytes == expected || bytes < expected && self.accepts_short)
    }

    /// Says why [`Self::accept`] refuses what `rank` gives.
    #[cold]
    pub fn objection(self, rank: usize, theirs: Signature, bytes: usize, expected: usize) -> Error {
        if !theirs.differs_only_in_length(self.signature)
            || self.accept(self.signature, bytes, expected)
        {
            self.signature.objection(rank, theirs)
        } else if bytes > expected {
            error!(Truncate, "rank {rank} gives {bytes} bytes, but there is room for {expected}")
        } else {
            error!(Other, "rank {rank} gives {bytes} bytes, but {expected} are due")
        }
    }
}
