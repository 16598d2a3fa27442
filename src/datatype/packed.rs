//! A buffer's data as plain bytes.

use std::ops::Range;

use super::Buffer;
use crate::ensure;
use crate::error::Result;

/// Contiguous packed bytes: a user's own memory where that will do, and otherwise ours.
/// The buffers that it hands out must not outlive it.
pub struct Packed {
    start: *mut u8,
    pub len: usize,
    owned: Vec<u8>,
}

// SAFETY: as for `Buffer`: the operation has the memory to itself until it completes.
unsafe impl Send for Packed {}
// SAFETY: as above.
unsafe impl Sync for Packed {}

impl Packed {
    #[inline(always)]
    pub fn try_scratch(len: usize) -> Result<Self> {
        let mut owned = Vec::new();
        let has_room = owned.try_reserve_exact(len).is_ok();
        ensure!(has_room, NoMem, "there is no memory for a copy of {len} bytes");
        Ok(Self { start: owned.as_mut_ptr(), len, owned })
    }

    /// For an operation that other ranks wait on, and so must not just fail.
    #[inline(always)]
    pub fn scratch(len: usize) -> Self {
        Self::try_scratch(len).unwrap_or_else(|error| error.end_job())
    }

    pub fn copy_of(buffer: &Buffer) -> Self {
        let packed = Self::scratch(buffer.len());
        packed.whole().copy_from(buffer);
        packed
    }

    #[inline(always)]
    pub fn reading(buffer: &Buffer) -> Self {
        Self::within(buffer).unwrap_or_else(|| Self::copy_of(buffer))
    }

    /// Room for what [`Self::deliver`] will put in `buffer`.
    #[inline(always)]
    pub fn writing(buffer: &Buffer) -> Self {
        Self::within(buffer).unwrap_or_else(|| Self::scratch(buffer.len()))
    }

    /// The buffer's own memory, if that will do.
    #[inline(always)]
    pub fn within(buffer: &Buffer) -> Option<Self> {
        buffer.contiguous().map(|start| Self { start, len: buffer.len(), owned: Vec::new() })
    }

    #[inline(always)]
    pub fn deliver(&self, buffer: &Buffer) {
        if self.owned.capacity() > 0 {
            buffer.copy_from(&self.whole());
        }
    }

    pub fn from_bytes(mut owned: Vec<u8>) -> Self {
        Self { start: owned.as_mut_ptr(), len: owned.len(), owned }
    }

    /// They must have been filled.
    pub fn bytes(&self) -> &[u8] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the operation has the memory to itself, and only an empty buffer may be null.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// Needs [`Self::from_bytes`].
    pub fn into_bytes(self) -> Vec<u8> {
        self.owned
    }

    /// Some of the same bytes, which must not outlive these.
    pub fn view(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len);
        Self { start: self.at(range.start), len: range.len(), owned: Vec::new() }
    }

    /// Numbers for the library's own use, little-endian on every machine.
    pub fn from_words(words: impl IntoIterator<Item = u64>) -> Self {
        Self::from_bytes(words.into_iter().flat_map(u64::to_le_bytes).collect())
    }

    /// Needs [`Self::from_words`].
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.owned.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
    }

    #[inline(always)]
    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    /// There is at least one.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the operation has the memory to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }

    #[inline(always)]
    pub fn part(&self, range: Range<usize>) -> Buffer {
        assert!(range.end <= self.len);
        // SAFETY: the range lies within our bytes.
        unsafe { Buffer::bytes(self.at(range.start), range.len()) }
    }

    #[inline(always)]
    pub fn whole(&self) -> Buffer {
        self.part(0..self.len)
    }
}
