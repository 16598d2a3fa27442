//! Figures that the protocol keeps anyway, added up over the lanes.

use super::lane::{Lane, Protocol};
use crate::transport::LANES;

fn total(figure: impl Fn(&Protocol) -> u64) -> u64 {
    (0..LANES).filter_map(Lane::opened).map(|lane| figure(&lane.engine.lock().protocol)).sum()
}

/// Whether a message or an answer of ours has yet to leave.
pub fn is_sending() -> bool {
    total(|protocol| (protocol.backlog.len() + protocol.unaccepted.len()) as u64) > 0
}

pub fn posted_receives() -> u64 {
    total(|protocol| protocol.posted.len() as u64)
}

pub fn unexpected_messages() -> u64 {
    total(|protocol| protocol.unexpected.len() as u64)
}

pub fn unexpected_bytes() -> u64 {
    total(|protocol| protocol.unexpected_bytes as u64)
}

pub fn messages_sent() -> u64 {
    total(|protocol| protocol.peers.known().map(|peer| peer.announced_to).sum())
}

pub fn messages_received() -> u64 {
    total(|protocol| protocol.peers.known().map(|peer| peer.announced_from).sum())
}
