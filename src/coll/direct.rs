//! Collectives that go straight between device buffers: each GPU's lowest rank does all the work
//! for that GPU, in memory that the others lend it.
//!
//! Any rank may pass host memory, and one that has never used a GPU does not ask what the others
//! pass. So a team negotiates only from the call after the last of its ranks has first used one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::team::BoardState;
use super::{Blocks, Bounds, Call, Collective, Operands, Root};
use crate::cuda::{self, Gpu, Loan, Mapping, Move};
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::reduce::{Builtin, GpuReducer, Reducer};

/// What the ranks of a call have in common, and what this one brings.
pub struct Direct<'call> {
    pattern: Pattern<'call>,
    /// In a block or an operand.
    bytes: usize,
    /// What is read and what is written.
    buffers: [Buffer; 2],
}

#[derive(Clone, Copy)]
enum Pattern<'call> {
    Broadcast { root: usize },
    Allgather,
    Alltoall,
    Reduce(&'call Reducer, &'call Datatype, Readers<'call>),
}

#[derive(Clone, Copy)]
enum Readers<'call> {
    All,
    Root(usize),
    Shares(&'call Bounds),
    /// Each rank gets the result of those below it, and of itself if `inclusive`.
    Prefixes {
        inclusive: bool,
    },
}

/// All blocks as one buffer. Where they lie apart it is the first alone, which is too short to serve.
fn joined(blocks: &Blocks, ranks: usize) -> Buffer {
    blocks.adjoining(ranks).unwrap_or_else(|| blocks.get(0))
}

impl<'call> Direct<'call> {
    pub(super) fn broadcast(buffer: &Buffer, root: Root, rank: usize) -> Option<Self> {
        let Root::Local(root) = root else { return None };
        let mut buffers = [Buffer::EMPTY; 2];
        buffers[usize::from(rank != root)] = buffer.clone();
        Some(Self { pattern: Pattern::Broadcast { root }, bytes: buffer.len(), buffers })
    }

    pub(super) fn allgather(send: Option<&Buffer>, blocks: &Blocks, call: &Call) -> Option<Self> {
        let send = send.cloned().unwrap_or_else(|| blocks.get(call.rank()));
        let buffers = [send, joined(blocks, call.size())];
        (!blocks.is_listed()).then(|| Self {
            pattern: Pattern::Allgather,
            bytes: blocks.len(0),
            buffers,
        })
    }

    pub(super) fn alltoall(send: Option<&Blocks>, receive: &Blocks, ranks: usize) -> Option<Self> {
        let buffers =
            [send.map_or(Buffer::EMPTY, |send| joined(send, ranks)), joined(receive, ranks)];
        Some(Self { pattern: Pattern::Alltoall, bytes: receive.len(0), buffers })
    }

    fn reduction(operands: &'call Operands, readers: Readers<'call>) -> Self {
        let Operands { reducer, input, output, .. } = operands;
        let pattern = Pattern::Reduce(reducer, input.datatype(), readers);
        Self { pattern, bytes: input.len(), buffers: [input.clone(), output.clone()] }
    }

    pub(super) fn reduce(operands: &'call Operands, root: Option<Root>) -> Option<Self> {
        match root {
            None => Some(Self::reduction(operands, Readers::All)),
            Some(Root::Local(root)) => Some(Self::reduction(operands, Readers::Root(root))),
            Some(_) => None,
        }
    }

    pub(super) fn reduce_scatter(operands: &'call Operands, bounds: &'call Bounds) -> Option<Self> {
        let mut direct = Self::reduction(operands, Readers::Shares(bounds));
        // In place, our result would overwrite what another GPU may still be reading.
        if operands.input.base() == operands.output.base() {
            direct.buffers[0] = Buffer::EMPTY;
        }
        Some(direct)
    }

    pub(super) fn scan(operands: &'call Operands, inclusive: bool, rank: usize) -> Option<Self> {
        let mut direct = Self::reduction(operands, Readers::Prefixes { inclusive });
        if !inclusive && rank == 0 {
            direct.buffers[1] = Buffer::EMPTY;
        }
        Some(direct)
    }

    /// How many bytes `rank` must lend to be read, and to be written.
    fn lengths(&self, rank: usize, ranks: usize) -> [usize; 2] {
        let (bytes, only_if) = (self.bytes, |condition| if condition { self.bytes } else { 0 });
        match self.pattern {
            Pattern::Broadcast { root } => [only_if(rank == root), only_if(rank != root)],
            Pattern::Allgather => [bytes, ranks * bytes],
            Pattern::Alltoall => [ranks * bytes; 2],
            Pattern::Reduce(.., Readers::All) => [bytes; 2],
            Pattern::Reduce(.., Readers::Root(root)) => [bytes, only_if(rank == root)],
            Pattern::Reduce(.., Readers::Prefixes { inclusive }) => {
                [bytes, only_if(inclusive || rank > 0)]
            }
            Pattern::Reduce(.., Readers::Shares(bounds)) => {
                [bytes, bounds[rank + 1] - bounds[rank]]
            }
        }
    }

    /// This rank's work, if it can do it. `loans` has two for each rank.
    fn prepare(&self, me: usize, gpu: Gpu, loans: &[Option<Loan>]) -> Option<Option<Work>> {
        let (pairs, ranks) = (loans.as_chunks::<2>().0, loans.len() / 2);
        let lent = |rank: usize| pairs[rank].map(|loan| loan.map_or(0, |loan| loan.bytes()));
        if (0..ranks).any(|rank| lent(rank) != self.lengths(rank, ranks)) {
            return None;
        }
        let homes: Vec<_> =
            pairs.iter().map(|[read, written]| read.or(*written)).collect::<Option<_>>()?;
        let worker_of =
            |rank: usize| homes.iter().position(|home| home.shares_gpu_with(&homes[rank]));
        if worker_of(me) != Some(me) {
            return Some(None);
        }
        let workers: Vec<_> = (0..ranks).filter(|&rank| worker_of(rank) == Some(rank)).collect();
        let borrow =
            |loan: &Option<Loan>| loan.map_or(Some(None), |loan| gpu.borrow(&loan).map(Some));
        let mappings: Vec<_> = loans.iter().map(borrow).collect::<Option<_>>()?;
        let kernel = match self.pattern {
            Pattern::Reduce(reducer, datatype, _) => {
                let kernel = reducer.on_gpu(datatype)?;
                let is_aligned = |one: &Mapping| one.address.is_multiple_of(kernel.alignment());
                let fits =
                    ranks <= GpuReducer::MOST_OPERANDS && mappings.iter().flatten().all(is_aligned);
                Some(fits.then_some(kernel)?)
            }
            _ => None,
        };
        let width = self.bytes.div_ceil(workers.len()).next_multiple_of(256);
        let start = workers.partition_point(|&worker| worker < me) * width;
        let slice = start.min(self.bytes)..(start + width).min(self.bytes);
        let served = (0..ranks).filter(|&rank| worker_of(rank) == Some(me)).collect();
        Some(Some(Work { gpu, mappings, kernel, served, slice }))
    }
}

struct Work {
    gpu: Gpu,
    /// What each rank lends to be read, and to be written.
    mappings: Vec<Option<Mapping>>,
    kernel: Option<GpuReducer>,
    /// The ranks on our GPU, whose results we make if each comes from other bytes.
    served: Vec<usize>,
    /// Otherwise, our part of every result.
    slice: Range<usize>,
}

impl Work {
    /// The ranks' inputs (side 0) or outputs (side 1), as far as they have them, from `offset` on.
    fn addresses(&self, side: usize, offset: usize) -> Vec<usize> {
        self.mappings[side..].iter().step_by(2).flatten().map(|one| one.address + offset).collect()
    }

    fn slices(&self) -> [Vec<usize>; 2] {
        [0, 1].map(|side| self.addresses(side, self.slice.start))
    }

    fn run(&self, &Direct { pattern, bytes, .. }: &Direct) -> Result {
        let mut outputs = self
            .served
            .iter()
            .filter_map(|&rank| Some((rank, self.mappings[2 * rank + 1].as_ref()?.address)));
        // SAFETY: every rank has lent the bytes that the pattern needs, and waits for us.
        unsafe {
            match (pattern, &self.kernel) {
                (Pattern::Reduce(.., Readers::Shares(bounds)), Some(kernel)) => outputs
                    .try_for_each(|(rank, output)| {
                        let share = bounds[rank]..bounds[rank + 1];
                        kernel.fold(
                            self.gpu,
                            &self.addresses(0, share.start),
                            &[output],
                            share.len(),
                        )
                    }),
                (Pattern::Reduce(.., Readers::Prefixes { .. }), Some(kernel)) => {
                    let [inputs, outputs] = self.slices();
                    // Downwards, since a result in place overwrites an operand of those above it.
                    outputs.iter().enumerate().rev().try_for_each(|(last, &output)| {
                        kernel.fold(self.gpu, &inputs[..=last], &[output], self.slice.len())
                    })
                }
                (_, Some(kernel)) => {
                    let [inputs, outputs] = self.slices();
                    kernel.fold(self.gpu, &inputs, &outputs, self.slice.len())
                }
                (_, None) => {
                    let inputs = self.addresses(0, 0);
                    let moves = outputs.flat_map(|(rank, output)| {
                        let skip =
                            if matches!(pattern, Pattern::Alltoall) { rank * bytes } else { 0 };
                        let places = inputs.iter().zip((output..).step_by(bytes));
                        places.map(move |(input, place)| Move::run(input + skip, place, bytes))
                    });
                    self.gpu.copy(moves.filter(|one| one.from != one.to))
                }
            }
        }
    }
}

impl Call<'_> {
    /// Whether all ranks negotiate in this call. They count themselves in a word on the board, next
    /// to the number after the latest call that any of them has made without negotiating.
    fn negotiates(&mut self, uses_gpu: bool) -> bool {
        const COUNT_BITS: u32 = 16;
        let (ranks, number) = (self.size() as u64, self.ticket.number);
        let Some(BoardState::Open(board)) = &mut self.board else { return false };
        let is_first = uses_gpu && !std::mem::replace(&mut board.has_used_gpu, true);
        let parts = |word: u64| (word % (1 << COUNT_BITS), word >> COUNT_BITS);
        let go_without = |word| {
            let (count, from) = parts(word);
            (count < ranks)
                .then(|| from.max(number + 1) << COUNT_BITS | (count + u64::from(is_first)))
        };
        board.has_used_gpu
            && board
                .gpu_users()
                .fetch_update(Relaxed, Relaxed, go_without)
                .is_err_and(|word| number >= parts(word).1)
    }

    async fn all_agree(&mut self, ours: bool) -> bool {
        self.allreduce_words(Builtin::Band, &[ours.into()]).await == [1] && self.error.is_none()
    }

    /// Says whether the call is over. If not, no buffer has changed.
    pub(super) async fn go_straight(&mut self, collective: &impl Collective) -> bool {
        let on_one_board = !self.team.is_inter() && self.seat_among(self.size()).is_some();
        let Some(direct) = on_one_board.then(|| collective.direct(self)).flatten() else {
            return false;
        };
        let gpu = direct.buffers.iter().find_map(Buffer::gpu);
        if !(self.negotiates(gpu.is_some()) && direct.bytes > cuda::SMALL) {
            return false;
        }
        let ours =
            direct.buffers.each_ref().map(|buffer| Loan::to_words(buffer.lend(buffer.len())));
        let words = self.allgather_words(ours.as_flattened()).await;
        let loans: Vec<_> = words.chunks(Loan::WORDS).map(Loan::from_words).collect();
        let work = gpu
            .filter(|_| self.error.is_none())
            .and_then(|gpu| direct.prepare(self.rank(), gpu, &loans));
        if !self.all_agree(work.is_some()).await {
            return self.error.is_some();
        }
        self.note(work.flatten().map_or(Ok(()), |work| work.run(&direct)));
        // Nobody may touch its buffers until every worker is done.
        self.all_agree(true).await;
        true
    }
}
