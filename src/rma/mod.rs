//! One-sided communication.
//!
//! Every operation is complete, at both ends, when its call returns. So a flush is only a memory
//! fence, `MPI_Win_fence` is only a barrier, and a request is born complete.

mod create;
mod epoch;
mod gate;
mod helper;
mod lock;
mod mailbox;
mod operation;
mod order;
mod regions;
mod remote;
mod segment;
mod target;

pub use create::{Flavor, Offer};
pub use lock::LockKind;
pub use operation::Operation;
pub use target::Target;

use std::sync::Arc;

use crate::comm::Comm;
use crate::ensure;
use crate::error::Result;
use crate::group::Group;
use crate::sync::Shared;
use epoch::Epochs;
use regions::Regions;
use segment::Segment;

pub struct Window {
    pub flavor: Flavor,
    /// The window's own, so that its messages meet no others.
    comm: Comm,
    targets: Box<[Target]>,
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
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        Ok(self.segment.regions(self.comm.rank()))
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        helper::dismiss(&self.segment);
    }
}
