//! Whether links between hosts move from TCP to verbs.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::contact::setup;
use crate::transport::verbs::Device;
use crate::transport::{Identity, Process};

/// Finding out that a device cannot reach a peer takes seconds, so it is done once.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Best,
    Tcp,
    Verbs,
}

impl Medium {
    pub fn device(self) -> Option<&'static Device> {
        (self != Self::Tcp).then(Device::get)?.ok()
    }
}

pub(super) fn offers_verbs() -> bool {
    !HAS_FAILED.load(Relaxed) && setup().medium.device().is_some()
}

/// Lets a link whose move has failed stay with TCP, unless verbs were asked for.
pub(super) fn fall_back(peer: Process, cause: io::Error) -> io::Result<()> {
    if setup().medium == Medium::Verbs {
        return Err(cause);
    }
    if !HAS_FAILED.swap(true, Relaxed) {
        let (me, peer) = (Identity::own().rank, Identity::of(peer).rank);
        crate::notice!("rank {me} uses TCP, since verbs do not reach rank {peer}: {cause}");
    }
    Ok(())
}
