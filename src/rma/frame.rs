//! The headers of the frames that windows send between nodes.

use super::LockKind;
use super::host::Key;
use super::order::{Order, Verb};
use crate::transport::HeaderBytes;

#[derive(Clone, Copy)]
pub enum Frame {
    /// Its payload is the body.
    Order(Key, Order),
    Unlock(Key, LockKind),
    /// This many more of the two above are done. Its payload is the last one's answer.
    Receipt {
        count: u64,
        refuses_last: bool,
    },
    /// It may have to wait, so it gets a grant instead of a receipt.
    Lock(Key, LockKind),
    Grant(Key),
}

/// Numbers are little-endian.
#[derive(Default)]
struct Fields {
    kind: u8,
    detail: u8,
    operation: [u8; 2],
    len: u16,
    stripes: u16,
    key: u64,
    number: u64,
}

impl Frame {
    pub fn encode(self) -> HeaderBytes {
        let plain = |kind, detail, key| Fields { kind, detail, key, ..Fields::default() };
        let Fields { kind, detail, operation, len, stripes, key, number } = match self {
            Self::Order(key, Order { address, len, stripes, verb, operation }) => Fields {
                operation,
                len,
                stripes,
                number: address as u64,
                ..plain(0, verb as u8, key)
            },
            Self::Unlock(key, kind) => plain(1, kind as u8, key),
            Self::Receipt { count, refuses_last } => {
                Fields { number: count, ..plain(2, refuses_last.into(), 0) }
            }
            Self::Lock(key, kind) => plain(3, kind as u8, key),
            Self::Grant(key) => plain(4, 0, key),
        };
        let mut bytes = HeaderBytes::default();
        bytes[..4].copy_from_slice(&[kind, detail, operation[0], operation[1]]);
        bytes[4..6].copy_from_slice(&len.to_le_bytes());
        bytes[6..8].copy_from_slice(&stripes.to_le_bytes());
        bytes[8..16].copy_from_slice(&key.to_le_bytes());
        bytes[16..24].copy_from_slice(&number.to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &HeaderBytes) -> Option<Self> {
        let half = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
        let [key, number] = [1, 2].map(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        let detail = usize::from(bytes[1]);
        let lock = [LockKind::Shared, LockKind::Exclusive].get(detail).copied();
        Some(match bytes[0] {
            0 => {
                let (verb, operation) = (*Verb::ALL.get(detail)?, [bytes[2], bytes[3]]);
                let address = number as usize;
                Self::Order(key, Order { address, len: half(4), stripes: half(6), verb, operation })
            }
            1 => Self::Unlock(key, lock?),
            2 => Self::Receipt { count: number, refuses_last: detail != 0 },
            3 => Self::Lock(key, lock?),
            4 => Self::Grant(key),
            _ => return None,
        })
    }
}
