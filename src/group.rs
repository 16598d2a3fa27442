//! Groups: ordered sets of processes.

use crate::transport::Process;

pub struct Group {
    members: Members,
    /// Our own rank, if we are a member.
    rank: Option<usize>,
}

enum Members {
    /// Costs no memory per member, and covers most groups.
    Strided {
        first: Process,
        stride: i32,
        len: usize,
    },
    Listed(Box<[Process]>),
}

impl Group {
    /// `len` processes in a row, as seen from the process `me`.
    pub fn range(first: Process, len: usize, me: Process) -> Self {
        let rank = me.checked_sub(first).map(|rank| rank as usize).filter(|&rank| rank < len);
        Self { members: Members::Strided { first, stride: 1, len }, rank }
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
            Members::Listed(processes.into())
        };
        Self { members, rank }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        match &self.members {
            Members::Strided { len, .. } => *len,
            Members::Listed(processes) => processes.len(),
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
            Members::Listed(processes) => processes[rank],
        }
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = Process> + Clone {
        (0..self.size()).map(|rank| self.process(rank))
    }
}
