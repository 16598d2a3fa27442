//! Point-to-point messages: matching, the eager and rendezvous protocols, requests and progress.

mod admission;
mod buffered;
mod channel;
mod direct;
mod foreign;
mod header;
mod inbound;
mod lane;
mod matching;
mod outbound;
pub mod partitioned;
mod payload;
mod port;
mod progress;
mod remote;
mod request;
mod slots;
pub mod stall;
pub mod statistics;
mod task;

pub use buffered::{Attachment, SendBuffer};
pub use channel::{Channel, Context, Message, Mode};
pub use lane::{node, start};
pub use payload::fill;
pub use port::Port;
pub use progress::{poll_once, set_idle_chore, wait_until, wake_other_threads, yield_briefly};
pub use remote::leave_other_nodes;
pub use request::{Fate, Hooks, Request, State};
pub use task::{Waiting, block_on, keep_polling};

pub const MAX_TAG: u32 = i32::MAX as u32;

/// What a completed operation reports.
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub origin: Origin,
    pub bytes: usize,
    pub cancelled: bool,
    /// The word that the sender attached; collectives check it.
    pub signature: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Origin {
    #[default]
    None,
    ProcNull,
    Rank {
        rank: u32,
        tag: u32,
    },
}

impl Status {
    pub const PROC_NULL: Self =
        Self { origin: Origin::ProcNull, bytes: 0, cancelled: false, signature: 0 };
}
