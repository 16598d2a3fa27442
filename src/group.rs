//! Groups: ordered sets of processes.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::handle::Id;
use crate::transport::Process;

pub struct Group {
    members: Members,
    /// Our own rank, if we are a member.
    rank: Option<usize>,
    /// The session that it derives from, if any.
    pub session: Option<Arc<Id>>,
}

enum Members {
    /// Costs no memory per member, and covers most groups.
    Strided { first: Process, stride: i32, len: usize },
    Listed {
        processes: Box<[Process]>,
        /// Built on first use, since most groups are never searched.
        ranks: OnceLock<Box<FxHashMap<Process, u32>>>,
    },
}

/// From the most alike to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Identical,
    /// Two communicators with identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    Unequal,
}

impl Group {
    /// `len` processes in a row, as seen from the process `me`.
    pub fn range(first: Process, len: usize, me: Process) -> Self {
        let rank = me.checked_sub(first).map(|rank| rank as usize).filter(|&rank| rank < len);
        Self { members: Members::Strided { first, stride: 1, len }, rank, session: None }
    }

    /// Distinct processes, as seen from the process `me`.
    pub fn new(processes: Vec<Process>, me: Process) -> Self {
        let rank = processes.iter().position(|&process| process == me);
        let step = |pair: &[Process]| pair[1].wrapping_sub(pair[0]) as i32;
        let (first, stride) =
            (processes.first().copied().unwrap_or(0), processes.get(..2).map_or(1, step));
        let members = if processes.windows(2).all(|pair| step(pair) == stride) {
            Members::Strided { first, stride, len: processes.len() }
        } else {
            Members::Listed { processes: processes.into(), ranks: OnceLock::new() }
        };
        Self { members, rank, session: None }
    }

    /// The same group, in `origin`'s session.
    pub fn derived_from(self, origin: &Self) -> Self {
        Self { session: origin.session.clone(), ..self }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        match &self.members {
            Members::Strided { len, .. } => *len,
            Members::Listed { processes, .. } => processes.len(),
        }
    }

    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    /// The process of a rank below [`Self::size`].
    #[inline(always)]
    pub fn process(&self, rank: usize) -> Process {
        match &self.members {
            Members::Strided { first, stride, .. } => {
                first.wrapping_add_signed(rank as i32 * stride)
            }
            Members::Listed { processes, .. } => processes[rank],
        }
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = Process> + Clone {
        (0..self.size()).map(|rank| self.process(rank))
    }

    pub fn rank_of(&self, process: Process) -> Option<usize> {
        match &self.members {
            &Members::Strided { first, stride, len } => {
                let (distance, stride) = (i64::from(process) - i64::from(first), i64::from(stride));
                let rank = usize::try_from(distance / stride).ok()?;
                (distance % stride == 0 && rank < len).then_some(rank)
            }
            Members::Listed { processes, ranks } => {
                let index = || Box::new(processes.iter().copied().zip(0..).collect());
                ranks.get_or_init(index).get(&process).map(|&rank| rank as usize)
            }
        }
    }

    pub fn intersection(&self, other: &Self) -> impl Iterator<Item = Process> {
        self.processes().filter(|&process| other.rank_of(process).is_some())
    }

    pub fn difference(&self, other: &Self) -> impl Iterator<Item = Process> {
        self.processes().filter(|&process| other.rank_of(process).is_none())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.difference(other).next().is_none()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.intersection(other).next().is_some()
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if self.processes().eq(other.processes()) {
            Likeness::Identical
        } else if self.size() == other.size() && self.is_within(other) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }
}
