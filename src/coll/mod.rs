//! Collective operations. Each algorithm is one `async fn`, which serves all three forms of a call.
//!
//! Ranks on one node meet on a board. Between nodes, and wherever there is no board, a `Circle` of
//! ranks runs the algorithm over messages that `choose` picks.

mod allgather;
mod alltoall;
mod audit;
mod blocks;
mod board;
mod broadcast;
mod call;
mod choose;
mod circle;
mod direct;
mod exchange;
mod halving;
pub mod news;
mod nodes;
mod reduce;
mod relay;
mod rounds;
mod signature;
mod team;
mod watch;
mod words;

pub use allgather::Allgather;
pub use alltoall::Alltoall;
pub use audit::finalize;
pub use blocks::Blocks;
pub use broadcast::{Barrier, Broadcast};
pub use call::Call;
pub use choose::{BRIEF, configure};
use direct::Direct;
pub use exchange::{Exchange, Rooted};
pub use reduce::{Allreduce, Bounds, Operands, Reduce, ReduceScatter, Scan};
pub use signature::{Kind, Signature};
pub use team::{Team, Turn};

/// One rank's part in a collective operation, with its arguments checked.
pub trait Collective: Send + Sync + 'static {
    fn signature(&self) -> Signature;

    /// The same on all ranks of the local group.
    #[inline(always)]
    fn may_use_board(&self) -> bool {
        self.signature().may_use_board()
    }

    /// The call as GPUs could do it among themselves. All ranks have such a form, or none has.
    fn direct(&self, _call: &Call) -> Option<Direct<'_>> {
        None
    }

    /// An error is left in `call`, whose later steps then do nothing.
    fn run(&self, call: &mut Call) -> impl Future<Output = ()> + Send;
}

/// A collective that, with little data on one node, takes a single step. A future costs more than that.
pub trait Brief: Collective {
    /// Takes the step that [`Collective::run`] would, unless that has more to do, has to wait long
    /// or meets an error. `run` then does the call, and other ranks cannot tell.
    fn try_run(&self, call: &mut Call) -> Option<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Local(usize),
    /// On an intercommunicator: this rank is the root.
    Me,
    /// On an intercommunicator: another rank of our group is.
    Bystander,
    Remote(usize),
}

impl Root {
    /// In the root's group of an intercommunicator, the other ranks need not even know the call.
    #[inline(always)]
    fn needs_local_group(self) -> bool {
        !matches!(self, Self::Me | Self::Bystander)
    }
}
