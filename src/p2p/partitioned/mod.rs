//! Partitioned messages.
//!
//! When its request is made, the sender greets the receiver with the program's tag, and so the two
//! match in order. The greeting names tags of their own. Under those, runs of ready partitions
//! travel as ordinary messages, each signed with the number of its first partition.

mod receiver;
mod sender;

use std::ops::Range;

pub use receiver::Receiver;
pub use sender::Sender;

use super::Channel;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;

/// One end of a partitioned message.
pub struct Ends {
    pub channel: Channel,
    /// `None` for `MPI_PROC_NULL`.
    pub peer: Option<usize>,
    pub tag: u32,
    pub buffer: Buffer,
    pub partitions: usize,
    pub partition_bytes: usize,
}

impl Ends {
    /// For the greeting, and for the runs.
    fn channels(&self) -> [Channel; 2] {
        self.channel
            .context
            .for_partitions()
            .map(|context| Channel { context, ..self.channel.clone() })
    }

    #[inline]
    fn ensure_has(&self, partition: i64) -> Result<usize> {
        let last = self.partitions as i64 - 1;
        let known = (0..=last).contains(&partition);
        ensure!(known, Arg, "there is no partition {partition}: they are 0 to {last}");
        Ok(partition as usize)
    }
}

#[derive(Clone, Copy)]
struct Greeting {
    /// The tag of the one run in each round that starts at partition 0. Since the receiver knows
    /// where that belongs, it can post a receive ahead. The other runs have the next tag.
    head_tag: u32,
    partition_bytes: usize,
    total_bytes: usize,
}

/// These packed bytes of `buffer`, unless they split an element that has gaps.
#[inline]
fn part(buffer: &Buffer, bytes: Range<usize>) -> Option<Buffer> {
    if let Some(start) = buffer.run() {
        // SAFETY: the bytes are among the buffer's.
        return Some(
            unsafe { Buffer::bytes(start.wrapping_add(bytes.start), bytes.len()) }.on(buffer.gpu()),
        );
    }
    let (datatype, size) = (buffer.datatype(), buffer.datatype().size());
    let base = buffer.base().wrapping_offset((bytes.start / size) as isize * datatype.extent());
    let whole = bytes.start.is_multiple_of(size) && bytes.end.is_multiple_of(size);
    // SAFETY: the elements are among the buffer's.
    whole.then(|| unsafe { Buffer::new(base, bytes.len() / size, datatype) }.on(buffer.gpu()))
}
