//! Point-to-point communication.

pub mod buffered;
pub mod completion;
pub mod generalized;
pub mod partitioned;
pub mod probe;
pub mod request;
pub mod status;
pub mod transfer;

use super::args::{Arg, Peer, Tag};
use super::kinds::Comm;
use crate::error::{Class, Result};

/// `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn destination(dest: Arg<Peer>, comm: &Comm) -> Result<Option<usize>> {
    (dest.value != Peer::Null).then(|| dest.below(comm.peer_count(), Class::Rank)).transpose()
}

/// Which messages a receive or a probe is after.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    source: Option<usize>,
    tag: Option<u32>,
}

impl Wanted {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn new(source: Arg<Peer>, tag: Option<Tag>, comm: &Comm) -> Result<Option<Self>> {
        let source = match source.value {
            Peer::Null => return Ok(None),
            Peer::Any => None,
            _ => Some(source.below(comm.peer_count(), Class::Rank)?),
        };
        Ok(Some(Self { source, tag: tag.map(|tag| tag.0) }))
    }
}
