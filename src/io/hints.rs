//! The hints that files take. A value that makes no sense is ignored, as the standard allows.

use std::ops::RangeInclusive;

use crate::info::Info;

/// At least a page. Offsets within a chunk travel as 32 bits.
const CHUNKS: RangeInclusive<usize> = 4096..=1 << 30;

#[derive(Clone, Copy)]
pub struct Hints {
    collective_buffering: bool,
    cb_buffer_size: usize,
    pub(super) file_perm: u32,
}

impl Default for Hints {
    fn default() -> Self {
        Self { collective_buffering: true, cb_buffer_size: 256 << 10, file_perm: 0o666 }
    }
}

impl Hints {
    pub fn update(&mut self, info: &Info) {
        let wanted = info.hint("collective_buffering").and_then(|value| value.parse().ok());
        let size = info.hint("cb_buffer_size").and_then(|value| value.parse().ok());
        let bits = info.hint("file_perm").and_then(|value| u32::from_str_radix(&value, 8).ok());
        *self = Self {
            collective_buffering: wanted.unwrap_or(self.collective_buffering),
            cb_buffer_size: size
                .filter(|size| CHUNKS.contains(size))
                .unwrap_or(self.cb_buffer_size),
            file_perm: bits.unwrap_or(self.file_perm),
        };
    }

    pub fn to_info(self) -> Info {
        let info = Info::default();
        info.set("collective_buffering", self.collective_buffering.to_string());
        info.set("cb_buffer_size", self.cb_buffer_size.to_string());
        info
    }

    /// The most that an aggregator takes on in a round.
    pub(super) fn chunk(self) -> usize {
        if self.collective_buffering { self.cb_buffer_size } else { 0 }
    }
}
