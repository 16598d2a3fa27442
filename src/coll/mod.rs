//! Collective operations. Each algorithm is one `async fn`, which serves all three forms of a call.

mod allgather;
mod alltoall;
mod blocks;
mod board;
mod broadcast;
mod call;
mod choose;
mod exchange;
mod fold;
mod reduce;
mod scan;
mod signature;
mod team;

pub use allgather::Allgather;
pub use alltoall::Alltoall;
pub use blocks::Blocks;
pub use broadcast::{Barrier, Broadcast};
pub use call::Call;
pub use exchange::{Exchange, Rooted};
pub use reduce::{Allreduce, Bounds, Operands, Reduce, ReduceScatter};
pub use scan::Scan;
pub use signature::{Kind, Signature};
pub use team::{Team, Ticket, configure};

/// One rank's part in a collective operation, with its arguments checked.
pub trait Collective: Send + Sync + 'static {
    fn signature(&self) -> Signature;

    /// Errors are left in `call`, so that a rank can finish its steps and keep others from hanging.
    fn run(&self, call: &mut Call) -> impl Future<Output = ()> + Send;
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
