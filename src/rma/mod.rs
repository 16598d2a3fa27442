//! One-sided communication.
//!
//! An origin reaches a target in one of three ways. Memory that it maps takes loads, stores and
//! processor atomics. Anything else is cut into *orders*, which go to a `near` target through its
//! mailbox in shared memory, and to a `far` one over the wire.

mod access;
mod create;
mod direct;
mod epoch;
mod far;
mod frame;
mod gate;
mod helper;
mod host;
mod ledger;
mod lock;
mod mailbox;
mod near;
mod operation;
mod order;
mod passive;
mod regions;
mod segment;
mod space;
mod target;
mod wire;

pub use create::{Flavor, Offer};
pub use direct::{Atomic, Direct};
pub use ledger::Completion;
pub use lock::LockKind;
pub use operation::Operation;
pub use target::Target;
pub use wire::expects_an_answer;

use std::sync::Arc;

use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::group::Group;
use crate::sync::Shared;
use epoch::Epochs;
use host::{Host, Key};
use regions::Regions;
use segment::Segment;

pub struct Window {
    pub flavor: Flavor,
    /// The window's own, so that its messages meet no others.
    comm: Comm,
    targets: Box<[Target]>,
    /// Whether any of them is far.
    spans_nodes: bool,
    epochs: Epochs,
    /// The targets point into it.
    segment: Arc<Segment>,
}

impl Window {
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn group(&self) -> &Shared<Group> {
        self.comm.group()
    }

    /// By rank.
    #[inline(always)]
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub fn own(&self) -> &Target {
        &self.targets[self.comm.rank()]
    }

    /// What this rank has attached.
    pub fn regions(&self) -> Result<&Regions> {
        self.segment
            .own_part()
            .regions
            .ok_or_else(|| error!(RmaFlavor, "the window is not dynamic"))
    }

    fn key(&self) -> Key {
        self.comm.channel.context.0
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        Host::dismiss(self.key());
    }
}
