//! Partitioned messages.
//!
//! When its request is made, the sender greets the receiver with the program's tag, and so the two
//! match in order. The greeting says how the data is cut into batches of whole partitions. Each
//! batch travels as an ordinary message with a tag of its own, once all of it is ready.

mod receiver;
mod sender;

use std::ops::Range;

pub use receiver::Receiver;
pub use sender::Sender;

use super::{Channel, MAX_TAG};
use crate::datatype::{Buffer, Packed};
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
    /// For the greeting, and for the batches.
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

/// What the greeting says.
#[derive(Clone, Copy)]
struct Batches {
    first_tag: u32,
    /// The last may be shorter.
    bytes_each: usize,
    total_bytes: usize,
}

impl Batches {
    fn to_words(self) -> Packed {
        Packed::from_words([self.first_tag.into(), self.bytes_each as u64, self.total_bytes as u64])
    }

    fn from_words(words: &Packed) -> Self {
        let mut words = words.words();
        let [tag, each, total_bytes] = std::array::from_fn(|_| words.next().unwrap_or(0) as usize);
        Self { first_tag: tag as u32, bytes_each: each.max(1), total_bytes }
    }

    /// A message without data is one empty batch.
    fn count(self) -> usize {
        self.total_bytes.div_ceil(self.bytes_each).max(1)
    }

    fn tag(self, batch: usize) -> u32 {
        self.first_tag.wrapping_add(batch as u32) & MAX_TAG
    }

    fn bytes(self, batch: usize) -> Range<usize> {
        batch * self.bytes_each..self.total_bytes.min((batch + 1) * self.bytes_each)
    }
}

/// These packed bytes of `buffer`, unless they split an element that has gaps.
#[inline]
fn part(buffer: &Buffer, bytes: Range<usize>) -> Option<Buffer> {
    if let Some(start) = buffer.run() {
        // SAFETY: the bytes are among the buffer's.
        return Some(
            unsafe { Buffer::bytes(start.wrapping_add(bytes.start), bytes.len()) }.within(buffer),
        );
    }
    let (datatype, size) = (buffer.datatype(), buffer.datatype().size());
    let base = buffer.base().wrapping_offset((bytes.start / size) as isize * datatype.extent());
    let whole = bytes.start.is_multiple_of(size) && bytes.end.is_multiple_of(size);
    // SAFETY: the elements are among the buffer's.
    whole.then(|| unsafe { Buffer::new(base, bytes.len() / size, datatype) }.within(buffer))
}
