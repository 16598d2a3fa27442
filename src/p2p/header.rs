//! The header of a frame. It is little-endian on every machine.

use super::matching::Envelope;
use super::{Origin, Status};
use crate::transport::HeaderBytes;

/// The first three announce a message, and both ends count them to number it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// The data starts in this frame.
    Eager,
    /// The same, but the sender waits for `Accept`.
    Synchronous,
    /// The data waits for `Accept`.
    Offer,
    /// The data of the oldest accepted offer starts in this frame.
    Bulk,
    /// More of the data that an earlier frame started.
    More,
    /// A receive has matched the numbered message.
    Accept,
    /// Drop the numbered message if no receive has matched it.
    Cancel,
    Cancelled,
    NotCancelled,
    /// Send only offers, until `Resume`.
    Throttle,
    Resume,
    /// A step in copying the numbered message between GPUs.
    Direct,
    /// What a garbled frame decodes to.
    Unknown,
}

impl Kind {
    const ALL: [Self; 13] = {
        use Kind::*;
        [
            Eager,
            Synchronous,
            Offer,
            Bulk,
            More,
            Accept,
            Cancel,
            Cancelled,
            NotCancelled,
            Throttle,
            Resume,
            Direct,
            Unknown,
        ]
    };

    pub fn announces(self) -> bool {
        matches!(self, Self::Eager | Self::Synchronous | Self::Offer)
    }

    pub fn carries_data(self) -> bool {
        matches!(self, Self::Eager | Self::Synchronous | Self::Bulk | Self::More)
    }
}

const VALUE_BITS: u32 = 56;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: Kind,
    pub envelope: Envelope,
    /// The length of the message, or the number of the one that a control frame is about.
    pub value: u64,
    pub signature: u32,
}

impl Header {
    pub fn control(kind: Kind, value: u64) -> Self {
        Self { kind, envelope: Envelope::default(), value, signature: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.value as usize
    }

    #[inline(always)]
    pub fn status(&self) -> Status {
        let origin = Origin::Rank { rank: self.envelope.source, tag: self.envelope.tag };
        Status { origin, bytes: self.len(), cancelled: false, signature: self.signature }
    }

    #[inline(always)]
    pub fn encode(&self) -> HeaderBytes {
        let mut bytes = [0; _];
        bytes[..4].copy_from_slice(&self.signature.to_le_bytes());
        bytes[4..12].copy_from_slice(&self.envelope.context.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.envelope.source.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.envelope.tag.to_le_bytes());
        bytes[20..].copy_from_slice(&((self.kind as u64) << VALUE_BITS | self.value).to_le_bytes());
        bytes
    }

    /// The header, if it is that of an eager message whose data is all in its frame's `payload`.
    #[inline(always)]
    pub fn of_whole_message(bytes: &HeaderBytes, payload: &[u8]) -> Option<Self> {
        let (kind, value) = (Kind::Eager, payload.len() as u64);
        let is_whole = bytes[20..] == ((kind as u64) << VALUE_BITS | value).to_le_bytes();
        is_whole.then(|| Self { kind, value, ..Self::decode(bytes) })
    }

    #[inline(always)]
    pub fn decode(bytes: &HeaderBytes) -> Self {
        let narrow = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap());
        let wide = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap());
        Self {
            kind: Kind::ALL[((wide(20) >> VALUE_BITS) as usize).min(Kind::Unknown as usize)],
            envelope: Envelope { context: wide(4), source: narrow(12), tag: narrow(16) },
            value: wide(20) % (1 << VALUE_BITS),
            signature: narrow(0),
        }
    }
}
